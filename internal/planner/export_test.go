package planner

import (
	"time"

	"github.com/tandem/tandem/internal/planner/operation"
)

// Ordered says that a group's target was raised by Add, from From. It is
// OrderSent and OrderTaken at once, for the order that the last plan made for the group.
type Ordered struct {
	Group     string
	Add, From int
	At        time.Time
}

func (o Ordered) record(m Memory, config Config) Memory {
	order, planned := m.plannedOrder(o.Group)
	if !planned {
		order = operation.Operation{Kind: operation.Order, Purpose: operation.ForPods, Group: o.Group}
		m.Operations, order.ID = m.Operations.Add(order)
	}
	order.Resize.From, order.Resize.Add = o.From, o.Add
	m.Operations = m.Operations.Put(order)
	return OrderTaken{order.ID, o.At}.record(OrderSent{order.ID, o.At}.record(m, config), config)
}

func (m Memory) plannedOrder(group string) (operation.Operation, bool) {
	for _, order := range m.Operations.Of(operation.Order, operation.Planned) {
		if order.Group == group {
			return order, true
		}
	}
	return operation.Operation{}, false
}
