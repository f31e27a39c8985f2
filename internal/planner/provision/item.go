package provision

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tandem/tandem/internal/planner/packing"
)

// item is a number of a batch's pods that need new nodes.
type item struct {
	batch *Batch
	count int
	// limit is how many one node of each offer may hold.
	limit []int
	// awaitsLeader is set if the limits hold only beside a pod that is waiting too.
	awaitsLeader bool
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

// narrowed returns the item with only the bins that keep accepts.
func (it item) narrowed(keep func(bin int) bool) item {
	cloned := false
	for bin, limit := range it.limit {
		if limit > 0 && !keep(bin) {
			if !cloned {
				it.limit, cloned = slices.Clone(it.limit), true
			}
			it.limit[bin] = 0
		}
	}
	return it
}

// preferring is narrowed, unless that leaves no bin.
func (it item) preferring(keep func(bin int) bool) item {
	if narrowed := it.narrowed(keep); narrowed.possible() {
		return narrowed
	}
	return it
}

func (o *Offer) isIn(domain label) bool {
	value, ok := o.Template.Node.Labels[domain.key]
	return ok && value == domain.value
}

func (p *proposal) within(it item, domain label) item {
	return it.narrowed(func(bin int) bool { return p.offers[bin].isIn(domain) })
}

// domainsOf lists the values of a key among the offers that can hold an item, cheapest first.
func (p *proposal) domainsOf(it item, key string) []label {
	cheapest := map[label]float64{}
	for bin, limit := range it.limit {
		if limit == 0 {
			continue
		}
		if value, ok := p.offers[bin].Template.Node.Labels[key]; ok {
			if cost, seen := cheapest[label{key, value}]; !seen || p.offers[bin].Group.Cost < cost {
				cheapest[label{key, value}] = p.offers[bin].Group.Cost
			}
		}
	}
	return slices.SortedFunc(maps.Keys(cheapest), func(a, b label) int {
		return cmp.Or(cmp.Compare(cheapest[a], cheapest[b]), cmp.Compare(a.value, b.value))
	})
}

// items turns rules that span nodes into items that packing can treat as
// independent, and keeps for each the offers worth trying.
func (p *proposal) items(batches []*Batch) []item {
	p.leaders = leadersAmong(batches)
	items := p.probe(batches)
	if p.cautious {
		for i := range items {
			items[i].count = slices.Max(items[i].limit)
		}
	} else {
		items = p.gatherInDomains(p.gatherOnHosts(p.divideAmongDomains(p.outsideAvoided(items))))
	}
	failures := make([]int, len(p.offers))
	for bin, o := range p.offers {
		failures[bin] = p.History.Failures(o.Group)
	}
	anyFailed := slices.Max(failures) > 0
	for i := range items {
		if items[i] = p.preferCertainZone(items[i]); anyFailed {
			items[i] = preferReliable(items[i], failures)
		}
	}
	items = slices.DeleteFunc(items, func(it item) bool { return !it.possible() })
	slices.SortStableFunc(items, func(a, b item) int { return a.batch.rank(b.batch) })
	return items
}

// preferReliable keeps the offers that have failed least while pods have been waiting.
func preferReliable(it item, failures []int) item {
	fewest := packing.Unlimited
	for bin, limit := range it.limit {
		if limit > 0 {
			fewest = min(fewest, failures[bin])
		}
	}
	return it.narrowed(func(bin int) bool { return failures[bin] == fewest })
}
