package shrink

import (
	"cmp"
	"slices"
)

const (
	// maxPromotions bounds the candidates tried, over all the orders that put one kept node first.
	maxPromotions = 200
	// leastGain is the share of a node's cost by which another choice must save more.
	// Less is not worth restarting timers, or leaving the zones uneven.
	leastGain = 0.1
)

// choice is what trying the candidates in one order came to.
type choice struct {
	ordered []*candidate
	units   []unit
	saving  float64

	// The rest is the planner's state after it.
	candidates []candidate
	to         map[*Move]string
	spent      spending
	limits     *limits
}

// chooseBest returns the units that save the most. Nodes compete for the same room,
// so where their costs differ, the order that they are tried in decides which go.
func (p *planner) chooseBest(ordered []*candidate) []unit {
	spent, limits := p.spent.clone(), p.limits.clone()
	units := p.chooseInOrder(ordered)
	cheapest, costliest := p.costRange(ordered)
	if len(units) == 0 || len(slices.Concat(units...)) == len(ordered) || cheapest == costliest {
		return units
	}
	best := p.noteChoice(ordered, units)
	try := func(order []*candidate) {
		if p.outOfTime() {
			return
		}
		// Broken nodes stay first, and those that cannot go yet last.
		slices.SortStableFunc(order, func(a, b *candidate) int { return cmp.Compare(a.urgency(), b.urgency()) })
		for _, c := range order {
			c.reasons, c.incoming, c.waiting, c.follows = nil, nil, nil, false
			for _, m := range c.moves {
				m.To = ""
			}
		}
		p.spent, p.limits = spent.clone(), limits.clone()
		p.setDestinations(order)
		if other := p.noteChoice(order, p.chooseInOrder(order)); other.saving > best.saving+leastGain*cheapest {
			best = other
		}
	}
	byCost := slices.SortedStableFunc(slices.Values(ordered), func(a, b *candidate) int { return cmp.Compare(p.cost(b), p.cost(a)) })
	try(slices.Clone(byCost))
	try(slices.SortedStableFunc(slices.Values(ordered), func(a, b *candidate) int { return cmp.Compare(p.cost(b)*a.load(), p.cost(a)*b.load()) }))
	work := 0
	for _, c := range byCost {
		if at := slices.Index(best.ordered, c); len(best.candidates[at].reasons) > 0 {
			if work += len(ordered); work > maxPromotions {
				break
			}
			try(slices.Concat([]*candidate{c}, best.ordered[:at], best.ordered[at+1:]))
		}
	}
	p.restore(best)
	return best.units
}

func (p *planner) cost(c *candidate) float64 { return p.Costs[c.group.ID] }

func (p *planner) costRange(candidates []*candidate) (cheapest, costliest float64) {
	for i, c := range candidates {
		if i == 0 || p.cost(c) < cheapest {
			cheapest = p.cost(c)
		}
		costliest = max(costliest, p.cost(c))
	}
	return cheapest, costliest
}

func (p *planner) noteChoice(ordered []*candidate, units []unit) choice {
	ch := choice{ordered: ordered, units: units, to: map[*Move]string{}, spent: p.spent, limits: p.limits}
	for _, c := range slices.Concat(units...) {
		ch.saving += p.cost(c)
	}
	for _, c := range ordered {
		ch.candidates = append(ch.candidates, *c)
		for _, m := range c.moves {
			ch.to[m] = m.To
		}
	}
	return ch
}

func (p *planner) restore(ch choice) {
	for i, c := range ch.ordered {
		*c = ch.candidates[i]
	}
	for m, to := range ch.to {
		m.To = to
	}
	p.spent, p.limits = ch.spent, ch.limits
}
