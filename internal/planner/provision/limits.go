package provision

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/packing"
)

// Limit is a cap on several groups together, such as the cluster's cores.
type Limit struct {
	// Used counts the registered nodes and those on their way.
	Used, Max int64
	// Use is what one node takes of it.
	Use func(*corev1.Node) int64
	// Share, if set, takes the place of Used and Max.
	Share *Share
	// Reason is for the caller, to word a refusal with.
	Reason func(used int64) plan.Reason
}

// usage is how much of each cap is spoken for, with some new nodes counted.
type usage struct {
	*search
	// used has an entry for each of Input.Limits.
	used []int64
	// ordered counts the new nodes, and notYet the arriving ones that are taken as not ordered.
	ordered map[*Group]int
	notYet  map[string]int
}

func (s *search) usage(slots []*Slot) *usage {
	u := &usage{search: s, used: make([]int64, len(s.Limits)), ordered: map[*Group]int{}, notYet: map[string]int{}}
	for i, limit := range s.Limits {
		u.used[i] = limit.Used
		for _, slot := range s.unordered {
			u.used[i] -= limit.Use(slot.Arrival.Node)
		}
	}
	for _, slot := range s.unordered {
		u.notYet[slot.Group]++
	}
	for _, list := range [][]*Slot{s.earlier, slots} {
		for _, slot := range list {
			if slot.Offer != nil {
				u.count(slot.Offer)
			}
		}
	}
	return u
}

func (u *usage) count(o *Offer) {
	u.ordered[o.Group]++
	for i, use := range o.uses {
		u.used[i] += use
	}
}

func (u *usage) size(g *Group) int { return g.Size - u.notYet[g.ID] + u.ordered[g] }

// roomInOrder is how many more nodes --max-nodes-per-scaleup allows a group.
func (u *usage) roomInOrder(g *Group) int {
	if most := u.Config.MaxNodesPerScaleUp; most > 0 && most < g.MaxSize {
		return most - u.ordered[g]
	}
	return packing.Unlimited
}

func (u *usage) roomInGroup(g *Group) int { return min(g.MaxSize-u.size(g), u.roomInOrder(g)) }

func (u *usage) exceeds(limit int, o *Offer, n int) bool {
	return o.uses[limit] > 0 && (u.Limits[limit].Max-u.used[limit])/o.uses[limit] < int64(n)
}

// allows says whether there is room for n more nodes of an offer.
func (u *usage) allows(o *Offer, n int) bool {
	for limit := range u.Limits {
		if u.exceeds(limit, o, n) {
			return false
		}
	}
	return n <= u.roomInGroup(o.Group)
}

// spend counts one more node of an offer, if there is room for it.
func (u *usage) spend(o *Offer) bool {
	allowed := u.allows(o, 1)
	if allowed {
		u.count(o)
	}
	return allowed
}

// smallestOrder is how many nodes the group must grow by if it grows at all.
func (u *usage) smallestOrder(g *Group) int {
	if g.ZeroOrMax {
		return max(1, g.MaxSize-u.size(g))
	}
	return 1
}
