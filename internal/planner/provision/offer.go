package provision

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Group is a node group, as far as ordering from it goes.
type Group struct {
	ID                     string
	MinSize, Size, MaxSize int
	// ZeroOrMax groups grow to their maximum or not at all.
	ZeroOrMax bool
	// Cost is that of one node, by the hour.
	Cost float64
	// Priority is the group's rank with the priority expander, the highest first.
	Priority int
	// Templates has one entry for each zone, and New makes an offer of each.
	Templates []nodegroups.Template
	Offers    []*Offer
	Members   []*corev1.Node
	// Closed says why the group takes no orders, if that is so.
	Closed []plan.Reason

	index int
}

// GroupsOf returns the groups as they are now, given one node's cost by group ID.
func GroupsOf(a nodegroups.Assessment, costs map[string]float64) []*Group {
	groups := make([]*Group, len(a.Groups))
	for i, g := range a.Groups {
		group := &Group{
			ID: g.ID, MinSize: g.MinSize, Size: g.TargetSize, MaxSize: g.MaxSize, ZeroOrMax: cluster.ZeroOrMax(g.Options),
			Cost: costs[g.ID], Templates: g.Templates, Members: g.Members,
		}
		if !a.Health.Healthy {
			group.Closed = []plan.Reason{{Check: plan.CheckClusterHealth, Message: a.Health.Message}}
		}
		for _, closure := range g.Closed {
			group.Closed = append(group.Closed, plan.Reason{Check: plan.Check(closure.Cause), Message: closure.Message})
		}
		groups[i] = group
	}
	return groups
}

// Offer is one kind of node that can be ordered: a group, in one of its zones.
type Offer struct {
	Group    *Group
	Template nodegroups.Template

	// uses is what one node takes of each of Input.Limits.
	uses []int64
	// members counts the group's nodes in the offer's zone.
	members int
	// The rest is worked out once, for all requests.
	trial       *simulator.Machine
	free        map[corev1.ResourceName]int64
	attachments map[string]int64
	podsPerNode map[*simulator.Class]int
}

func newOffer(group *Group, template nodegroups.Template, limits []Limit) *Offer {
	o := &Offer{Group: group, Template: template, free: map[corev1.ResourceName]int64{}, podsPerNode: map[*simulator.Class]int{}}
	for _, limit := range limits {
		o.uses = append(o.uses, limit.Use(template.Node))
	}
	for _, member := range group.Members {
		if cluster.ZoneOf(member) == template.Zone {
			o.members++
		}
	}
	return o
}

// Free is what a new node has left after its own pods. It may be negative.
func (o *Offer) Free(name corev1.ResourceName) int64 {
	free, known := o.free[name]
	if !known {
		free = allocatable(o.Template.Node, name)
		for _, pod := range o.Template.Pods {
			free -= simulator.Requests(pod).Get(name)
		}
		o.free[name] = free
	}
	return free
}

// WithNode shows look an empty node of the offer's kind, in a fork.
func (p *Provisioner) WithNode(o *Offer, look func(*simulator.Node)) {
	if o.trial == nil {
		o.trial = new(simulator.Machine(o.Template.Stamp(o.Group.ID + "-trial")))
	}
	p.sim.Try(func() bool {
		look(p.sim.AddNode(*o.trial))
		return false
	})
}

// Slot is a node that pods are planned onto. One that is not present is added
// to the simulation anew in each round.
type Slot struct {
	State plan.NodeState
	// Group is empty for a node of no group.
	Group string
	// Offer is set for a new node, and Arrival for an arriving one.
	Offer   *Offer
	Arrival *nodegroups.Arrival
	// Required nodes are ordered even if they stay empty.
	Required bool
	// Known is set by the caller if History says which pods the node was ordered for.
	Known bool
	// Node is the slot's node in the latest round.
	Node *simulator.Node
}

func newSlot(o *Offer) *Slot { return &Slot{State: plan.NodeNew, Group: o.Group.ID, Offer: o} }

// slotOf returns a node's slot, and takes one that has none yet to be present.
func (s *search) slotOf(node *simulator.Node) *Slot {
	if s.slots[node] == nil {
		s.slots[node] = &Slot{State: plan.NodePresent, Node: node}
		if group := s.memberOf(node.Name()); group != nil {
			s.slots[node].Group = group.ID
		}
	}
	return s.slots[node]
}

func (p *Provisioner) memberOf(node string) *Group {
	if p.groupOf == nil {
		p.groupOf = map[string]*Group{}
		for _, group := range p.Groups {
			for _, member := range group.Members {
				p.groupOf[member.Name] = group
			}
		}
	}
	return p.groupOf[node]
}

// addNodes puts the slots' nodes into the simulation, naming the new ones GROUP-new-N.
func (s *search) addNodes(slots []*Slot) {
	numbers := map[string]int{}
	for _, slot := range slots {
		if slot.Arrival != nil {
			slot.Node = s.sim.AddNode(simulator.Machine(slot.Arrival.Machine))
		} else {
			name := ""
			for name == "" || s.sim.Node(name) != nil {
				numbers[slot.Group]++
				name = slot.Group + "-new-" + strconv.Itoa(numbers[slot.Group])
			}
			slot.Node = s.sim.AddNode(simulator.Machine(slot.Offer.Template.Stamp(name)))
		}
		s.slots[slot.Node] = slot
	}
}

// openOffers returns the offers of which the smallest order is allowed.
func (s *search) openOffers(used *usage) []*Offer {
	return slices.DeleteFunc(slices.Clone(s.offers), func(o *Offer) bool {
		return len(o.Group.Closed) > 0 || s.Allows != nil && !s.Allows(o) || !used.allows(o, used.smallestOrder(o.Group))
	})
}

// MostForMinSize is how many nodes one request adds to bring groups up to their minimum sizes.
const MostForMinSize = 20000

func (s *search) slotsForMinSize() (slots []*Slot) {
	if !s.ToMinSize {
		return nil
	}
	if s.share != nil {
		s.Limits[s.share.limit].Max = ample // A minimum size outranks it.
	}
	used := s.usage(nil)
	for _, group := range s.Groups {
		if len(group.Closed) > 0 || len(group.Offers) == 0 {
			continue
		}
		for len(slots) < MostForMinSize && used.size(group) < group.MinSize && used.spend(group.Offers[0]) {
			slot := newSlot(group.Offers[0])
			slot.Required = true
			slots = append(slots, slot)
		}
	}
	return slots
}

// AssumeZone plans an unregistered node in the zone that it was ordered for.
// Assuming any other would order it again.
func (slot *Slot) AssumeZone(templates []nodegroups.Template, zone string) {
	at := slices.IndexFunc(templates, func(t nodegroups.Template) bool { return t.Zone == zone })
	if at >= 0 && slot.Arrival.ZoneGuessed {
		arrival := *slot.Arrival
		arrival.Machine = templates[at].Stamp(arrival.Node.Name)
		slot.Arrival = &arrival
	}
}
