package nodegroups_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func TestWhatMembersMayRaiseInAMixedGroup(t *testing.T) {
	for approximate, cpu := range map[bool]string{false: "4", true: "8"} {
		declared := group().Has("pods", "29").Has("ephemeral-storage", "17Gi").Attach(1).With(func(o *nodegroups.Observation) {
			o.Template.Mixed, o.Template.Approximate = true, approximate
		})
		large := member("n1").Has("cpu", "8").Has("pods", "110").Has("ephemeral-storage", "60Gi")
		template := newWorld(t).see(declared, large, fixture.CSINode("n1", 23)).Templates[0]
		equal(t, "amounts", []string{amount(template, "cpu"), amount(template, "pods"), amount(template, "ephemeral-storage")}, []string{cpu, "110", "60Gi"})
		equal(t, "attach limit", *template.CSINode.Spec.Drivers[0].Allocatable.Count, 23)
	}
}

func taintsOf(g nodegroups.Group) int { return len(g.Templates[0].Node.Spec.Taints) }

func TestADeclaredTaintThatNoSettledNodeKeepsIsDropped(t *testing.T) {
	declared := group().Taint("setup", "yes")
	equal(t, "one of two keeps it", taintsOf(newWorld(t).see(declared, member("n1"), member("n2").Taint("setup", "yes"))), 1)
	equal(t, "only a young node lacks it", taintsOf(newWorld(t).see(declared, bornAt("n1", 0))), 1)

	w := newWorld(t)
	equal(t, "none keeps it", taintsOf(w.see(declared, member("n1"), member("n2"))), 0)
	equal(t, "warned", w.warned(nodegroups.WarnTemplateMismatch), true)
	w.order(2, 1)
	g := w.at(5*time.Minute).see(declared, member("n1"), member("n2"), bornAt("n3", time.Minute).Taint("setup", "yes"))
	equal(t, "a new node waits to lose it", []any{taintsOf(g), g.Arriving[0].WaitingFor}, []any{0, "removal of taint setup"})
	equal(t, "at zero", taintsOf(w.at(time.Hour).see(declared)), 0)
}

func TestADeclaredStartupTaintCountsOnlyIfNodesKeepIt(t *testing.T) {
	declared := group().Taint("setup", "yes").With(func(o *nodegroups.Observation) { o.Template.StartupTaints = []string{"setup"} })
	w := newWorld(t)
	equal(t, "from zero", taintsOf(w.see(declared)), 0)
	w.order(0, 1)
	node := bornAt("n1", time.Minute).Taint("setup", "yes")
	g := w.at(5*time.Minute).see(declared, node)
	equal(t, "taints and arrivals while it starts", []int{taintsOf(g), len(g.Arriving)}, []int{0, 1})
	equal(t, "warned", w.warned(nodegroups.WarnTemplateMismatch), false)
	equal(t, "once it has kept it", taintsOf(w.at(20*time.Minute).see(declared, node)), 1)
	equal(t, "its state", w.last.StateOf("n1"), nodegroups.NodeReady)
}

func TestAGuessedZoneGivesWayToTheMembers(t *testing.T) {
	guess := func(zone string, listed bool) fixture.GroupBuilder {
		return group().Zone(zone).With(func(o *nodegroups.Observation) {
			if o.Template.GuessedLabels = []string{corev1.LabelTopologyZone}; listed {
				o.Template.Zones = []cloudprovider.Zone{{Name: zone}}
			}
		})
	}
	zones := func(g nodegroups.Group) (names []string) {
		for _, template := range g.Templates {
			names = append(names, template.Node.Labels[corev1.LabelTopologyZone])
		}
		return names
	}
	equal(t, "a failure domain alone", zones(newWorld(t).see(guess("1", false))), []string{"1"})
	equal(t, "a failure domain and a member", zones(newWorld(t).see(guess("1", false), member("n1").Zone("eu-1"))), []string{"eu-1"})

	// The first reading is as a memory was saved when the zone was taken as certain.
	w, small := newWorld(t), member("n1").Zone("b").Has("cpu", "3")
	equal(t, "a declared zone", zones(w.see(group().Zone("a"), small)), []string{"a"})
	equal(t, "one of several", zones(w.at(time.Minute).see(guess("a", true), small)), []string{"a", "b"})
	g := w.at(2*time.Minute).see(guess("c", true), small)
	equal(t, "another guess", zones(g), []string{"b", "c"})
	equal(t, "what was learned stays", amount(g.Templates[0], "cpu"), "3")
}

func TestAMachineThatReturnsFromAWarmPoolIsArriving(t *testing.T) {
	listed := func(state cloudprovider.InstanceState) fixture.GroupBuilder {
		return group().With(instances(cloudprovider.Instance{ID: machine("n1").ID, State: state}))
	}
	old := func() fixture.NodeBuilder {
		return member("n1").UnreadyFor(time.Hour).Taint(corev1.TaintNodeUnreachable, "").Taint(nodegroups.TaintToBeDeleted, "0")
	}
	for name, removedAgo := range map[string]time.Duration{"removed lately": 5 * time.Minute, "removed long ago": time.Hour} {
		w := newWorld(t)
		w.memory = w.memory.Removed("g", "n1", w.now.Add(-removedAgo))
		w.see(group().With(instances()))
		w.order(0, 1)
		for i, state := range []cloudprovider.InstanceState{cloudprovider.InstanceCreating, cloudprovider.InstanceRunning} {
			g := w.at(time.Duration(i+1)*time.Minute).seeWithTarget(1, listed(state), old())
			if len(g.Arriving) != 1 || g.Arriving[0].Node.Name != "n1" || len(g.Arriving[0].Node.Spec.Taints) > 0 {
				t.Fatalf("%s and %s: got arrivals %+v", name, state, g.Arriving)
			}
		}
		g := w.at(3*time.Minute).seeWithTarget(1, listed(cloudprovider.InstanceRunning), member("n1"))
		equal(t, name, []any{len(g.Arriving), w.last.StateOf("n1"), g.Failures}, []any{0, nodegroups.NodeReady, 0})
	}

	w := newWorld(t)
	equal(t, "a lost node of a running machine", len(w.see(listed(cloudprovider.InstanceRunning), old()).Arriving), 0)
	equal(t, "a launch", len(w.see(listed(cloudprovider.InstanceCreating), old()).Arriving), 1)
	for _, after := range []time.Duration{16 * time.Minute, 17 * time.Minute} {
		equal(t, "a launch that never ends", len(w.at(after).see(listed(cloudprovider.InstanceCreating), old()).Arriving), 0)
	}
}
