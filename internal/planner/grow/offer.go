package grow

import (
	"strconv"

	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// offer is one kind of node that can be ordered: a group, in one of its zones.
type offer struct {
	group    *nodegroups.Group
	template nodegroups.Template
	cost     float64
}

// slot is a node that pods are planned onto. One that is not present is added
// to the simulation anew in each round.
type slot struct {
	state plan.NodeState
	group string
	// offer is set for a new node, and arrival for an arriving one.
	offer   *offer
	arrival *nodegroups.Arrival
	// required nodes are ordered even if they stay empty.
	required bool
	// known is set if memory says which pods the node was ordered for.
	known bool
	// node is the slot's node in the current round.
	node *simulator.Node
}

func (g *growth) makeOffers() {
	for i := range g.Assessment.Groups {
		group := &g.Assessment.Groups[i]
		for _, template := range group.Templates {
			g.offers = append(g.offers, &offer{group: group, template: template, cost: g.Costs[group.ID]})
		}
	}
}

// withNode shows look an empty node of the offer's kind, in a fork.
func (g *growth) withNode(o *offer, look func(*simulator.Node)) {
	g.sim.Try(func() bool {
		look(g.sim.AddNode(simulator.Machine(o.template.Stamp(o.group.ID + "-trial"))))
		return false
	})
}

func (g *growth) presentSlot(node *simulator.Node) *slot {
	s := g.slotOf[node]
	if s == nil {
		s = &slot{state: plan.NodePresent, group: g.Assessment.GroupOf(node.Name()), node: node}
		g.slotOf[node] = s
	}
	return s
}

func newSlot(o *offer) *slot { return &slot{state: plan.NodeNew, group: o.group.ID, offer: o} }

// addNodes puts the slots' nodes into the simulation, naming the new ones GROUP-new-N.
func (g *growth) addNodes(slots []*slot) {
	numbers := map[string]int{}
	for _, s := range slots {
		if s.arrival != nil {
			s.node = g.sim.AddNode(simulator.Machine(s.arrival.Machine))
		} else {
			name := ""
			for name == "" || g.sim.Node(name) != nil {
				numbers[s.group]++
				name = s.group + "-new-" + strconv.Itoa(numbers[s.group])
			}
			s.node = g.sim.AddNode(simulator.Machine(s.offer.template.Stamp(name)))
		}
		g.slotOf[s.node] = s
	}
}

// mayGrow says whether a group takes orders at all.
func (g *growth) mayGrow(group *nodegroups.Group) bool {
	return len(group.Closed) == 0 && g.Assessment.Health.Healthy
}

// slotsForMinSize orders the nodes that groups lack of their minimum size.
func (g *growth) slotsForMinSize(slots []*slot) []*slot {
	if !g.config.EnforceMinSize {
		return nil
	}
	var added []*slot
	limits := g.limits(slots)
	for _, o := range g.offers {
		if o.template.Node != o.group.Templates[0].Node || !g.mayGrow(o.group) {
			continue
		}
		for range o.group.MinSize - o.group.TargetSize {
			if limits.spend(o) {
				s := newSlot(o)
				s.required = true
				added = append(added, s)
			}
		}
	}
	return added
}

func growsAsOne(group *nodegroups.Group) bool {
	return ptr.Deref(group.Options.ZeroOrMaxNodeScaling, false)
}
