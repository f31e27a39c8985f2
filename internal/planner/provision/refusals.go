package provision

import (
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// refusalPairs is about how many batches times offers are worded between looks at the time.
const refusalPairs = 1 << 13

// Refusal is why one group does not help one batch. Group.Closed is part of it.
type Refusal struct {
	Group *Group
	// Plugins object to a new node, in the zone of the group where they are fewest.
	Plugins []simulator.Refusal
	// Limits leave no room for the group's smallest order. Their Used is as after the request.
	Limits []Limit
	// AtMaxSize and OrderFull say that the group's maximum, or that of one order, is reached.
	AtMaxSize, OrderFull bool
	// The rest is set only if no plugin objects. Learned is History's reason.
	Learned                                 *plan.Reason
	ZonesExhausted, ForecastLimit, Declined bool
}

// Refusals asks every group about every batch that has pods left and may order nodes.
func (r Result) Refusals() map[*Batch][]Refusal {
	s := r.search
	batches := slices.DeleteFunc(unfinished(s.batches), func(b *Batch) bool { return !b.mayOrder() })
	if len(batches) == 0 {
		return nil
	}
	all := map[*Batch][]Refusal{}
	used, forecastCapped := s.usage(r.Nodes), s.forecastAllowance(r.final) <= 0
	for chunk := range slices.Chunk(batches, max(1, refusalPairs/max(1, len(s.offers)))) {
		if len(all) > 0 && s.outOfTime() {
			for _, b := range chunk {
				b.TimedOut = true
			}
			continue
		}
		for _, group := range s.Groups {
			byPlugins, byCaps := s.objectionsToNewNode(group, chunk), used.objectionsToOrder(group)
			for _, b := range chunk {
				next := byCaps
				if next.Plugins = byPlugins[b]; len(next.Plugins) == 0 {
					next.Learned, next.ZonesExhausted = s.History.Refuses(b, group), s.History.ZonesExhausted(b, group)
					next.ForecastLimit, next.Declined = b.Urgency == demand.Expected && forecastCapped, s.declined[group]
				}
				all[b] = append(all[b], next)
			}
		}
	}
	return all
}

// FullGroups counts, by group, the pods that would fit it if it were not at its maximum size.
func FullGroups(refusals map[*Batch][]Refusal) map[*Group]int {
	waiting := map[*Group]int{}
	for b, list := range refusals {
		for _, r := range list {
			if r.AtMaxSize && len(r.Plugins) == 0 {
				waiting[r.Group] += b.Left()
			}
		}
	}
	return waiting
}

func (s *search) objectionsToNewNode(group *Group, batches []*Batch) map[*Batch][]simulator.Refusal {
	fewest := map[*Batch][]simulator.Refusal{}
	for _, o := range group.Offers {
		s.WithNode(o, func(node *simulator.Node) {
			for _, b := range batches {
				refusals := s.sim.Refusals(b.Pods[b.Placed].Pod, node, "a new node")
				if known, ok := fewest[b]; !ok || len(refusals) < len(known) {
					fewest[b] = refusals
				}
			}
		})
	}
	return fewest
}

func (u *usage) objectionsToOrder(group *Group) Refusal {
	r := Refusal{Group: group}
	if len(group.Offers) == 0 {
		return r
	}
	n := u.smallestOrder(group)
	r.AtMaxSize, r.OrderFull = u.size(group)+n > group.MaxSize, n > u.roomInOrder(group)
	for i, limit := range u.Limits {
		if u.exceeds(i, group.Offers[0], n) {
			limit.Used = u.used[i]
			r.Limits = append(r.Limits, limit)
		}
	}
	return r
}
