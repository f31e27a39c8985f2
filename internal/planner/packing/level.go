package packing

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Level is some items that are spread evenly over the bins, as under a spread constraint
// over hosts. Their Limit is MaxSkew, and is raised by a floor that every bin holds.
type Level struct {
	Items   []int
	MaxSkew int
	// MaxFloor is the highest floor allowed, and a floor takes at least MinBins bins.
	MaxFloor, MinBins int
	// ZoneSkew, if not 0, says that each item is one zone's, and is placed at most so far ahead of the others.
	ZoneSkew int
	// Counts says which bins the constraint looks at.
	Counts []bool
}

// trialEffort is the part of the effort that goes to each floor that is tried.
const trialEffort = 0.03

// solveLevel tries floors for the levels. A floor follows from a number of bins, and
// that from packing everything in one kind of bin, so the cheapest few kinds are tried.
func solveLevel(p Problem, solve func(Problem) Solution) Solution {
	levels := p.Levels
	if p.Levels = nil; len(levels) == 0 {
		return solve(p)
	}
	l := &leveller{problem: p, levels: levels}
	l.measure()
	var best Solution
	var bestFloors *floored
	tried := map[string]bool{}
	try := func(bin int, stretch float64, extra int) (better bool) {
		counts := l.binCounts(bin, stretch, extra)
		// The packing may use more bins than were counted on, and then lower floors will do.
		for range 3 {
			key := fmt.Sprint(counts)
			if tried[key] || len(tried) > 0 && p.stopped() {
				break
			}
			tried[key] = true
			f := l.withFloors(counts)
			if f == nil {
				break
			}
			if solution := f.solve(solve, p.Effort*trialEffort); bestFloors == nil || solution.BetterThan(best) {
				best, bestFloors, better = solution, f, true
			}
			for at, used := range f.used {
				counts[at] = max(counts[at], used)
			}
		}
		return better
	}
	bestBin := anyBin
	for _, bin := range l.promisingBins() {
		if try(bin, 1, 0) {
			bestBin = bin
		}
		if try(bin, 1.04, 1) {
			bestBin = bin
		}
	}
	if bestBin == anyBin {
		return solve(p)
	}
	for _, stretch := range []float64{1.1, 1.2, 1.4} {
		try(bestBin, stretch, 1)
	}
	plain := &floored{leveller: l, Problem: p}
	if solution := plain.solve(solve, p.Effort*trialEffort); !best.BetterThan(solution) {
		best, bestFloors = solution, plain
	}
	if p.Effort > 0 {
		if solution := bestFloors.solve(solve, p.Effort); solution.BetterThan(best) {
			return solution
		}
	}
	return best
}

type leveller struct {
	problem Problem
	levels  []Level
	// scopes has an entry for each level. Levels that count the same bins share one.
	scopes []*scope
}

// scope is what the items take that may go in some bins.
type scope struct {
	need []float64
	// atLeast is how many bins their limits call for.
	atLeast int
}

func (l *leveller) measure() {
	p := &l.problem
	maxFloor := make([]int, len(p.Items))
	for _, level := range l.levels {
		for _, i := range level.Items {
			maxFloor[i] = level.MaxFloor
		}
	}
	known := map[string]*scope{}
	for _, level := range l.levels {
		key := keyOf(len(p.Bins), func(bin int) bool { return level.Counts[bin] })
		if known[key] == nil {
			s := &scope{need: make([]float64, len(p.Bins[0].Room))}
			for i, item := range p.Items {
				most := 0
				for bin, counts := range level.Counts {
					if counts && item.Limit[bin] > 0 {
						most = max(most, min(item.Limit[bin]+maxFloor[i], item.Fit(p.Bins[bin].Room)))
					}
				}
				if most > 0 {
					s.atLeast = max(s.atLeast, ceilDiv(item.Count, most))
					for k, need := range item.Need {
						s.need[k] += float64(need) * float64(item.Count)
					}
				}
			}
			known[key] = s
		}
		l.scopes = append(l.scopes, known[key])
	}
}

func keyOf(n int, has func(int) bool) string {
	key := make([]byte, n)
	for i := range key {
		if has(i) {
			key[i] = 1
		}
	}
	return string(key)
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// binCounts returns, for each level, how many bins it would be spread over if all were of one kind.
func (l *leveller) binCounts(bin int, stretch float64, extra int) []int {
	room, counts := l.problem.Bins[bin].Room, make([]int, len(l.levels))
	for at, level := range l.levels {
		bins := 0.0
		for k, need := range l.scopes[at].need {
			if room[k] > 0 {
				bins = max(bins, need/float64(room[k]))
			}
		}
		for _, i := range level.Items {
			if item := &l.problem.Items[i]; item.Fit(room) > 0 {
				bins = max(bins, float64(item.Count)/float64(item.Fit(room)))
			}
		}
		least := max(l.scopes[at].atLeast, level.MinBins, int(math.Ceil(bins-epsilon)))
		counts[at] = max(least+extra, int(float64(least)*stretch))
	}
	return counts
}

// promisingBins returns the kinds in which everything would cost least, one for each number of bins.
func (l *leveller) promisingBins() []int {
	const tries = 4
	p := &l.problem
	var bins []int
	counts := make([]int, len(p.Bins))
	for bin := range p.Bins {
		if slices.ContainsFunc(l.levels, func(level Level) bool { return p.Items[level.Items[0]].Limit[bin] > 0 }) {
			bins, counts[bin] = append(bins, bin), slices.Max(l.binCounts(bin, 1, 0))
		}
	}
	cost := func(bin int) float64 { return p.Bins[bin].Cost * float64(counts[bin]) }
	slices.SortStableFunc(bins, func(a, b int) int { return cmp.Or(cmp.Compare(cost(a), cost(b)), counts[a]-counts[b]) })
	seen := map[int]bool{}
	bins = slices.DeleteFunc(bins, func(bin int) bool {
		repeated := seen[counts[bin]]
		seen[counts[bin]] = true
		return repeated
	})
	return bins[:min(len(bins), tries)]
}
