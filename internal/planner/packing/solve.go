package packing

import (
	"cmp"
	"slices"
)

// Effort is counted in item comparisons, not in time, so that equal problems get equal answers.
const (
	searchWork = 400_000
	polishWork = 200_000
	maxPasses  = 24
)

// Solve packs as much as the quotas allow, as cheaply as it can find.
func Solve(p Problem) Solution {
	s := newSolver(p)
	best := s.search(s.costs)
	if best.Unpacked > s.hopeless {
		// A quota binds, so a few large bins may hold more than many cheap ones.
		if few := s.search(slices.Repeat([]float64{1}, len(p.Bins))); few.betterThan(best) {
			best = few
		}
	}
	return s.polish(best)
}

// Quick packs in a single pass.
func Quick(p Problem) Solution {
	s := newSolver(p)
	return pack(p, s.values, s.costs, anyBin, new(int))
}

// Worth returns the least that packing the loads' items could cost.
func Worth(p Problem) func([]Load) float64 {
	values := p.values()
	return func(loads []Load) float64 {
		total := 0.0
		for _, load := range loads {
			total += load.worth(values) * float64(load.Times)
		}
		return total
	}
}

type solver struct {
	problem       Problem
	values, costs []float64
	// hopeless counts what fits no bin.
	hopeless int
}

func newSolver(p Problem) *solver {
	s := &solver{problem: p, values: p.values()}
	for _, bin := range p.Bins {
		s.costs = append(s.costs, bin.Cost)
	}
	for i, item := range p.Items {
		alone := p.costAlone(i, Unlimited) / Unlimited
		if !slices.ContainsFunc(item.Limit, func(limit int) bool { return limit > 0 }) {
			s.hopeless += item.Count
		}
		// An item that takes nothing scarce, or whose bins are free, is still worth packing.
		s.values[i] = max(s.values[i], alone/20, epsilon*1e3)
	}
	return s
}

func (l Load) worth(values []float64) float64 {
	worth := 0.0
	for _, portion := range l.Portions {
		worth += values[portion.Item] * float64(portion.Count)
	}
	return worth
}

// search repeats the greedy pass. Between passes, items that ended in wasteful
// bins or were left out gain worth, so that the next pass sees to them sooner.
func (s *solver) search(costs []float64) Solution {
	values, work := slices.Clone(s.values), 0
	var best Solution
	for pass := 0; pass < maxPasses && work < searchWork; pass++ {
		solution := pack(s.problem, values, costs, anyBin, &work)
		if pass == 0 || solution.betterThan(best) {
			best = solution
		}
		s.correct(values, solution)
	}
	return best
}

func (s *solver) correct(values []float64, solution Solution) {
	const (
		rate = 0.3
		// leftOut is how many times its worth an item that was not packed is taken to cost.
		leftOut = 4
	)
	paid := make([]float64, len(values))
	for _, load := range solution.Loads {
		markup := s.costs[load.Bin] / load.worth(values)
		for _, portion := range load.Portions {
			paid[portion.Item] += markup * values[portion.Item] * float64(portion.Count*load.Times)
		}
	}
	for i, item := range s.problem.Without(solution.Loads).Items {
		if count := s.problem.Items[i].Count; count > 0 {
			paid[i] += leftOut * values[i] * float64(item.Count)
			values[i] = max((1-rate)*values[i]+rate*paid[i]/float64(count), epsilon*1e3)
		}
	}
}

// polish repacks the most wasteful bins, trying each kind of bin first. A
// greedy pass is at its worst with the last few items.
func (s *solver) polish(solution Solution) Solution {
	work := 0
	for improved := true; improved; {
		improved = false
		for _, bins := range []int{1, 2, 3, 4, 6, 9} {
			if work >= polishWork {
				return solution
			}
			if better := s.repack(solution, bins, &work); better.betterThan(solution) {
				solution, improved = better, true
			}
		}
	}
	return solution
}

func (s *solver) repack(solution Solution, bins int, work *int) Solution {
	kept := s.withoutWorst(solution.Loads, bins)
	keptCost := 0.0
	for _, load := range kept {
		keptCost += s.costs[load.Bin] * float64(load.Times)
	}
	rest, best := s.problem.Without(kept), solution
	for first := range rest.Bins {
		*work += len(rest.Items)
		if rest.repeatsEarlierBin(first) {
			continue
		}
		tail := pack(rest, s.values, s.costs, first, work)
		whole := Solution{Loads: slices.Concat(kept, tail.Loads), Cost: keptCost + tail.Cost, Unpacked: tail.Unpacked}
		if whole.betterThan(best) {
			best = whole
		}
	}
	return best
}

func (s *solver) withoutWorst(loads []Load, bins int) []Load {
	loads = slices.Clone(loads)
	slices.SortStableFunc(loads, func(a, b Load) int {
		return cmp.Compare(s.costs[a.Bin]/a.worth(s.values), s.costs[b.Bin]/b.worth(s.values))
	})
	for ; bins > 0 && len(loads) > 0; bins-- {
		last := &loads[len(loads)-1]
		if last.Times--; last.Times == 0 {
			loads = loads[:len(loads)-1]
		}
	}
	return loads
}

// repeatsEarlierBin says whether an available bin before this one is the same to every item that is left.
func (p *Problem) repeatsEarlierBin(bin int) bool {
	for other := range bin {
		if p.Bins[other].Cost == p.Bins[bin].Cost && slices.Equal(p.Bins[other].Room, p.Bins[bin].Room) && p.Available(other) > 0 &&
			!slices.ContainsFunc(p.Items, func(it Item) bool { return it.Count > 0 && it.Limit[other] != it.Limit[bin] }) {
			return true
		}
	}
	return false
}
