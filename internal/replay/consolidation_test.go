package replay_test

import (
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/replay"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func playWith(t *testing.T, change func(*controller.Options), loadsAndMinutes []float64, parts ...fixture.Part) plan.ReplayRun {
	t.Helper()
	options := controller.DefaultOptions()
	change(&options)
	report, err := replay.Run(t.Context(), fixture.State(parts...), one(steps(loadsAndMinutes...), 0), replay.DefaultOptions(), options)
	if err != nil {
		t.Fatal(err)
	}
	return report.WithForecast
}

func TestConsolidationTradesALargeNodeForASmallOneAfterADecline(t *testing.T) {
	run := func(consolidate, steer bool) plan.ReplayRun {
		return playWith(t, func(o *controller.Options) {
			o.Planner.Shrink.Consolidation.Enabled, o.Planner.Grow.Steer = consolidate, steer
		},
			[]float64{16, 5, 2, 115}, fixture.Group("large", "16", "64Gi").Price(3).Boot(boot), fixture.Group("small", "4", "16Gi").Price(1).Boot(boot),
			fixture.Deployment("web", 16, fixture.Template("1", "1Gi")), queueScaler())
	}
	plain := run(false, false)
	for _, steer := range []bool{false, true} {
		got := run(true, steer)
		if end := last(got); got.Evictions != 2 || got.Cost > plain.Cost/2 || end.Nodes != 1 || end.ReadyReplicas != 2 || plain.Evictions > 0 {
			t.Errorf("with steering %t: %+v, and without consolidation %+v", steer, figures(got), figures(plain))
		}
	}
}

func TestSteeringSavesTheNodeThatScatteredPodsWouldNeed(t *testing.T) {
	for steer, nodes := range map[bool]int{true: 2, false: 3} {
		run := playWith(t, func(o *controller.Options) { o.Planner.Grow.Steer = steer }, []float64{4, 1},
			fixture.Group("a", "4", "16Gi").Price(1).Boot(boot), fixture.Deployment("web", 4, fixture.Template("1", "1Gi")), queueScaler(),
			fixture.Deployment("worker", 1, fixture.Template("4", "1Gi")))
		if run.PeakNodes != nodes {
			t.Errorf("with steering %t: %d nodes, want %d", steer, run.PeakNodes, nodes)
		}
	}
}

func TestASurgeLetsTheOnlyReplicaLeaveItsDearNode(t *testing.T) {
	for surge, evictions := range map[bool]int{true: 1, false: 0} {
		run := playWith(t, func(o *controller.Options) {
			o.Planner.Shrink.Consolidation.Enabled, o.Planner.Shrink.SurgeBeforeEviction = true, surge
		},
			[]float64{1, 60}, fixture.Group("large", "16", "64Gi").Price(3).Boot(boot), fixture.Group("small", "4", "16Gi").Price(1).Boot(boot),
			fixture.Node("n", "16", "64Gi").In("large"), fixture.Deployment("web", 1, fixture.Template("1", "1Gi")).PodsOn("n"), queueScaler(),
			fixture.Edit(func(s *cluster.State) {
				s.PodDisruptionBudgets = []*policyv1.PodDisruptionBudget{{ObjectMeta: fixture.Meta("PodDisruptionBudget", "web"), Spec: policyv1.PodDisruptionBudgetSpec{
					Selector: s.Deployments[0].Spec.Selector, MinAvailable: new(intstr.FromInt32(1)),
				}}}
			}))
		if run.Evictions != evictions || run.TimeUnderCapacity > 0 {
			t.Errorf("with surges %t: %+v", surge, figures(run))
		}
	}
}
