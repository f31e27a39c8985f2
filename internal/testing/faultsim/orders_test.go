package faultsim

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// order is one that the cloud took.
type order struct {
	// facts are what its plan was about.
	facts *cluster.State
	group *worldtest.Group
	// Its machines are the count that the group launched after its first so many.
	after, count int
	// meantFor has the workloads that it names in the saved memory, if it is there.
	meantFor []operation.Workload
	// helped is set once one of them has held a pod, and idleAt when one first stood open without any.
	helped bool
	idleAt time.Time
}

// orderOf is nil for a machine that the controller did not ask for.
func (j *judge) orderOf(g *worldtest.Group, m *worldtest.Machine) *order {
	for i, o := range j.ordered {
		if o.group == g && m.Serial > o.after && m.Serial <= o.after+o.count {
			return &j.ordered[i]
		}
	}
	return nil
}

// checkOrder asks whether the pods that the order was planned for had room without it.
// Where all are alike, placing them is exact, and every node of the order must be needed.
func (j *judge) checkOrder(call worldtest.Call) {
	j.checkBounds(call, call.Count)
	g := j.s.Group(call.Name)
	if g.Stock != worldtest.InStock {
		return
	}
	var granted []nodegroups.Machine
	for i := 1; i < call.Count && j.s.uniform; i++ {
		granted = append(granted, g.Templates[0].Stamp(fmt.Sprint("granted-", i)))
	}
	facts := j.facts[call.Sent]
	// An order that lands late also answers for the demand that has been planned for since.
	neededSince := func(o order) bool { return o.facts.Now.After(facts.Now) && !j.hadRoom(o.facts, granted) }
	excused := j.s.excused(call)
	if !excused && j.hadRoom(facts, granted) && !slices.ContainsFunc(j.ordered, neededSince) {
		j.fail(boughtOnce, "%s: with %d of them, the sound machines have room for every pod", call, len(granted))
	}
	if j.shrunk && !excused {
		j.fail(nothingFlaps, "%s: a node was removed under the same load", call)
	}
	j.checkRepeat(call, g, facts)
	j.ordered = append(j.ordered, order{facts: facts, meantFor: j.meantFor[sentOrder{call.Sent, call.Name}], group: g, after: g.Launched(), count: call.Count})
}

// hadRoom reports whether the pods that lacked a sound node would all have fitted on the
// sound machines. Those on a doubtful node may have to leave it, or may stay and bind others by their rules.
func (j *judge) hadRoom(facts *cluster.State, granted []nodegroups.Machine) bool {
	return j.fitsNaively(facts, granted, func(*corev1.Node) bool { return true }) && j.fitsNaively(facts, granted, isBeingRemoved)
}

// fitsNaively takes several naive ways to agree, since a plan need not find a lucky fit. Pods leave the unsound nodes that go.
func (j *judge) fitsNaively(facts *cluster.State, granted []nodegroups.Machine, goes func(*corev1.Node) bool) bool {
	sim := must(simulator.New(planner.Cluster(facts, facts.Pods), nil))
	defer sim.Close()
	sound := j.soundNodes(sim, facts)
	for _, machine := range granted {
		sound = append(sound, j.addEmpty(sim, machine))
	}
	homeless, known := j.homeless(sim, facts, func(node *simulator.Node) bool {
		return node == nil || !slices.Contains(sound, node) && goes(node.Object())
	})
	cpu := func(pod *corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }
	for _, way := range [][2]int{{1, 1}, {1, -1}, {-1, 1}, {-1, -1}} {
		slices.SortStableFunc(homeless, func(a, b *corev1.Pod) int { return way[0] * cmp.Compare(cpu(a), cpu(b)) })
		sim.Try(func() bool {
			for _, pod := range homeless {
				slices.SortStableFunc(sound, func(a, b *simulator.Node) int {
					return way[1] * cmp.Compare(a.Free(corev1.ResourceCPU), b.Free(corev1.ResourceCPU))
				})
				known = known && slices.ContainsFunc(sound, func(node *simulator.Node) bool { return sim.Place(pod, node) })
			}
			return false
		})
	}
	return known
}

// soundNodes returns the machines that could be relied on ever since the facts were read, registered or not.
func (j *judge) soundNodes(sim *simulator.Simulator, facts *cluster.State) (sound []*simulator.Node) {
	for _, g := range j.s.Groups {
		for _, m := range g.Machines {
			// Whether one plan could have made do with fewer groups is a matter of packing.
			if o := j.orderOf(g, m); o != nil && o.facts == facts && !j.s.uniform {
				continue
			}
			if j.isDoubtful(m) || !j.doubted[m].Before(facts.Now.Add(-worldtest.StepTime)) {
				continue
			}
			node := sim.Node(m.Name)
			if node == nil {
				template := g.Templates[slices.IndexFunc(g.Templates, func(t nodegroups.Template) bool { return t.Zone == m.Zone })]
				node = j.addEmpty(sim, template.Stamp(m.Name))
			}
			sound = append(sound, node)
		}
	}
	return sound
}

func (j *judge) addEmpty(sim *simulator.Simulator, machine nodegroups.Machine) *simulator.Node {
	return sim.AddNode(simulator.Machine{Node: machine.Node, CSINode: machine.CSINode})
}

// homeless returns the pods that wanted a node, and takes them off those that they must leave.
// They are not known while a StatefulSet has claims yet to make.
func (j *judge) homeless(sim *simulator.Simulator, facts *cluster.State, mustLeave func(*simulator.Node) bool) (pods []*corev1.Pod, known bool) {
	add := func(pod *corev1.Pod) {
		pods = append(pods, world.With(pod, func(p *corev1.Pod) {
			p.Name, p.Spec.NodeName = fmt.Sprint("homeless-", len(pods)), ""
			p.UID = types.UID(p.Name)
		}))
	}
	for _, demand := range j.s.demands {
		wanting, known := demand(facts)
		if !known {
			return nil, false
		}
		for _, pod := range wanting {
			add(pod)
		}
	}
	index := cluster.NewIndex(facts)
	for _, workload := range j.s.Workloads {
		then := index.Workload(fixture.Namespace, "apps/v1", workload.Kind, workload.Name)
		missing := then.Replicas() - then.ActivePods()
		if workload == j.s.autoscaled {
			// A forecast may buy for all that the autoscaler is allowed.
			missing = maxReplicas - then.ActivePods()
		}
		if missing > 0 && workload.Kind == cluster.KindStatefulSet {
			return nil, false
		}
		for range missing {
			add(j.s.NextPod(workload))
		}
		for pod := range then.AllPods() {
			if pod.DeletionTimestamp == nil && mustLeave(sim.Node(pod.Spec.NodeName)) {
				sim.RemovePod(pod)
				add(pod)
			}
		}
	}
	return append(pods, j.s.bufferPods(facts)...), true
}

func (j *judge) isDoubtful(m *worldtest.Machine) bool {
	if m.Going() || m.Stock != worldtest.InStock {
		return true
	}
	if node := j.s.Node(m.Name); node != nil {
		return !worldtest.IsOpen(node)
	}
	// A new node that is found cordoned is taken to show how its group's next ones will be.
	for name := range j.cordoned {
		if node := j.s.Node(name); node != nil && node.CreationTimestamp.After(j.s.calmAt.Add(-stormTime)) {
			if _, g := j.s.MachineOf(node); slices.Contains(g.Machines, m) {
				return true
			}
		}
	}
	// A clock that jumps past a machine's deadline makes it overdue for good.
	if leader := j.s.leader(); leader != nil && leader.Skew != 0 {
		j.uncounted.Insert(m)
	}
	return j.uncounted.Has(m)
}

func (j *judge) doubt(m *worldtest.Machine, until time.Time) {
	if until.After(j.doubted[m]) {
		j.doubted[m] = until
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
