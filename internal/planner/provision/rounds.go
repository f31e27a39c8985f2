package provision

import (
	"iter"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

const (
	// One round is the rule. More are needed for pods that wait on other pods,
	// and for priorities that compete for a limit.
	maxRounds = 24
	// maxStalls is how many rounds may place no more pods before growth stops.
	maxStalls = 3
)

// round is the outcome of placing the demand with some future nodes present.
type round struct {
	// slots are the arriving nodes, and the new ones that got a pod.
	slots  []*Slot
	placed []Placement
	left   int
	// pruned is set if a new node stayed empty.
	pruned bool
}

func (r *round) cost() (cost float64) {
	for _, slot := range r.slots {
		if slot.Offer != nil {
			cost += slot.Offer.Group.Cost
		}
	}
	return RoundCost(cost)
}

func (r *round) betterThan(other *round) bool {
	return r.left < other.left || r.left == other.left && r.cost() < other.cost()
}

// solve is converge, with the choices that can be judged only by its outcome.
func (s *search) solve(slots []*Slot, assigned Assignments) *round {
	return s.withinShare(slots, func() *round {
		return s.openDomains(func() *round { return s.converge(slots, assigned) })
	})
}

// converge adds nodes until the demand is placed or nothing more helps, and
// leaves the simulation in the state of the round that it returns.
func (s *search) converge(slots []*Slot, assigned Assignments) *round {
	start := s.progress()
	var best *round
	stalls := 0
	for number := 1; ; number++ {
		var r *round
		var more []*Slot
		if s.sim.Try(func() bool {
			r = s.play(slots, assigned)
			if best == nil || r.left < best.left {
				best = r
			} else {
				stalls++
			}
			assigned = r.assignments()
			if r.left > 0 && number < maxRounds && stalls < maxStalls && (number == 1 || !s.outOfTime()) {
				more = s.propose(r, assigned, number == 1, best != r)
			}
			return len(more) == 0 && best == r && !r.pruned
		}) {
			return r
		}
		s.rewind(start)
		if len(more) == 0 {
			return s.replay(best)
		}
		slots = slices.Concat(r.slots, more)
	}
}

func (s *search) progress() []int {
	next := make([]int, len(s.batches))
	for i, b := range s.batches {
		next[i] = b.Placed
	}
	return next
}

func (s *search) rewind(next []int) {
	for i, b := range s.batches {
		b.Placed = next[i]
	}
}

// play adds the slots' nodes and places the pods: where they are assigned, and then wherever they fit.
func (s *search) play(slots []*Slot, assigned Assignments) *round {
	r := &round{slots: slots}
	s.addNodes(slots)
	batches := slices.DeleteFunc(unfinished(s.batches), func(b *Batch) bool { return b.TimedOut })

	if len(slots) > 0 {
		// A Placement is large, so growing the list would take much of a plan's time.
		r.placed = make([]Placement, 0, len(s.Pods)-len(s.placed))
	}
	pool := s.sim.NewPool(s.nodesOf(slots))
	anywhere := func(b *Batch) bool { return s.note(&r.placed, b, pool.Place(b.Pods[b.Placed].Pod)) }
	guide := s.newGuide(assigned, func(slot *Slot) bool { return slot.Node != nil })
	asAssigned := func(b *Batch) bool { return s.note(&r.placed, b, guide.place(b)) }
	// A level batch is held back until every node has some of it, so it takes its room first.
	untilStuck(batches, func(b *Batch) bool { return b.level && asAssigned(b) })
	untilStuck(batches, func(b *Batch) bool { return b.level && len(assigned[b]) > 0 && (asAssigned(b) || anywhere(b)) })
	if spread := aheadOfBuffers(batches); len(spread) > 0 && len(slots) > 0 {
		untilStuck(batches, func(b *Batch) bool { return b.Urgency != demand.Spare && asAssigned(b) })
		untilStuck(spread, anywhere)
	}
	untilStuck(batches, asAssigned)
	if len(slots) > 0 {
		untilStuck(batches, anywhere)
	}
	if s.prune(r) {
		// An empty node can be the emptiest domain that held a spread back.
		untilStuck(batches, anywhere)
	}
	for _, b := range batches {
		r.left += b.Left()
	}
	return r
}

// replay repeats a round pod by pod, in its order and without the nodes that it pruned.
func (s *search) replay(earlier *round) *round {
	r := &round{slots: earlier.slots}
	s.addNodes(r.slots)
	for _, p := range earlier.placed {
		if s.sim.Place(p.Batch.Pods[p.Batch.Placed].Pod, p.Slot.Node) {
			s.note(&r.placed, p.Batch, p.Slot.Node)
		}
	}
	r.left = earlier.left + len(earlier.placed) - len(r.placed)
	return r
}

func (s *search) nodesOf(slots []*Slot) []*simulator.Node {
	nodes := slices.Clone(s.Nodes)
	for _, slot := range slots {
		nodes = append(nodes, slot.Node)
	}
	return nodes
}

// prune removes the new nodes that got no pod. A group that grows as one keeps all or none.
func (s *search) prune(r *round) bool {
	used, usedGroups := map[*Slot]bool{}, map[string]bool{}
	for _, p := range r.placed {
		used[p.Slot] = true
		usedGroups[p.Slot.Group] = usedGroups[p.Slot.Group] || p.Slot.State == plan.NodeNew
	}
	r.slots = slices.DeleteFunc(slices.Clone(r.slots), func(slot *Slot) bool {
		if slot.State != plan.NodeNew || slot.Required || used[slot] || slot.Offer.Group.ZeroOrMax && usedGroups[slot.Group] {
			return false
		}
		s.sim.RemoveNode(slot.Node)
		r.pruned = true
		return true
	})
	return r.pruned
}

func (r *round) assignments() Assignments {
	assigned := Assignments{}
	for _, p := range r.placed {
		assigned.Add(p.Batch, p.Slot, 1)
	}
	return assigned
}

// assignUnknownArrivals recovers an order that History does not know. First fit may
// not find the packing that the nodes were ordered for, and would order more. So it plans
// as if they had not been ordered, and if they cover that plan, they take its pods.
func (s *search) assignUnknownArrivals(slots []*Slot, assigned Assignments) Assignments {
	var others, unordered []*Slot
	unknown := map[string][]*Slot{}
	for _, slot := range slots {
		if slot.Arrival == nil || slot.Known || slot.Arrival.Stage != nodegroups.StageOrdered {
			others = append(others, slot)
		} else {
			unordered, unknown[slot.Group] = append(unordered, slot), append(unknown[slot.Group], slot)
		}
	}
	if len(unordered) == 0 || s.inFork(func() *round { return s.play(slots, assigned) }).left == 0 {
		return assigned
	}
	for _, slot := range unordered {
		slot.Node = nil
	}
	s.unordered = unordered
	afresh := s.inFork(func() *round { return s.solve(others, assigned) })
	s.unordered = nil

	standIn := map[*Slot]*Slot{}
	for _, slot := range afresh.slots {
		if slot.State != plan.NodeNew || slot.Required {
			continue
		}
		if len(unknown[slot.Group]) == 0 {
			return assigned
		}
		standIn[slot], unknown[slot.Group] = unknown[slot.Group][0], unknown[slot.Group][1:]
	}
	for planned, arriving := range standIn {
		arriving.AssumeZone(planned.Offer.Group.Templates, planned.Offer.Template.Zone)
	}
	for i, p := range afresh.placed {
		if arriving := standIn[p.Slot]; arriving != nil {
			afresh.placed[i].Slot = arriving
		}
	}
	return afresh.assignments()
}

// attempt undoes what run did to the simulation and the batches, unless keep accepts its round.
func (s *search) attempt(run func() *round, keep func(*round) bool) (r *round, kept bool) {
	start := s.progress()
	if kept = s.sim.Try(func() bool { r = run(); return keep(r) }); !kept {
		s.rewind(start)
	}
	return r, kept
}

func (s *search) inFork(run func() *round) *round {
	r, _ := s.attempt(run, func(*round) bool { return false })
	return r
}

// placements yields those on the nodes that exist, and then a round's.
func (s *search) placements(r *round) iter.Seq[*Placement] {
	return func(yield func(*Placement) bool) {
		for _, list := range [][]Placement{s.placed, r.placed} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}
