package provision

import (
	"github.com/tandem/tandem/simulator"
)

// preferCertainZone avoids groups that may launch in a zone where the pods
// cannot run, unless there is no other.
func (p *proposal) preferCertainZone(it item) item {
	suited := map[*Group]int{}
	for bin, limit := range it.limit {
		if limit > 0 && len(p.offers[bin].Group.Offers) > 1 {
			suited[p.offers[bin].Group]++
		}
	}
	if len(suited) == 0 {
		return it
	}
	certain := it.narrowed(func(bin int) bool {
		group := p.offers[bin].Group
		return len(group.Offers) == 1 || suited[group] == len(group.Offers)
	})
	if certain.possible() {
		return certain
	}
	return it.narrowed(func(bin int) bool { return !p.History.ZonesExhausted(it.batch, p.offers[bin].Group) })
}

// UnguaranteedZones returns, by group ID, the batches that are planned onto new
// nodes which the cloud may put in a zone that does not suit them.
func (r Result) UnguaranteedZones() map[string][]*Batch {
	type pair struct {
		group string
		batch *Batch
	}
	s := r.search
	atRisk, seen := map[string][]*Batch{}, map[pair]bool{}
	for _, p := range r.final.placed {
		o, key := p.Slot.Offer, pair{p.Slot.Group, p.Batch}
		if o == nil || len(o.Group.Offers) < 2 || seen[key] {
			continue
		}
		seen[key] = true
		picky := len(p.Batch.wideSpreads) > 0
		for _, other := range o.Group.Offers {
			if other != o && !picky {
				s.WithNode(other, func(node *simulator.Node) { picky = !s.sim.Fits(p.Pod.Pod, node) })
			}
		}
		if picky {
			atRisk[key.group] = append(atRisk[key.group], p.Batch)
		}
	}
	return atRisk
}
