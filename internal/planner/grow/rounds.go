package grow

import (
	"slices"

	"github.com/tandem/tandem/internal/plan"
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
	slots  []*slot
	placed []placement
	left   int
	// pruned is set if a new node stayed empty.
	pruned bool
}

// converge adds nodes until the demand is placed or nothing more helps, and
// leaves the simulation in the state of the round that it returns.
func (g *growth) converge(slots []*slot, l layout) *round {
	start := g.progress()
	var best *round
	stalls := 0
	for number := 1; ; number++ {
		var r *round
		var more []*slot
		if g.sim.Try(func() bool {
			r = g.play(slots, l)
			if best == nil || r.left < best.left {
				best = r
			} else {
				stalls++
			}
			l = r.layout()
			if r.left > 0 && number < maxRounds && stalls < maxStalls && (number == 1 || !g.outOfTime()) {
				more = g.propose(r, l, best != r)
			}
			return len(more) == 0 && best == r && !r.pruned
		}) {
			return r
		}
		g.rewind(start)
		if len(more) == 0 {
			return g.replay(best)
		}
		slots = slices.Concat(r.slots, more)
	}
}

func (g *growth) progress() []int {
	next := make([]int, len(g.batches))
	for i, b := range g.batches {
		next[i] = b.next
	}
	return next
}

func (g *growth) rewind(next []int) {
	for i, b := range g.batches {
		b.next = next[i]
	}
}

// play adds the slots' nodes and places the pods: where the layout says, and then wherever they fit.
func (g *growth) play(slots []*slot, l layout) *round {
	r := &round{slots: slots}
	g.addNodes(slots)
	batches := slices.DeleteFunc(unfinished(g.batches), func(b *batch) bool { return b.withheld == &outOfTime })

	pool := g.sim.NewPool(g.nodesOf(slots))
	anywhere := func(b *batch) bool { return g.note(&r.placed, b, pool.Place(b.pods[b.next].Pod)) }
	guide := g.newGuide(l, func(s *slot) bool { return s.node != nil })
	untilStuck(batches, func(b *batch) bool { return b.level && anywhere(b) })
	untilStuck(batches, func(b *batch) bool { return g.note(&r.placed, b, guide.place(b)) })
	if len(slots) > 0 {
		untilStuck(batches, anywhere)
	}
	if g.prune(r) {
		// An empty node can be the emptiest domain that held a spread back.
		untilStuck(batches, anywhere)
	}
	for _, b := range batches {
		r.left += b.left()
	}
	return r
}

// replay repeats a round pod by pod, in its order and without the nodes that it pruned.
func (g *growth) replay(earlier *round) *round {
	r := &round{slots: earlier.slots}
	g.addNodes(r.slots)
	for _, p := range earlier.placed {
		if g.sim.Place(p.batch.pods[p.batch.next].Pod, p.slot.node) {
			g.note(&r.placed, p.batch, p.slot.node)
		}
	}
	r.left = earlier.left + len(earlier.placed) - len(r.placed)
	return r
}

func (g *growth) nodesOf(slots []*slot) []*simulator.Node {
	nodes := slices.Clone(g.present)
	for _, s := range slots {
		nodes = append(nodes, s.node)
	}
	return nodes
}

// prune removes the new nodes that got no pod. A group that grows as one keeps all or none.
func (g *growth) prune(r *round) bool {
	used, usedGroups := map[*slot]bool{}, map[string]bool{}
	for _, p := range r.placed {
		used[p.slot] = true
		usedGroups[p.slot.group] = usedGroups[p.slot.group] || p.slot.state == plan.NodeNew
	}
	r.slots = slices.DeleteFunc(slices.Clone(r.slots), func(s *slot) bool {
		if s.state != plan.NodeNew || s.required || used[s] || growsAsOne(s.offer.group) && usedGroups[s.group] {
			return false
		}
		g.sim.RemoveNode(s.node)
		r.pruned = true
		return true
	})
	return r.pruned
}

func (r *round) layout() layout {
	l := layout{}
	for _, p := range r.placed {
		l.add(p.batch.fingerprint, p.slot, 1)
	}
	return l
}

// layOutUnknownArrivals recovers an order that is not in memory. First fit may
// not find the packing that the nodes were ordered for, and would order more.
// So it plans as if they had not been ordered, and if they cover that plan, they take its layout.
func (g *growth) layOutUnknownArrivals(slots []*slot, remembered layout) layout {
	unknown := map[string][]*slot{}
	others := slices.DeleteFunc(slices.Clone(slots), func(s *slot) bool {
		if s.arrival == nil || s.known || s.arrival.Stage != nodegroups.StageOrdered {
			return false
		}
		unknown[s.group] = append(unknown[s.group], s)
		return true
	})
	if len(unknown) == 0 || g.inFork(func() *round { return g.play(slots, remembered) }).left == 0 {
		return remembered
	}
	g.unordered = map[string]int{}
	for group, arrivals := range unknown {
		g.unordered[group] = len(arrivals)
		for _, s := range arrivals {
			s.node = nil
		}
	}
	afresh := g.inFork(func() *round { return g.converge(others, remembered) })
	g.unordered = nil

	standIn := map[*slot]*slot{}
	for _, s := range afresh.slots {
		if s.state != plan.NodeNew || s.required {
			continue
		}
		if len(unknown[s.group]) == 0 {
			return remembered
		}
		standIn[s], unknown[s.group] = unknown[s.group][0], unknown[s.group][1:]
	}
	for planned, arriving := range standIn {
		g.assumeZone(arriving, planned.offer.template.Zone)
	}
	for i, p := range afresh.placed {
		if arriving := standIn[p.slot]; arriving != nil {
			afresh.placed[i].slot = arriving
		}
	}
	return afresh.layout()
}

func (g *growth) inFork(run func() *round) (r *round) {
	defer g.rewind(g.progress())
	g.sim.Try(func() bool {
		r = run()
		return false
	})
	return r
}
