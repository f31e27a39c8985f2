package demand_test

import (
	"slices"
	"testing"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestDemandBecomesNodes(t *testing.T) {
	group := func(id, memory string) fixture.GroupBuilder {
		return fixture.Group(id, "4", memory).Zone(id).Attach(25)
	}
	node := func(name string) fixture.Part { return fixture.Node(name, "4", "8Gi").In("a").Zone("a") }
	filler := func(name, cpu, node string) fixture.Part { return fixture.Pod(name).Requests(cpu, "").On(node) }
	growing := func(mode vpav1.UpdateMode) fixture.Part {
		return fixture.VPA("Deployment", "web", "1500m", "").Lower("1", "").Mode(mode).With(func(v *vpav1.VerticalPodAutoscaler) {
			v.Spec.UpdatePolicy.MinReplicas = new(int32(1))
		})
	}
	crowded := func(with fixture.Part) parts {
		return parts{group("a", "8Gi"), node("n"), filler("x", "1500m", "n"), filler("y", "1500m", "n"), web(1).PodsOn("n"), with}
	}
	agent, batch := fixture.DaemonSet("agent", fixture.Template("100m", "")), fixture.Deployment("batch", 4, fixture.Template("950m", ""))
	hungry := fixture.VPA("Deployment", "web", "", "12Gi")
	standard := fixture.StorageClass("standard").Default()
	for name, tc := range map[string]struct {
		parts    parts
		want     map[string]int
		unplaced int
		finding  plan.FindingCode
	}{
		"a DaemonSet at its own size":    {parts: parts{group("a", "8Gi"), agent, batch}, want: map[string]int{"a": 1}},
		"a DaemonSet at the VPA's size":  {parts: parts{group("a", "8Gi"), agent, batch, fixture.VPA("DaemonSet", "agent", "1", "")}, want: map[string]int{"a": 2}},
		"a pod outgrows its node":        {parts: crowded(growing(vpav1.UpdateModeRecreate)), want: map[string]int{"a": 1}},
		"a pod that nothing will resize": {parts: crowded(growing(vpav1.UpdateModeOff))},
		"a pod grows into its own room": {
			parts: parts{group("a", "8Gi"), node("n"), filler("x", "2500m", "n"), web(1).PodsOn("n"), growing(vpav1.UpdateModeInPlaceOrRecreate)},
		},
		"free cpu is split over two nodes": {
			parts: parts{group("a", "8Gi"), node("m"), node("n"), filler("x", "3", "m"), filler("y", "3", "n"), web(1), growing(vpav1.UpdateModeInitial)},
			want:  map[string]int{"a": 1},
		},
		"a limit takes no room": {
			parts: parts{group("a", "8Gi"), node("n"), filler("x", "3900m", "n"), fixture.Deployment("web", 1, fixture.Template("100m", "").Limits("2", ""))},
		},
		"a recommendation beyond every node": {parts: parts{group("a", "8Gi"), web(1), hungry}, unplaced: 1, finding: plan.VPAExceedsNodes},
		"and an empty group that holds it":   {parts: parts{group("a", "8Gi"), group("b", "16Gi"), web(1), hungry}, want: map[string]int{"b": 1}},
		"a hundred volumes from zero": {
			parts: parts{group("a", "8Gi"), standard, fixture.StatefulSet("db", 100, fixture.Template("10m", "")).Volume("data", "")},
			want:  map[string]int{"a": 4},
		},
		"ephemeral volumes from zero": {
			parts: parts{group("a", "8Gi"), standard, fixture.Deployment("web", 26, fixture.Template("10m", "").Ephemeral("scratch", ""))},
			want:  map[string]int{"a": 2},
		},
		"a surviving claim picks the zone": {
			parts: parts{
				group("a", "8Gi").Price(1), group("b", "8Gi").Price(2), standard,
				fixture.StatefulSet("db", 1, small()).Volume("data", ""), fixture.Claim("data-db-0", "standard").BoundIn("b"),
			},
			want: map[string]int{"b": 1},
		},
		"a claim written without a class": {
			parts: parts{group("a", "8Gi"), standard, fixture.Claim("c", ""), fixture.Pod("p").Mount("c").With(byHand)},
			want:  map[string]int{"a": 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, _ := planner.Decide(fixture.State(tc.parts...), planner.Memory{}, planner.DefaultConfig())
			added := map[string]int{}
			for _, up := range got.ScaleUps {
				added[up.NodeGroup] = up.Add
			}
			expect(t, "new nodes", tc.want, added)
			expect(t, "unplaced pods", tc.unplaced, len(got.Unplaced))
			if tc.finding != "" && !slices.Contains(codesOf(got.Findings), tc.finding) {
				t.Errorf("no %s among %v", tc.finding, got.Findings)
			}
		})
	}
}

func TestHalvedRequestsAloneMoveNoReplicasUnderTheTemplateBase(t *testing.T) {
	usage := hpa.Reading{Pods: map[string]hpa.Sample{"web-v1-0": {Milli: 300}, "web-v1-1": {Milli: 300}}}
	halved := fixture.Edit(func(s *cluster.State) {
		for _, pod := range s.Pods {
			pod.Spec.Containers[0].Resources.Requests = fixture.Resources("250m", "")
		}
	})
	for base, want := range map[hpa.UtilizationBase]int32{hpa.BasePod: 4, hpa.BaseTemplate: 2} {
		scaler := webScaler().Driven().CPU(60, 0).Reads(usage).With(func(a *hpa.Autoscaler) { a.Spec.UtilizationBase = base })
		got := collect(t, twoRunning(), halved, scaler, fixture.VPA("Deployment", "web", "250m", ""))
		expect(t, "replicas under "+string(base), want, got.Workloads[0].PlannedReplicas)
	}
}
