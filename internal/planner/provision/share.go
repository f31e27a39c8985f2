package provision

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/simulator"
)

// maxShareTries is how often a share's allowance is estimated before one that is sure to hold is taken.
const maxShareTries = 3

// Share makes a Limit relative: the nodes in the simulation may use at most
// a fraction of what they have together. Only one of the limits may have one.
type Share struct {
	Most float64
	// Whole is what one node adds to the total. The limit's Use is no more than that.
	Whole func(*corev1.Node) int64
}

// tally is the part and the whole of a share, over some nodes.
type tally struct{ part, whole float64 }

// sharer counts the simulation's nodes for the limit that is a share.
type sharer struct {
	*Share
	limit int
	known map[*corev1.Node]tally
}

func newSharer(limits []Limit) *sharer {
	at := slices.IndexFunc(limits, func(l Limit) bool { return l.Share != nil })
	if at < 0 {
		return nil
	}
	return &sharer{Share: limits[at].Share, limit: at, known: map[*corev1.Node]tally{}}
}

func (p *Provisioner) tallyOf(nodes []*simulator.Node) (sum tally) {
	for _, node := range nodes {
		one, known := p.share.known[node.Object()]
		if !known {
			one = tally{float64(p.Limits[p.share.limit].Use(node.Object())), float64(p.share.Whole(node.Object()))}
			p.share.known[node.Object()] = one
		}
		sum.part, sum.whole = sum.part+one.part, sum.whole+one.whole
	}
	return sum
}

// OverShare says by what fraction of the whole the nodes in the simulation exceed the
// limit that is a share. Taking nodes out can raise it, which Provision alone cannot prevent.
func (p *Provisioner) OverShare() float64 {
	if p.share == nil {
		return 0
	}
	t := p.tallyOf(p.sim.Nodes())
	return max(0, t.part/max(1, t.whole)-p.share.Most-1e-9)
}

// withinShare solves under a limit that grows with the answer, since every other node makes room
// for more that use it. It lets the new nodes use any amount, and then less until the share holds.
func (s *search) withinShare(slots []*Slot, solve func() *round) *round {
	if s.share == nil {
		return solve()
	}
	at, most := s.share.limit, s.share.Most
	given, allowance := s.usage(slots).used[at], float64(ample)
	if most == 0 {
		allowance = 0
	}
	for try, leftAnyway := 1, 0; ; try++ {
		s.Limits[at].Max = given + int64(allowance)
		var after tally
		var added float64
		r, kept := s.attempt(solve, func(r *round) bool {
			if added = float64(s.usage(r.slots).used[at] - given); added <= 0 {
				return true
			}
			after = s.tallyOf(s.sim.Nodes())
			return s.OverShare() == 0
		})
		if kept {
			return r
		}
		// beside is how much may be added to a rest of this size.
		before := after.part - added
		beside := func(rest float64) float64 { return rest*most/(1-most) - before }
		if try == 1 {
			leftAnyway = r.left
		}
		switch {
		case try > maxShareTries+1:
			allowance = 0
		case try > maxShareTries || s.outOfTime():
			allowance, try = beside(after.whole-after.part-s.chosenRest(r, slots)), maxShareTries+1
		case r.left > leftAnyway:
			// The pods that were turned away have nowhere else to go, so the rest will not grow.
			allowance = beside(after.whole - after.part)
		default:
			allowance = most*after.whole - before
		}
		allowance = max(0, min(math.Floor(allowance+1e-6), added-1))
	}
}

// chosenRest is how much of the whole, outside the share, a round has added to the given slots.
func (s *search) chosenRest(r *round, given []*Slot) (rest float64) {
	for _, slot := range r.slots {
		if slot.Offer != nil && !slices.Contains(given, slot) {
			rest += float64(s.share.Whole(slot.Offer.Template.Node) - slot.Offer.uses[s.share.limit])
		}
	}
	return rest
}
