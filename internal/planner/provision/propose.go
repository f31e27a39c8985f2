package provision

import (
	"slices"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/packing"
)

// propose chooses new nodes for the pods that a round left, and assigns them the pods.
func (s *search) propose(r *round, assigned Assignments, first, cautious bool) []*Slot {
	p := &proposal{search: s, round: r, assigned: assigned, used: s.usage(r.slots), binOf: map[*Offer]int{}, first: first, cautious: cautious}
	if p.offers = s.openOffers(p.used); len(p.offers) == 0 {
		return nil
	}
	for bin, o := range p.offers {
		p.binOf[o] = bin
	}
	allowance := s.forecastAllowance(r)
	items := p.items(slices.DeleteFunc(unfinished(s.batches), func(b *Batch) bool {
		return !b.mayOrder() || b.Urgency == demand.Expected && allowance <= 0
	}))
	if len(items) == 0 {
		return nil
	}

	m := p.newModel(items)
	if m.problem.Levels = p.levelsOf(items); !s.Quick {
		m.problem.Effort = 1
	}
	solution := s.choose(m)
	// When not all can be had, the most urgent pods choose first, and later rounds see to the rest.
	top, again := items[0].batch, false
	switch {
	case solution.Unpacked > 0:
		again = m.keepOnly(func(b *Batch) bool { return b.rank(top) == 0 })
	case solution.Bins() > allowance && top.Urgency != demand.Expected:
		again = m.keepOnly(func(b *Batch) bool { return b.Urgency != demand.Expected })
	}
	if top.Urgency == demand.Expected && solution.Bins() > allowance {
		m.addQuota(int64(allowance), func(int) int64 { return 1 })
		again = true
	}
	if again {
		solution = s.choose(m)
	}
	return p.slotsFor(solution, m)
}

// choose solves a model, within the groups that the expanders pick if there are any.
func (s *search) choose(m *model) packing.Solution {
	solve, problem := packing.Solve, m.problem
	if !slices.ContainsFunc(m.items, func(it item) bool { return !s.History.TopUp(it.batch) }) {
		solve = packing.SolveForScheduler
	}
	if len(s.Config.Expanders) == 0 {
		return packing.Decompose(problem, solve)
	}
	expand := func(p packing.Problem) packing.Solution { return s.expand(m, p, solve) }
	byPacking := func(e Expander) bool { return slices.Contains([]Expander{LeastWaste, MostPods, LeastNodes, Price}, e) }
	if len(problem.Levels) == 0 || byPacking(s.Config.Expanders[0]) {
		return packing.Decompose(problem, expand)
	}
	// A cheaper level must not overrule a preference for some groups, so it is sought among those.
	problem.Levels = nil
	picked := packing.Decompose(problem, expand)
	groups := map[int]bool{}
	for _, load := range picked.Loads {
		groups[problem.Bins[load.Bin].Group] = true
	}
	var bins []int
	for bin := range problem.Bins {
		if groups[problem.Bins[bin].Group] {
			bins = append(bins, bin)
		}
	}
	part := m.problem.Within(bins)
	levelled := part.Lift(packing.Decompose(part.Problem, expand))
	if levelled.Unpacked += problem.Count() - part.Count(); levelled.BetterThan(picked) {
		return levelled
	}
	return picked
}

// forecastAllowance is how many more nodes may be ordered for forecast pods alone.
func (s *search) forecastAllowance(r *round) int {
	return s.Config.MaxForecastNodes - len(s.forecastOnly(r))
}

// ForecastOnly returns the slots that hold forecast pods and nothing else but their own daemons.
func (r Result) ForecastOnly() map[*Slot]bool { return r.search.forecastOnly(r.final) }

func (s *search) forecastOnly(r *round) map[*Slot]bool {
	forecastPods := map[*Slot]int{}
	for p := range s.placements(r) {
		if p.Batch.Urgency == demand.Expected {
			forecastPods[p.Slot]++
		}
	}
	only := map[*Slot]bool{}
	for slot, count := range forecastPods {
		if slot.Group != "" && !slot.Required && count == len(slices.DeleteFunc(slot.Node.Pods(), cluster.BelongsToNode)) {
			only[slot] = true
		}
	}
	return only
}

// slotsFor turns a solution into slots, spreading them over similar offers.
func (p *proposal) slotsFor(solution packing.Solution, m *model) []*Slot {
	balancer := p.newBalancer(m)
	var slots []*Slot
	for _, load := range solution.Loads {
		for range load.Times {
			o := balancer.pick(load)
			if o == nil {
				break
			}
			slot := newSlot(o)
			slots = append(slots, slot)
			for _, portion := range load.Portions {
				for _, part := range m.items[portion.Item].parts() {
					p.assigned.Add(part.batch, slot, part.each*portion.Count)
				}
			}
		}
	}
	for _, o := range p.offers {
		if o.Group.ZeroOrMax && slices.ContainsFunc(slots, func(slot *Slot) bool { return slot.Group == o.Group.ID }) {
			for p.used.spend(o) {
				slots = append(slots, newSlot(o))
			}
		}
	}
	return slots
}
