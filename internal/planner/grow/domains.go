package grow

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/simulator"
)

// divideAmongDomains splits the wants that spread over zones, or take one each,
// into a want for each zone.
func (g *growth) divideAmongDomains(wants []want, offers []*offer, r *round, l layout) []want {
	var divided []want
	var spreading []*batch
	d := &divider{growth: g, offers: offers, nodes: g.nodesOf(r.slots), layout: l, shares: map[*batch]*division{}, counts: map[int]map[string]int{}, pools: map[[2]string]*simulator.Pool{}}
	for _, w := range wants {
		spread, spreads := wideSpread(w.batch.class)
		exclusive := slices.DeleteFunc(w.batch.class.Avoids(w.batch.class), func(key string) bool { return key == corev1.LabelHostname })
		switch {
		case w.count == 0:
		case len(exclusive) > 0:
			divided = append(divided, onePerDomain(w, offers, exclusive[0])...)
		case spreads && d.shares[w.batch] == nil:
			d.add(w, spread)
			spreading = append(spreading, w.batch)
		default:
			divided = append(divided, w)
		}
	}
	g.inFork(func() *round {
		untilStuck(spreading, d.step)
		return nil
	})
	for _, b := range spreading {
		share := d.shares[b]
		for _, domain := range share.buyable {
			w := share.want.within(offers, share.spread.Key, domain)
			w.count = share.bought[domain]
			divided = append(divided, w)
		}
	}
	return divided
}

func onePerDomain(w want, offers []*offer, key string) []want {
	domains := w.domains(offers, key)
	if len(domains) == 0 {
		return []want{w} // Nodes without the key are outside the rule.
	}
	var wants []want
	for _, domain := range domains[:min(len(domains), w.count)] {
		one := w.within(offers, key, domain)
		one.count = 1
		wants = append(wants, one)
	}
	return wants
}

// divider deals pods out to the emptiest domain in turn, as the scheduler will.
// A zone where a node can be had counts as a domain even if it has none yet:
// whoever asks for a spread wants the zones used.
type divider struct {
	*growth
	offers []*offer
	nodes  []*simulator.Node
	layout layout
	shares map[*batch]*division
	// counts has the pods in each domain, by the constraint's ID.
	counts map[int]map[string]int
	pools  map[[2]string]*simulator.Pool
}

// division is one batch's progress.
type division struct {
	want   want
	spread simulator.Spread
	// open are the domains that may still take a pod: the buyable ones first.
	open, buyable []string
	// full marks the domains whose existing nodes have no more room.
	full   map[string]bool
	bought map[string]int
}

func (d *divider) add(w want, spread simulator.Spread) {
	if d.counts[spread.ID] == nil {
		d.counts[spread.ID] = spread.Counts()
	}
	counts := d.counts[spread.ID]
	share := &division{want: w, spread: spread, buyable: w.domains(d.offers, spread.Key), full: map[string]bool{}, bought: map[string]int{}}
	share.open = slices.Clone(share.buyable)
	for _, domain := range slices.Sorted(maps.Keys(counts)) {
		if !slices.Contains(share.buyable, domain) {
			share.open = append(share.open, domain)
		}
	}
	for _, domain := range share.buyable {
		counts[domain] += 0
	}
	d.shares[w.batch] = share
}

// step finds a domain for one more pod: on a node that exists if there is room, else on a new one.
func (d *divider) step(b *batch) bool {
	share := d.shares[b]
	counts, self := d.counts[share.spread.ID], 0
	if share.spread.CountsSelf {
		self = 1
	}
	for share.want.count > 0 && len(share.open) > 0 {
		floor := 0
		if len(counts) >= share.spread.MinDomains {
			floor = slices.Min(slices.Collect(maps.Values(counts)))
		}
		allowed := func(domain string) bool { return counts[domain]+self-floor <= share.spread.MaxSkew }
		emptiest := slices.MinFunc(share.open, func(a, b string) int { return counts[a] - counts[b] })
		if !allowed(emptiest) {
			return false
		}
		// Room that is paid for comes first, even in a fuller domain.
		domain := emptiest
		if at := slices.IndexFunc(share.open, func(domain string) bool { return !share.full[domain] && allowed(domain) }); share.full[emptiest] && at >= 0 {
			domain = share.open[at]
		}
		switch {
		case share.full[domain]:
			share.bought[domain]++
		case !d.placeOnExisting(b, share.spread.Key, domain):
			share.full[domain] = true
			if !slices.Contains(share.buyable, domain) {
				share.open = slices.DeleteFunc(share.open, func(open string) bool { return open == domain })
			}
			continue
		}
		counts[domain] += self
		share.want.count--
		b.next++
		return true
	}
	return false
}

func (d *divider) placeOnExisting(b *batch, key, domain string) bool {
	pool := d.pools[[2]string{key, domain}]
	if pool == nil {
		pool = d.sim.NewPool(slices.DeleteFunc(slices.Clone(d.nodes), func(node *simulator.Node) bool {
			value, ok := node.Object().Labels[key]
			return !ok || value != domain
		}))
		d.pools[[2]string{key, domain}] = pool
	}
	node := pool.Place(d.relaxedPod(b, b.next))
	if node != nil {
		d.layout.add(b.fingerprint, d.presentSlot(node), 1)
	}
	return node != nil
}
