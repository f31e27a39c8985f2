package grow

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
)

// Unused is a node that came for pods which still did not exist, and that has held no pod since.
type Unused struct {
	Group string       `json:"group"`
	Order operation.ID `json:"order"`
	// Workloads weighs the evidence against each NAMESPACE/KIND/NAME, should the node go unused.
	Workloads map[string]int `json:"workloads"`
}

// evidenceOf is what a pod's absence proves. One forecast may well be overtaken by the load.
func evidenceOf(pod demand.Pod) int {
	switch pod.Origin {
	case plan.OriginMissing:
		return certain
	case plan.OriginForecast:
		return certain - 1
	default:
		return 0
	}
}

func workloadOf(pod demand.Pod) string { return pod.Namespace + "/" + pod.Owner }

func (h *history) holdsAPod(node string) bool {
	return slices.ContainsFunc(h.Index.PodsOn(node), func(pod *corev1.Pod) bool { return !h.Index.TiedToNode(pod) })
}

// followUnused accuses the workloads of the nodes that are going without ever having held a pod.
func (h *history) followUnused() (still map[string]Unused) {
	for _, name := range slices.Sorted(maps.Keys(h.memory.Unused)) {
		unused, state := h.memory.Unused[name], h.Assessment.StateOf(name)
		for _, workload := range slices.Sorted(maps.Keys(unused.Workloads)) {
			switch {
			case h.holdsAPod(name):
				h.clearBan(NeverAppeared, workload, unused.Group)
			case state == nodegroups.NodeBeingDeleted || state == "":
				h.addEvidence(Ban{
					Cause: NeverAppeared, Subject: workload, Group: unused.Group, Order: unused.Order, Evidence: unused.Workloads[workload],
					Message: fmt.Sprintf("node %s was ordered for pods of %s that did not exist yet, and went without ever holding a pod", name, workload),
				})
			default:
				put(&still, name, unused)
			}
		}
	}
	return still
}

// noteUnused starts to follow the nodes that have landed for pods that do not exist.
func (h *history) noteUnused(placed []provision.Placement) {
	for _, p := range placed {
		node := h.nodeAt(p.Slot)
		if node == nil || node.arrival != nil || node.Name == "" || evidenceOf(p.Pod) == 0 {
			continue
		}
		if unused := h.unused[node.Name]; unused.Workloads[workloadOf(p.Pod)] < evidenceOf(p.Pod) && !h.holdsAPod(node.Name) {
			unused = Unused{Group: p.Slot.Group, Order: node.order, Workloads: maps.Clone(unused.Workloads)}
			put(&unused.Workloads, workloadOf(p.Pod), evidenceOf(p.Pod))
			put(&h.unused, node.Name, unused)
		}
	}
}

func (h *history) banOn(pod demand.Pod) *Ban {
	if len(h.bans) == 0 || evidenceOf(pod) == 0 {
		return nil
	}
	return h.activeBan(NeverAppeared, workloadOf(pod), "")
}

// withoutBanned returns the pods, of which the banned ones may order no node.
func (h *history) withoutBanned(pods []demand.Pod) []demand.Pod {
	if !slices.ContainsFunc(h.bans, func(ban Ban) bool { return ban.Cause == NeverAppeared }) {
		return pods
	}
	pods = slices.Clone(pods)
	for i, pod := range pods {
		pods[i].MayOrder = pod.MayOrder && h.banOn(pod) == nil
	}
	return pods
}
