package grow

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// want is a number of a batch's pods that need new nodes.
type want struct {
	batch *batch
	count int
	// limit is how many one node of each offer may hold.
	limit []int
	// followers must share a host with each of these pods.
	followers []part
}

// part is some pods of one batch within one unit of a want.
type part struct {
	batch *batch
	each  int
}

func (w want) parts() []part { return append([]part{{w.batch, 1}}, w.followers...) }

func (w want) possible() bool {
	return w.count > 0 && slices.ContainsFunc(w.limit, func(n int) bool { return n > 0 })
}

// narrowed returns the want with only the offers that keep accepts.
func (w want) narrowed(keep func(offer int) bool) want {
	w.limit = slices.Clone(w.limit)
	for i := range w.limit {
		if !keep(i) {
			w.limit[i] = 0
		}
	}
	return w
}

func (w want) within(offers []*offer, key, domain string) want {
	return w.narrowed(func(i int) bool {
		value, ok := offers[i].template.Node.Labels[key]
		return ok && value == domain
	})
}

// domains lists the values of a key among the offers that can hold the want, cheapest first.
func (w want) domains(offers []*offer, key string) []string {
	cheapest := map[string]float64{}
	for i, o := range offers {
		if value, ok := o.template.Node.Labels[key]; ok && w.limit[i] > 0 {
			if cost, seen := cheapest[value]; !seen || o.cost < cost {
				cheapest[value] = o.cost
			}
		}
	}
	return slices.SortedFunc(maps.Keys(cheapest), func(a, b string) int { return cmp.Or(cmp.Compare(cheapest[a], cheapest[b]), cmp.Compare(a, b)) })
}

// wantsOf turns rules that span nodes into wants that packing can treat as
// independent, and keeps for each the offers worth trying.
func (g *growth) wantsOf(probed []want, offers []*offer, r *round, l layout, cautious bool) []want {
	var wants []want
	if cautious {
		for _, w := range probed {
			w.count = slices.Max(w.limit)
			wants = append(wants, w)
		}
	} else {
		wants = g.divideAmongDomains(g.attachFollowers(probed, offers), offers, r, l)
	}
	for i, w := range wants {
		wants[i] = g.preferReliable(g.preferCertainZone(w, offers), offers)
	}
	wants = slices.DeleteFunc(wants, func(w want) bool { return !w.possible() })
	slices.SortStableFunc(wants, func(a, b want) int {
		return cmp.Or(cmp.Compare(a.batch.urgency, b.batch.urgency), cmp.Compare(b.batch.priority, a.batch.priority))
	})
	return wants
}

// attachFollowers handles pods that need another waiting pod on their host. No
// empty node takes them, so they are packed as one unit with the pod they follow.
func (g *growth) attachFollowers(wants []want, offers []*offer) []want {
	for _, follower := range slices.Clone(wants) {
		if follower.possible() || !follower.batch.class.DependsOnPods() {
			continue
		}
		at := slices.IndexFunc(wants, func(w want) bool {
			return w.possible() && slices.Contains(follower.batch.class.Follows(w.batch.class), corev1.LabelHostname)
		})
		if at < 0 {
			continue
		}
		unit := wants[at]
		unit.count = min(unit.count, follower.count)
		unit.limit = slices.Clone(unit.limit)
		each := 0
		for i, o := range offers {
			fit := 0
			if unit.limit[i] > 0 {
				fit = g.followersBeside(unit, follower.batch, o, (follower.count+unit.count-1)/unit.count)
			}
			if each = max(each, fit); fit == 0 {
				unit.limit[i] = 0
			} else if oneToAHost(follower.batch) {
				unit.limit[i] = 1
			}
		}
		if each > 0 {
			unit.followers = append(slices.Clone(unit.followers), part{follower.batch, each})
			wants[at].count -= unit.count
			wants = append(wants, unit)
		}
	}
	return wants
}

// followersBeside returns how many of a batch, up to most, join one unit on an empty node.
func (g *growth) followersBeside(unit want, follower *batch, o *offer, most int) (fit int) {
	g.withNode(o, func(node *simulator.Node) {
		for _, p := range unit.parts() {
			for i := range min(p.each, p.batch.left()) {
				g.sim.Place(g.relaxedPod(p.batch, p.batch.next+i), node)
			}
		}
		for fit < most && g.sim.Place(g.relaxedPod(follower, follower.next+fit), node) {
			fit++
		}
	})
	return fit
}

// preferReliable keeps the offers that have failed least while pods have been waiting.
func (g *growth) preferReliable(w want, offers []*offer) want {
	fewest := packing.Unlimited
	for i, o := range offers {
		if w.limit[i] > 0 {
			fewest = min(fewest, g.recentFailures(o.group))
		}
	}
	return w.narrowed(func(i int) bool { return g.recentFailures(offers[i].group) == fewest })
}
