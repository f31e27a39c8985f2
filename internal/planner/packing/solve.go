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
	if p.hasBundles() {
		return solveWithBundles(p)
	}
	s := newSolver(p)
	best := s.search(s.costs)
	if best.Unpacked > s.hopeless && len(p.Bins) > 1 && !p.stopped() {
		// A quota binds, so a few large bins may hold more than many cheap ones.
		if few := s.search(slices.Repeat([]float64{1}, len(p.Bins))); few.BetterThan(best) {
			best = few
		}
	}
	return s.improve(s.polish(s.downsize(best)))
}

// Values returns the least that packing one of each item could cost.
func Values(p Problem) []float64 { return p.values() }

type solver struct {
	problem       Problem
	values, costs []float64
	// hopeless counts what fits no bin.
	hopeless int
	// bound is what the items are worth, which no solution undercuts.
	bound float64
	// conflicts is set if any item has them.
	conflicts bool
}

func newSolver(p Problem) *solver {
	s := &solver{problem: p, values: p.values()}
	for _, bin := range p.Bins {
		s.costs = append(s.costs, bin.Cost)
	}
	for i, item := range p.Items {
		s.bound += s.values[i] * float64(item.Count)
		s.conflicts = s.conflicts || item.HasConflicts
		alone := p.costAlone(i, Unlimited) / Unlimited
		if !slices.ContainsFunc(item.Limit, func(limit int) bool { return limit > 0 }) {
			s.hopeless += item.Count
		}
		// An item that takes nothing scarce, or whose bins are free, is still worth packing.
		s.values[i] = max(s.values[i], alone/20, epsilon*1e3)
	}
	return s
}

// budget is the problem's part of an amount of work.
func (s *solver) budget(work int) int { return int(float64(work) * s.problem.Effort) }

// Worth adds up the values of the items in one of the load's bins.
func (l Load) Worth(values []float64) float64 {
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
	for pass := range maxPasses {
		solution := pack(s.problem, values, costs, anyBin, &work)
		if pass == 0 || solution.BetterThan(best) {
			best = solution
		}
		if work >= s.budget(searchWork) || len(values) == 1 || s.problem.stopped() {
			break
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
		markup := s.costs[load.Bin] / load.Worth(values)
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

// downsize moves each load to the cheapest bin that holds it.
func (s *solver) downsize(solution Solution) Solution {
	rest := s.problem.Without(solution.Loads)
	for i := range solution.Loads {
		load := &solution.Loads[i]
		for bin, cost := range s.costs {
			if cost < s.costs[load.Bin]-epsilon && rest.Available(bin) >= load.Times && rest.Holds(bin, *load) {
				rest.spend(load.Bin, -load.Times)
				rest.spend(bin, load.Times)
				solution.Cost, load.Bin = solution.Cost-(s.costs[load.Bin]-cost)*float64(load.Times), bin
			}
		}
	}
	return solution
}

// polish repacks the most wasteful bins, trying each kind of bin first. A
// greedy pass is at its worst with the last few items.
func (s *solver) polish(solution Solution) Solution {
	work := 0
	for improved := true; improved; {
		improved = false
		for _, bins := range []int{1, 2, 3, 4, 6, 9} {
			if work >= s.budget(polishWork) || s.problem.stopped() {
				return solution
			}
			if better := s.repack(solution, bins, &work); better.BetterThan(solution) {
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
	part := rest.Within(indexes(len(rest.Bins)))
	values := pick(s.values, part.items)
	elsewhere := rest.Count() - part.Count()
	for first := range rest.Bins {
		if *work += len(part.Items); *work > 2*polishWork {
			break
		}
		if part.repeatsEarlierBin(first) {
			continue
		}
		tail := part.Lift(pack(part.Problem, values, s.costs, first, work))
		whole := Solution{Loads: slices.Concat(kept, tail.Loads), Cost: keptCost + tail.Cost, Unpacked: tail.Unpacked + elsewhere}
		if whole.BetterThan(best) {
			best = whole
		}
	}
	return best
}

// byWaste returns the loads with the most wasteful last.
func (s *solver) byWaste(loads []Load) []Load {
	loads = slices.Clone(loads)
	slices.SortStableFunc(loads, func(a, b Load) int {
		return cmp.Compare(s.costs[a.Bin]/a.Worth(s.values), s.costs[b.Bin]/b.Worth(s.values))
	})
	return loads
}

func (s *solver) withoutWorst(loads []Load, bins int) []Load {
	loads = s.byWaste(loads)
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
