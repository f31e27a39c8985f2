package packing

import (
	"cmp"
	"math"
	"slices"
)

// windowSize is how many items a bin is filled from at a time. It keeps the
// work linear when every pod is different.
const windowSize = 48

// anyBin leaves a choice of bin open.
const anyBin = -1

// greedy is one pass that fills the best-value bin again and again.
type greedy struct {
	problem Problem
	values  []float64
	// costs may differ from the bins' own, to favour few bins over cheap ones.
	costs []float64
	work  *int

	// window holds the items being packed now, and waiting the rest, most valuable first.
	window, waiting []int
	// filled is each bin's best filling, kept while its items last.
	filled []*filling
	taken  []int
}

type filling struct {
	portions []Portion
	worth    float64
}

// pack solves the problem in one pass. The first bin is given, or anyBin.
func pack(p Problem, values, costs []float64, first int, work *int) Solution {
	g := &greedy{problem: p.Without(nil), values: values, costs: costs, work: work, filled: make([]*filling, len(p.Bins)), taken: make([]int, len(p.Items))}
	for i, item := range p.Items {
		if item.Count > 0 {
			g.waiting = append(g.waiting, i)
		}
	}
	slices.SortStableFunc(g.waiting, func(a, b int) int { return cmp.Compare(values[b], values[a]) })

	var solution Solution
	for g.refill() {
		bin := g.bestBin(first)
		first = anyBin
		if bin == anyBin {
			g.window = g.window[:0]
			continue
		}
		load := g.take(bin)
		solution.Loads = append(solution.Loads, load)
		solution.Cost += p.Bins[bin].Cost * float64(load.Times)
	}
	for _, item := range g.problem.Items {
		solution.Unpacked += item.Count
	}
	return solution
}

// refill tops the window up from both ends of the waiting list, so that large
// items have small ones to fill their gaps.
func (g *greedy) refill() bool {
	g.window = slices.DeleteFunc(g.window, func(i int) bool { return g.problem.Items[i].Count == 0 })
	if len(g.window) <= windowSize*3/4 && len(g.waiting) > 0 {
		for len(g.window) < windowSize && len(g.waiting) > 0 {
			if last := len(g.waiting) - 1; len(g.window)%4 == 3 {
				g.window, g.waiting = append(g.window, g.waiting[last]), g.waiting[:last]
			} else {
				g.window, g.waiting = append(g.window, g.waiting[0]), g.waiting[1:]
			}
		}
		clear(g.filled)
	}
	return len(g.window) > 0
}

func (g *greedy) bestBin(preferred int) int {
	best, bestRatio := anyBin, 0.0
	for bin := range g.problem.Bins {
		if g.problem.Available(bin) == 0 {
			continue
		}
		if g.filled[bin] == nil || g.repeats(g.filled[bin]) == 0 {
			g.filled[bin] = g.fill(bin)
		}
		f := g.filled[bin]
		if len(f.portions) == 0 {
			continue
		}
		if bin == preferred {
			return bin
		}
		ratio := f.worth / max(g.costs[bin], epsilon)
		tie := math.Abs(ratio-bestRatio) <= epsilon*bestRatio
		if best == anyBin || !tie && ratio > bestRatio || tie && f.worth > g.filled[best].worth*(1+epsilon) {
			best, bestRatio = bin, ratio
		}
	}
	return best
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
	load := Load{Bin: bin, Portions: g.filled[bin].portions, Times: min(g.repeats(g.filled[bin]), g.problem.Available(bin))}
	for _, portion := range load.Portions {
		g.problem.Items[portion.Item].Count -= portion.Count * load.Times
	}
	for q := range g.problem.Quotas {
		g.problem.Quotas[q].Left -= g.problem.Quotas[q].Use[bin] * int64(load.Times)
	}
	return load
}

// fill packs one bin, starting with its most valuable item. It then adds
// whichever item gives most worth for the room that is left, which pairs
// CPU-heavy items with memory-heavy ones.
func (g *greedy) fill(bin int) *filling {
	f := &filling{}
	room := slices.Clone(g.problem.Bins[bin].Room)
	open := slices.DeleteFunc(slices.Clone(g.window), func(i int) bool { return g.problem.Items[i].Limit[bin] == 0 })
	for {
		open = slices.DeleteFunc(open, func(i int) bool { return g.spare(i, bin) == 0 || !g.problem.Items[i].fits(room) })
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
			open = g.withoutConflicts(open, next)
		}
		g.taken[next] += count
		f.worth += g.values[next] * float64(count)
	}
	for s := range f.portions {
		portion := &f.portions[s]
		portion.Count, g.taken[portion.Item] = g.taken[portion.Item], 0
	}
	return f
}

func (g *greedy) spare(item, bin int) int {
	it := &g.problem.Items[item]
	return min(it.Count, it.Limit[bin]) - g.taken[item]
}

func (g *greedy) choose(open []int, room []int64, first bool) int {
	best, bestScore := open[0], 0.0
	for _, i := range open {
		score := g.values[i] * g.values[i]
		if !first {
			crowding := 0.0
			for k, need := range g.problem.Items[i].Need {
				if need > 0 {
					share := float64(need) / float64(room[k])
					crowding += share * share
				}
			}
			score /= max(crowding, epsilon)
		}
		if score > bestScore*(1+epsilon) {
			best, bestScore = i, score
		}
	}
	return best
}

func (g *greedy) withoutConflicts(open []int, added int) []int {
	items := g.problem.Items
	return slices.DeleteFunc(open, func(i int) bool {
		return i != added && (items[i].HasConflicts || items[added].HasConflicts) && g.problem.Conflict(added, i)
	})
}
