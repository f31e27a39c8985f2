package provision

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/simulator"
)

// divideAmongDomains splits the items that spread over zones, or take one each,
// into an item for each zone.
func (s *search) divideAmongDomains(items []item, offers []*Offer, r *round, assigned Assignments) []item {
	var divided []item
	var spreading []*Batch
	d := &divider{search: s, offers: offers, nodes: s.nodesOf(r.slots), assigned: assigned, divisions: map[*Batch]*division{}, counts: map[int]map[string]int{}, pools: map[[2]string]*simulator.Pool{}}
	for _, it := range items {
		spread, spreads := wideSpread(it.batch.Class)
		exclusive := slices.DeleteFunc(it.batch.Class.Avoids(it.batch.Class), func(key string) bool { return key == corev1.LabelHostname })
		switch {
		case it.count == 0:
		case len(exclusive) > 0:
			divided = append(divided, onePerDomain(it, offers, exclusive[0])...)
		case spreads && d.divisions[it.batch] == nil:
			d.add(it, spread)
			spreading = append(spreading, it.batch)
		default:
			divided = append(divided, it)
		}
	}
	s.inFork(func() *round {
		untilStuck(spreading, d.step)
		return nil
	})
	for _, b := range spreading {
		v := d.divisions[b]
		for _, domain := range v.buyable {
			it := v.item.within(offers, v.spread.Key, domain)
			it.count = v.bought[domain]
			divided = append(divided, it)
		}
	}
	return divided
}

func onePerDomain(it item, offers []*Offer, key string) []item {
	domains := it.domains(offers, key)
	if len(domains) == 0 {
		return []item{it} // Nodes without the key are outside the rule.
	}
	var items []item
	for _, domain := range domains[:min(len(domains), it.count)] {
		one := it.within(offers, key, domain)
		one.count = 1
		items = append(items, one)
	}
	return items
}

// divider deals pods out to the emptiest domain in turn, as the scheduler will.
// A zone where a node can be had counts as a domain even if it has none yet:
// whoever asks for a spread wants the zones used.
type divider struct {
	*search
	offers    []*Offer
	nodes     []*simulator.Node
	assigned  Assignments
	divisions map[*Batch]*division
	// counts has the pods in each domain, by the constraint's ID.
	counts map[int]map[string]int
	pools  map[[2]string]*simulator.Pool
}

// division is one batch's progress.
type division struct {
	item   item
	spread simulator.Spread
	// open are the domains that may still take a pod: the buyable ones first.
	open, buyable []string
	// full marks the domains whose existing nodes have no more room.
	full   map[string]bool
	bought map[string]int
}

func (d *divider) add(it item, spread simulator.Spread) {
	if d.counts[spread.ID] == nil {
		d.counts[spread.ID] = spread.Counts()
	}
	counts := d.counts[spread.ID]
	v := &division{item: it, spread: spread, buyable: it.domains(d.offers, spread.Key), full: map[string]bool{}, bought: map[string]int{}}
	v.open = slices.Clone(v.buyable)
	for _, domain := range slices.Sorted(maps.Keys(counts)) {
		if !slices.Contains(v.buyable, domain) {
			v.open = append(v.open, domain)
		}
	}
	for _, domain := range v.buyable {
		counts[domain] += 0
	}
	d.divisions[it.batch] = v
}

// step finds a domain for one more pod: on a node that exists if there is room, else on a new one.
func (d *divider) step(b *Batch) bool {
	v := d.divisions[b]
	counts, self := d.counts[v.spread.ID], 0
	if v.spread.CountsSelf {
		self = 1
	}
	for v.item.count > 0 && len(v.open) > 0 {
		floor := 0
		if len(counts) >= v.spread.MinDomains {
			floor = slices.Min(slices.Collect(maps.Values(counts)))
		}
		allowed := func(domain string) bool { return counts[domain]+self-floor <= v.spread.MaxSkew }
		emptiest := slices.MinFunc(v.open, func(a, b string) int { return counts[a] - counts[b] })
		if !allowed(emptiest) {
			return false
		}
		// Room that is paid for comes first, even in a fuller domain.
		domain := emptiest
		if at := slices.IndexFunc(v.open, func(domain string) bool { return !v.full[domain] && allowed(domain) }); v.full[emptiest] && at >= 0 {
			domain = v.open[at]
		}
		switch {
		case v.full[domain]:
			v.bought[domain]++
		case !d.placeOnExisting(b, v.spread.Key, domain):
			v.full[domain] = true
			if !slices.Contains(v.buyable, domain) {
				v.open = slices.DeleteFunc(v.open, func(open string) bool { return open == domain })
			}
			continue
		}
		counts[domain] += self
		v.item.count--
		b.Placed++
		return true
	}
	return false
}

func (d *divider) placeOnExisting(b *Batch, key, domain string) bool {
	pool := d.pools[[2]string{key, domain}]
	if pool == nil {
		pool = d.sim.NewPool(slices.DeleteFunc(slices.Clone(d.nodes), func(node *simulator.Node) bool {
			value, ok := node.Object().Labels[key]
			return !ok || value != domain
		}))
		d.pools[[2]string{key, domain}] = pool
	}
	node := pool.Place(d.relaxedPod(b, b.Placed))
	if node != nil {
		d.assigned.Add(b, d.slotOf(node), 1)
	}
	return node != nil
}
