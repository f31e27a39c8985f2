package packing

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A bin is filled from a window of large and small items, which is topped up as
	// they are used or cease to fit. It keeps the work linear when every pod is different.
	largeInWindow, smallInWindow = 36, 12
	// breadth is how many kinds of bin are filled afresh for one load, of which
	// a few are taken in turn and the rest for having done best before.
	breadth, inTurn = 20, 4
	// anyBin leaves a choice of bin open.
	anyBin = -1
)

// greedy is one pass that fills the best-value bin again and again.
type greedy struct {
	problem Problem
	values  []float64
	// costs may differ from the bins' own, to favour few bins over cheap ones.
	costs []float64
	work  *int
	// conflicts is set if any item has them.
	conflicts bool

	// waiting holds the items, most valuable first, of which some are used up.
	waiting []int
	usedUp  int
	// bins are those that may still hold something, and filled has the latest filling of each.
	bins   []int
	filled []filling
	turn   int
	taken  []int
	// window, room, portions and perUnit are reused by each filling.
	window   []int
	room     []int64
	portions []Portion
	perUnit  []float64
}

type filling struct {
	portions     []Portion
	worth, ratio float64
}

// pack solves the problem in one pass. The first bin is given, or anyBin.
func pack(p Problem, values, costs []float64, first int, work *int) Solution {
	g := &greedy{problem: p.Without(nil), values: values, costs: costs, work: work, filled: make([]filling, len(p.Bins)), taken: make([]int, len(p.Items))}
	for i, item := range p.Items {
		if item.Count > 0 {
			g.waiting, g.conflicts = append(g.waiting, i), g.conflicts || item.HasConflicts
		}
	}
	slices.SortStableFunc(g.waiting, func(a, b int) int { return cmp.Compare(values[b], values[a]) })
	for bin := range p.Bins {
		if p.Available(bin) > 0 {
			g.bins, g.filled[bin] = append(g.bins, bin), g.fill(bin)
		}
	}

	var solution Solution
	if first == anyBin || len(g.filled[first].portions) == 0 {
		first = g.bestBin()
	}
	for bin := first; bin != anyBin; bin = g.bestBin() {
		load := g.take(bin)
		solution.Loads = append(solution.Loads, load)
		solution.Cost += p.Bins[bin].Cost * float64(load.Times)
	}
	solution.Unpacked = g.problem.Count()
	return solution
}

func (g *greedy) bestBin() int {
	if g.usedUp == len(g.waiting) {
		return anyBin
	}
	g.bins = slices.DeleteFunc(g.bins, func(bin int) bool { return len(g.filled[bin].portions) == 0 || g.problem.Available(bin) == 0 })
	if len(g.bins) > breadth {
		slices.SortStableFunc(g.bins, func(a, b int) int { return cmp.Compare(g.filled[b].ratio, g.filled[a].ratio) })
		for i := range inTurn {
			g.turn = (g.turn + 1) % (len(g.bins) - i)
			g.bins[i], g.bins[i+g.turn] = g.bins[i+g.turn], g.bins[i]
		}
	}
	best, fresh := anyBin, 0
	for _, bin := range g.bins {
		f := &g.filled[bin]
		if g.repeats(f) == 0 {
			if fresh >= breadth && best != anyBin {
				continue
			}
			*f, fresh = g.fill(bin), fresh+1
		}
		if len(f.portions) > 0 && (best == anyBin || f.beats(&g.filled[best], bin < best)) {
			best = bin
		}
	}
	return best
}

func (f *filling) beats(other *filling, onTie bool) bool {
	switch {
	case math.Abs(f.ratio-other.ratio) > epsilon*other.ratio:
		return f.ratio > other.ratio
	case math.Abs(f.worth-other.worth) > epsilon*other.worth:
		return f.worth > other.worth
	}
	return onTie
}

// repeats returns how often the items that are left allow a filling.
func (g *greedy) repeats(f *filling) int {
	times := Unlimited
	for _, portion := range f.portions {
		times = min(times, g.problem.Items[portion.Item].Count/portion.Count)
	}
	return times
}

func (g *greedy) take(bin int) Load {
	load := Load{Bin: bin, Portions: g.filled[bin].portions, Times: min(g.repeats(&g.filled[bin]), g.problem.Available(bin))}
	g.problem.remove(load)
	for _, portion := range load.Portions {
		if g.problem.Items[portion.Item].Count == 0 {
			g.usedUp++
		}
	}
	if g.usedUp > len(g.waiting)/64 {
		g.waiting, g.usedUp = slices.DeleteFunc(g.waiting, func(i int) bool { return g.problem.Items[i].Count == 0 }), 0
	}
	return load
}

// fill packs one bin, starting with its most valuable item. It then adds
// whichever item gives most worth for the room that is left, which pairs
// CPU-heavy items with memory-heavy ones.
func (g *greedy) fill(bin int) (f filling) {
	room := append(g.room[:0], g.problem.Bins[bin].Room...)
	f.portions = g.portions[:0]
	open, unseen := g.window[:0], g.waiting
	for {
		open = g.stillOpen(open, bin, room)
		if len(open) <= smallInWindow && len(unseen) > 0 {
			open, unseen = g.draw(open, unseen, bin, room, f.portions)
		}
		*g.work += len(open) + 1
		if len(open) == 0 {
			break
		}
		next := g.choose(open, room, len(f.portions) == 0)
		item := &g.problem.Items[next]
		// Small items go in by the handful, and the mix is looked at again between handfuls.
		count := min(g.spare(next, bin), max(1, item.Fit(room)/4))
		for k, need := range item.Need {
			room[k] -= need * int64(count)
		}
		if g.taken[next] == 0 {
			f.portions = append(f.portions, Portion{Item: next})
			if g.conflicts {
				open = slices.DeleteFunc(open, func(i int) bool { return g.problem.conflict(next, i) })
			}
		}
		g.taken[next] += count
		f.worth += g.values[next] * float64(count)
	}
	for s := range f.portions {
		portion := &f.portions[s]
		portion.Count, g.taken[portion.Item] = g.taken[portion.Item], 0
	}
	g.window, g.room, g.portions = open, room, f.portions
	f.portions, f.ratio = slices.Clone(f.portions), f.worth/max(g.costs[bin], epsilon)
	return f
}

// stillOpen keeps the items of which one more can go into the bin.
func (g *greedy) stillOpen(open []int, bin int, room []int64) []int {
	kept := open[:0]
	for _, i := range open {
		if g.problem.Items[i].fits(room) && g.spare(i, bin) != 0 {
			kept = append(kept, i)
		}
	}
	return kept
}

// draw moves items that fit into the window, from both ends of the list, so that large items
// have small ones to fill their gaps. Once a bin is begun, each miss lengthens the stride.
func (g *greedy) draw(open, unseen []int, bin int, room []int64, held []Portion) (window, rest []int) {
	misses := 0
	try := func(i int) {
		switch item := &g.problem.Items[i]; {
		case item.Count == 0 || item.Limit[bin] == 0:
		case item.fits(room) && (!g.conflicts || !slices.ContainsFunc(held, func(p Portion) bool { return g.problem.conflict(p.Item, i) })):
			open = append(open, i)
		case len(held) > 0:
			misses, *g.work = misses+1, *g.work+1
		}
	}
	for full := len(open) + smallInWindow; len(unseen) > 0 && len(open) < full && misses < smallInWindow; unseen = unseen[:len(unseen)-1] {
		try(unseen[len(unseen)-1])
	}
	small := len(open)
	for misses = 0; len(unseen) > 0 && len(open) < small+largeInWindow; unseen = unseen[min(len(unseen), 1+misses/16):] {
		try(unseen[0])
	}
	return open, unseen
}

func (g *greedy) spare(item, bin int) int {
	it := &g.problem.Items[item]
	return min(it.Count, it.Limit[bin]) - g.taken[item]
}

func (g *greedy) choose(open []int, room []int64, first bool) int {
	best, bestScore := open[0], 0.0
	perUnit := g.perUnit[:0]
	for _, amount := range room {
		perUnit = append(perUnit, 1/float64(max(1, amount)))
	}
	g.perUnit = perUnit
	for _, i := range open {
		score := g.values[i] * g.values[i]
		if !first {
			crowding := 0.0
			for k, need := range g.problem.Items[i].Need {
				share := float64(need) * perUnit[k]
				crowding += share * share
			}
			score /= max(crowding, epsilon)
		}
		if score > bestScore*(1+epsilon) || i < best && score >= bestScore*(1-epsilon) {
			best, bestScore = i, score
		}
	}
	return best
}
