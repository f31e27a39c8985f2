package cluster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// IsAccelerator reports whether a resource counts GPUs or their like.
func IsAccelerator(name corev1.ResourceName) bool {
	switch name {
	case "habana.ai/gaudi", "gpu.intel.com/xe", "microsoft.com/directx", "aws.amazon.com/neuron", "google.com/tpu":
		return true
	}
	return strings.HasSuffix(string(name), "/gpu")
}

// AcceleratorOf names the node's accelerator, or is empty. Of several, it gives the first by name.
func AcceleratorOf(node *corev1.Node) corev1.ResourceName {
	var first corev1.ResourceName
	for name, amount := range node.Status.Allocatable {
		if IsAccelerator(name) && !amount.IsZero() && (first == "" || name < first) {
			first = name
		}
	}
	return first
}

// CountAccelerators gives the node's accelerators of a type, which is the value of its GPU label or a resource's name.
func CountAccelerators(node *corev1.Node, gpuLabel, gpuType string) int64 {
	counts := func(name corev1.ResourceName) bool {
		return string(name) == gpuType || IsAccelerator(name) && node.Labels[gpuLabel] == gpuType
	}
	var total int64
	for name, amount := range node.Status.Capacity {
		if counts(name) {
			total += amount.Value()
		}
	}
	for name, amount := range node.Status.Allocatable {
		if _, counted := node.Status.Capacity[name]; counts(name) && !counted {
			total += amount.Value()
		}
	}
	return total
}
