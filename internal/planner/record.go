package planner

import (
	"maps"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
)

// Outcome is what an action did. It is one of the types below.
type Outcome interface {
	record(Memory, Config) Memory
}

// Record returns the memory after an action. Nothing else starts a cooldown or
// uses up a rate limit, so a dry run or a failed write does neither.
func Record(memory Memory, outcome Outcome, config Config) Memory {
	return outcome.record(memory, config)
}

// Ordered says that a group's target was raised by Add, from From. It is
// OrderSent and OrderTaken at once.
type Ordered OrderSent

func (o Ordered) record(m Memory, config Config) Memory {
	return OrderTaken{o.Group, o.At}.record(OrderSent(o).record(m, config), config)
}

// OrderSent says that the cloud is about to be asked. The nodes count as coming from then on.
type OrderSent struct {
	Group     string
	Add, From int
	At        time.Time
}

func (o OrderSent) record(m Memory, _ Config) Memory {
	m.Groups = m.Groups.Ordered(o.Group, o.From, o.Add, o.At)
	return m
}

// OrderTaken says that the cloud accepted an order.
type OrderTaken struct {
	Group string
	At    time.Time
}

func (o OrderTaken) record(m Memory, _ Config) Memory {
	m.Grow = m.Grow.Ordered(o.Group, o.At)
	m.Shrink = m.Shrink.ScaledUp(o.Group, o.At)
	return m
}

// OrderFailed says that the cloud refused an order.
type OrderFailed struct {
	Group string
	Err   error
	At    time.Time
}

func (o OrderFailed) record(m Memory, config Config) Memory {
	m.Groups = m.Groups.OrderFailed(o.Group, o.Err, o.At, config.Groups)
	m.Grow = m.Grow.Unmet()
	return m
}

// Repaired says that a plan's repair was carried out.
type Repaired struct {
	Repair plan.Repair
	At     time.Time
}

func (o Repaired) record(m Memory, _ Config) Memory {
	m.Groups = m.Groups.Withdrawn(o.Repair.NodeGroup, o.Repair.Count, o.Repair.Instances, o.At)
	return m
}

// NodeRemoved says that the cloud agreed to delete a node.
type NodeRemoved struct {
	Node, Group string
	At          time.Time
}

func (o NodeRemoved) record(m Memory, _ Config) Memory {
	m.Groups = m.Groups.Removed(o.Group, o.Node, o.At)
	m.Shrink = m.Shrink.NodeRemoved(o.Node, o.Group, o.At)
	return m
}

// RemovalFailed says that a node was given back after its removal had begun.
type RemovalFailed struct {
	Node, Group string
	At          time.Time
}

func (o RemovalFailed) record(m Memory, _ Config) Memory {
	m.Shrink = m.Shrink.RemovalFailed(o.Node, o.Group, o.At)
	return m
}

// ClockJumped says that the wall clock has been set forward, or back if By is negative.
type ClockJumped struct{ By time.Duration }

func (o ClockJumped) record(m Memory, _ Config) Memory {
	m.Operations, m.Groups, m.Shrink = m.Operations.Shifted(o.By), m.Groups.Shifted(o.By), m.Shrink.Shifted(o.By)
	return m
}

// Inherited says that another process saved the memory.
type Inherited struct{ At time.Time }

func (o Inherited) record(m Memory, _ Config) Memory {
	m.Groups = m.Groups.Inherited(o.At)
	return m
}

// Scaled says that a replica count was written for the autoscaler with that key.
type Scaled struct {
	Autoscaler string
	From, To   int32
	At         time.Time
}

func (o Scaled) record(m Memory, _ Config) Memory {
	histories := hpa.Histories{}
	maps.Copy(histories, m.Autoscalers)
	histories[o.Autoscaler] = histories[o.Autoscaler].Scaled(o.From, o.To, o.At)
	m.Autoscalers = histories
	return m
}
