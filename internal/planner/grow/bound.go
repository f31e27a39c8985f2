package grow

import (
	"math"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// lowerBound returns a cost that no set of new nodes could hold the placed pods
// for. Every rule that it leaves out could only make a plan dearer.
func (g *growth) lowerBound(r *round) float64 {
	if !slices.ContainsFunc(r.slots, func(s *slot) bool { return s.state == plan.NodeNew }) {
		return 0
	}
	batches := slices.DeleteFunc(slices.Clone(g.batches), func(b *batch) bool { return b.next == 0 })
	offers := slices.DeleteFunc(slices.Clone(g.offers), func(o *offer) bool { return !g.mayGrow(o.group) || o.group.TargetSize >= o.group.MaxSize })
	d := g.dimensionsOf(batches)
	d.devices = false

	var p packing.Problem
	for _, b := range batches {
		p.Items = append(p.Items, packing.Item{Count: b.next, Need: g.needOf(b, d), Limit: make([]int, len(offers))})
	}
	for bin, o := range offers {
		p.Bins = append(p.Bins, packing.Bin{Cost: o.cost, Room: g.roomOf(o, d)})
		g.withNode(o, func(node *simulator.Node) {
			for i, b := range batches {
				switch {
				case !g.sim.Suits(b.class, node):
				case oneToAHost(b):
					p.Items[i].Limit[bin] = 1
				default:
					p.Items[i].Limit[bin] = packing.Unlimited
				}
			}
		})
	}
	return math.Floor(RoundCost(packing.LowerBound(p, g.spareRooms(r, d))*1e4)) / 1e4
}

// spareRooms returns what each present and arriving node had free before the demand was placed.
func (g *growth) spareRooms(r *round, d dimensions) [][]int64 {
	taken := map[*simulator.Node][]*batch{}
	for _, p := range slices.Concat(g.placed, r.placed) {
		taken[p.slot.node] = append(taken[p.slot.node], p.batch)
	}
	var rooms [][]int64
	for _, node := range g.nodesOf(r.slots) {
		if s := g.slotOf[node]; s != nil && s.state == plan.NodeNew {
			continue
		}
		room := slices.Repeat([]int64{ample}, len(d.resources)+len(d.drivers))
		for k, name := range d.resources {
			room[k] = node.Free(name)
			for _, b := range taken[node] {
				room[k] += b.class.Needs().Get(name)
			}
		}
		rooms = append(rooms, room)
	}
	return rooms
}
