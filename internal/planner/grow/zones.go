package grow

import (
	"fmt"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// preferCertainZone avoids groups that may launch in a zone where the pods
// cannot run, unless there is no other. It gives up on such a group after as
// many orders for the same pod as the group has zones.
func (g *growth) preferCertainZone(w want, offers []*offer) want {
	suited := map[*nodegroups.Group]int{}
	for i, o := range offers {
		if w.limit[i] > 0 {
			suited[o.group]++
		}
	}
	certain := w.narrowed(func(i int) bool { return suited[offers[i].group] == len(offers[i].group.Templates) })
	if certain.possible() {
		return certain
	}
	return w.narrowed(func(i int) bool { return !g.triedEveryZone(w.batch, offers[i].group) })
}

func (g *growth) triedEveryZone(b *batch, group *nodegroups.Group) bool {
	return len(group.Templates) > 1 && g.memory.ZoneAttempts[b.lastPodKey()].Count >= len(group.Templates)
}

func zoneAttemptsReason(group *nodegroups.Group) plan.Reason {
	return plan.Reason{
		Check:   plan.CheckZoneAttempts,
		Message: fmt.Sprintf("%s for this pod brought no node in a zone that suits it", countOf(len(group.Templates), "order")),
		Remedy:  "add a group that launches only in the pod's zone",
	}
}

// zoneGambles returns, by group, the batches that are planned onto new nodes
// which the cloud may put in a zone that does not suit them.
func (g *growth) zoneGambles(r *round) map[string][]*batch {
	type pair struct {
		group string
		batch *batch
	}
	gambles, seen := map[string][]*batch{}, map[pair]bool{}
	for _, p := range r.placed {
		o, key := p.slot.offer, pair{p.slot.group, p.batch}
		if o == nil || len(o.group.Templates) < 2 || seen[key] {
			continue
		}
		seen[key] = true
		_, picky := wideSpread(p.batch.class)
		for _, other := range g.offers {
			if other.group == o.group && other != o && !picky {
				g.withNode(other, func(node *simulator.Node) { picky = !g.sim.Fits(p.pod.Pod, node) })
			}
		}
		if picky {
			gambles[key.group] = append(gambles[key.group], p.batch)
		}
	}
	return gambles
}

// assumeZone plans an unregistered node in the zone that it was ordered for.
// Assuming any other would order it again.
func (g *growth) assumeZone(s *slot, zone string) {
	templates := g.Assessment.Group(s.group).Templates
	at := slices.IndexFunc(templates, func(t nodegroups.Template) bool { return t.Zone == zone })
	if at >= 0 && s.arrival.ZoneGuessed {
		arrival := *s.arrival
		arrival.Machine = templates[at].Stamp(arrival.Node.Name)
		s.arrival = &arrival
	}
}
