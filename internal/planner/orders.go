package planner

import (
	"errors"
	"slices"
	"time"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/nodegroups"
)

// withOrder changes an order, if it is still open.
func (m Memory) withOrder(id operation.ID, change func(*Memory, *operation.Operation)) Memory {
	if order, open := m.Operations.Get(id); open {
		change(&m, &order)
		m.Operations = m.Operations.Put(order)
	}
	return m
}

// OrderSent says that the cloud is about to be asked for a planned order. Its nodes count as coming from then on.
type OrderSent struct {
	Order operation.ID
	At    time.Time
}

func (o OrderSent) record(m Memory, config Config) Memory {
	return m.withOrder(o.Order, func(m *Memory, order *operation.Operation) {
		order.Phase, order.Began, order.Deadline = operation.Sent, o.At, o.At.Add(config.Groups.MaxNodeProvisionTime)
		m.Groups = m.Groups.OrderedAs(string(order.ID), order.Group, order.Resize.From, order.Resize.Add, o.At)
	})
}

// OrderTaken says that the cloud accepted an order.
type OrderTaken struct {
	Order operation.ID
	At    time.Time
}

func (o OrderTaken) record(m Memory, _ Config) Memory {
	return m.withOrder(o.Order, func(m *Memory, order *operation.Operation) {
		m.Grow = m.Grow.Ordered(*order, o.At)
		m.Shrink = m.Shrink.ScaledUp(order.Group, o.At)
		order.Phase, order.Pods, order.Resize.Failure = operation.Launching, nil, nil
	})
}

// OrderUnconfirmed says that an order's call failed, but may have taken effect. Ordering
// elsewhere at once would then buy the demand twice, so its nodes still count as coming.
type OrderUnconfirmed struct {
	Order operation.ID
	Err   error
	// Until is when the call can take effect no more.
	Until time.Time
}

func (o OrderUnconfirmed) record(m Memory, _ Config) Memory {
	return m.withOrder(o.Order, func(_ *Memory, order *operation.Operation) {
		failure, refused := errors.AsType[*cloudprovider.LaunchError](o.Err)
		if !refused {
			failure = &cloudprovider.LaunchError{Code: nodegroups.CodeCloudError, Message: o.Err.Error()}
		}
		order.Phase, order.Deadline, order.Resize.Failure = operation.Unknown, o.Until, failure
	})
}

// OrderFailed says that the cloud refused an order.
type OrderFailed struct {
	Group string
	// Order may be empty if the order was never recorded as sent.
	Order operation.ID
	Err   error
	At    time.Time
}

func (o OrderFailed) record(m Memory, config Config) Memory {
	m.Groups = m.Groups.OrderFailed(o.Group, o.Err, o.At, config.Groups)
	m.Operations = m.Operations.End(o.Order)
	return m
}

// unreadablePatience is how long past its deadline an unconfirmed order waits for its group to be read.
const unreadablePatience = time.Minute

// ConfirmOrders judges the orders whose outcome is not known, by a reading of the groups that began at readAt.
func (m Memory) ConfirmOrders(groups []nodegroups.Observation, readAt time.Time) (taken, failed []operation.Operation) {
	for _, order := range m.Operations.Of(operation.Order, operation.Sent, operation.Unknown) {
		i := slices.IndexFunc(groups, func(g nodegroups.Observation) bool { return g.ID == order.Group })
		readable := i >= 0 && groups[i].ReadError == ""
		switch {
		case readable && groups[i].TargetSize >= order.Resize.From+order.Resize.Add:
			taken = append(taken, order)
		case order.Phase == operation.Sent:
			// Its sender died. It ends when the group stops counting on its nodes.
		case readable && !readAt.Before(order.Deadline), readAt.After(order.Deadline.Add(unreadablePatience)):
			failed = append(failed, order)
		}
	}
	return taken, failed
}

// HiddenOrder returns a group that has nodes on their way, and that a reading leaves out, as
// a new leader's first may. A plan would buy those nodes again elsewhere.
func (m Memory) HiddenOrder(groups []nodegroups.Observation) (group string, hidden bool) {
	for _, order := range m.Operations.Of(operation.Order, operation.Sent, operation.Unknown, operation.Launching, operation.Joining) {
		awaited := slices.ContainsFunc(order.Nodes, func(node operation.Node) bool { return node.Name == "" })
		if awaited && !slices.ContainsFunc(groups, func(g nodegroups.Observation) bool {
			return g.ID == order.Group && (g.ReadError == "" || g.Template != nil || len(g.Members) > 0)
		}) {
			return order.Group, true
		}
	}
	return "", false
}
