package planner

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// nodeFills describes every node of the simulation, with the demand placed.
func (d *decision) nodeFills() []plan.Node {
	future := make(map[*simulator.Node]*provision.Slot, len(d.grown.Nodes))
	for _, node := range d.grown.Nodes {
		future[node.Node] = node
	}
	placed, simulated := d.placedByNode(), d.sim.Nodes()
	nodes := make([]plan.Node, len(simulated))
	for i, node := range simulated {
		nodes[i] = d.describeNode(node, placed[node])
		if f, ok := future[node]; ok {
			nodes[i].NodeGroup, nodes[i].State = f.Group, f.State
		}
	}
	nodes = append(nodes, d.leaving...)
	slices.SortFunc(nodes, func(a, b plan.Node) int { return cmp.Compare(a.Name, b.Name) })
	return nodes
}

// describeNode takes the node to be present.
func (d *decision) describeNode(node *simulator.Node, placed []*provision.Placement) plan.Node {
	object, group := node.Object(), d.assessment.GroupOf(node.Name())
	return plan.Node{
		Name: node.Name(), NodeGroup: group, State: plan.NodePresent,
		Zone: cluster.ZoneOf(object), InstanceType: cluster.InstanceTypeOf(object), Spot: d.spotGroups[group] || cluster.IsSpot(object), Fill: d.fillOf(node, placed),
	}
}

func (d *decision) placedByNode() map[*simulator.Node][]*provision.Placement {
	placed := map[*simulator.Node][]*provision.Placement{}
	for i, p := range d.grown.Placed {
		placed[p.Slot.Node] = append(placed[p.Slot.Node], &d.grown.Placed[i])
	}
	return placed
}

func (d *decision) fillOf(node *simulator.Node, placed []*provision.Placement) []plan.Fill {
	fills := make([]plan.Fill, 0, 4)
	for name, allocatable := range node.Capacity().All() {
		fills = append(fills, plan.Fill{
			Resource: string(name), Allocatable: allocatable, Running: node.Requested(name), Accelerator: allocatable > 0 && cluster.IsAccelerator(name),
		})
	}
	var pending, forecast []*corev1.Pod
	for _, p := range placed {
		requests := simulator.Requests(p.Pod.Pod)
		isForecast := p.Pod.Urgency >= demand.Spare
		if isForecast {
			forecast = append(forecast, p.Pod.Pod)
		} else {
			pending = append(pending, p.Pod.Pod)
		}
		for i := range fills {
			fill := &fills[i]
			amount := requests.Get(corev1.ResourceName(fill.Resource))
			fill.Running -= amount
			if isForecast {
				fill.Forecast += amount
			} else {
				fill.Pending += amount
			}
		}
	}
	return append(fills, d.attachFills(node, pending, forecast)...)
}

func (d *decision) attachFills(node *simulator.Node, pending, forecast []*corev1.Pod) []plan.Fill {
	limits := node.AttachLimits()
	if len(limits) == 0 {
		return nil
	}
	all, ofPending := d.sim.Attachments(node.Pods()...), d.sim.Attachments(pending...)
	ofDemand := ofPending
	if len(forecast) > 0 {
		ofDemand = d.sim.Attachments(slices.Concat(pending, forecast)...)
	}
	var fills []plan.Fill
	for _, driver := range slices.Sorted(maps.Keys(limits)) {
		fills = append(fills, plan.Fill{
			Resource: plan.AttachPrefix + driver, Allocatable: limits[driver],
			Running: all[driver] - ofDemand[driver], Pending: ofPending[driver], Forecast: ofDemand[driver] - ofPending[driver],
		})
	}
	return fills
}
