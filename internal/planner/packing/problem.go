// Package packing chooses a cheap set of bins for some items, by arithmetic
// alone. Items are pod classes and bins are kinds of new node. Its answer is a
// proposal: the scheduler's plugins decide what really fits.
package packing

import (
	"math"
	"slices"
)

// Unlimited is the room or limit of something that never binds.
const Unlimited = math.MaxInt32

// Item is a number of alike things to pack.
type Item struct {
	// ID is the caller's, and stays with the item in every part. It is 0 for one that this package adds.
	ID    int
	Count int
	// Need has an amount for each dimension. The first two are CPU and memory.
	Need []int64
	// Limit is, for each bin, how many may share it. Zero rules the bin out.
	Limit []int
	// HasConflicts is set if Problem.Conflict may be true of this item.
	HasConflicts bool
}

// Bin is a kind of container, of which any number may be used.
type Bin struct {
	Cost float64
	Room []int64
	Uses []Use
	// Group is equal for the bins of one node group.
	Group int
	// Bundle, if above one, is how many bins of the group are paid for as soon as one is used.
	Bundle int
}

// Use is what one bin takes of a quota.
type Use struct {
	Quota  int
	Amount int64
}

// Problem is what there is to pack, and what into.
type Problem struct {
	Items []Item
	Bins  []Bin
	// Quotas has what is left of each limit on several bins, such as a group's size or a cluster's cores.
	Quotas []int64
	// Conflict says whether two different items, one of which HasConflicts, cannot share a bin.
	Conflict func(a, b int) bool
	// Levels are seen to by Decompose.
	Levels []Level
	// Effort scales the search from 0, a single pass, to 1.
	Effort float64
	// Stop may be nil. Once it is true, the best solution so far is returned.
	Stop func() bool
}

func (p *Problem) stopped() bool { return p.Stop != nil && p.Stop() }

func (p *Problem) conflict(a, b int) bool {
	return a != b && (p.Items[a].HasConflicts || p.Items[b].HasConflicts) && p.Conflict(a, b)
}

// Count adds up the items.
func (p *Problem) Count() (n int) {
	for _, item := range p.Items {
		n += item.Count
	}
	return n
}

// Portion is some of one item.
type Portion struct{ Item, Count int }

// Load is one way of filling a bin, used Times over.
type Load struct {
	Bin      int
	Times    int
	Portions []Portion
}

// Solution is a set of filled bins.
type Solution struct {
	Loads []Load
	Cost  float64
	// Unpacked counts what a quota, or the lack of a bin, left out.
	Unpacked int
}

// Bins counts the bins used.
func (s Solution) Bins() int {
	n := 0
	for _, load := range s.Loads {
		n += load.Times
	}
	return n
}

// Add joins the loads and the cost of another solution. Unpacked is the caller's to set.
func (s *Solution) Add(other Solution) {
	s.Loads, s.Cost = append(s.Loads, other.Loads...), s.Cost+other.Cost
}

// epsilon absorbs rounding in sums of costs.
const epsilon = 1e-9

// BetterThan prefers packing more, then paying less, then using fewer bins.
func (s Solution) BetterThan(other Solution) bool {
	if s.Unpacked != other.Unpacked {
		return s.Unpacked < other.Unpacked
	}
	if math.Abs(s.Cost-other.Cost) > epsilon {
		return s.Cost < other.Cost
	}
	return s.Bins() < other.Bins()
}

// Fit returns how many of the item go into that room by size alone.
func (it *Item) Fit(room []int64) int {
	fit := int64(Unlimited)
	for k, need := range it.Need {
		if need > 0 {
			fit = min(fit, max(0, room[k])/need)
		}
	}
	return int(fit)
}

// perBin returns how many of an item an empty bin holds.
func (p *Problem) perBin(item, bin int) int {
	it := &p.Items[item]
	return min(it.Limit[bin], it.Fit(p.Bins[bin].Room))
}

// Without returns what is left of the problem after some loads.
func (p Problem) Without(loads []Load) Problem {
	p.Items, p.Quotas = slices.Clone(p.Items), slices.Clone(p.Quotas)
	for _, load := range loads {
		p.remove(load)
	}
	return p
}

func (p *Problem) remove(load Load) {
	for _, portion := range load.Portions {
		item := &p.Items[portion.Item]
		item.Count = max(0, item.Count-portion.Count*load.Times)
	}
	p.spend(load.Bin, load.Times)
}

func (p *Problem) spend(bin, times int) {
	for _, use := range p.Bins[bin].Uses {
		p.Quotas[use.Quota] -= use.Amount * int64(times)
	}
}

// Available returns how many more of a bin the quotas allow.
func (p *Problem) Available(bin int) int {
	available := int64(Unlimited)
	for _, use := range p.Bins[bin].Uses {
		available = min(available, max(0, p.Quotas[use.Quota])/use.Amount)
	}
	return int(available)
}

// Holds says whether a load could be moved to another bin.
func (p *Problem) Holds(bin int, load Load) bool {
	for k, room := range p.Bins[bin].Room {
		for _, portion := range load.Portions {
			room -= p.Items[portion.Item].Need[k] * int64(portion.Count)
		}
		if room < min(0, p.Bins[bin].Room[k]) {
			return false
		}
	}
	return !slices.ContainsFunc(load.Portions, func(portion Portion) bool {
		// A level item is above its limit in every bin.
		limits := p.Items[portion.Item].Limit
		return limits[bin] < min(portion.Count, limits[load.Bin])
	})
}
