package planner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func removedIn(p *plan.Plan) []string {
	var names []string
	for _, down := range p.ScaleDowns {
		names = append(names, down.Node)
	}
	return names
}

func keptFor(p *plan.Plan, node string) []plan.Check {
	var checks []plan.Check
	for _, kept := range p.KeptNodes {
		for _, reason := range kept.Reasons {
			if kept.Node == node {
				checks = append(checks, reason.Check)
			}
		}
	}
	return checks
}

func spareNode(cpu string) fixture.Part { return fixture.Node("spare", cpu, "64Gi") }

func TestEveryBlockerIsListedWithTheNodesCost(t *testing.T) {
	scratch := func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	spent := fixture.Edit(func(s *cluster.State) {
		s.PodDisruptionBudgets = []*policyv1.PodDisruptionBudget{{
			ObjectMeta: fixture.Meta("PodDisruptionBudget", "db"),
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "db"}}},
			Status:     policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, CurrentHealthy: 1, DesiredHealthy: 1},
		}}
	})
	p := newLoops(t).decide(generalGroup().Price(0.2), fourCores("n", "g"), spareNode("8"), spent, fixture.Pod("bare").On("n"),
		fixture.Deployment("cache", 1, fixture.Template("100m", "").With(scratch)).PodsOn("n"), fixture.Deployment("db", 1, fixture.Template("100m", "")).PodsOn("n"))
	expect(t, "reasons", keptFor(p, "n"), []plan.Check{plan.CheckNotReplicated, plan.CheckLocalStorage, plan.CheckPodDisruptionBudget})
	expect(t, "cost", p.KeptNodes[0].HourlyCost, 0.2)
	expect(t, "finding", hasFinding(p, plan.PDBAllowsNoEviction), true)
}

func TestScaleDownKeepsZonesLevel(t *testing.T) {
	zones := []string{"a", "a", "b", "b", "b", "c", "c"}
	p := newLoops(t).decide(generalGroup().Size(6, 10), fixture.Times(7, func(i int) fixture.Part { return fourCores(fmt.Sprint(zones[i], i), "g").Zone(zones[i]) }))
	expect(t, "removed", removedIn(p), []string{"b2"})
}

func TestScaleInEmptiesWholeNodes(t *testing.T) {
	l := newLoops(t)
	l.config.Shrink.SetDeletionCosts = true
	hosts := slices.Repeat([]string{"n0", "n1", "n2", "n3", "n4"}, 4)
	web := func(hosts []string) []fixture.Part {
		return []fixture.Part{
			generalGroup(), fixture.Times(5, func(i int) fixture.Part { return fourCores(fmt.Sprint("n", i), "g") }),
			fixture.Deployment("web", int32(len(hosts)), fixture.Template("900m", "")).PodsOn(hosts...), fixture.HPA("Deployment", "web", 1, 50).Queue(1, 10),
		}
	}
	for _, cost := range l.decide(web(hosts)...).DeletionCosts {
		i := slices.Index(hosts, cost.Node)
		hosts = slices.Delete(hosts, i, i+1)
	}
	p := l.at(6 * time.Minute).decide(web(hosts)...) // The autoscaler's window has passed.
	expect(t, "replicas left", len(hosts), 10)
	expect(t, "removed", removedIn(p), []string{"n0", "n1"})
	for _, down := range p.ScaleDowns {
		expect(t, "evictions", down.Moves, nil)
	}
}

func TestRolloutIsLeftAloneUntilItEnds(t *testing.T) {
	web := func() fixture.DeploymentBuilder { return fixture.Deployment("web", 2, fixture.Template("500m", "")) }
	nodes := []fixture.Part{generalGroup(), fourCores("n", "g"), spareNode("8")}
	during := newLoops(t).decide(append(nodes, web(), web().ReplicaSet("old", 1).PodsOn("spare"), web().ReplicaSet("new", 1).PodsOn("n"))...)
	expect(t, "during", keptFor(during, "n"), []plan.Check{plan.CheckRollout})
	expect(t, "after", removedIn(newLoops(t).decide(append(nodes, web().PodsOn("spare", "n"))...)), []string{"n"})
}

func TestNodeBoughtForAForecastIsNotGivenAway(t *testing.T) {
	parts := func(queue int64) []fixture.Part {
		return []fixture.Part{
			generalGroup(), fourCores("busy", "g"), fourCores("bought", "g"),
			fixture.Deployment("web", 4, fixture.Template("1", "")).PodsOn("busy", "busy", "busy", "busy"), fixture.HPA("Deployment", "web", 1, 50).Queue(1, queue),
		}
	}
	p := newLoops(t).decide(parts(5)...)
	expect(t, "orders", ordersIn(p), nil)
	expect(t, "kept", keptFor(p, "bought"), []plan.Check{plan.CheckAwaitedPods})
	expect(t, "with no forecast", removedIn(newLoops(t).decide(parts(4)...)), []string{"bought"})
	expect(t, "a forecast of fewer replicas frees no other node", removedIn(newLoops(t).decide(parts(1)...)), []string{"bought"})
}

func TestEvictedPodsDoNotTakeTheForecastsRoom(t *testing.T) {
	parts := func(queue int64) []fixture.Part {
		return []fixture.Part{
			generalGroup(), fourCores("n", "g"), fixture.Node("spare", "4", "16Gi").Label("web", "yes"),
			fixture.Deployment("batch", 1, fixture.Template("2", "")).PodsOn("n"),
			fixture.Deployment("web", 2, fixture.Template("1", "").Select("web", "yes")).PodsOn("spare", "spare"), fixture.HPA("Deployment", "web", 1, 50).Queue(1, queue),
		}
	}
	expect(t, "steady", removedIn(newLoops(t).decide(parts(2)...)), []string{"n"})
	expect(t, "about to grow", keptFor(newLoops(t).decide(parts(3)...), "n"), []plan.Check{plan.CheckNoPlaceToMove})
}

func TestPodAboutToBeResizedFreesItsNodeOnlyForPresentRoom(t *testing.T) {
	parts := func(spare string) []fixture.Part {
		return []fixture.Part{
			generalGroup(), fourCores("n", "g"), spareNode(spare), fixture.Group("large", "16", "64Gi"),
			fixture.Deployment("web", 2, fixture.Template("500m", "1Gi")).PodsOn("n", "n"), fixture.VPA("Deployment", "web", "6", "1Gi").Lower("5", "1Gi"),
		}
	}
	expect(t, "with room now", removedIn(newLoops(t).decide(parts("12")...)), []string{"n"})
	p := newLoops(t).decide(parts("2")...)
	expect(t, "orders", ordersIn(p), orders{"large": 1})
	expect(t, "with room only on a new node", keptFor(p, "n"), []plan.Check{plan.CheckNoPlaceToMove})
}

func TestTimersSurviveRestartsAndOtherGroupsGrowth(t *testing.T) {
	l := newLoops(t)
	parts := []fixture.Part{generalGroup(), fourCores("n", "g"), fixture.Group("gpu", "4", "16Gi").Has(nvidia, "1")}
	l.decide(parts...)
	p := l.at(7 * time.Minute).decide(append(parts, pendingPods(1, oneGPU))...)
	expect(t, "orders", ordersIn(p), orders{"gpu": 1})
	expect(t, "wait", time.Duration(p.ScaleDowns[0].After), 3*time.Minute)
}
