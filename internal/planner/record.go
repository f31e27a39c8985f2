package planner

import (
	"maps"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
)

// Outcome is what an action did. It is one of the types here and in orders.go.
type Outcome interface {
	record(Memory, Config) Memory
}

// Record returns the memory after an action. Nothing else starts a cooldown or
// uses up a rate limit, so a dry run or a failed write does neither.
func Record(memory Memory, outcome Outcome, config Config) Memory {
	return outcome.record(memory, config)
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
	m.Demand, m.Grow, m.Gangs = m.Demand.Shifted(o.By), m.Grow.Shifted(o.By), m.Gangs.Shifted(o.By)
	return m.withHistories(func(h hpa.History) hpa.History { return h.Shifted(o.By) })
}

// Inherited says that another process saved the memory.
type Inherited struct{ At time.Time }

func (o Inherited) record(m Memory, _ Config) Memory {
	m.Groups, m.Operations = m.Groups.Inherited(o.At), m.Operations.WithoutReservedNodes()
	m = m.withHistories(func(h hpa.History) hpa.History { return h.Resumed(o.At) })
	// The other process's clock may have been wrong, so its deadline proves no failure.
	for _, order := range m.Operations.Of(operation.Order, operation.Unknown) {
		order.Phase, order.Resize.Failure = operation.Sent, nil
		m.Operations = m.Operations.Put(order)
	}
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
