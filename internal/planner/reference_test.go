package planner

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/reference"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

func randomGrowthState(seed uint64) *cluster.State {
	random := reference.NewRandom(seed)
	var pending []*corev1.Pod
	for range 1 + random.IntN(5) {
		pending = append(pending, random.Workload(10)...)
	}
	c := random.Cluster(random.IntN(5))
	state := fixture.State(fixture.DaemonSet("agent", fixture.Template("100m", "64Mi").Tolerate("dedicated")))
	state.Nodes, state.CSINodes, state.Namespaces, state.StorageClasses = c.Nodes, c.CSINodes, c.Namespaces, c.StorageClasses
	state.PersistentVolumeClaims, state.PersistentVolumes = c.PersistentVolumeClaims, c.PersistentVolumes
	for _, pod := range slices.Concat(c.Pods, pending) {
		fixture.Insert(&state.Pods, pod)
	}
	for i := range 1 + random.IntN(5) {
		m := random.Machine()
		delete(m.Node.Labels, corev1.LabelHostname)
		state.NodeGroups = append(state.NodeGroups, nodegroups.Observation{
			ID: fmt.Sprint("group", i), MaxSize: []int{2, 50, 50}[random.IntN(3)], HourlyPrice: new(0.1 + random.Float64()),
			Template: &cloudprovider.Template{Node: m.Node, AttachLimits: csi.Limits{reference.Driver: *m.CSINode.Spec.Drivers[0].Allocatable.Count}},
		})
	}
	return state
}

// TestEveryPlanHoldsUnderTheReferenceScheduler replays each placement through a fresh
// PreFilter and Filter, and tries each unplaced pod on every node and group.
func TestEveryPlanHoldsUnderTheReferenceScheduler(t *testing.T) {
	const seeds = 250
	var ran, placed, unplaced, noGain int
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			state, config := randomGrowthState(seed), DefaultConfig()
			before := jsonOf(t, state)
			p, memory := Decide(state, Memory{}, config)
			if jsonOf(t, state) != before {
				t.Fatal("Decide modified its input")
			}
			if again, _ := Decide(state, Memory{}, config); jsonOf(t, again) != jsonOf(t, p) {
				t.Fatal("equal input gave two plans")
			}
			if p.Cost.LowerBoundHourly > p.Cost.AddedHourly {
				t.Errorf("the plan costs %v, less than its own lower bound of %v", p.Cost.AddedHourly, p.Cost.LowerBoundHourly)
			}

			r := newReplay(t, state)
			r.placeAll(p)
			for _, u := range p.Unplaced {
				r.confirmUnplaced(p, u)
				if slices.ContainsFunc(u.Reasons, func(r plan.Reason) bool { return r.Check == plan.CheckNoGain }) {
					noGain++
				}
			}
			ran, placed, unplaced = ran+1, placed+len(p.Placements), unplaced+len(p.Unplaced)

			next, _ := Decide(state, carryOut(state, p, memory, config), config)
			if len(next.ScaleUps) > 0 && len(next.Placements) <= len(p.Placements) {
				t.Errorf("with the nodes on their way, the next plan orders %v and places no more pods", additionsOf(next))
			}
		})
	}
	t.Logf("%d pods placed, %d unplaced, %d of those for want of a better search", placed, unplaced, noGain)
	if ran == seeds && (unplaced == 0 || noGain > placed/100) {
		t.Errorf("want some unplaced pods, and at most 1%% given up on")
	}
}

func jsonOf[T *cluster.State | *plan.Plan](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

type replay struct {
	t     *testing.T
	d     *decision
	naive *reference.Scheduler
	pods  map[string]*corev1.Pod
}

func newReplay(t *testing.T, state *cluster.State) *replay {
	r := &replay{t: t, d: &decision{state: state, config: DefaultConfig()}, pods: map[string]*corev1.Pod{}}
	r.d.assessCapacity()
	r.d.collectDemand()
	r.naive = reference.New(t, r.d.cluster())
	var err error
	if r.d.sim, err = simulator.New(r.d.cluster(), nil); err != nil {
		t.Fatal(err)
	}
	defer r.d.sim.Close()
	r.d.foreseePreemptions(nil)
	for _, pod := range r.d.demand.Pods {
		r.pods[keyOf(pod.Pod)] = pod.Pod
	}
	return r
}

func (r *replay) addNode(group, name string) {
	r.naive.AddNode(simulator.Machine(r.d.assessment.Group(group).Templates[0].Stamp(name)))
}

func (r *replay) placeAll(p *plan.Plan) {
	steps := slices.SortedFunc(slices.Values(p.Placements), func(a, b plan.Placement) int { return a.Step - b.Step })
	for i, step := range steps {
		if step.Waits && (i == 0 || !steps[i-1].Waits) {
			for _, node := range p.Nodes {
				if node.State != plan.NodePresent {
					r.addNode(node.NodeGroup, node.Name)
				}
			}
		}
		for _, victim := range step.Preempts {
			r.naive.RemovePod(r.d.state.Pod(victim))
		}
		if err := r.naive.Place(r.pods[step.Pod], step.Node); err != nil {
			r.t.Fatalf("step %d puts %s on %s, but the scheduler says %v", step.Step, step.Pod, step.Node, err)
		}
	}
}

func (r *replay) confirmUnplaced(p *plan.Plan, u plan.Unplaced) {
	for _, node := range p.Nodes {
		if r.naive.Check(r.pods[u.Pod], node.Name) == nil {
			r.t.Fatalf("%s is unplaced, but the scheduler accepts %s", u.Pod, node.Name)
		}
	}
	for _, group := range p.NodeGroups {
		r.addNode(group.Name, "trial")
		fits := r.naive.Check(r.pods[u.Pod], "trial") == nil
		r.naive.RemoveNode("trial")
		blamesPlugin := slices.ContainsFunc(u.Reasons, func(reason plan.Reason) bool {
			return reason.NodeGroup == group.Name && reason.Check != plan.CheckMaxSize && reason.Check != plan.CheckNoGain
		})
		if fits == blamesPlugin {
			r.t.Fatalf("%s fits a new node of %s: %t, but the reasons are %+v", u.Pod, group.Name, fits, u.Reasons)
		}
	}
}
