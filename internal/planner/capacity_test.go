package planner

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func capacityOf(t *testing.T, survive string, parts ...fixture.Part) *plan.CapacityReport {
	t.Helper()
	loss, err := ParseLoss(survive)
	if err != nil {
		t.Fatal(err)
	}
	return Capacity(fixture.State(parts...), Memory{}, DefaultConfig(), CapacityOptions{Survive: loss})
}

func TestCapacityCountsNodesAtPeakAndAfterALoss(t *testing.T) {
	type parts = []fixture.Part
	type sizes map[string][2]int
	agent := func() fixture.Part { return fixture.DaemonSet("agent", fixture.Template("500m", "1Gi")) }
	api := func(replicas int32) fixture.Part {
		return fixture.Deployment("api", replicas, fixture.Template("700m", "1Gi"))
	}
	tests := map[string]struct {
		survive string
		parts   parts
		want    sizes
	}{
		"one node":             {"node", parts{fixture.Group("a", "3500m", "16Gi"), agent(), api(20)}, sizes{"a": {5, 6}}},
		"three nodes":          {"3", parts{fixture.Group("a", "3500m", "16Gi"), agent(), api(20)}, sizes{"a": {5, 8}}},
		"spares get lost too":  {"2", parts{fixture.Group("a", "3500m", "16Gi"), agent(), api(4)}, sizes{"a": {1, 3}}},
		"the minimum is spare": {"node", parts{fixture.Group("a", "3500m", "16Gi").Size(7, 10), agent(), api(20)}, sizes{"a": {7, 7}}},
		"one zone of three":    {"zone", parts{zonalGroups("3500m", "a", "b", "c"), agent(), api(48)}, sizes{"a": {4, 6}, "b": {4, 6}, "c": {4, 6}}},
		"the autoscaler's maximum": {
			"node", parts{fixture.Group("a", "3500m", "16Gi"), agent(), api(2), queueOf("api", 1)}, sizes{"a": {25, 26}},
		},
		"the VPA's target": {
			"node", parts{fixture.Group("a", "3500m", "16Gi"), agent(), api(20), fixture.VPA("Deployment", "api", "1500m", "1Gi")}, sizes{"a": {10, 11}},
		},
		"a pod marked as a daemon keeps its room": {
			"node", parts{
				fixture.Group("a", "3500m", "16Gi"), fixture.Node("static", "1", "16Gi"), api(1),
				fixture.Pod("agent").Requests("1", "1Gi").On("static").Annotate("cluster-autoscaler.kubernetes.io/daemonset-pod", "true"),
			}, sizes{"a": {1, 2}},
		},
		"every spot node": {
			"spot", parts{fixture.Group("spot", "4", "16Gi").Label("karpenter.sh/capacity-type", "spot").Price(1), fixture.Group("sure", "4", "16Gi").Price(3), api(10)},
			sizes{"spot": {2, 2}, "sure": {0, 2}},
		},
		"no spot node": {"spot", parts{fixture.Group("sure", "4", "16Gi"), api(10)}, sizes{"sure": {2, 2}}},
		"a removed zone takes no node": {
			"node", parts{zonalGroups("3500m", "b"), api(10), fixture.Group("a", "3500m", "16Gi").Zone("a").With(func(g *nodegroups.Observation) {
				g.Notices = []cloudprovider.Notice{{Code: cluster.ZoneRemoved, BlocksScaleUp: true}}
			})}, sizes{"a": {0, 0}, "b": {2, 3}},
		},
		"today's nodes do not count, and others' do": {
			"node", parts{
				fixture.Group("a", "3500m", "16Gi").Target(1), fixture.Node("member", "3500m", "16Gi").In("a"), fixture.Node("static", "1400m", "16Gi"), api(7),
			}, sizes{"a": {1, 2}},
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			report, got := capacityOf(t, test.survive, test.parts...), sizes{}
			for _, group := range report.NodeGroups {
				got[group.Name] = [2]int{group.NodesAtPeak, group.NodesToSurvive}
			}
			if diff := cmp.Diff(test.want, got); diff != "" || len(report.Unplaced) > 0 {
				t.Errorf("%d pods unplaced; nodes at peak and to survive (-want +got):\n%s", len(report.Unplaced), diff)
			}
		})
	}
}

func TestCapacityAccountsForTheRoom(t *testing.T) {
	report := capacityOf(t, "node", fixture.Group("a", "3500m", "16Gi").Price(0.2).Size(0, 4),
		fixture.DaemonSet("agent", fixture.Template("500m", "1Gi")), fixture.Deployment("api", 19, fixture.Template("700m", "1Gi")))
	group := report.NodeGroups[0]
	want := plan.ResourceCapacity{Resource: "cpu", UsablePerNode: 3000, Usable: 15000, Requested: 13300, Stranded: 800, LargestPod: 900}
	if diff := cmp.Diff(want, group.Resources[0]); diff != "" || group.BindsFirst != "cpu" {
		t.Errorf("%s binds first; cpu (-want +got):\n%s", group.BindsFirst, diff)
	}
	if diff := cmp.Diff(plan.CapacityCost{AtPeakHourly: 1, ToSurviveHourly: 1.2, Priced: true}, report.Cost); diff != "" {
		t.Errorf("cost (-want +got):\n%s", diff)
	}
	wantAdvice(t, report.Findings, plan.MaxSizeTooSmall, "5 nodes at peak and 6 to survive the loss, but its maximum is 4")
}

func TestAnAttachLimitCanBindFirst(t *testing.T) {
	report := capacityOf(t, "node", fixture.Group("a", "4", "16Gi").Attach(25), fixture.StorageClass("disk"),
		fixture.StatefulSet("db", 100, fixture.Template("10m", "10Mi")).Volume("data", "disk"))
	if group := report.NodeGroups[0]; group.BindsFirst != plan.AttachPrefix+fixture.Driver || group.NodesAtPeak != 4 || group.NodesToSurvive != 5 {
		t.Errorf("got %+v", group)
	}
}

func TestNoSpareSavesTheOnlyZone(t *testing.T) {
	report := capacityOf(t, "zone", zonalGroups("4", "a"), fixture.Deployment("api", 4, fixture.Template("1", "1Gi")))
	wantAdvice(t, report.Findings, plan.CannotSurvive, "after losing zone a, no spare node helps 4 of its pods")
	wantAdvice(t, report.Findings, plan.CannotSurvive, "its only zone is the one that is lost")
}

func TestTheWorstLossIsTheLargest(t *testing.T) {
	report := capacityOf(t, "zone", zonalGroups("4", "a", "b", "c"), fixture.Deployment("api", 4, fixture.Template("1", "1Gi")),
		fixture.Group("z", "4", "16Gi").Zone("z").Label("big", "yes"), fixture.Group("y", "4", "16Gi").Zone("z").Label("big", "yes"),
		fixture.Deployment("big", 12, fixture.Template("1", "1Gi").Select("big", "yes")))
	if report.WorstLoss != "zone z" {
		t.Errorf("the worst loss is %q", report.WorstLoss)
	}
}

func TestZoneSpreadThatCountsALostZoneIsNamed(t *testing.T) {
	report := capacityOf(t, "zone", zonalGroups("4", "a", "b"), waiting(4, "web", "1", "1Gi", spreading(byZone)))
	wantAdvice(t, report.Findings, plan.SpreadCountsLostZone, "counts a lost zone")
}

func TestANodeWithALocalVolumeStaysAtPeak(t *testing.T) {
	report := capacityOf(t, "node", fixture.Group("a", "4", "16Gi"), fixture.Node("host", "4", "16Gi").In("a"),
		fixture.Claim("data", "").BoundIn("a"), fixture.Pod("db").Requests("1", "1Gi").Mount("data").On("host"),
		fixture.Edit(func(s *cluster.State) {
			s.PersistentVolumes[0].Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0] = corev1.NodeSelectorRequirement{
				Key: byHost, Operator: corev1.NodeSelectorOpIn, Values: []string{"host"},
			}
		}))
	if len(report.Unplaced) > 0 || report.NodeGroups[0].NodesAtPeak != 1 {
		t.Errorf("got %d nodes and the unplaced pods %v", report.NodeGroups[0].NodesAtPeak, report.Unplaced)
	}
	wantAdvice(t, report.Findings, plan.CannotSurvive, "default/db: the volume of claim data is on the lost node")
}

func TestCapacityWarnsOfAClusterLimit(t *testing.T) {
	config := DefaultConfig()
	config.Grow.MaxNodesTotal = 2
	state := fixture.State(fixture.Group("a", "4", "16Gi"), fixture.Deployment("api", 8, fixture.Template("1", "1Gi")))
	wantAdvice(t, Capacity(state, Memory{}, config, CapacityOptions{}).Findings, plan.ClusterLimitTooSmall, "would have 3 nodes, and --max-nodes-total allows 2")
}

func TestParseLossRefusesNonsense(t *testing.T) {
	for _, text := range []string{"", "0", "-1", "region", "1.5", "100000"} {
		if loss, err := ParseLoss(text); err == nil {
			t.Errorf("%q was read as %v", text, loss)
		}
	}
}

func TestPodsThatOnlySpotNodesSuitDoNotSurviveTheirLoss(t *testing.T) {
	const market = "eks.amazonaws.com/capacityType"
	report := capacityOf(t, "spot", fixture.Group("spot", "4", "16Gi").Label(market, "SPOT"), fixture.Group("a", "4", "16Gi").Taint("dedicated", "db"),
		fixture.Deployment("api", 2, fixture.Template("1", "1Gi")))
	wantAdvice(t, report.Findings, plan.CannotSurvive, "after losing every spot node, no spare node helps 2 of its pods")
}

func blames(codes ...plan.FindingCode) func(plan.Finding) bool {
	return func(f plan.Finding) bool { return slices.Contains(codes, f.Code) }
}

func TestAVolumeInTheLostZoneIsNoWantOfCapacity(t *testing.T) {
	parts := []fixture.Part{
		zonalGroups("4", "a", "b"), fixture.Group("0-gpu", "4", "16Gi").Zone("b").Taint("gpu", "yes"), fixture.Node("today", "4", "16Gi").In("b").Zone("b"),
		fixture.Claim("data", "").BoundIn("a"), fixture.Pod("db").Requests("3", "1Gi").Mount("data"),
	}
	report := capacityOf(t, "zone", parts...)
	wantAdvice(t, report.Findings, plan.VolumeInLostZone, "the volume of claim data is in zone a")
	if slices.ContainsFunc(report.Findings, blames(plan.CannotSurvive)) {
		t.Errorf("got %+v", report.Findings)
	}
	if diff := cmp.Diff([]plan.ZoneCapacity{{Name: "a", NodesAtPeak: 1, NodesToSurvive: 1}, {Name: "b", NodesNow: 1}}, report.Zones); diff != "" {
		t.Errorf("zones (-want +got):\n%s", diff)
	}
	// The volume outlives a node.
	if report = capacityOf(t, "node", parts...); slices.ContainsFunc(report.Findings, blames(plan.VolumeInLostZone, plan.CannotSurvive)) || report.Zones[0].NodesToSurvive != 2 {
		t.Errorf("got %+v and %+v", report.Findings, report.Zones)
	}
}

func TestALoadMultipliesTheMetricsWithinTheBounds(t *testing.T) {
	autoscaler := func() fixture.AutoscalerBuilder { return fixture.HPA("Deployment", "api", 2, 50) }
	for name, c := range map[string]struct {
		autoscaler fixture.Part
		load       float64
		want       int32
		guessed    bool
	}{
		"at its target":              {autoscaler: autoscaler().CPU(50, 50), load: 3, want: 12},
		"with slack to use up first": {autoscaler: autoscaler().CPU(50, 10), load: 10, want: 8},
		"beyond its maximum":         {autoscaler: autoscaler().CPU(50, 50), load: 1000, want: 50},
		"below its minimum":          {autoscaler: autoscaler().CPU(50, 50), load: 0.1, want: 2},
		"a queue":                    {autoscaler: autoscaler().Queue(10, 40), load: 2.5, want: 10},
		"a live reading":             {autoscaler: autoscaler().Queue(10, 1).Reads(hpa.Reading{Total: &hpa.Sample{Milli: 60_000}}), load: 3, want: 18},
		"no metric":                  {autoscaler: autoscaler(), load: 3, want: 12, guessed: true},
	} {
		state := fixture.State(fixture.Group("a", "4", "16Gi"), fixture.Node("n", "4", "16Gi").In("a"), c.autoscaler,
			fixture.Deployment("api", 4, fixture.Template("1", "1Gi")).PodsOn("n", "n", "n", "n"))
		// A second run finds the input as it was.
		for range 2 {
			report := Capacity(state, Memory{}, DefaultConfig(), CapacityOptions{Load: c.load})
			guessed := slices.ContainsFunc(report.Findings, blames(plan.LoadUnknown))
			if got := report.Workloads[0].PlannedReplicas; got != c.want || guessed != c.guessed || report.NodeGroups[0].NodesAtPeak != int(c.want+3)/4 {
				t.Errorf("%s: got %d replicas on %d nodes, and %+v", name, got, report.NodeGroups[0].NodesAtPeak, report.Findings)
			}
		}
	}
}

func TestCapacityDoesNotLearnAReservationsTaint(t *testing.T) {
	report := Capacity(fixture.State(fixture.Group("a", "4", "16Gi"), fixture.Node("n", "4", "16Gi").In("a").Taint(cluster.ReservedTaint, "order-1.1"),
		fixture.Deployment("web", 8, fixture.Template("1", "1Gi"))), Memory{}, DefaultConfig(), CapacityOptions{})
	if len(report.Unplaced) > 0 || len(report.Nodes) != 2 {
		t.Errorf("got %d nodes, and %+v", len(report.Nodes), report.Unplaced)
	}
}
