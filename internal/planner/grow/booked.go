package grow

import (
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
)

// noteBookings marks the nodes that a gang's pods are planned onto. They stay in their orders, and so stay reserved.
func (h *history) noteBookings(placed []provision.Placement, steer bool) {
	for _, p := range placed {
		if !p.Pod.BookedUntil.After(h.now) {
			continue
		}
		node := h.nodeAt(p.Slot)
		if name := p.Slot.Node.Name(); node == nil && steer && p.Slot.State == plan.NodePresent && p.Slot.Group != "" && !h.holdsAPod(name) {
			node = h.adoptIdle(p.Slot.Group, name)
		}
		if node != nil && p.Pod.BookedUntil.After(node.bookedUntil) {
			node.bookedUntil = p.Pod.BookedUntil
		}
	}
}

// adoptIdle takes an empty node that has long been usable into its group's adopted order, so that it can be reserved.
func (h *history) adoptIdle(group, name string) *orderedNode {
	adopted := operation.Adopt(group, h.now)
	at := slices.IndexFunc(h.orders, func(o *order) bool { return o.ID == adopted.ID })
	if at < 0 {
		adopted.Phase = operation.Joining
		at, h.orders = len(h.orders), append(h.orders, &order{Operation: adopted})
	}
	node := &orderedNode{Node: operation.Node{Name: name, UsableAt: h.now.Add(-settleTime)}, order: adopted.ID, planned: true}
	h.orders[at].nodes = append(h.orders[at].nodes, node)
	put(&h.usable, name, node)
	return node
}

func (n *orderedNode) booked() bool { return !n.bookedUntil.IsZero() }

// rebook reserves a booked node that is open, as it is after a restart.
func (n *orderedNode) rebook() {
	if n.booked() && n.Name != "" && n.Reservation == "" {
		hash := fnv.New32a()
		_, _ = hash.Write([]byte(n.Name))
		n.Reservation = fmt.Sprintf("booked.%08x", hash.Sum32())
	}
}
