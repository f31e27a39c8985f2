package provision

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
)

const (
	// expanderWork bounds the items that are packed just to compare groups. Beyond
	// it, fewer groups are compared so, and in the end only by their estimates.
	expanderWork, leastExpanderWork = 40_000, 2_000
	// thoroughPicks is how many of the chain's picks are packed with effort.
	thoroughPicks = 6
)

// expansion is the chain of expanders at work on one problem. They pick a group as in
// Cluster Autoscaler, and pick again for the pods that it cannot hold, within the same plan.
type expansion struct {
	*search
	rest       packing.Problem
	values     []float64
	candidates []*candidate
	work       int
	model      *model
	// guessing is set once the gRPC expander has lacked an answer.
	guessing bool
}

// candidate is one group, and what it would do for the pods on its own.
type candidate struct {
	group *Group
	bins  []int
	// suited sums the items that the group allows, and takes says which they are.
	suited  amounts
	takes   []bool
	kinds   int
	outcome outcome
	// packed is set once the outcome is more than an estimate.
	packed bool
}

// amounts are of some pods together.
type amounts struct {
	pods, worth float64
	need        []float64
}

type outcome struct {
	amounts
	nodes float64
}

func (e *expansion) add(to *amounts, item, count int) {
	to.pods, to.worth = to.pods+float64(count), to.worth+e.values[item]*float64(count)
	for k, need := range e.rest.Items[item].Need {
		to.need[k] += float64(need) * float64(count)
	}
}

func (s *search) expand(m *model, p packing.Problem, solve func(packing.Problem) packing.Solution) (whole packing.Solution) {
	e := s.newExpansion(p)
	e.model = m
	for pick := 1; pick == 1 || !s.outOfTime(); pick++ {
		e.candidates = slices.DeleteFunc(e.candidates, func(c *candidate) bool { return c.kinds == 0 || e.available(c) == 0 })
		if len(e.candidates) == 0 {
			break
		}
		chosen := slices.Clone(e.candidates)
		for _, c := range chosen {
			e.estimate(c)
		}
		for at, expander := range s.Config.Expanders {
			if expander != GRPC {
				chosen = e.narrow(chosen, s.Config.Expanders[at:])
			} else if chosen = e.byServer(chosen, at == 0); len(chosen) == 0 {
				break
			}
		}
		if len(chosen) == 0 {
			e.decline()
			break
		}
		var bins []int
		for _, c := range chosen {
			bins = append(bins, c.bins...)
		}
		part := e.rest.Within(slices.Sorted(slices.Values(bins)))
		if part.Effort /= float64(pick * pick); pick > thoroughPicks {
			part.Effort = 0
		}
		solution := part.Lift(solve(part.Problem))
		whole.Add(solution)
		e.candidates = slices.DeleteFunc(e.candidates, func(c *candidate) bool { return slices.Contains(chosen, c) })
		e.take(solution.Loads)
	}
	whole.Unpacked = e.rest.Count()
	return whole
}

func (s *search) newExpansion(p packing.Problem) *expansion {
	e := &expansion{search: s, rest: p, work: max(leastExpanderWork, int(expanderWork*p.Effort))}
	p.Effort = 0
	e.values = packing.Values(p)
	for bin := range p.Bins {
		if bin == 0 || p.Bins[bin].Group != p.Bins[bin-1].Group {
			e.candidates = append(e.candidates, &candidate{
				group: s.Groups[p.Bins[bin].Group], takes: make([]bool, len(p.Items)), suited: amounts{need: make([]float64, len(p.Bins[bin].Room))},
			})
		}
		c := e.candidates[len(e.candidates)-1]
		c.bins = append(c.bins, bin)
	}
	for i, item := range p.Items {
		for _, c := range e.candidates {
			c.takes[i] = item.Count > 0 && slices.ContainsFunc(c.bins, func(bin int) bool { return item.Limit[bin] > 0 && item.Fit(p.Bins[bin].Room) > 0 })
			if c.takes[i] {
				c.kinds++
				e.add(&c.suited, i, item.Count)
			}
		}
	}
	return e
}

func (e *expansion) take(loads []packing.Load) {
	before := e.rest.Items
	e.rest = e.rest.Without(loads)
	for i, item := range e.rest.Items {
		if item.Count == before[i].Count {
			continue
		}
		for _, c := range e.candidates {
			if c.takes[i] {
				if e.add(&c.suited, i, item.Count-before[i].Count); item.Count == 0 {
					c.kinds--
				}
			}
		}
	}
}

func (e *expansion) available(c *candidate) int { return e.rest.Available(c.bins[0]) }

// estimate takes the pods to flow into the nodes like a liquid.
func (e *expansion) estimate(c *candidate) {
	nodes := 1.0
	for k, room := range e.rest.Bins[c.bins[0]].Room {
		nodes = max(nodes, c.suited.need[k]/float64(max(1, room)))
	}
	held := min(1, float64(e.available(c))/nodes)
	c.outcome.pods, c.outcome.worth, c.outcome.nodes, c.packed = held*c.suited.pods, held*c.suited.worth, math.Ceil(held*nodes-1e-9), false
	c.outcome.need = append(c.outcome.need[:0], held*c.suited.need[0], held*c.suited.need[1])
}

func (e *expansion) pack(c *candidate) {
	part := e.rest.Within(c.bins)
	part.Effort = 0
	solution := part.Lift(packing.Solve(part.Problem))
	c.outcome, c.packed = outcome{amounts{need: make([]float64, len(c.suited.need))}, float64(solution.Bins())}, true
	for _, load := range solution.Loads {
		for _, portion := range load.Portions {
			e.add(&c.outcome.amounts, portion.Item, portion.Count*load.Times)
		}
	}
	e.work -= c.kinds
}

// narrow keeps the candidates that the chain's first expander likes best.
func (e *expansion) narrow(candidates []*candidate, chain []Expander) []*candidate {
	if len(candidates) > 1 && chain[0] != Priority && chain[0] != Random {
		candidates = e.shortlist(candidates, chain)
	}
	lowest := math.Inf(1)
	for _, c := range candidates {
		lowest = min(lowest, e.score(chain[0], c))
	}
	return slices.DeleteFunc(candidates, func(c *candidate) bool { return e.score(chain[0], c) > lowest+1e-9 })
}

// shortlist packs the candidates with the best estimates, as many as half of the work that is left allows.
func (e *expansion) shortlist(candidates []*candidate, chain []Expander) []*candidate {
	if candidates[0].packed || e.work/2 < 2*candidates[0].kinds || e.outOfTime() {
		return candidates
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		for _, expander := range append(slices.Clip(chain), Price) {
			if order := cmp.Compare(e.score(expander, a), e.score(expander, b)); order != 0 {
				return order
			}
		}
		return 0
	})
	for at, floor := 0, e.work/2; at < len(candidates); at++ {
		if e.work < floor {
			return candidates[:at]
		}
		e.pack(candidates[at])
	}
	return candidates
}

// score is lowest for the group that an expander prefers.
func (e *expansion) score(expander Expander, c *candidate) float64 {
	switch expander {
	case GRPC:
		return 0
	case LeastNodes:
		return c.outcome.nodes
	case MostPods:
		return -c.outcome.pods
	case Price:
		return max(c.outcome.nodes, float64(e.rest.Bins[c.bins[0]].Bundle)) * c.group.Cost / max(c.outcome.worth, 1e-9)
	case Priority:
		e.compared[c.group] = true
		return -float64(c.group.Priority)
	case Random:
		hash := fnv.New32a()
		fmt.Fprint(hash, e.Seed, c.group.ID, e.Seed/1e9)
		return float64(hash.Sum32())
	}
	// The waste is the idle share of the new nodes' CPU plus that of their memory.
	idle := 0.0
	for k, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		offered := float64(Capacity(c.group.Templates[0].Node, name)) * c.outcome.nodes
		idle += (offered - c.outcome.need[k]) / max(1, offered)
	}
	return idle
}
