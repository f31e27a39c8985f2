package shrink

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// Move is a pod that has to leave its node.
type Move struct {
	// Pod is the one that comes back, at the size it will be admitted with. It replaces the running one.
	demand.Pod
	Claims demand.Claims
	// To names the node to try first, if any.
	To string

	class  *simulator.Class
	surges bool
	// share is how much of its old node the pod takes.
	share float64
}

// prepare gives a simulation the pod's claims, and finds its class.
func (m *Move) prepare(sim *simulator.Simulator) {
	if sim.AddClaims(m.Claims.Volumes, m.Claims.Devices); m.class == nil {
		m.class = sim.Classify([]*corev1.Pod{m.Pod.Pod})[0]
	}
}

// Evacuate takes nodes out of a simulation, and places the moves on the destinations,
// which may be nodes that exist only there. It returns each move's node, or "" for
// a pod that fits nowhere. The simulation is left changed, so call it in a fork.
//
// Pods are placed in the order given, and tried again while that helps, as the
// scheduler does: one may need another that comes after it.
func Evacuate(sim *simulator.Simulator, nodes []*simulator.Node, moves []*Move, destinations *simulator.Pool) []string {
	for _, node := range nodes {
		sim.RemoveNode(node)
	}
	to, waiting := make([]string, len(moves)), make([]int, len(moves))
	for i, m := range moves {
		m.prepare(sim)
		waiting[i] = i
	}
	planned := func(m *Move) *simulator.Node {
		if node := sim.Node(m.To); node != nil && sim.Place(m.Pod.Pod, node) {
			return node
		}
		return nil
	}
	anywhere := func(m *Move) *simulator.Node { return destinations.Place(m.Pod.Pod) }
	// Planned places come first, so that a pod which has lost its own takes nobody else's.
	for _, place := range []func(*Move) *simulator.Node{planned, anywhere} {
		for before := 0; len(waiting) != before; {
			before = len(waiting)
			waiting = slices.DeleteFunc(waiting, func(i int) bool {
				if node := place(moves[i]); node != nil {
					to[i] = node.Name()
				}
				return to[i] != ""
			})
		}
	}
	return to
}
