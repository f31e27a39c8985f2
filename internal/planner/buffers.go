package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// buffers counts the room that the plan has found for each CapacityBuffer.
func (d *decision) buffers() []plan.Buffer {
	type key struct{ namespace, owner string }
	buffers, byOwner := slices.Clone(d.demand.Buffers), map[key]*plan.Buffer{}
	for i, b := range buffers {
		byOwner[key{b.Namespace, cluster.KindCapacityBuffer + "/" + b.Name}] = &buffers[i]
	}
	for _, placed := range d.grown.Placed {
		switch b := byOwner[key{placed.Pod.Namespace, placed.Pod.Owner}]; {
		case b == nil || placed.Pod.Origin != plan.OriginBuffer:
		case placed.Slot.State == plan.NodePresent && !placed.Waits:
			b.Ready++
		default:
			b.Coming++
		}
	}
	return buffers
}

// bufferNodes are the groups' nodes that hold more for buffers than for pods. The scheduler prefers
// empty nodes, so it would use up their room while others have plenty, and more would be bought.
func (d *decision) bufferNodes() (names []string) {
	spare, hosts := map[*corev1.Pod]bool{}, map[*simulator.Node]bool{}
	for _, placed := range d.grown.Placed {
		if placed.Pod.Origin == plan.OriginBuffer && placed.Slot.State == plan.NodePresent && placed.Slot.Group != "" {
			spare[placed.Pod.Pod], hosts[placed.Slot.Node] = true, true
		}
	}
	for node := range hosts {
		lead := 0.0
		for _, pod := range node.Pods() {
			if size := provision.SizeCost(simulator.Requests(pod).All()); spare[pod] {
				lead += size
			} else if !cluster.BelongsToNode(pod) {
				lead -= size
			}
		}
		if lead > 1e-9 {
			names = append(names, node.Name())
		}
	}
	slices.Sort(names)
	return names
}

// bufferNote is what an explanation adds about a pod that only stands for a buffer's room.
func (d *decision) bufferNote(key string) string {
	for _, pod := range d.demand.Pods {
		if pod.Origin == plan.OriginBuffer && keyOf(pod.Pod) == key {
			return " It is never created: it stands for spare room that " + pod.Owner + " asks for."
		}
	}
	return ""
}
