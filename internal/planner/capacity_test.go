package planner

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/fixture"
	"github.com/tandem/tandem/internal/plan"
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
}

func TestParseLossRefusesNonsense(t *testing.T) {
	for _, text := range []string{"", "0", "-1", "region", "1.5", "100000"} {
		if loss, err := ParseLoss(text); err == nil {
			t.Errorf("%q was read as %v", text, loss)
		}
	}
}
