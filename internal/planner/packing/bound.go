package packing

import (
	"math"
)

// LowerBound returns a cost that no set of bins holding all the items can
// undercut, given some spare rooms that cost nothing. It ignores quotas and
// conflicts, which can only make a solution costlier. Items that fit no bin are
// taken to be in the spare rooms.
func LowerBound(p Problem, spare [][]int64) float64 {
	p.Effort = 1
	values := p.values()
	// inSpare is how many of each item the spare rooms could hold if it had them to itself.
	inSpare := make([]int, len(p.Items))
	spareWorth := 0.0
	for _, room := range spare {
		if p.stopped() {
			return 0
		}
		spareWorth += p.mostWorthIn(room, values, inSpare)
	}

	var all, beyondSpare, single float64
	for i, item := range p.Items {
		outside := max(0, item.Count-inSpare[i])
		all += float64(item.Count) * values[i]
		beyondSpare += float64(outside) * values[i]
		single = max(single, p.costAlone(i, outside))
	}
	return max(all-spareWorth, beyondSpare, single)
}

// mostWorthIn bounds the worth that one room can hold, and adds to each item's count in fits.
func (p *Problem) mostWorthIn(room []int64, values []float64, fits []int) float64 {
	most := 0.0
	var density []float64
	for i := range p.Items {
		item := &p.Items[i]
		if !item.fits(room) {
			continue
		}
		fit := min(item.Count, item.Fit(room))
		fits[i] += fit
		most += float64(fit) * values[i]
		if density == nil {
			density = make([]float64, len(room))
		}
		for k, need := range item.Need {
			if need > 0 {
				density[k] = max(density[k], values[i]/float64(need))
			} else if values[i] > 0 {
				density[k] = math.Inf(1)
			}
		}
	}
	for k, d := range density {
		if !math.IsInf(d, 1) {
			most = min(most, d*float64(max(0, room[k])))
		}
	}
	return most
}

// costAlone bounds the cost of count of one item: whole items to a bin, and at least one bin.
func (p *Problem) costAlone(item, count int) float64 {
	each, whole := math.Inf(1), math.Inf(1)
	for b, limit := range p.Items[item].Limit {
		if limit == 0 || count == 0 {
			continue
		}
		if n := p.perBin(item, b); n > 0 {
			each, whole = min(each, p.Bins[b].Cost/float64(n)), min(whole, p.Bins[b].Cost)
		}
	}
	if math.IsInf(whole, 1) {
		return 0
	}
	return max(each*float64(count), whole)
}

func (it *Item) fits(room []int64) bool {
	for k, need := range it.Need {
		if need > 0 && need > room[k] {
			return false
		}
	}
	return true
}
