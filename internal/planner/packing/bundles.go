package packing

import (
	"cmp"
	"slices"
)

func (p *Problem) hasBundles() bool {
	return slices.ContainsFunc(p.Bins, func(bin Bin) bool { return bin.Bundle > 1 })
}

// bundled is a problem in which some groups are bought whole or not at all.
type bundled struct {
	problem Problem
	values  []float64
	// single are the bins that are bought one by one.
	single []int
}

// solveWithBundles takes the bundles in order of what they hold for their price,
// each if that is better than leaving its items to the single bins.
func solveWithBundles(p Problem) Solution {
	b := &bundled{problem: p, values: newSolver(p).values}
	var bundles [][]int
	for bin := range p.Bins {
		switch last := len(bundles) - 1; {
		case p.Bins[bin].Bundle < 2:
			b.single = append(b.single, bin)
		case last >= 0 && p.Bins[bundles[last][0]].Group == p.Bins[bin].Group:
			bundles[last] = append(bundles[last], bin)
		default:
			bundles = append(bundles, []int{bin})
		}
	}
	for i := range p.Items {
		if !slices.ContainsFunc(b.single, func(bin int) bool { return p.perBin(i, bin) > 0 }) {
			b.values[i] *= 100 // Nothing but a bundle holds it.
		}
	}

	var taken Solution
	rest := p.Without(nil)
	for len(bundles) > 0 && rest.Count() > 0 && (len(taken.Loads) == 0 || !p.stopped()) {
		without, chosen := b.finish(rest, 0), false
		for _, offer := range b.rank(rest, bundles) {
			after := rest.Without(offer.Loads)
			after.spend(offer.bins[0], p.Bins[offer.bins[0]].Bundle-offer.Bins())
			with := b.finish(after, 0)
			with.Add(offer.Solution)
			if chosen = with.BetterThan(without); chosen {
				taken.Add(offer.Solution)
				rest, bundles = after, slices.DeleteFunc(bundles, func(bins []int) bool { return bins[0] == offer.bins[0] })
				break
			}
		}
		if !chosen {
			break
		}
	}
	solution := b.finish(rest, p.Effort)
	solution.Add(taken)
	return solution
}

type filledBundle struct {
	Solution
	bins  []int
	ratio float64
}

func (b *bundled) rank(p Problem, bundles [][]int) (offers []filledBundle) {
	for _, bins := range bundles {
		first := p.Bins[bins[0]]
		if p.Available(bins[0]) < first.Bundle {
			continue
		}
		part := p.Within(bins)
		for bin := range part.Bins {
			part.Bins[bin].Uses = append(part.Bins[bin].Uses, Use{Quota: len(part.Quotas), Amount: 1})
		}
		part.Quotas = append(part.Quotas, int64(first.Bundle))
		offer := filledBundle{Solution: part.Lift(pack(part.Problem, pick(b.values, part.items), slices.Repeat([]float64{1}, len(bins)), anyBin, new(int))), bins: bins}
		offer.Cost = first.Cost * float64(first.Bundle)
		for _, load := range offer.Loads {
			offer.ratio += load.Worth(b.values) * float64(load.Times) / max(offer.Cost, epsilon)
		}
		if len(offer.Loads) > 0 {
			offers = append(offers, offer)
		}
	}
	slices.SortStableFunc(offers, func(a, b filledBundle) int { return cmp.Compare(b.ratio, a.ratio) })
	return offers
}

// finish packs what is left into the single bins.
func (b *bundled) finish(p Problem, effort float64) Solution {
	part := p.Within(b.single)
	part.Effort = effort
	solution := part.Lift(Solve(part.Problem))
	solution.Unpacked += p.Count() - part.Count()
	return solution
}
