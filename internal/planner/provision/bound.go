package provision

import (
	"math"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// LowerBound returns a cost that no set of new nodes could hold the placed pods
// for. Every rule that it leaves out could only make a plan costlier.
func (result Result) LowerBound() float64 {
	s, r := result.search, result.final
	if !slices.ContainsFunc(r.slots, func(slot *Slot) bool { return slot.State == plan.NodeNew }) {
		return 0
	}
	batches := slices.DeleteFunc(slices.Clone(s.batches), func(b *Batch) bool { return b.Placed == 0 })
	offers := slices.DeleteFunc(slices.Clone(s.offers), func(o *Offer) bool { return len(o.Group.Closed) > 0 || o.Group.Size >= o.Group.MaxSize })
	d := s.dimensionsOf(batches)
	d.devices = false

	p := packing.Problem{Stop: s.OutOfTime}
	asked := map[*Offer][]int{}
	for i, b := range batches {
		p.Items = append(p.Items, packing.Item{Count: b.Placed, Need: s.needOf(b, d), Limit: make([]int, len(offers))})
		for _, o := range s.offersFor(b.Pods[0].Pod) {
			asked[o] = append(asked[o], i)
		}
	}
	for bin, o := range offers {
		if s.outOfTime() {
			return 0
		}
		p.Bins = append(p.Bins, packing.Bin{Cost: o.Group.Cost, Room: s.roomOf(o, d)})
		s.WithNode(o, func(node *simulator.Node) {
			for _, i := range asked[o] {
				switch b := batches[i]; {
				case !simulator.Selects(b.Pods[0].Pod, node.Object()) && !s.sim.Fits(b.Pods[0].Pod, node):
				case b.oneToAHost:
					p.Items[i].Limit[bin] = 1
				default:
					p.Items[i].Limit[bin] = packing.Unlimited
				}
			}
		})
	}
	return math.Floor(RoundCost(packing.LowerBound(p, s.spareRooms(r, d))*1e4)) / 1e4
}

// spareRooms returns what each present and arriving node had free before the demand was placed.
func (s *search) spareRooms(r *round, d dimensions) [][]int64 {
	taken := map[*simulator.Node][]*Batch{}
	for p := range s.placements(r) {
		if p.Slot.State != plan.NodeNew {
			taken[p.Slot.Node] = append(taken[p.Slot.Node], p.Batch)
		}
	}
	var rooms [][]int64
	for _, node := range s.nodesOf(r.slots) {
		if slot := s.slots[node]; slot != nil && slot.State == plan.NodeNew {
			continue
		}
		room := slices.Repeat([]int64{ample}, len(d.resources)+len(d.drivers))
		for k, name := range d.resources {
			room[k] = node.Free(name)
			for _, b := range taken[node] {
				room[k] += b.Class.Needs().Get(name)
			}
		}
		rooms = append(rooms, room)
	}
	return rooms
}
