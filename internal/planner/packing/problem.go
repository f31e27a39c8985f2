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
}

// Quota limits bins together, as a group's maximum size or a cluster's cores do.
type Quota struct {
	Left int64
	// Use is what one of each bin takes.
	Use []int64
}

// Problem is what there is to pack, and what into.
type Problem struct {
	Items  []Item
	Bins   []Bin
	Quotas []Quota
	// Conflict says whether two different items, one of them HasConflicts, cannot share a bin.
	Conflict func(a, b int) bool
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

// epsilon absorbs rounding in sums of costs.
const epsilon = 1e-9

// betterThan prefers packing more, then paying less, then using fewer bins.
func (s Solution) betterThan(other Solution) bool {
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

// Only returns the problem with just the bins that keep accepts. Indexes stay as they are.
func (p Problem) Only(keep func(bin int) bool) Problem {
	p.Items = slices.Clone(p.Items)
	for i := range p.Items {
		limits := slices.Clone(p.Items[i].Limit)
		for bin := range limits {
			if !keep(bin) {
				limits[bin] = 0
			}
		}
		p.Items[i].Limit = limits
	}
	return p
}

// Without returns what is left of the problem after some loads.
func (p Problem) Without(loads []Load) Problem {
	p.Items, p.Quotas = slices.Clone(p.Items), slices.Clone(p.Quotas)
	for _, load := range loads {
		for _, portion := range load.Portions {
			p.Items[portion.Item].Count -= portion.Count * load.Times
		}
		for q := range p.Quotas {
			p.Quotas[q].Left -= p.Quotas[q].Use[load.Bin] * int64(load.Times)
		}
	}
	return p
}

// Available returns how many more of a bin the quotas allow.
func (p *Problem) Available(bin int) int {
	available := int64(Unlimited)
	for _, quota := range p.Quotas {
		if use := quota.Use[bin]; use > 0 {
			available = min(available, max(0, quota.Left)/use)
		}
	}
	return int(available)
}

// Holds says whether one bin takes these portions together.
func (p *Problem) Holds(bin int, portions []Portion) bool {
	for k, room := range p.Bins[bin].Room {
		for _, portion := range portions {
			room -= p.Items[portion.Item].Need[k] * int64(portion.Count)
		}
		if room < min(0, p.Bins[bin].Room[k]) {
			return false
		}
	}
	return !slices.ContainsFunc(portions, func(s Portion) bool { return s.Count > p.Items[s.Item].Limit[bin] })
}
