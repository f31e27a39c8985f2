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
// in demand. This ascends the dual of the linear relaxation, and every step of
// the ascent is a valid bound.
func (p *Problem) values() []float64 {
	c := newAscent(p)
	best, bestTotal := make([]float64, len(p.Items)), 0.0
	current := make([]float64, len(p.Items))
	steps := min(max(ascentWork/max(1, c.pairs), minAscentSteps), maxAscentSteps)
	if p.Effort == 0 {
		steps = quickAscentSteps
	}
	for step := range steps {
		if step > 0 && c.pairs > ascentWork && p.stopped() {
			break
		}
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
	ascentWork       = 100_000
	minAscentSteps   = 25
	maxAscentSteps   = 200
	quickAscentSteps = 10
	// An item counts towards every bin within about this fraction of its cheapest.
	firstBlur, lastBlur     = 0.1, 0.005
	firstStride, lastStride = 1.5, 0.05
)

type ascent struct {
	problem *Problem
	// bins lists, for each item, those that hold it.
	bins  [][]int32
	pairs int
	// split and demand have a share for each bin and dimension, and rates the price of one unit.
	split, demand, rates [][]float64
	prices, need         []float64
}

func newAscent(p *Problem) *ascent {
	c := &ascent{problem: p, bins: make([][]int32, len(p.Items)), prices: make([]float64, len(p.Bins))}
	for _, bin := range p.Bins {
		c.split = append(c.split, slices.Repeat([]float64{1 / float64(len(bin.Room))}, len(bin.Room)))
		c.demand, c.rates = append(c.demand, make([]float64, len(bin.Room))), append(c.rates, make([]float64, len(bin.Room)))
	}
	for i := range p.Items {
		item := &p.Items[i]
		for b, limit := range item.Limit {
			if limit > 0 && item.Count > 0 && item.fits(p.Bins[b].Room) {
				c.bins[i] = append(c.bins[i], int32(b))
			}
		}
		c.pairs += len(c.bins[i])
	}
	return c
}

// price sets each item's worth, gathers the demand on each bin, and returns the total worth.
func (c *ascent) price(values []float64, blur float64) float64 {
	for b, bin := range c.problem.Bins {
		clear(c.demand[b])
		for k, room := range bin.Room {
			c.rates[b][k] = bin.Cost * c.split[b][k] / float64(max(1, room))
		}
	}
	total := 0.0
	for i, bins := range c.bins {
		if len(bins) == 0 {
			continue
		}
		c.need = c.need[:0]
		for _, need := range c.problem.Items[i].Need {
			c.need = append(c.need, float64(need))
		}
		cheapest := math.Inf(1)
		for at, b := range bins {
			price := 0.0
			for k, rate := range c.rates[b] {
				price += c.need[k] * rate
			}
			if c.prices[at] = price; price < cheapest {
				cheapest = price
			}
		}
		count := float64(c.problem.Items[i].Count)
		values[i] = cheapest
		total += count * cheapest
		if cheapest > 0 {
			c.spread(bins, count, cheapest, blur)
		}
	}
	for b, bin := range c.problem.Bins {
		for k, room := range bin.Room {
			c.demand[b][k] /= float64(max(1, room))
		}
	}
	return total
}

// spread divides an item among the bins that are nearly its cheapest. It reuses the prices as weights.
func (c *ascent) spread(bins []int32, count, cheapest, blur float64) {
	// Beyond this a weight is too small to be worth working out.
	const farthest = 12
	weights, sum, perPrice := c.prices[:len(bins)], 0.0, 1/(cheapest*blur)
	for at, price := range weights {
		switch distance := (price - cheapest) * perPrice; {
		case distance == 0:
			weights[at] = 1
		case distance < farthest:
			weights[at] = math.Exp(-distance)
		default:
			weights[at] = 0
		}
		sum += weights[at]
	}
	for at, weight := range weights {
		if weight > 0 {
			demand, share := c.demand[bins[at]], count*weight/sum
			for k, need := range c.need {
				demand[k] += share * need
			}
		}
	}
}

func (c *ascent) shift(stride float64) {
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
