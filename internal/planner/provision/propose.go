package provision

import (
	"slices"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/packing"
)

// propose chooses new nodes for the pods that a round left, and assigns them the
// pods. After a round that did not help, it is cautious: it believes only what
// the plugins accept of one pod, as things stand.
func (s *search) propose(r *round, assigned Assignments, firstRound, cautious bool) []*Slot {
	used := s.usage(r.slots)
	offers := s.openOffers(used)
	if len(offers) == 0 {
		return nil
	}
	allowance := s.forecastAllowance(r)
	batches := slices.DeleteFunc(unfinished(s.batches), func(b *Batch) bool { return !b.mayOrder() })
	items := s.itemsOf(s.probe(batches, offers, firstRound, cautious), offers, r, assigned, cautious)
	items = slices.DeleteFunc(items, func(it item) bool { return it.batch.Urgency == demand.Expected && allowance <= 0 })
	if len(items) == 0 {
		return nil
	}

	m := s.newModel(items, offers, used)
	solution := s.choose(m)
	// When not all can be had, the most urgent pods choose first, and later rounds see to the rest.
	first := items[0].batch
	switch {
	case solution.Unpacked > 0:
		m = m.only(func(b *Batch) bool { return b.Urgency == first.Urgency && b.priority == first.priority })
	case solution.Bins() > allowance && first.Urgency != demand.Expected:
		m = m.only(func(b *Batch) bool { return b.Urgency != demand.Expected })
	}
	capped := first.Urgency == demand.Expected && solution.Bins() > allowance
	if capped {
		m.problem.Quotas = append(m.problem.Quotas, packing.Quota{Left: int64(allowance), Use: slices.Repeat([]int64{1}, len(offers))})
	}
	if capped || m.narrowed {
		solution = s.choose(m)
	}
	return s.slotsFor(solution, m, r, assigned, used)
}

// forecastAllowance is how many more nodes may be ordered for forecast pods alone.
func (s *search) forecastAllowance(r *round) int {
	return s.Config.MaxForecastNodes - len(s.forecastOnly(r))
}

// ForecastOnly returns the slots that hold forecast pods and nothing else but their own daemons.
func (r Result) ForecastOnly() map[*Slot]bool { return r.search.forecastOnly(r.final) }

func (s *search) forecastOnly(r *round) map[*Slot]bool {
	forecastPods := map[*Slot]int{}
	for _, p := range slices.Concat(s.placed, r.placed) {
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
func (s *search) slotsFor(solution packing.Solution, m *model, r *round, assigned Assignments, used *usage) []*Slot {
	balancer := newBalancer(m, r.slots, used)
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
					assigned.Add(part.batch, slot, part.each*portion.Count)
				}
			}
		}
	}
	for _, o := range m.offers {
		if o.Group.ZeroOrMax && slices.ContainsFunc(slots, func(slot *Slot) bool { return slot.Group == o.Group.ID }) {
			for used.spend(o) {
				slots = append(slots, newSlot(o))
			}
		}
	}
	return slots
}
