package cluster

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// InstanceTypeOf is empty for a node with no label for it.
func InstanceTypeOf(node *corev1.Node) string {
	return cmp.Or(node.Labels[corev1.LabelInstanceTypeStable], node.Labels[corev1.LabelInstanceType])
}
