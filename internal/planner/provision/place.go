package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// Placement is a pod that the plugins have accepted on a slot.
type Placement struct {
	Batch *Batch
	Pod   demand.Pod
	Slot  *Slot
	// Waits is set if the pod was placed with the arriving and new nodes present.
	Waits bool
}

// Assignments say where each batch's pods are meant to go.
type Assignments map[*Batch][]Assignment

// Assignment is a number of pods meant for one slot.
type Assignment struct {
	Slot  *Slot
	Count int
}

// Add assigns more of a batch's pods to a slot.
func (a Assignments) Add(b *Batch, slot *Slot, count int) {
	list := a[b]
	if last := len(list) - 1; last >= 0 && list[last].Slot == slot {
		list[last].Count += count
		return
	}
	a[b] = append(list, Assignment{slot, count})
}

// adopt makes the caller's slots of present nodes the search's own.
func (s *search) adopt(assigned Assignments) Assignments {
	for _, list := range assigned {
		for _, a := range list {
			if a.Slot.State == plan.NodePresent {
				s.slots[a.Slot.Node] = a.Slot
			}
		}
	}
	return assigned
}

// guide leads pods to the slots that they are assigned, and no further than the counts.
type guide struct {
	sim      *simulator.Simulator
	assigned Assignments
	accepts  func(*Slot) bool
	routes   map[*Batch]*route
}

type route struct {
	pool *simulator.Pool
	room map[*simulator.Node]int
}

func (s *search) newGuide(assigned Assignments, accepts func(*Slot) bool) *guide {
	return &guide{sim: s.sim, assigned: assigned, accepts: accepts, routes: map[*Batch]*route{}}
}

func (g *guide) place(b *Batch) *simulator.Node {
	if len(g.assigned[b]) == 0 {
		return nil
	}
	r := g.routes[b]
	if r == nil {
		r = &route{room: map[*simulator.Node]int{}}
		var nodes []*simulator.Node
		for _, a := range g.assigned[b] {
			if node := a.Slot.Node; g.accepts(a.Slot) {
				if r.room[node] == 0 {
					nodes = append(nodes, node)
				}
				r.room[node] += a.Count
			}
		}
		r.pool = g.sim.NewPool(nodes)
		g.routes[b] = r
	}
	node := r.pool.Place(b.Pods[b.Placed].Pod)
	if node != nil {
		if r.room[node]--; r.room[node] == 0 {
			r.pool.Drop(node)
		}
	}
	return node
}

// note records that the batch's next pod is on the node, if there is one.
func (s *search) note(into *[]Placement, b *Batch, node *simulator.Node) bool {
	if node == nil {
		return false
	}
	*into = append(*into, Placement{Batch: b, Pod: b.Pods[b.Placed], Slot: s.slotOf(node)})
	b.Placed++
	return true
}

// fitPresent places what fits on the present nodes as the cluster is now, which
// is what the scheduler will do before any other node arrives.
func (s *search) fitPresent(assigned Assignments) {
	s.placeNominated()
	pool := s.sim.NewPool(s.Nodes)
	guide := s.newGuide(assigned, func(slot *Slot) bool { return slot.State == plan.NodePresent })
	fit := func(batches []*Batch) {
		untilStuck(batches, func(b *Batch) bool { return s.note(&s.placed, b, guide.place(b)) })
		untilStuck(batches, func(b *Batch) bool { return s.inTime(b) && s.note(&s.placed, b, pool.Place(b.Pods[b.Placed].Pod)) })
	}
	for level := range demand.Expected + 1 {
		batches := slices.DeleteFunc(slices.Clone(s.batches), func(b *Batch) bool { return b.Urgency != level })
		if level == demand.Spare {
			fit(aheadOfBuffers(unfinished(s.batches)))
		}
		if level == demand.Resizing {
			s.resizeInPlace(batches)
		}
		fit(batches)
		if level == demand.Resizing {
			s.keepRoomOfDisplaced(batches)
		}
	}
}

// aheadOfBuffers returns the batches with a spread, if there is a buffer. The scheduler sees no buffer, and
// in the plan a node that one has filled would be an empty domain, which allows every other only one such pod.
func aheadOfBuffers(batches []*Batch) []*Batch {
	if !slices.ContainsFunc(batches, func(b *Batch) bool { return b.Urgency == demand.Spare }) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(batches), func(b *Batch) bool {
		return b.Urgency == demand.Spare || b.Urgency == demand.Resizing || len(b.Class.Spreads()) == 0
	})
}

// inTime sets a batch aside if the time is up before it is first looked at. The
// first batch is always looked at, so that every plan makes progress.
func (s *search) inTime(b *Batch) bool {
	b.TimedOut = b.TimedOut || b.Placed == 0 && b != s.batches[0] && s.outOfTime()
	return !b.TimedOut
}

// resizeInPlace frees the room of pods that are about to grow, and tries each successor on the same node.
func (s *search) resizeInPlace(batches []*Batch) {
	for _, b := range batches {
		for _, pod := range b.Pods {
			s.sim.RemovePod(pod.Replaces)
		}
	}
	for _, b := range batches {
		for i, pod := range b.Pods {
			if node := s.sim.Node(pod.Replaces.Spec.NodeName); node != nil && s.sim.Place(pod.Pod, node) {
				b.Pods[i], b.Pods[b.Placed] = b.Pods[b.Placed], pod
				s.note(&s.placed, b, node)
			}
		}
	}
}

// Displaced is a running pod that is to be recreated elsewhere. In the
// simulation, Placeholder holds its room but takes no part in any rule.
type Displaced struct{ Pod, Placeholder *corev1.Pod }

// keepRoomOfDisplaced stops other pods from counting on an eviction that may never come.
func (s *search) keepRoomOfDisplaced(batches []*Batch) {
	stayed := map[*corev1.Pod]bool{}
	for _, p := range s.placed {
		if old := p.Pod.Replaces; old != nil && old.Spec.NodeName == p.Slot.Node.Name() {
			stayed[old] = true
		}
	}
	for _, b := range batches {
		for _, pod := range b.Pods {
			old := pod.Replaces
			if node := s.sim.Node(old.Spec.NodeName); node != nil && !stayed[old] {
				placeholder := &corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: old.Namespace, Name: old.Name},
					Spec: corev1.PodSpec{
						NodeName: old.Spec.NodeName, Containers: old.Spec.Containers, InitContainers: old.Spec.InitContainers,
						Overhead: old.Spec.Overhead, Resources: old.Spec.Resources,
					},
				}
				s.sim.AddPod(placeholder, node)
				s.displaced = append(s.displaced, Displaced{old, placeholder})
			}
		}
	}
}
