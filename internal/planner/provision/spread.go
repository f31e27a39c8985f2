package provision

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/simulator"
)

// divideAmongDomains splits the items that spread over zones, or take one each,
// into an item for each zone.
func (p *proposal) divideAmongDomains(items []item) []item {
	var divided []item
	var spreading []*Batch
	d := &divider{proposal: p, divisions: map[*Batch]*division{}, counts: map[int]map[string]int{}, sharers: map[int]int{}, cells: map[string]*cells{}}
	for _, it := range items {
		exclusive := slices.DeleteFunc(it.batch.Class.Avoids(it.batch.Class), func(key string) bool { return key == corev1.LabelHostname })
		switch {
		case len(exclusive) > 0:
			divided = append(divided, p.onePerDomain(it, exclusive[0])...)
		case len(it.batch.wideSpreads) > 0:
			d.add(it)
			spreading = append(spreading, it.batch)
		default:
			divided = append(divided, it)
		}
	}
	if len(spreading) == 0 {
		return divided
	}
	p.inFork(func() *round {
		untilStuck(spreading, d.step)
		return nil
	})
	for _, b := range spreading {
		divided = append(divided, d.itemsOf(d.divisions[b])...)
	}
	return divided
}

func (p *proposal) onePerDomain(it item, key string) []item {
	domains := p.domainsOf(it, key)
	if len(domains) == 0 {
		return []item{it} // Nodes without the key are outside the rule.
	}
	var items []item
	for _, domain := range domains[:min(len(domains), it.count)] {
		one := p.within(it, domain)
		one.count = 1
		items = append(items, one)
	}
	return items
}

// divider deals pods out to the emptiest domain in turn, as the scheduler will. It counts
// a zone where a node can be had even if it has none yet; see openDomains for when that is undone.
type divider struct {
	*proposal
	divisions map[*Batch]*division
	// counts has the pods in each domain, and sharers the batches, by the constraint's ID.
	counts  map[int]map[string]int
	sharers map[int]int
	// cells is by the constraints' keys.
	cells map[string]*cells
}

// cell is the nodes and offers that agree on the keys of all of a pod's constraints, such as zone and capacity type.
type cell struct {
	domains []string
	nodes   []*simulator.Node
	pool    *simulator.Pool
}

type cells struct {
	all []*cell
	// ofBin has nil for an offer that lacks a key.
	ofBin []*cell
}

// division is one batch's progress.
type division struct {
	item  item
	cells *cells
	// open are the cells that may still take a pod: the buyable ones first, by price.
	open, buyable []*cell
	// full marks the cells whose existing nodes have no more room.
	full   map[*cell]bool
	bought map[*cell]int
	// last is where the latest pod went if that was on a new node, and lastChoices where else it could have.
	last        *cell
	lastChoices []*cell
}

func (d *divider) cellsOf(spreads []simulator.Spread) *cells {
	keys := make([]string, len(spreads))
	for i, spread := range spreads {
		keys[i] = spread.Key
	}
	id := strings.Join(keys, " ")
	if d.cells[id] != nil {
		return d.cells[id]
	}
	byDomains := map[string]*cell{}
	cellOf := func(node *corev1.Node) *cell {
		var domains []string
		for _, key := range keys {
			value, ok := node.Labels[key]
			if !ok {
				return nil
			}
			domains = append(domains, value)
		}
		name := strings.Join(domains, " ")
		if byDomains[name] == nil {
			byDomains[name] = &cell{domains: domains}
		}
		return byDomains[name]
	}
	c := &cells{}
	for _, o := range d.offers {
		c.ofBin = append(c.ofBin, cellOf(o.Template.Node))
	}
	for _, node := range d.nodesOf(d.round.slots) {
		if home := cellOf(node.Object()); home != nil {
			home.nodes = append(home.nodes, node)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byDomains)) {
		c.all = append(c.all, byDomains[name])
	}
	d.cells[id] = c
	return c
}

func (d *divider) add(it item) {
	spreads := it.batch.wideSpreads
	v := &division{item: it, cells: d.cellsOf(spreads), full: map[*cell]bool{}, bought: map[*cell]int{}}
	cheapest := map[*cell]float64{}
	for bin, c := range v.cells.ofBin {
		if c != nil && it.limit[bin] > 0 {
			if cost, seen := cheapest[c]; !seen || d.offers[bin].Group.Cost < cost {
				cheapest[c] = d.offers[bin].Group.Cost
			}
		}
	}
	var others []*cell
	for _, c := range v.cells.all {
		if _, ok := cheapest[c]; ok {
			v.buyable = append(v.buyable, c)
		} else if len(c.nodes) > 0 {
			others = append(others, c)
		}
	}
	sortBy(v.buyable, func(c *cell) float64 { return cheapest[c] })
	for i, spread := range spreads {
		existing := spread.Counts()
		if d.sharers[spread.ID]++; d.counts[spread.ID] == nil {
			d.counts[spread.ID] = maps.Clone(existing)
		}
		d.noteDomains(it, spread.Key, existing)
		for _, c := range v.buyable {
			d.counts[spread.ID][c.domains[i]] += 0
		}
		others = slices.DeleteFunc(others, func(c *cell) bool { _, counted := existing[c.domains[i]]; return !counted })
	}
	v.open = slices.Concat(v.buyable, others)
	d.divisions[it.batch] = v
}

// allowedCells returns the open cells that the constraints let the next pod into, the emptiest first.
func (d *divider) allowedCells(v *division) []*cell {
	allowed, spreads := slices.Clone(v.open), v.item.batch.wideSpreads
	for i, spread := range spreads {
		counts, floor := d.counts[spread.ID], 0
		if len(counts) >= max(1, spread.MinDomains) {
			floor = slices.Min(slices.Collect(maps.Values(counts)))
		}
		if spread.CountsSelf {
			floor--
		}
		allowed = slices.DeleteFunc(allowed, func(c *cell) bool { return counts[c.domains[i]]-floor > spread.MaxSkew })
	}
	sortBy(allowed, func(c *cell) (pods int) {
		for i, spread := range spreads {
			pods += d.counts[spread.ID][c.domains[i]]
		}
		return pods
	})
	return allowed
}

// step finds a cell for one more pod: on a node that exists if there is room, else on a new one.
func (d *divider) step(b *Batch) bool {
	v := d.divisions[b]
	allowed := d.allowedCells(v)
	// Room that is paid for comes first, even in a fuller domain.
	at := slices.IndexFunc(allowed, func(c *cell) bool {
		v.full[c] = v.full[c] || !d.placeOnExisting(b, c)
		return !v.full[c]
	})
	if at >= 0 {
		v.last = nil
	} else {
		if allowed = slices.DeleteFunc(allowed, func(c *cell) bool { return !slices.Contains(v.buyable, c) }); len(allowed) == 0 {
			return false
		}
		at, v.last, v.lastChoices = 0, allowed[0], allowed
		v.bought[v.last]++
	}
	for i, spread := range b.wideSpreads {
		if spread.CountsSelf {
			d.counts[spread.ID][allowed[at].domains[i]]++
		}
	}
	b.Placed++
	return true
}

func (d *divider) placeOnExisting(b *Batch, c *cell) bool {
	if len(c.nodes) == 0 {
		return false
	}
	if c.pool == nil {
		c.pool = d.sim.NewPool(c.nodes)
	}
	node := c.pool.Place(b.relaxedPod(b.Placed, false))
	if node != nil {
		d.assigned.Add(b, d.slotOf(node), 1)
	}
	return node != nil
}

// itemsOf leaves the packing to choose a domain for the last pod, if no other pod's place depends on it.
func (d *divider) itemsOf(v *division) (items []item) {
	add := func(count int, cells ...*cell) {
		it := v.item.narrowed(func(bin int) bool { return slices.Contains(cells, v.cells.ofBin[bin]) })
		if it.count = count; count > 0 {
			items = append(items, it)
		}
	}
	b := v.item.batch
	alone := !slices.ContainsFunc(b.wideSpreads, func(spread simulator.Spread) bool { return d.sharers[spread.ID] > 1 })
	if alone && v.last != nil && len(v.lastChoices) > 1 && b.hostSpread == nil && !b.countedByPlacing() {
		v.bought[v.last]--
		add(1, v.lastChoices...)
	}
	for _, c := range v.buyable {
		add(v.bought[c], c)
	}
	return items
}
