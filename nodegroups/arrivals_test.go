package nodegroups_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func waits(g nodegroups.Group) []string {
	var all []string
	for _, a := range g.Arriving {
		all = append(all, fmt.Sprintf("%s: %s", a.Stage, a.WaitingFor))
	}
	return all
}

func unreachable(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown }

func TestWhatIsArriving(t *testing.T) {
	const ordered, startup = "Ordered: its machine to register", "startup-taint.cluster-autoscaler.kubernetes.io/cni"
	young := func() fixture.NodeBuilder { return member("n").Age(30 * time.Second) }
	deleting := cloudprovider.Instance{ID: "fixture://n", State: cloudprovider.InstanceDeleting}
	gpuLabel := fixture.Edit(func(s *cluster.State) { s.GPULabel = "accelerator" })
	byHand := func(n *corev1.Node) { n.CreationTimestamp, n.Status.Conditions = metav1.Time{}, nil }
	for _, tc := range []struct {
		name  string
		state nodegroups.NodeState
		want  []string
		parts parts
	}{
		{"the target's excess", nodegroups.NodeReady, []string{ordered, ordered}, parts{group().Target(3), member("n")}},
		{"a node written by hand", nodegroups.NodeReady, nil, parts{group().Has(gpu, "1").Attach(25), member("n").With(byHand)}},
		{"not ready yet", nodegroups.NodeNotStarted, []string{"NotReady: the Ready condition"}, parts{group(), young().UnreadyFor(0)}},
		{"not ready for too long", nodegroups.NodeUnready, nil, parts{group(), member("n").UnreadyFor(time.Hour)}},
		{"young and lost", nodegroups.NodeUnready, nil, parts{group(), young().With(unreachable)}},
		{"a startup taint", nodegroups.NodeNotStarted, []string{"Starting: removal of taint " + startup}, parts{group(), young().Taint(startup, "")}},
		{"a startup taint for too long", nodegroups.NodeUnready, nil, parts{group(), member("n").Taint(startup, "")}},
		{"a declared GPU", nodegroups.NodeNotStarted, []string{"Starting: " + gpu}, parts{group().Has(gpu, "1"), young()}},
		{"a GPU that its neighbours have", nodegroups.NodeNotStarted, []string{"Starting: " + gpu}, parts{group(), young(), member("old").Has(gpu, "1")}},
		{"a GPU that only a label promises", nodegroups.NodeNotStarted, []string{"Starting: its t4 GPUs"}, parts{group(), gpuLabel, young().Label("accelerator", "t4")}},
		{"a GPU past the deadline", nodegroups.NodeReady, nil, parts{group().Has(gpu, "1"), member("n")}},
		{"a CSI driver", nodegroups.NodeNotStarted, []string{"Starting: CSI driver " + fixture.Driver}, parts{group().Attach(25), csiDriver(storagev1.CSIDriverSpec{}), young(), csiNode("n")}},
		{"a CSI driver that is not installed", nodegroups.NodeReady, nil, parts{group().Attach(25), young(), csiNode("n")}},
		{"resource slices", nodegroups.NodeNotStarted, []string{"Starting: the devices of gpu.example.com"}, parts{group(), young(), member("old"), devices("old", 1)}},
		{"a draining node is part of the target", nodegroups.NodeBeingDeleted, nil, parts{group().With(instances(machine("n"))), member("n").Taint(nodegroups.TaintToBeDeleted, "")}},
		{"a reclaimed machine is replaced", nodegroups.NodeBeingDeleted, []string{ordered}, parts{group().With(instances(machine("spare"))), member("n").With(unreachable)}},
		{"a terminating machine is replaced", nodegroups.NodeBeingDeleted, []string{"Ordered: the cloud to launch a machine"}, parts{group().With(instances(deleting)), member("n")}},
		{"an empty list loses no working node", nodegroups.NodeReady, nil, parts{group().With(instances()), member("n")}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t)
			equal(t, "arrivals", waits(w.see(tc.parts...)), tc.want)
			equal(t, "state", w.last.StateOf("n"), tc.state)
		})
	}
}

func TestRegisteredArrivalIsTheNodeAsItWillBe(t *testing.T) {
	w := newWorld(t)
	w.daemons = []*corev1.Pod{daemon("logs").Obj(), daemon("metrics").Obj()}
	node := member("n").Age(time.Minute).UnreadyFor(0).Taint(corev1.TaintNodeNotReady, "").Has("cpu", "3")
	a := w.see(group().Has(gpu, "1").Attach(25).Label("late", "yes"), node, daemon("logs").On("n")).Arriving[0]
	equal(t, "name, label, cpu, GPUs", []string{a.Node.Name, a.Node.Labels["late"], a.Node.Status.Allocatable.Cpu().String(), a.Node.Status.Allocatable.Name(gpu, "").String()},
		[]string{"n", "yes", "3", "1"})
	equal(t, "taints", len(a.Node.Spec.Taints), 0)
	equal(t, "attach limit", *a.CSINode.Spec.Drivers[0].Allocatable.Count, 25)
	equal(t, "pods still to come", podNames(a.Machine), []string{"metrics-n"})
	equal(t, "deadline", a.Deadline, w.now.Add(14*time.Minute))
}

func TestNodeThatHasStartedNeverArrivesAgain(t *testing.T) {
	w := newWorld(t)
	w.see(group(), member("n").Age(time.Minute))
	equal(t, "arrivals", len(w.see(group(), member("n").Age(time.Minute).UnreadyFor(0)).Arriving), 0)
	equal(t, "state", w.last.StateOf("n"), nodegroups.NodeUnready)
}

func TestALateNotReadyTaintDoesNotMakeANewNodeUnready(t *testing.T) {
	w := newWorld(t)
	w.see(group(), member("n").Age(time.Second))
	for after, want := range []nodegroups.NodeState{nodegroups.NodeNotStarted, nodegroups.NodeUnready} {
		w.at(time.Duration(after)*time.Minute).see(group(), member("n").Age(time.Second).Taint(corev1.TaintNodeNotReady, ""))
		equal(t, "state", w.last.StateOf("n"), want)
	}
}

func TestArrivalsOfAGroupThatSpansZones(t *testing.T) {
	launched := cloudprovider.Instance{ID: "i", Zone: "b"}
	g := newWorld(t).see(group().Target(3).With(inZones("a", "b", "c")).With(instances(machine("n"), launched)), member("n").Zone("a"))
	var got []string
	for _, a := range g.Arriving {
		got = append(got, fmt.Sprint(a.Node.Labels[corev1.LabelTopologyZone], " ", a.ZoneGuessed))
	}
	equal(t, "zone and whether it is a guess", got, []string{"b false", "c true"})
}

func TestOrderCountsThroughStaleReads(t *testing.T) {
	w := newWorld(t)
	w.see(group())
	w.order(0, 3)
	for i, reported := range []int{0, 3, 0, 3} {
		g := w.at(time.Duration(i) * 10 * time.Second).see(group().Target(reported))
		equal(t, "target and arrivals", []int{g.TargetSize, len(g.Arriving)}, []int{3, 3})
		equal(t, "since", g.Arriving[2].Since, fixture.Now())
	}
	equal(t, "after someone has lowered the target", len(w.at(90*time.Second).see(group().Target(1)).Arriving), 1)
}

func TestOrderThatNeverShowsIsDropped(t *testing.T) {
	w := newWorld(t)
	w.order(0, 3)
	equal(t, "arrivals", len(w.at(119*time.Second).see(group()).Arriving), 3)
	g := w.at(2 * time.Minute).see(group())
	equal(t, "arrivals, failures, closures", []int{len(g.Arriving), g.Failures, len(g.Closed)}, []int{0, 1, 0})
}

func TestUnreadableGroupKeepsItsOrders(t *testing.T) {
	w := newWorld(t)
	w.order(0, 2)
	w.see(group().Target(2))
	g := w.at(5 * time.Minute).see(group().With(func(o *nodegroups.Observation) { o.ReadError = "throttled" }))
	equal(t, "arrivals", len(g.Arriving), 2)
	equal(t, "causes", causes(g), []nodegroups.ClosureCause{nodegroups.ClosedUnreadable})
	equal(t, "undeletable", g.Undeletable, "could not be read: throttled")
}

func TestRemovedNodeIsNotOnItsWayBack(t *testing.T) {
	w := newWorld(t)
	w.see(group(), member("a"), member("b"))
	w.memory = w.memory.Removed("g", "b", w.now)
	for _, reported := range []int{2, 1} {
		g := w.seeWithTarget(reported, group(), member("a"), member("b"))
		equal(t, "target and arrivals", []int{g.TargetSize, len(g.Arriving)}, []int{1, 0})
		equal(t, "state", w.last.StateOf("b"), nodegroups.NodeBeingDeleted)
	}
	w.order(1, 1)
	equal(t, "an order beside the lingering node", len(w.seeWithTarget(2, group(), member("a"), member("b")).Arriving), 1)
	w.at(time.Minute).see(group(), member("a"), bornAt("b", time.Minute))
	equal(t, "a new node of the same name", w.last.StateOf("b"), nodegroups.NodeReady)
}

func TestALostMachineIsNotTakenForARemovedOne(t *testing.T) {
	w := newWorld(t)
	w.see(group(), member("a"), member("b"))
	w.memory = w.memory.Removed("g", "b", w.now)
	w.see(group(), member("a"))
	w.order(1, 1)
	g := w.seeWithTarget(2, group())
	equal(t, "target and arrivals", []int{g.TargetSize, len(g.Arriving)}, []int{2, 2})
}

func TestBootTimeIsMeasuredFromOrderToUsableNode(t *testing.T) {
	w := newWorld(t)
	g := func() fixture.GroupBuilder { return group().Has(gpu, "1").Boot(time.Minute) }
	equal(t, "default", w.see(fixture.Group("a", "1", "1Gi")).BootTime, 2*time.Minute)
	equal(t, "declared", w.see(g(), member("not-ordered").Age(0).Has(gpu, "1")).BootTime, time.Minute)
	w.order(0, 1)
	w.at(2*time.Minute).see(g(), bornAt("n", 2*time.Minute))
	equal(t, "measured", w.at(3*time.Minute).see(g(), bornAt("n", 2*time.Minute).Has(gpu, "1")).BootTime, 3*time.Minute)

	w = newWorld(t)
	w.order(0, 3)
	late := w.at(10*time.Minute).see(group(), bornAt("a", 80*time.Second), bornAt("b", 90*time.Second), bornAt("c", 9*time.Minute))
	equal(t, "median, by the nodes' own clocks", late.BootTime, 90*time.Second)
}

// cloud is a group whose machines pass through every stage, one step at a time.
type cloud struct {
	stages map[string]int
	born   map[string]time.Time
	names  []string
}

const (
	requested = iota
	launched
	registered
	ready
	usable
)

func (c *cloud) add(n int) {
	for range n {
		name := fmt.Sprint("n", len(c.born))
		c.names, c.stages[name], c.born[name] = append(c.names, name), requested, time.Time{}
	}
}

func (c *cloud) observe(listed bool) (observation nodegroups.Observation, nodes parts) {
	observation = *group().Has(gpu, "1").Target(len(c.names)).Observation
	observation.InstancesListed = listed
	for _, name := range c.names {
		node := bornAt(name, c.born[name].Sub(fixture.Now()))
		switch c.stages[name] {
		case registered:
			nodes = append(nodes, node.UnreadyFor(0))
		case ready:
			nodes = append(nodes, node)
		case usable:
			nodes = append(nodes, node.Has(gpu, "1"))
		}
		if listed && c.stages[name] >= launched {
			observation.Instances = append(observation.Instances, machine(name))
		}
	}
	return observation, nodes
}

func TestEveryMachineCountsExactlyOnce(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		w, c := newWorld(t), &cloud{stages: map[string]int{}, born: map[string]time.Time{}}
		listed := rapid.Bool().Draw(rt, "listed")
		cached, _ := c.observe(listed)
		for step := range 25 {
			w.now = w.now.Add(10 * time.Second)
			// A cloud may answer from a cache of the last loop, but a restart empties that.
			stale := step%2 == 1 && rapid.Bool().Draw(rt, "stale")
			switch rapid.IntRange(0, 5).Draw(rt, "event") {
			case 0, 1:
				n := rapid.IntRange(1, 4).Draw(rt, "add")
				w.order(len(c.names), n)
				c.add(n)
			case 2:
				w.memory, stale = nodegroups.Memory{}, false
			case 3:
				if len(c.names) > 0 { // A spot machine is lost, and the cloud replaces it.
					lost := rapid.IntRange(0, len(c.names)-1).Draw(rt, "lost")
					c.names = slices.Delete(c.names, lost, lost+1)
					c.add(1)
				}
			}
			for _, name := range c.names {
				if c.stages[name] < usable && rapid.Bool().Draw(rt, "advance") {
					if c.stages[name]++; c.stages[name] == registered {
						c.born[name] = w.now
					}
				}
			}
			observation, nodes := c.observe(listed)
			if !stale {
				cached = observation
			}
			reading := cached
			g := w.seeWithTarget(cached.TargetSize, append(nodes, fixture.GroupBuilder{Observation: &reading})...)
			if got := len(g.Members) + len(g.Arriving); got != len(c.names) || g.TargetSize != got || len(g.Closed)+len(w.last.Repairs) > 0 {
				rt.Fatalf("step %d: %d machines, but %d members, %d arriving, target %d, closed %v", step, len(c.names), len(g.Members), len(g.Arriving), g.TargetSize, g.Closed)
			}
			for _, node := range g.Members {
				if c.stages[node.Name] != usable {
					rt.Fatalf("step %d: %s is a member before it is usable", step, node.Name)
				}
			}
		}
	})
}
