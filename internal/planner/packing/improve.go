package packing

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

const (
	// improveWork is spent in full on a solution that is fullGap above its bound, and not at all below leastGap.
	improveWork       = 6_000_000
	leastGap, fullGap = 0.015, 0.06
	// maxImproved bounds the bins that take part, and maxCuts the cuts tried on one solution.
	maxImproved = 250
	maxCuts     = 8
)

// improver takes bins away, or swaps them for cheaper ones, and looks for room for their items in the rest.
type improver struct {
	*solver
	// rest has the quotas that the solution leaves.
	rest   Problem
	bins   []filledBin
	work   int
	random *rand.Rand
}

type filledBin struct {
	bin      int
	free     []int64
	portions []Portion
}

// cut is one or two bins to give up, and the kind of bin to get instead, or anyBin for none.
type cut struct {
	gone    []int
	instead int
	promise float64
}

func (s *solver) improve(solution Solution) Solution {
	gap := solution.Cost/max(s.bound, epsilon) - 1
	budget := int(float64(s.budget(improveWork)) * min(1, (gap-leastGap)/(fullGap-leastGap)))
	if budget <= 0 || len(s.values) < 2 || solution.Bins() < 2 {
		return solution
	}
	im := &improver{solver: s, rest: s.problem.Without(solution.Loads), random: rand.New(rand.NewPCG(1, 1))}
	kept, improved := im.open(solution.Loads), false
	for im.work < budget && im.tryCuts(budget) {
		improved = true
	}
	if !improved {
		return solution
	}
	better := Solution{Loads: kept, Unpacked: solution.Unpacked}
	for _, b := range im.bins {
		if len(b.portions) > 0 {
			better.Loads = append(better.Loads, Load{Bin: b.bin, Times: 1, Portions: b.portions})
		}
	}
	for _, load := range better.Loads {
		better.Cost += s.costs[load.Bin] * float64(load.Times)
	}
	return s.downsize(better)
}

// open takes bins from each load in turn, the most wasteful first, and returns the loads that are left.
func (im *improver) open(loads []Load) []Load {
	loads = im.byWaste(loads)
	for len(im.bins) < maxImproved && len(loads) > 0 {
		for i := len(loads) - 1; i >= 0 && len(im.bins) < maxImproved; i-- {
			b := im.empty(loads[i].Bin)
			for _, portion := range loads[i].Portions {
				im.put(&b, portion.Item, portion.Count)
			}
			im.bins, loads[i].Times = append(im.bins, b), loads[i].Times-1
		}
		loads = slices.DeleteFunc(loads, func(load Load) bool { return load.Times == 0 })
	}
	return loads
}

func (im *improver) empty(bin int) filledBin {
	return filledBin{bin: bin, free: slices.Clone(im.problem.Bins[bin].Room)}
}

func (im *improver) put(b *filledBin, item, count int) {
	for k, need := range im.problem.Items[item].Need {
		b.free[k] -= need * int64(count)
	}
	b.portions = plus(b.portions, item, count)
}

// tryCuts gives each cut a short search, and then the most promising ones a long one.
func (im *improver) tryCuts(budget int) bool {
	cuts, portions := im.cuts(), 0
	for _, b := range im.bins {
		portions += len(b.portions)
	}
	for _, steps := range []int{portions / 2, portions * portions / 2} {
		for _, c := range cuts {
			if im.work >= budget || im.problem.stopped() {
				return false
			}
			if im.try(c, steps, budget) {
				return true
			}
		}
		cuts = cuts[:min(len(cuts), 2)]
	}
	return false
}

// cuts lists those that leave enough room in every dimension. The best save much and leave much of the spare room.
func (im *improver) cuts() (cuts []cut) {
	spare := make([]float64, len(im.bins[0].free))
	worth, emptiest := make([]float64, len(im.bins)), indexes(len(im.bins))
	for n, b := range im.bins {
		for k, free := range b.free {
			spare[k] += float64(free)
		}
		worth[n] = Load{Portions: b.portions}.Worth(im.values)
	}
	slices.SortStableFunc(emptiest, func(a, b int) int {
		return cmp.Compare(worth[a]*im.costs[im.bins[b].bin], worth[b]*im.costs[im.bins[a].bin])
	})
	// One bin of each kind is tried alone, and the emptiest few in pairs.
	var choices [][]int
	seen := map[int]bool{}
	for at, n := range emptiest {
		if kind := im.bins[n].bin; !seen[kind] && len(seen) < 2*maxCuts {
			choices, seen[kind] = append(choices, []int{n}), true
		}
		for _, other := range emptiest[:at] {
			if at < 4 && len(im.costs) > 1 {
				choices = append(choices, []int{other, n})
			}
		}
	}
	for _, gone := range choices {
		var best cut
		for instead := anyBin; instead < len(im.costs); instead++ {
			if c := im.weigh(gone, instead, spare); c.promise > best.promise {
				best = c
			}
		}
		if im.work += len(im.costs); best.promise > 0 {
			cuts = append(cuts, best)
		}
	}
	slices.SortStableFunc(cuts, func(a, b cut) int { return cmp.Compare(b.promise, a.promise) })
	return cuts[:min(len(cuts), maxCuts)]
}

func (im *improver) weigh(gone []int, instead int, spare []float64) cut {
	saving, kept := 0.0, 1.0
	for _, n := range gone {
		saving += im.costs[im.bins[n].bin]
	}
	if instead != anyBin {
		// The new bin must be of use to what the old ones held.
		first := im.bins[gone[0]].portions
		if saving -= im.costs[instead]; im.rest.Available(instead) == 0 || len(first) == 0 || im.problem.Items[first[0].Item].Limit[instead] == 0 {
			return cut{}
		}
	}
	for k, before := range spare {
		after := before
		for _, n := range gone {
			after -= float64(im.problem.Bins[im.bins[n].bin].Room[k])
		}
		if instead != anyBin {
			after += float64(im.problem.Bins[instead].Room[k])
		}
		if saving < epsilon || after < 0 {
			return cut{}
		}
		if after < before {
			kept = min(kept, after/before)
		}
	}
	return cut{gone, instead, saving * (kept*kept + 1e-3)}
}

// try makes a cut, and keeps it if all the items find room within so many ejections.
func (im *improver) try(c cut, steps, budget int) bool {
	e := &ejector{improver: im, weights: slices.Clone(im.values)}
	for n, b := range im.bins {
		if slices.Contains(c.gone, n) {
			for _, portion := range b.portions {
				e.unplaced = plus(e.unplaced, portion.Item, portion.Count)
			}
		} else {
			e.trial = append(e.trial, filledBin{b.bin, slices.Clone(b.free), slices.Clone(b.portions)})
		}
	}
	if c.instead != anyBin {
		e.trial = append(e.trial, im.empty(c.instead))
	}
	if im.work += 10 * len(e.trial); !e.placeAll(steps, budget) {
		return false
	}
	for _, n := range c.gone {
		im.rest.spend(im.bins[n].bin, -1)
	}
	if c.instead != anyBin {
		im.rest.spend(c.instead, 1)
	}
	im.bins = e.trial
	return true
}
