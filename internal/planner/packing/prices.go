package packing

import (
	"math"
	"slices"
)

// values gives each item a worth such that no bin can hold more worth than it
// costs. Their total is therefore a lower bound on the cost of any solution,
// and an item's worth is a fair guide to what packing it saves.
//
// Each bin's cost is split among its dimensions, an item is worth what it takes
// of its cheapest bin, and the split is moved towards the dimensions that are
// in demand. This climbs the dual of the linear relaxation, and every step of
// the climb is a valid bound.
func (p *Problem) values() []float64 {
	c := newClimb(p)
	best, bestTotal := make([]float64, len(p.Items)), 0.0
	current := make([]float64, len(p.Items))
	steps := min(max(climbWork/max(1, c.pairs), minClimbSteps), maxClimbSteps)
	for step := range steps {
		progress := float64(step) / float64(steps)
		total := c.price(current, firstBlur*math.Pow(lastBlur/firstBlur, progress))
		if total > bestTotal {
			bestTotal = total
			copy(best, current)
		}
		c.shift(firstStride * math.Pow(lastStride/firstStride, progress))
	}
	return best
}

const (
	climbWork     = 100_000
	minClimbSteps = 25
	maxClimbSteps = 200
	// An item counts towards every bin within about this fraction of its cheapest.
	firstBlur, lastBlur     = 0.1, 0.005
	firstStride, lastStride = 1.5, 0.05
)

type climb struct {
	problem  *Problem
	pairings [][]pairing
	pairs    int
	// split and demand have a share for each bin and dimension.
	split, demand [][]float64
}

// pairing is an item in a bin that holds it.
type pairing struct {
	bin int
	// size is the item's share of each dimension.
	size  []float64
	price float64
}

func newClimb(p *Problem) *climb {
	c := &climb{problem: p, pairings: make([][]pairing, len(p.Items))}
	for _, bin := range p.Bins {
		c.split = append(c.split, slices.Repeat([]float64{1 / float64(len(bin.Room))}, len(bin.Room)))
		c.demand = append(c.demand, make([]float64, len(bin.Room)))
	}
	for i, item := range p.Items {
		for b, bin := range p.Bins {
			if item.Count == 0 || p.perBin(i, b) == 0 {
				continue
			}
			size := make([]float64, len(item.Need))
			for k, need := range item.Need {
				if need > 0 {
					size[k] = float64(need) / float64(bin.Room[k])
				}
			}
			c.pairings[i] = append(c.pairings[i], pairing{bin: b, size: size})
			c.pairs++
		}
	}
	return c
}

// price sets each item's worth, gathers the demand on each bin, and returns the total worth.
func (c *climb) price(values []float64, blur float64) float64 {
	for _, demand := range c.demand {
		clear(demand)
	}
	total := 0.0
	for i, pairings := range c.pairings {
		if len(pairings) == 0 {
			continue
		}
		cheapest := math.Inf(1)
		for o := range pairings {
			pairing := &pairings[o]
			pairing.price = 0
			for k, size := range pairing.size {
				pairing.price += size * c.split[pairing.bin][k]
			}
			pairing.price *= c.problem.Bins[pairing.bin].Cost
			cheapest = min(cheapest, pairing.price)
		}
		count := float64(c.problem.Items[i].Count)
		values[i] = cheapest
		total += count * cheapest
		if cheapest > 0 {
			c.spread(pairings, count, cheapest, blur)
		}
	}
	return total
}

// spread divides an item among the bins that are nearly its cheapest. It reuses the prices as weights.
func (c *climb) spread(pairings []pairing, count, cheapest, blur float64) {
	sum := 0.0
	for o := range pairings {
		pairings[o].price = math.Exp((1 - pairings[o].price/cheapest) / blur)
		sum += pairings[o].price
	}
	for _, pairing := range pairings {
		for k, size := range pairing.size {
			c.demand[pairing.bin][k] += count * pairing.price / sum * size
		}
	}
}

func (c *climb) shift(stride float64) {
	// A share never quite dies, so that it can come back.
	const leastShare = 1e-5
	for b, split := range c.split {
		most := slices.Max(c.demand[b])
		if most == 0 {
			continue
		}
		sum := 0.0
		for k := range split {
			split[k] = max(leastShare, split[k]*math.Exp(stride*(c.demand[b][k]/most-1)))
			sum += split[k]
		}
		for k := range split {
			split[k] /= sum
		}
	}
}
