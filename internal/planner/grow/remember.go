package grow

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
)

const (
	// topUpTime is how long after a node lands another order for its pods counts as a top-up.
	topUpTime = time.Minute
	// zoneRetry is when a pod that got the wrong zones is tried again.
	zoneRetry = time.Hour
	// maxZonePods bounds the pods whose zone attempts one plan counts.
	maxZonePods = 20000
)

// remember gives the result its operations and reservations, and returns the memory that follows from it.
func (h *history) remember(result *Result, steer bool) Memory {
	h.noteUnused(result.Placed)
	m := Memory{FailureBaseline: h.failureBaseline(*result), ZoneAttempts: h.liveZoneAttempts(result.Batches), Bans: h.bans, Unused: h.unused}
	h.noteBookings(result.Placed, steer)
	h.releaseSettledNodes()
	onNew := newPods(result.Placed)
	var fresh []operation.Operation
	for _, up := range result.ScaleUps {
		planned := h.plannedOrder(up, *result)
		planned.Resize.Workloads, planned.Resize.Why = workloadsOf(onNew[up.NodeGroup]), h.whyGroup(up.NodeGroup, onNew[up.NodeGroup])
		h.orders, fresh = append(h.orders, planned), append(fresh, planned.Operation)
	}
	open, ids := h.Operations.AddAll(fresh)
	for i, o := range h.orders[len(h.orders)-len(ids):] {
		o.ID = ids[i]
	}
	if m.Kept = h.countPods(*result); steer {
		result.Reservations = h.reserve(*result)
	}

	var orders []operation.Operation
	for _, o := range h.orders {
		if h.hasParent(o) || len(o.nodes)+len(o.Classes) > 0 || o.Phase == operation.Unknown {
			orders = append(orders, o.record())
		}
	}
	result.Operations = open.Replace(operation.Order, orders)
	return m
}

// releaseSettledNodes takes out of their orders the nodes that the scheduler has had time to fill.
func (h *history) releaseSettledNodes() {
	for _, o := range h.orders {
		if !h.hasParent(o) {
			o.nodes = slices.DeleteFunc(o.nodes, func(node *orderedNode) bool { return node.arrival == nil && !node.settling(h.now) && !node.booked() })
		}
	}
}

func (h *history) plannedOrder(up plan.ScaleUp, result Result) *order {
	o := &order{Operation: operation.Operation{
		Kind: operation.Order, Purpose: operation.ForPods, Phase: operation.Planned, Group: up.NodeGroup,
		Resize: operation.Resize{From: up.From, Add: up.Add, ForForecast: up.ForForecast, ForMinSize: up.ForMinSize},
	}}
	switch up.Add {
	case up.ForForecast:
		o.Purpose = operation.ForForecast
	case up.ForMinSize:
		o.Purpose = operation.ForMinSize
	}
	for _, slot := range result.Nodes {
		if slot.State == plan.NodeNew && slot.Group == up.NodeGroup {
			h.orderedAs[slot] = &orderedNode{}
			o.nodes = append(o.nodes, h.orderedAs[slot])
		}
	}
	atRisk := result.AtRisk[up.NodeGroup]
	for _, b := range atRisk[:min(len(atRisk), maxZonePods/len(result.ScaleUps))] {
		last := b.Pods[len(b.Pods)-1]
		o.Pods = append(o.Pods, operation.Pod{Namespace: last.Namespace, Name: last.Name})
	}
	return o
}

// OpenOrders plans an order for each group that the answer adds nodes to, as steps of the parent.
// The controller sends them, and their nodes stay theirs while the parent is open.
func OpenOrders(open operation.Set, parent operation.ID, p *provision.Provisioner, answer provision.Result) (operation.Set, []operation.ID) {
	keys, classes := classKeys{}, map[*provision.Slot]map[string]int{}
	for _, placed := range answer.Placed {
		// A buffer's room is for any pod, so no node is kept for it.
		if placed.Batch.Urgency == demand.Spare {
			continue
		}
		counts := classes[placed.Slot]
		put(&counts, keys.of(placed.Batch), counts[keys.of(placed.Batch)]+1)
		classes[placed.Slot] = counts
	}
	nodes := map[string][]operation.Node{}
	for _, slot := range answer.Nodes {
		if slot.State == plan.NodeNew {
			nodes[slot.Group] = append(nodes[slot.Group], operation.Node{Zone: slot.Node.Object().Labels[corev1.LabelTopologyZone], Classes: classes[slot]})
		}
	}
	var orders []operation.Operation
	onNew := newPods(answer.Placed)
	for _, group := range p.Groups {
		if added := nodes[group.ID]; len(added) > 0 {
			orders = append(orders, operation.Operation{
				Kind: operation.Order, Purpose: operation.ForPods, Parent: parent, Phase: operation.Planned,
				Group: group.ID, Nodes: added,
				Resize: operation.Resize{From: group.Size, Add: len(added), Workloads: workloadsOf(onNew[group.ID]), Why: "it is a step of " + string(parent)},
			})
		}
	}
	return open.AddAll(orders)
}

// countPods gives each order, and each of its nodes, the pods that this plan has for it. It returns those of other nodes.
func (h *history) countPods(result Result) (kept map[string]map[string]int) {
	orderOf := map[*orderedNode]*order{}
	for _, o := range h.orders {
		if o.Classes = nil; h.hasParent(o) {
			continue
		}
		for _, node := range o.nodes {
			orderOf[node], node.Classes = o, nil
		}
	}
	for _, slot := range result.Nodes {
		if node := h.orderedAs[slot]; node != nil {
			node.Zone = slot.Node.Object().Labels[corev1.LabelTopologyZone]
		}
	}
	count := func(classes *map[string]int, b *provision.Batch, n int) {
		put(classes, h.keys.of(b), (*classes)[h.keys.of(b)]+n)
	}
	// Pods that wait for an order's nodes without going onto them are that order's too.
	waiting, awaited := map[*provision.Batch]int{}, map[*provision.Batch]*order{}
	for _, p := range result.Placed {
		name, node := p.Slot.Node.Name(), h.nodeAt(p.Slot)
		if o := orderOf[node]; o != nil {
			count(&node.Classes, p.Batch, 1)
			count(&o.Classes, p.Batch, 1)
			awaited[p.Batch] = o
			continue
		}
		if p.Waits {
			waiting[p.Batch]++
		}
		if p.Slot.State == plan.NodePresent && p.Slot.Group != "" && (p.Waits || !p.Pod.BookedUntil.IsZero() || p.Batch.Urgency >= demand.Spare) {
			classes := kept[name]
			count(&classes, p.Batch, 1)
			put(&kept, name, classes)
		}
	}
	for _, b := range result.Batches {
		if b.Held != nil && b.Held.Check == plan.CheckSettling && len(h.covering[b]) > 0 {
			waiting[b], awaited[b] = waiting[b]+b.Left(), h.covering[b][0].holder
		}
		if o := awaited[b]; o != nil && waiting[b] > 0 {
			count(&o.Classes, b, waiting[b])
		}
	}
	return kept
}

func (o *order) record() operation.Operation {
	record, deadline := o.Operation, o.LandedAt.Add(settleTime)
	record.Nodes = nil
	for _, node := range o.nodes {
		record.Nodes = append(record.Nodes, node.Node)
		if node.arrival != nil && node.arrival.Deadline.After(deadline) {
			deadline = node.arrival.Deadline
		}
	}
	if o.Phase == operation.Launching && o.hasArriving() || o.Phase == operation.Joining {
		record.Deadline = deadline.UTC()
	}
	return record
}

// failureBaseline lets a group's failures count against it only while pods keep waiting.
func (h *history) failureBaseline(result Result) (baseline map[string]int) {
	waiting := slices.ContainsFunc(result.Placed, func(p provision.Placement) bool { return p.Waits })
	for _, refusals := range result.Refused {
		waiting = waiting || slices.ContainsFunc(refusals, func(r provision.Refusal) bool {
			return len(r.Plugins) == 0 && h.Assessment.Group(r.Group.ID).Backoff != nil
		})
	}
	for _, group := range h.Assessment.Groups {
		failures := group.Failures
		if waiting {
			failures = min(failures, h.memory.FailureBaseline[group.ID])
		}
		if failures > 0 {
			put(&baseline, group.ID, failures)
		}
	}
	return baseline
}

func (h *history) liveZoneAttempts(batches []*provision.Batch) (live map[string]Attempts) {
	for _, b := range batches {
		if attempts, ok := h.memory.ZoneAttempts[lastPodKey(b)]; ok && h.now.Sub(attempts.Last) < zoneRetry {
			put(&live, lastPodKey(b), attempts)
		}
	}
	return live
}
