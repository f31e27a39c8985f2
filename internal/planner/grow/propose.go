package grow

import (
	"slices"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/packing"
)

// propose chooses new nodes for the pods that a round left, and adds to the
// layout where they are meant to go. After a round that did not help, it is
// cautious: it believes only what the plugins accept of one pod, as things stand.
func (g *growth) propose(r *round, l layout, cautious bool) []*slot {
	limits := g.limits(r.slots)
	offers := slices.DeleteFunc(slices.Clone(g.offers), func(o *offer) bool {
		return !g.mayGrow(o.group) || len(limits.blocking(o, g.smallestOrder(o.group))) > 0
	})
	if len(offers) == 0 {
		return nil
	}
	allowance := g.forecastAllowance(r)
	batches := slices.DeleteFunc(unfinished(g.batches), func(b *batch) bool { return b.withheld != nil })
	wants := g.wantsOf(g.probe(batches, offers, cautious), offers, r, l, cautious)
	wants = slices.DeleteFunc(wants, func(w want) bool { return w.batch.urgency == forecast && allowance <= 0 })
	if len(wants) == 0 {
		return nil
	}

	m := g.newModel(wants, offers, limits)
	solution := g.choose(m)
	// When not all can be had, the most urgent pods choose first, and later rounds see to the rest.
	first := wants[0].batch
	switch {
	case solution.Unpacked > 0:
		m = m.only(func(b *batch) bool { return b.urgency == first.urgency && b.priority == first.priority })
	case solution.Bins() > allowance && first.urgency != forecast:
		m = m.only(func(b *batch) bool { return b.urgency != forecast })
	}
	capped := first.urgency == forecast && solution.Bins() > allowance
	if capped {
		m.problem.Quotas = append(m.problem.Quotas, packing.Quota{Left: int64(allowance), Use: slices.Repeat([]int64{1}, len(offers))})
	}
	if capped || m.narrowed {
		solution = g.choose(m)
	}
	return g.slotsFor(solution, m, r, l, limits)
}

// forecastAllowance is how many more nodes may be ordered for forecast pods alone.
func (g *growth) forecastAllowance(r *round) int {
	return g.config.MaxForecastNodes - len(g.forecastOnly(r))
}

// forecastOnly returns the slots that hold forecast pods and nothing else but their own daemons.
func (g *growth) forecastOnly(r *round) map[*slot]bool {
	forecastPods := map[*slot]int{}
	for _, p := range slices.Concat(g.placed, r.placed) {
		if p.batch.urgency == forecast {
			forecastPods[p.slot]++
		}
	}
	only := map[*slot]bool{}
	for s, count := range forecastPods {
		if s.group != "" && !s.required && count == len(slices.DeleteFunc(s.node.Pods(), cluster.BelongsToNode)) {
			only[s] = true
		}
	}
	return only
}

// slotsFor turns a solution into slots, spreading them over similar offers.
func (g *growth) slotsFor(solution packing.Solution, m *model, r *round, l layout, limits limits) []*slot {
	balancer := g.newBalancer(m, r.slots, limits)
	var slots []*slot
	for _, load := range solution.Loads {
		for range load.Times {
			o := balancer.pick(load)
			if o == nil {
				break
			}
			s := newSlot(o)
			slots = append(slots, s)
			for _, share := range load.Shares {
				for _, part := range m.wants[share.Item].parts() {
					l.add(part.batch.fingerprint, s, part.each*share.Count)
				}
			}
		}
	}
	for _, o := range m.offers {
		if growsAsOne(o.group) && slices.ContainsFunc(slots, func(s *slot) bool { return s.group == o.group.ID }) {
			for limits.spend(o) {
				slots = append(slots, newSlot(o))
			}
		}
	}
	return slots
}

// outOfTime is the reason of batches that the planning budget did not reach.
var outOfTime = plan.Reason{
	Check:   plan.CheckTimeBudget,
	Message: "the planning budget ran out before this pod was looked at",
	Remedy:  "wait for the next plan, or raise --planning-budget",
}
