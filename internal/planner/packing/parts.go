package packing

import "slices"

// Part is some of a problem's items and bins, numbered anew.
type Part struct {
	Problem
	items, bins []int
}

// Within returns the part that has just these bins, and the items that they allow.
func (p *Problem) Within(bins []int) Part {
	var items []int
	for i, item := range p.Items {
		if item.Count > 0 && slices.ContainsFunc(bins, func(bin int) bool { return item.Limit[bin] > 0 }) {
			items = append(items, i)
		}
	}
	return p.part(items, bins)
}

// part takes sorted indexes.
func (p *Problem) part(items, bins []int) Part {
	part := Part{Problem: Problem{Items: pick(p.Items, items), Bins: pick(p.Bins, bins), Effort: p.Effort, Stop: p.Stop}, items: items, bins: bins}
	conflict := p.Conflict
	part.Conflict = func(a, b int) bool { return conflict(items[a], items[b]) }
	if len(bins) < len(p.Bins) {
		for i := range part.Items {
			part.Items[i].Limit = pick(part.Items[i].Limit, bins)
		}
	}
	quotas := map[int]int{}
	for b := range part.Bins {
		uses := slices.Clone(part.Bins[b].Uses)
		for u, use := range uses {
			if _, ok := quotas[use.Quota]; !ok {
				quotas[use.Quota], part.Quotas = len(part.Quotas), append(part.Quotas, p.Quotas[use.Quota])
			}
			uses[u].Quota = quotas[use.Quota]
		}
		part.Bins[b].Uses = uses
	}
	for _, level := range p.Levels {
		var members []int
		for _, item := range level.Items {
			if at, found := slices.BinarySearch(items, item); found {
				members = append(members, at)
			}
		}
		if len(members) > 0 {
			level.Items, level.Counts = members, pick(level.Counts, bins)
			part.Levels = append(part.Levels, level)
		}
	}
	return part
}

// Lift gives a solution of the part in the whole problem's numbers.
func (part *Part) Lift(s Solution) Solution {
	s.Loads = slices.Clone(s.Loads)
	for i := range s.Loads {
		load := &s.Loads[i]
		load.Bin, load.Portions = part.bins[load.Bin], slices.Clone(load.Portions)
		for at := range load.Portions {
			load.Portions[at].Item = part.items[load.Portions[at].Item]
		}
	}
	return s
}

func pick[T any](list []T, at []int) []T {
	picked := make([]T, len(at))
	for i, index := range at {
		picked[i] = list[index]
	}
	return picked
}

func indexes(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}

// Decompose hands solve the sets of items that share no bin, such as each
// team's, one at a time and with no Levels, and joins its answers.
func Decompose(p Problem, solve func(Problem) Solution) Solution {
	items, bins := p.connected()
	if len(items) < 2 {
		return solveLevel(p, solve)
	}
	rest, total := p.Without(nil), p.Count()
	var whole Solution
	short := false
	for set := range items {
		part := rest.part(items[set], bins[set])
		part.Effort *= float64(part.Count()) / float64(total)
		solution := part.Lift(solveLevel(part.Problem, solve))
		for _, load := range solution.Loads {
			rest.remove(load)
		}
		whole.Add(solution)
		short = short || solution.Unpacked > 0
	}
	whole.Unpacked = rest.Count()
	if short && !p.stopped() && rest.competeForQuota(bins) {
		if joint := solveLevel(p, solve); joint.BetterThan(whole) {
			return joint
		}
	}
	return whole
}

// competeForQuota says whether a quota that several sets of bins use has run out.
func (p *Problem) competeForQuota(sets [][]int) bool {
	firstUser, shared, spent := map[int]int{}, map[int]bool{}, map[int]bool{}
	for set, bins := range sets {
		for _, bin := range bins {
			for _, use := range p.Bins[bin].Uses {
				q := use.Quota
				if _, ok := firstUser[q]; !ok {
					firstUser[q] = set
				}
				shared[q], spent[q] = shared[q] || firstUser[q] != set, spent[q] || p.Quotas[q] < use.Amount
				if shared[q] && spent[q] {
					return true
				}
			}
		}
	}
	return false
}

// connected splits the items, and the bins that any of them allows, into sets that have nothing to do with each other.
func (p *Problem) connected() (items, bins [][]int) {
	sets, binOf := NewSets(len(p.Bins)), slices.Repeat([]int{anyBin}, len(p.Items))
	for i, item := range p.Items {
		for bin, limit := range item.Limit {
			if limit > 0 && item.Count > 0 {
				if binOf[i] == anyBin {
					binOf[i] = bin
				}
				sets.Join(binOf[i], bin)
			}
		}
	}
	for bin := 1; bin < len(p.Bins); bin++ {
		if p.Bins[bin].Group == p.Bins[bin-1].Group {
			sets.Join(bin-1, bin)
		}
	}
	for _, level := range p.Levels {
		first := slices.Index(level.Counts, true)
		for bin, counts := range level.Counts {
			if counts {
				sets.Join(first, bin)
			}
		}
	}
	number := map[int]int{}
	for i, bin := range binOf {
		if bin == anyBin {
			continue
		}
		if _, ok := number[sets.Find(bin)]; !ok {
			number[sets.Find(bin)], items, bins = len(items), append(items, nil), append(bins, nil)
		}
		set := number[sets.Find(bin)]
		items[set] = append(items[set], i)
	}
	for bin := range p.Bins {
		if set, ok := number[sets.Find(bin)]; ok {
			bins[set] = append(bins[set], bin)
		}
	}
	return items, bins
}

// Sets is a union-find over the numbers from 0.
type Sets []int

// NewSets puts each of n numbers in a set of its own.
func NewSets(n int) Sets { return indexes(n) }

// Find returns the lowest number in i's set.
func (s Sets) Find(i int) int {
	for s[i] != i {
		s[i] = s[s[i]]
		i = s[i]
	}
	return i
}

// Join merges the sets of a and b.
func (s Sets) Join(a, b int) {
	a, b = s.Find(a), s.Find(b)
	s[max(a, b)] = min(a, b)
}
