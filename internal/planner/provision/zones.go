package provision

import (
	"github.com/tandem/tandem/simulator"
)

// preferCertainZone avoids groups that may launch in a zone where the pods
// cannot run, unless there is no other. Groups that History refuses are out in any case.
func (s *search) preferCertainZone(it item, offers []*Offer) item {
	it = it.narrowed(func(i int) bool { return s.History.Refuses(it.batch, offers[i].Group) == nil })
	suited := map[*Group]int{}
	for i, o := range offers {
		if it.limit[i] > 0 {
			suited[o.Group]++
		}
	}
	certain := it.narrowed(func(i int) bool { return suited[offers[i].Group] == len(offers[i].Group.Templates) })
	if certain.possible() {
		return certain
	}
	return it.narrowed(func(i int) bool { return !s.History.ZonesExhausted(it.batch, offers[i].Group) })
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
		_, picky := wideSpread(p.Batch.Class)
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
