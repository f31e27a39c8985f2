package cluster

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// ReservedTaint keeps a new node for the pods that tolerate its value.
	ReservedTaint = "tandem.autoscaling/reserved"
	// ReservedCordon is the annotation of a node that is cordoned for a reservation. A
	// cordon stands in for the taint while DaemonSets that do not tolerate it have yet to start.
	ReservedCordon = "tandem.autoscaling/reserved-cordon"
)

// IsReservedTaint reports whether the taint is a reservation's.
func IsReservedTaint(taint corev1.Taint) bool { return taint.Key == ReservedTaint }

// IsCordonTaint reports whether the taint is the one that the node controller puts on a cordoned node, and takes off a moment late.
func IsCordonTaint(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }

// IsReservedToleration reports whether the toleration admits its pod to a reservation.
func IsReservedToleration(toleration corev1.Toleration) bool { return toleration.Key == ReservedTaint }

// WithoutReservations returns the state as it would be unsteered, so that no template learns
// the taint and no class is split by the toleration. It also returns the reservations that each unbound pod tolerates.
func (s *State) WithoutReservations() (*State, map[types.UID][]string) {
	plain, tolerated := *s, map[types.UID][]string{}
	var nodesCopied, podsCopied bool
	for i, node := range s.Nodes {
		_, cordoned := node.Annotations[ReservedCordon]
		if !cordoned && !slices.ContainsFunc(node.Spec.Taints, IsReservedTaint) {
			continue
		}
		if !nodesCopied {
			plain.Nodes, nodesCopied = slices.Clone(s.Nodes), true
		}
		plain.Nodes[i] = new(*node)
		spec := &plain.Nodes[i].Spec
		spec.Taints, spec.Unschedulable = slices.DeleteFunc(slices.Clone(spec.Taints), IsReservedTaint), spec.Unschedulable && !cordoned
		if !spec.Unschedulable {
			spec.Taints = slices.DeleteFunc(spec.Taints, IsCordonTaint)
		}
	}
	for i, pod := range s.Pods {
		if !slices.ContainsFunc(pod.Spec.Tolerations, IsReservedToleration) {
			continue
		}
		if !podsCopied {
			plain.Pods, podsCopied = slices.Clone(s.Pods), true
		}
		plain.Pods[i] = new(*pod)
		plain.Pods[i].Spec.Tolerations = slices.DeleteFunc(slices.Clone(pod.Spec.Tolerations), IsReservedToleration)
		for _, toleration := range pod.Spec.Tolerations {
			if IsReservedToleration(toleration) && pod.Spec.NodeName == "" {
				tolerated[pod.UID] = append(tolerated[pod.UID], toleration.Value)
			}
		}
	}
	if !nodesCopied && !podsCopied {
		return s, nil
	}
	return &plain, tolerated
}
