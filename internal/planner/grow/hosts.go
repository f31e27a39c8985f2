package grow

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// hostReservation is how long after a drain begins the present nodes of its replacement stay reserved.
const hostReservation = 2 * time.Minute

// recallHosts treats the hosts of a replacement whose pods are on the move as it does the
// nodes of an order. Placed in any other way, the pods might not fit, and a node would be bought.
func (h *history) recallHosts() {
	for _, o := range h.Operations.Of(operation.Replace) {
		movedAt := h.Operations.LastMove(o)
		for _, host := range o.Hosts {
			if movedAt.IsZero() || h.usable[host.Name] != nil || h.Assessment.StateOf(host.Name) != nodegroups.NodeReady {
				continue
			}
			host.UsableAt = movedAt
			node, slot := &orderedNode{Node: host, order: o.ID}, h.presentSlot(host.Name)
			put(&h.usable, host.Name, node)
			h.hosts, h.orderedAs[slot] = append(h.hosts, node), node
			h.planned.add(slot, lessBound(host.Classes, h.Index.PodsOn(host.Name)))
		}
	}
}

func (h *history) hostReservations() (all []*reserving) {
	for _, node := range h.hosts {
		if node.Reservation != "" {
			all = append(all, &reserving{node: node, Reservation: plan.Reservation{
				Name: node.Reservation, Order: string(node.order), NodeGroup: h.Assessment.GroupOf(node.Name), Node: node.Name, Present: true,
			}})
		}
	}
	return all
}

// Awaited is the pods that are planned onto a node, as an operation keeps them.
type Awaited map[string]int

// Add counts a pod.
func (a Awaited) Add(class *simulator.Class, pod *corev1.Pod) { a[keyOf(class, pod)]++ }

// AddBound counts the like pods that the node has already, so that they are not taken for those that it awaits.
func (a Awaited) AddBound(pods []*corev1.Pod) {
	keys := slices.Sorted(maps.Keys(a))
	for _, pod := range pods {
		shape := shapeOf(pod)
		if at := slices.IndexFunc(keys, func(key string) bool { return shapeIn(key) == shape }); at >= 0 {
			a[keys[at]]++
		}
	}
}

// Places counts by shape what a node still awaits, given the pods that it has.
func (a Awaited) Places(pods []*corev1.Pod) map[Shape]int {
	places := map[Shape]int{}
	for key, count := range lessBound(a, pods) {
		places[Shape(shapeIn(key))] += count
	}
	return places
}

// Shape is the same for pods with the same requests and rules.
type Shape string

// ShapeOf returns a pod's shape.
func ShapeOf(pod *corev1.Pod) Shape { return Shape(shapeOf(pod)) }
