package provision

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// placeNominated repeats the scheduler's turns, so that no other pod takes the room that victims have left.
func (s *search) placeNominated() {
	type nominee struct {
		demand.Pod
		batch *Batch
	}
	var nominees []nominee
	for _, b := range s.batches {
		for _, pod := range b.Pods {
			if pod.Nominated != "" {
				nominees = append(nominees, nominee{pod, b})
			}
		}
	}
	sortBy(nominees, func(n nominee) int { return n.Turn })
	for _, n := range nominees {
		if b, node := n.batch, s.sim.Node(n.Nominated); node != nil && s.placeInTurn(n.Pod.Pod, node) {
			at := b.Placed + slices.IndexFunc(b.Pods[b.Placed:], func(pod demand.Pod) bool { return pod.Pod == n.Pod.Pod })
			b.Pods[at], b.Pods[b.Placed] = b.Pods[b.Placed], n.Pod
			s.note(&s.placed, b, node)
		}
	}
}

// placeInTurn overlooks spread and affinity. They held in the pod's turn, when the victims of later pods still ran.
func (s *search) placeInTurn(pod *corev1.Pod, node *simulator.Node) bool {
	if s.sim.Place(pod, node) {
		return true
	}
	for _, refusal := range s.sim.Refusals(pod, node, "") {
		if refusal.Plugin != names.PodTopologySpread && refusal.Plugin != names.InterPodAffinity {
			return false
		}
	}
	s.sim.AddPod(pod, node)
	return true
}
