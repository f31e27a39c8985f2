package cluster

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// CapacityTypeLabel is "spot" on the template of a group that its provider knows to launch
// spot machines. The group's real nodes need not carry it.
const CapacityTypeLabel = "tandem.autoscaling/capacity-type"

// spotLabels are the labels by which clouds and installers mark spot nodes, with the value that says so.
var spotLabels = []struct{ key, value string }{
	{CapacityTypeLabel, "spot"},
	{"eks.amazonaws.com/capacityType", "spot"},
	{"karpenter.sh/capacity-type", "spot"},
	{"node.kubernetes.io/lifecycle", "spot"},
	{"node-lifecycle", "spot"},
	{"kubernetes.azure.com/scalesetpriority", "spot"},
	{"kubernetes.azure.com/priority", "spot"},
	{"cloud.google.com/gke-spot", "true"},
	{"cloud.google.com/gke-preemptible", "true"},
	{"cloud.google.com/gke-provisioning", "spot"},
	{"node-role.kubernetes.io/spot-worker", "true"},
	{"cluster.x-k8s.io/interruptible", ""},
}

// IsSpot reports whether a node or template is labelled as one that the cloud may take back.
// A member is also spot if its group's template is.
func IsSpot(node *corev1.Node) bool {
	for _, spot := range spotLabels {
		if value, set := node.Labels[spot.key]; set && strings.EqualFold(value, spot.value) {
			return true
		}
	}
	return false
}

// IsVirtual reports whether a node is a virtual kubelet. It has no machine, and its capacity is made up.
func IsVirtual(node *corev1.Node) bool {
	return node.Labels["type"] == "virtual-kubelet" || HasTaint(node, "virtual-kubelet.io/provider")
}

// HasTaint reports whether a node has a taint with the key, whatever its effect.
func HasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
