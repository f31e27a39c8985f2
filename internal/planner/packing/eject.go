package packing

import (
	"cmp"
	"math"
	"slices"
)

// maxPaired is the most portions in a bin for which pairs are considered for ejection.
const maxPaired = 16

// ejector finds room for unplaced items by ejecting others. An item gains weight
// each time that it finds no free room, and the lightest ones are ejected, so
// those that are hard to place settle and the easy ones move.
type ejector struct {
	*improver
	trial    []filledBin
	unplaced []Portion
	weights  []float64
	lacking  []int64
}

// ejection is up to two portions to take out of a bin.
type ejection struct {
	at     int
	out    [2]Portion
	weight float64
}

func (e *ejector) placeAll(steps, budget int) bool {
	for len(e.unplaced) > 0 {
		item := slices.MaxFunc(e.unplaced, func(a, b Portion) int { return cmp.Compare(e.weights[a.Item], e.weights[b.Item]) }).Item
		if len(e.trial) == 0 {
			return false
		}
		best, start := ejection{weight: math.Inf(1)}, e.random.IntN(len(e.trial))
		if best.at = e.tightest(item); best.at < 0 {
			if steps--; steps < 0 || e.work >= budget {
				return false
			}
			for n := range e.trial {
				e.lighten(&best, (start+n)%len(e.trial), item)
			}
			if best.at < 0 {
				return false
			}
			e.weights[item] += e.values[item] * (0.1 + 0.2*e.random.Float64())
		}
		for _, out := range best.out {
			if out.Count > 0 {
				e.put(&e.trial[best.at], out.Item, -out.Count)
				e.unplaced = plus(e.unplaced, out.Item, out.Count)
			}
		}
		e.put(&e.trial[best.at], item, 1)
		e.unplaced = plus(e.unplaced, item, -1)
	}
	return true
}

// tightest returns the bin that has room for the item and least to spare, or -1.
func (e *ejector) tightest(i int) int {
	item := &e.problem.Items[i]
	best, least := -1, math.Inf(1)
	e.work += len(e.trial) + len(e.unplaced)
	for at := range e.trial {
		b := &e.trial[at]
		if !item.fits(b.free) {
			continue
		}
		spare := 0.0
		for k, room := range e.problem.Bins[b.bin].Room {
			spare += float64(b.free[k]) / float64(max(1, room))
		}
		if spare < least {
			if rival, allowed := e.rivalIn(b, i); allowed && rival.Count == 0 {
				best, least = at, spare
			}
		}
	}
	return best
}

// rivalIn returns the one portion that conflicts with an item, if any. The bin
// is not allowed if there are more, or if it holds its limit of the item.
func (e *ejector) rivalIn(b *filledBin, i int) (rival Portion, allowed bool) {
	limit := e.problem.Items[i].Limit[b.bin]
	if limit == 0 {
		return rival, false
	}
	if e.work += len(b.portions); limit == Unlimited && !e.conflicts {
		return rival, true
	}
	for _, portion := range b.portions {
		if portion.Item == i && portion.Count >= limit {
			return rival, false
		}
		if e.conflicts && e.problem.conflict(i, portion.Item) {
			if rival.Count > 0 {
				return rival, false
			}
			rival = portion
		}
	}
	return rival, true
}

// lighten replaces best if a lighter ejection from one bin makes room for the item.
func (e *ejector) lighten(best *ejection, at, i int) {
	b := &e.trial[at]
	rival, allowed := e.rivalIn(b, i)
	if !allowed {
		return
	}
	e.complete(best, at, i, rival, b.portions)
	if rival.Count == 0 && len(b.portions) <= maxPaired {
		for n, first := range b.portions {
			if first.Item != i && e.weights[first.Item] < best.weight {
				e.complete(best, at, i, Portion{first.Item, 1}, b.portions[n+1:])
			}
		}
	}
}

// complete replaces best if an ejection of first, alone or with one of the others, is lighter and makes room for the item.
func (e *ejector) complete(best *ejection, at, i int, first Portion, others []Portion) {
	weight := e.weights[first.Item] * float64(first.Count)
	if weight >= best.weight {
		return
	}
	needs := e.problem.Items[i].Need
	free, freed, lacking := e.trial[at].free[:len(needs)], e.problem.Items[first.Item].Need[:len(needs)], e.lacking[:0]
	enough := true
	for k, need := range needs {
		short := need - free[k] - freed[k]*int64(first.Count)
		lacking, enough = append(lacking, short), enough && short <= 0
	}
	if e.lacking = lacking; enough {
		*best = ejection{at, [2]Portion{first}, weight}
		return
	}
	e.work += len(others)
	for _, second := range others {
		each := e.weights[second.Item]
		if weight+each >= best.weight || second.Item == i || second.Item == first.Item && first.Count > 0 {
			continue
		}
		if count := e.enoughOf(second); count > 0 && weight+each*float64(count) < best.weight {
			*best = ejection{at, [2]Portion{first, {second.Item, count}}, weight + each*float64(count)}
		}
	}
}

// enoughOf returns how many of a portion free what is lacking, or 0 if all would not.
func (e *ejector) enoughOf(portion Portion) int {
	count := int64(1)
	for k, need := range e.problem.Items[portion.Item].Need {
		if lacking := e.lacking[k]; lacking > need*count {
			if lacking > need*int64(portion.Count) {
				return 0
			}
			count = (lacking + need - 1) / need
		}
	}
	return int(count)
}
