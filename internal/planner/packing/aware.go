package packing

import (
	"cmp"
	"slices"
)

const (
	// awareWork bounds the pod-and-node comparisons of all runs together.
	awareWork = 6_000_000
	// maxRepairs is how often bins are added to a set that strands pods before it is given up.
	maxRepairs = 6
)

// SolveForScheduler returns the cheapest set of bins that it finds in which the
// scheduler, going its own way, strands nothing. It falls back on Solve where
// the problem is too large to model or a quota stands in the way.
//
// Such a set costs several percent more than the tightest, and a first order is
// cheaper tight and then topped up. A top-up is where it pays, since it is small
// and a third wait for nodes is worse than the price.
func SolveForScheduler(p Problem) Solution {
	tightest := Solve(p)
	s := &awareSearch{solver: newSolver(p)}
	pods := 0
	for _, item := range p.Items {
		pods += item.Count
	}
	// Nodes come all at once, in a few waves, or one by one.
	arrivals := []int{1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 0, 0, 0, 0, 0, 0, 0, 0}
	if tightest.Unpacked > 0 || p.Effort == 0 || p.hasBundles() || pods*tightest.Bins()*len(arrivals) > s.budget(awareWork)/8 {
		return tightest
	}
	for seed, waves := range arrivals {
		s.runs = append(s.runs, newSchedulerRun(&p, uint64(seed), waves))
	}
	if s.strandedOn(binsOf(tightest)) == nil {
		return tightest
	}
	s.repair(binsOf(tightest))
	for bin := range p.Bins {
		if !p.repeatsEarlierBin(bin) {
			part := p.Within([]int{bin})
			s.repair(binsOf(part.Lift(pack(part.Problem, pick(s.values, part.items), s.costs[bin:bin+1], anyBin, &s.work))))
		}
	}
	if s.best == nil {
		return tightest
	}
	s.trim()
	return s.asScheduled()
}

type awareSearch struct {
	*solver
	runs []*schedulerRun
	// best is the cheapest set so far that strands nothing.
	best []int
	work int
}

func binsOf(solution Solution) []int {
	var bins []int
	for _, load := range solution.Loads {
		bins = append(bins, slices.Repeat([]int{load.Bin}, load.Times)...)
	}
	return bins
}

func (s *awareSearch) cost(bins []int) float64 {
	total := 0.0
	for _, bin := range bins {
		total += s.costs[bin]
	}
	return total
}

// strandedOn returns what the first run that fails leaves of each item, or nil if none fails.
func (s *awareSearch) strandedOn(bins []int) []int {
	for _, r := range s.runs {
		if stranded, _ := r.run(bins, &s.work); slices.Max(stranded) > 0 {
			return stranded
		}
	}
	return nil
}

func (s *awareSearch) worthTrying(bins []int) bool {
	loads := make([]Load, len(bins))
	for i, bin := range bins {
		loads[i] = Load{Bin: bin, Times: 1}
	}
	rest := s.problem.Without(loads)
	exceeded := slices.ContainsFunc(bins, func(bin int) bool {
		return slices.ContainsFunc(rest.Bins[bin].Uses, func(use Use) bool { return rest.Quotas[use.Quota] < 0 })
	})
	return s.work < s.budget(awareWork) && !exceeded && (s.best == nil || s.cost(bins) < s.cost(s.best)-epsilon)
}

// repair adds bins for what a set strands, until it strands nothing or is no longer the cheapest.
func (s *awareSearch) repair(bins []int) {
	for attempt := 0; attempt < maxRepairs && s.worthTrying(bins); attempt++ {
		stranded := s.strandedOn(bins)
		if stranded == nil {
			s.best = bins
			return
		}
		rest := s.problem.Without(nil)
		for i, count := range stranded {
			rest.Items[i].Count = count
		}
		bins = append(bins, binsOf(pack(rest, s.values, s.costs, anyBin, &s.work))...)
	}
}

// trim drops a bin, or swaps one or two for a cheaper one, for as long as that strands nothing.
func (s *awareSearch) trim() {
	for improved := true; improved; {
		improved = slices.ContainsFunc(s.neighbours(), func(bins []int) bool {
			if !s.worthTrying(bins) || s.strandedOn(bins) != nil {
				return false
			}
			s.best = bins
			return true
		})
	}
}

// neighbours lists the sets one step from the best, cheapest first.
func (s *awareSearch) neighbours() [][]int {
	without := func(bins []int, bin int) []int {
		at := slices.Index(bins, bin)
		return slices.Delete(slices.Clone(bins), at, at+1)
	}
	kinds := func(bins []int) []int { return slices.Compact(slices.Sorted(slices.Values(bins))) }
	var smaller, all [][]int
	for _, first := range kinds(s.best) {
		less := without(s.best, first)
		smaller = append(smaller, less)
		for _, second := range kinds(less) {
			if second >= first {
				smaller = append(smaller, without(less, second))
			}
		}
	}
	for _, bins := range smaller {
		all = append(all, bins)
		for bin := range s.problem.Bins {
			all = append(all, append(slices.Clone(bins), bin))
		}
	}
	slices.SortStableFunc(all, func(a, b []int) int { return cmp.Compare(s.cost(a), s.cost(b)) })
	return all
}

// asScheduled fills the best set as the scheduler would, which leaves no spare bin empty.
func (s *awareSearch) asScheduled() Solution {
	var solution Solution
	_, nodes := s.runs[0].run(s.best, &s.work)
	for _, node := range nodes {
		load := Load{Bin: node.bin, Times: 1}
		for _, item := range node.kinds {
			load.Portions = append(load.Portions, Portion{item, int(node.held[item])})
		}
		if len(load.Portions) > 0 {
			solution.Loads, solution.Cost = append(solution.Loads, load), solution.Cost+s.costs[node.bin]
		}
	}
	return solution
}
