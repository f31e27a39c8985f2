package provision

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// item is a number of a batch's pods that need new nodes.
type item struct {
	batch *Batch
	count int
	// limit is how many one node of each offer may hold.
	limit []int
	// followers must share a host with each of these pods.
	followers []part
}

// part is some pods of one batch within one unit of an item.
type part struct {
	batch *Batch
	each  int
}

func (it item) parts() []part { return append([]part{{it.batch, 1}}, it.followers...) }

func (it item) possible() bool {
	return it.count > 0 && slices.ContainsFunc(it.limit, func(n int) bool { return n > 0 })
}

// narrowed returns the item with only the offers that keep accepts.
func (it item) narrowed(keep func(offer int) bool) item {
	it.limit = slices.Clone(it.limit)
	for i := range it.limit {
		if !keep(i) {
			it.limit[i] = 0
		}
	}
	return it
}

func (it item) within(offers []*Offer, key, domain string) item {
	return it.narrowed(func(i int) bool {
		value, ok := offers[i].Template.Node.Labels[key]
		return ok && value == domain
	})
}

// domains lists the values of a key among the offers that can hold the item, cheapest first.
func (it item) domains(offers []*Offer, key string) []string {
	cheapest := map[string]float64{}
	for i, o := range offers {
		if value, ok := o.Template.Node.Labels[key]; ok && it.limit[i] > 0 {
			if cost, seen := cheapest[value]; !seen || o.Group.Cost < cost {
				cheapest[value] = o.Group.Cost
			}
		}
	}
	return slices.SortedFunc(maps.Keys(cheapest), func(a, b string) int { return cmp.Or(cmp.Compare(cheapest[a], cheapest[b]), cmp.Compare(a, b)) })
}

// itemsOf turns rules that span nodes into items that packing can treat as
// independent, and keeps for each the offers worth trying.
func (s *search) itemsOf(probed []item, offers []*Offer, r *round, assigned Assignments, cautious bool) []item {
	var items []item
	if cautious {
		for _, it := range probed {
			it.count = slices.Max(it.limit)
			items = append(items, it)
		}
	} else {
		items = s.divideAmongDomains(s.attachFollowers(probed, offers), offers, r, assigned)
	}
	for i, it := range items {
		items[i] = s.preferReliable(s.preferCertainZone(it, offers), offers)
	}
	items = slices.DeleteFunc(items, func(it item) bool { return !it.possible() })
	slices.SortStableFunc(items, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.batch.Urgency, b.batch.Urgency), cmp.Compare(b.batch.priority, a.batch.priority))
	})
	return items
}

// attachFollowers handles pods that need another waiting pod on their host. No
// empty node takes them, so they are packed as one unit with the pod they follow.
func (s *search) attachFollowers(items []item, offers []*Offer) []item {
	for _, follower := range slices.Clone(items) {
		if follower.possible() || !follower.batch.Class.DependsOnPods() {
			continue
		}
		at := slices.IndexFunc(items, func(it item) bool {
			return it.possible() && slices.Contains(follower.batch.Class.Follows(it.batch.Class), corev1.LabelHostname)
		})
		if at < 0 {
			continue
		}
		unit := items[at]
		unit.count = min(unit.count, follower.count)
		unit.limit = slices.Clone(unit.limit)
		each := 0
		for i, o := range offers {
			fit := 0
			if unit.limit[i] > 0 {
				fit = s.followersBeside(unit, follower.batch, o, (follower.count+unit.count-1)/unit.count)
			}
			if each = max(each, fit); fit == 0 {
				unit.limit[i] = 0
			} else if oneToAHost(follower.batch) {
				unit.limit[i] = 1
			}
		}
		if each > 0 {
			unit.followers = append(slices.Clone(unit.followers), part{follower.batch, each})
			items[at].count -= unit.count
			items = append(items, unit)
		}
	}
	return items
}

// followersBeside returns how many of a batch, up to most, join one unit on an empty node.
func (s *search) followersBeside(unit item, follower *Batch, o *Offer, most int) (fit int) {
	s.WithNode(o, func(node *simulator.Node) {
		for _, p := range unit.parts() {
			for i := range min(p.each, p.batch.Left()) {
				s.sim.Place(s.relaxedPod(p.batch, p.batch.Placed+i), node)
			}
		}
		for fit < most && s.sim.Place(s.relaxedPod(follower, follower.Placed+fit), node) {
			fit++
		}
	})
	return fit
}

// preferReliable keeps the offers that have failed least while pods have been waiting.
func (s *search) preferReliable(it item, offers []*Offer) item {
	fewest := packing.Unlimited
	for i, o := range offers {
		if it.limit[i] > 0 {
			fewest = min(fewest, s.History.Failures(o.Group))
		}
	}
	return it.narrowed(func(i int) bool { return s.History.Failures(offers[i].Group) == fewest })
}
