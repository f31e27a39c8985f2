package gang

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/nodegroups"
)

const (
	// bindingTime is how long a gang's nodes stay its own once it has them all.
	bindingTime = time.Minute
	// returnTime is about how long after its last order has ended a gang's empty nodes still go without a wait.
	returnTime = 10 * time.Minute
)

func (s *set) isSubjectOf(o operation.Operation) bool {
	return string(o.Purpose) == string(s.report.Kind) && o.Subject.Name == s.subject.Name && o.Subject.UID == s.subject.UID
}

// recallOperations commits the sets for which nodes have come, or are on their way.
func (p *planner) recallOperations() {
	for _, o := range p.Operations.Of(operation.Gang, operation.Launching, operation.Booked) {
		at := slices.IndexFunc(p.sets, func(s *set) bool { return s.isSubjectOf(o) })
		sent := slices.ContainsFunc(o.Subject.Orders, func(id operation.ID) bool {
			order, open := p.Operations.Get(id)
			return open && order.Phase != operation.Planned
		})
		if at < 0 || !sent && len(o.Nodes) == 0 {
			continue
		}
		s := p.sets[at]
		if s.operation = o; s.standing != candidate || s.fixed && s.domain != o.Subject.Domain {
			continue
		}
		s.standing, s.domain = committed, o.Subject.Domain
		if s.report.Kind == plan.GangPodGroup {
			if s.bookedUntil = o.Deadline; o.Phase == operation.Launching {
				s.bookedUntil = p.now.Add(bookingTime)
			}
		}
	}
}

// advanceOperations brings the gangs' operations up to date with the plan.
func (p *planner) advanceOperations(grown grow.Result) operation.Set {
	open, live := grown.Operations, map[operation.ID]bool{}
	for _, o := range open.Of(operation.Gang) {
		open = open.Put(p.withNodes(o, grown.Operations))
	}
	for _, s := range p.sets {
		var id operation.ID
		switch state := s.report.State; {
		case state == plan.GangPostponed:
			id = s.operation.ID
		case state == plan.GangBooked || s.standing == committed || s.standing == admitted:
			open, id = p.advance(open, s)
		}
		live[id] = true
	}
	for _, o := range open.Of(operation.Gang) {
		refused := slices.ContainsFunc(p.sets, func(s *set) bool {
			return s.isSubjectOf(o) && (s.report.State == plan.GangRefused || s.standing == admitted)
		})
		switch {
		case live[o.ID]:
		case o.Phase != operation.Returning && slices.Contains(p.State.Unread, string(o.Purpose)) && p.now.Sub(o.Began) < time.Hour:
		case !refused && (o.Phase == operation.Booked || o.Phase == operation.Launching && p.hasStarted(o)):
			// It had what it asked for. The next job may want the nodes, so they wait as any others do.
			open = open.End(o.ID)
		default:
			open = p.giveBack(open, o)
		}
	}
	return open
}

// hasStarted reports whether the scheduler has bound a PodGroup's pods, as it may before any plan has seen all their nodes.
func (p *planner) hasStarted(o operation.Operation) bool {
	return string(o.Purpose) == string(plan.GangPodGroup) && slices.ContainsFunc(p.Demand.Bound, func(pod *corev1.Pod) bool {
		group := cluster.PodGroupOf(pod)
		return group != "" && pod.Namespace+"/"+group == o.Subject.Name
	})
}

// withNodes adds the nodes that a gang's orders have brought, and drops the orders and nodes that are gone.
func (p *planner) withNodes(o operation.Operation, open operation.Set) operation.Operation {
	var orders []operation.ID
	names := map[string]bool{}
	o.Nodes = slices.Clone(o.Nodes)
	for _, node := range o.Nodes {
		names[node.Name] = true
	}
	for _, id := range o.Subject.Orders {
		order, isOpen := open.Get(id)
		if isOpen {
			orders = append(orders, id)
		}
		for _, node := range order.Nodes {
			if node.Name != "" && !names[node.Name] {
				o.Nodes = append(o.Nodes, operation.Node{Name: node.Name})
			}
		}
	}
	o.Subject.Orders = orders
	o.Nodes = slices.DeleteFunc(o.Nodes, func(node operation.Node) bool {
		_, exists := cluster.Find(p.State.Nodes, "", node.Name)
		return !exists
	})
	return o
}

// advance opens or continues the operation of a set that has its place in the plan. A set that needs no order has none.
func (p *planner) advance(open operation.Set, s *set) (operation.Set, operation.ID) {
	// One that is Returning is taken up again, with the nodes that it still has.
	at := slices.IndexFunc(open.Open, func(o operation.Operation) bool {
		return o.Kind == operation.Gang && s.isSubjectOf(o) && o.Subject.Domain == s.domain
	})
	o := operation.Operation{Kind: operation.Gang, Purpose: operation.Purpose(s.report.Kind), Began: p.now, Subject: s.subject}
	if o.Subject.Domain = s.domain; at >= 0 {
		o = open.Open[at]
	}
	groups := map[string]bool{}
	for _, placed := range s.placed {
		groups[placed.Slot.Group] = groups[placed.Slot.Group] || placed.Slot.State == plan.NodeNew
	}
	for _, order := range open.Of(operation.Order, operation.Planned) {
		if groups[order.Group] {
			o.Subject.Orders = append(slices.Clip(o.Subject.Orders), order.ID)
		}
	}
	switch {
	case len(o.Subject.Orders)+len(o.Nodes) == 0:
		return open, ""
	case s.report.State == plan.GangWaiting:
		o.Phase, o.Deadline = operation.Launching, time.Time{}
	case o.Phase != operation.Booked:
		o.Phase, o.Deadline = operation.Booked, p.now.Add(bindingTime)
	}
	if at < 0 {
		return open.Add(o)
	}
	return open.Put(o), o.ID
}

// giveBack follows the nodes of a gang that has been given up, until each has gone or found another use.
func (p *planner) giveBack(open operation.Set, o operation.Operation) operation.Set {
	// The deadline moves in steps, so that the saved memory rarely changes.
	if o.Phase != operation.Returning || len(o.Subject.Orders) > 0 && o.Deadline.Sub(p.now) < returnTime/2 {
		o.Phase, o.Deadline = operation.Returning, p.now.Add(returnTime)
	}
	o.Nodes = slices.DeleteFunc(slices.Clone(o.Nodes), func(node operation.Node) bool {
		return slices.ContainsFunc(p.Index.PodsOn(node.Name), func(pod *corev1.Pod) bool { return !p.Index.TiedToNode(pod) })
	})
	if len(o.Subject.Orders) == 0 && (len(o.Nodes) == 0 || p.now.After(o.Deadline)) {
		return open.End(o.ID)
	}
	return open.Put(o)
}

func (p *planner) isUsable(node string) bool {
	return p.Assessment.StateOf(node) == nodegroups.NodeReady
}
