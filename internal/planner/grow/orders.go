package grow

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/nodegroups"
)

// settleTime is how long after a node lands the scheduler is given to bind
// pods its own way, before what is left over is ordered for again.
const settleTime = 20 * time.Second

// order is an open order, with what has become of its nodes.
type order struct {
	operation.Operation
	nodes []*orderedNode
	// lost is set if a node that it counted on will not come.
	lost bool
}

// orderedNode is a node of an order that is on its way, or usable.
type orderedNode struct {
	operation.Node
	order operation.ID
	// arrival is nil once the node is usable.
	arrival *nodegroups.Arrival
	// planned is set if memory says which pods the node is for.
	planned bool
	// bookedUntil is set if this plan keeps the node for a gang.
	bookedUntil time.Time
}

// unmatchedNode is a node that has answered an order, or is yet to, and that no record names.
type unmatchedNode struct {
	name, zone string
	arrival    *nodegroups.Arrival
}

// followOrders brings the open orders up to date. Every arriving node ends up in exactly one.
func followOrders(open operation.Set, a nodegroups.Assessment, now time.Time) []*order {
	var orders []*order
	byGroup := map[string][]*order{}
	for _, o := range open.Of(operation.Order) {
		if o.Phase != operation.Planned {
			orders = append(orders, &order{Operation: o})
			byGroup[o.Group] = append(byGroup[o.Group], orders[len(orders)-1])
		}
	}
	for i := range a.Groups {
		if group := &a.Groups[i]; len(byGroup[group.ID])+len(group.Arriving) > 0 {
			f := follower{assessment: a, group: group, now: now, orders: byGroup[group.ID]}
			orders = append(orders, f.follow()...)
		}
	}
	return orders
}

// follower follows the orders of one group.
type follower struct {
	assessment nodegroups.Assessment
	group      *nodegroups.Group
	now        time.Time
	orders     []*order
	// starting holds the registered arrivals that no order has claimed yet.
	starting map[string]*nodegroups.Arrival
	claimed  map[string]bool
}

// follow returns the order that it opened to adopt nodes, if it did.
func (f *follower) follow() []*order {
	f.starting, f.claimed = map[string]*nodegroups.Arrival{}, map[string]bool{}
	for i, arrival := range f.group.Arriving {
		if arrival.Stage != nodegroups.StageOrdered {
			f.starting[arrival.Node.Name] = &f.group.Arriving[i]
		}
	}
	known := len(f.orders)
	for _, o := range f.orders {
		for _, node := range o.Nodes {
			if node.Name != "" {
				f.claim(o, &orderedNode{Node: node, planned: true})
			}
		}
	}
	seen := f.unmatchedNodes()
	for _, o := range f.orders {
		f.match(o, seen[o])
	}
	return f.orders[known:]
}

func (f *follower) unmatchedNodes() map[*order][]unmatchedNode {
	seen := map[*order][]unmatchedNode{}
	add := func(id string, s unmatchedNode) {
		o := f.orderOf(operation.ID(id))
		seen[o] = append(seen[o], s)
	}
	zones := map[string]string{}
	for _, member := range f.group.Members {
		if _, isNew := f.group.Newcomers[member.Name]; isNew {
			zones[member.Name] = member.Labels[corev1.LabelTopologyZone]
		}
	}
	for name, arrival := range f.starting {
		zones[name] = zoneOfArrival(arrival)
	}
	for _, name := range slices.Sorted(maps.Keys(zones)) {
		if !f.claimed[name] {
			add(f.group.Newcomers[name], unmatchedNode{name: name, zone: zones[name]})
		}
	}
	for i, arrival := range f.group.Arriving {
		if arrival.Stage == nodegroups.StageOrdered {
			add(arrival.Order, unmatchedNode{zone: zoneOfArrival(&arrival), arrival: &f.group.Arriving[i]})
		}
	}
	return seen
}

func zoneOfArrival(arrival *nodegroups.Arrival) string {
	if arrival.ZoneGuessed {
		return ""
	}
	return arrival.Node.Labels[corev1.LabelTopologyZone]
}

// orderOf returns the open order with this ID, or else the one that adopts the group's other nodes.
func (f *follower) orderOf(id operation.ID) *order {
	i := slices.IndexFunc(f.orders, func(o *order) bool { return o.ID == id })
	if i < 0 {
		i = slices.IndexFunc(f.orders, func(o *order) bool { return o.Purpose == operation.Adopted })
	}
	if i >= 0 {
		return f.orders[i]
	}
	f.orders = append(f.orders, &order{Operation: operation.Adopt(f.group.ID, f.now)})
	return f.orders[len(f.orders)-1]
}

// match gives each unmatched node one of the order's nameless nodes, which differ only in zone and pods.
func (f *follower) match(o *order, seen []unmatchedNode) {
	nameless := slices.DeleteFunc(slices.Clone(o.Nodes), func(node operation.Node) bool { return node.Name != "" })
	o.lost = o.lost || len(nameless) > len(seen) || len(nameless) > 0 && f.group.Backoff != nil
	inZone := map[string][]int{}
	for i, node := range nameless {
		inZone[node.Zone] = append(inZone[node.Zone], i)
	}
	given := make([]*unmatchedNode, len(nameless))
	var others []*unmatchedNode
	for i, s := range seen {
		if free := inZone[s.zone]; s.zone != "" && len(free) > 0 {
			given[free[0]], inZone[s.zone] = &seen[i], free[1:]
		} else {
			others = append(others, &seen[i])
		}
	}
	for i, s := range given {
		if s == nil && len(others) > 0 {
			s, others = others[0], others[1:]
		}
		if s != nil {
			nameless[i].Name = s.name
			f.claim(o, &orderedNode{Node: nameless[i], arrival: s.arrival, planned: true})
		}
	}
	for _, s := range others {
		f.claim(o, &orderedNode{Node: operation.Node{Name: s.name}, arrival: s.arrival})
	}
}

func (f *follower) claim(o *order, node *orderedNode) {
	if node.Name != "" {
		if f.claimed[node.Name] {
			return
		}
		f.claimed[node.Name], node.arrival = true, f.starting[node.Name]
	}
	switch {
	case node.arrival != nil:
		node.UsableAt = time.Time{}
	case f.assessment.StateOf(node.Name) != nodegroups.NodeReady:
		o.lost = true
		return
	case node.UsableAt.IsZero() || node.UsableAt.After(f.now):
		node.UsableAt, o.LandedAt = f.now, f.now
	}
	if node.arrival == nil && o.Phase == operation.Launching {
		o.Phase = operation.Joining
	}
	node.order, o.nodes = o.ID, append(o.nodes, node)
}

func (o *order) hasArriving() bool {
	return slices.ContainsFunc(o.nodes, func(node *orderedNode) bool { return node.arrival != nil })
}

// settling reports whether the node has only just become usable.
func (n *orderedNode) settling(now time.Time) bool {
	return n.arrival == nil && now.Sub(n.UsableAt) < settleTime
}
