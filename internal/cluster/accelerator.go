package cluster

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// migSlices is how many compute slices a GPU is cut into by MIG.
const migSlices = 7

// IsAccelerator reports whether a resource counts GPUs or their like, whole or in parts.
func IsAccelerator(name corev1.ResourceName) bool { return WholeDevices(name, 1) > 0 }

// WholeDevices says about how many devices an amount of a resource stands for.
// Nothing tells how many time slices a device has, so all of them count as one.
func WholeDevices(name corev1.ResourceName, amount int64) float64 {
	_, kind, _ := strings.Cut(string(name), "/")
	switch name {
	case "habana.ai/gaudi", "gpu.intel.com/xe", "gpu.intel.com/i915", "microsoft.com/directx", "aws.amazon.com/neuron", "google.com/tpu":
		return float64(amount)
	}
	if profile, isMIG := strings.CutPrefix(kind, "mig-"); isMIG {
		count, _, _ := strings.Cut(profile, "g.")
		size, _ := strconv.Atoi(count) // A profile of another form counts as the smallest.
		return float64(amount) * float64(max(size, 1)) / migSlices
	}
	switch kind {
	case "gpu":
		return float64(amount)
	case "gpu.shared", "vgpu":
		return float64(min(amount, 1))
	}
	return 0
}

// Accelerators names the node's accelerators, sorted.
func Accelerators(node *corev1.Node) []corev1.ResourceName {
	var names []corev1.ResourceName
	for name, amount := range node.Status.Allocatable {
		if IsAccelerator(name) && !amount.IsZero() {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// AcceleratorOf names the node's accelerator, or is empty. Of several, it gives the first by name.
func AcceleratorOf(node *corev1.Node) corev1.ResourceName {
	if names := Accelerators(node); len(names) > 0 {
		return names[0]
	}
	return ""
}

// CountAccelerators gives the node's accelerators of a type. That is a resource's name,
// or the value of its GPU label, under which parts count as the devices that they are cut from.
func CountAccelerators(node *corev1.Node, gpuLabel, gpuType string) int64 {
	amounts := corev1.ResourceList{}
	maps.Copy(amounts, node.Status.Allocatable)
	maps.Copy(amounts, node.Status.Capacity)
	var total float64
	for name, amount := range amounts {
		if string(name) == gpuType {
			total += float64(amount.Value())
		} else if node.Labels[gpuLabel] == gpuType {
			total += WholeDevices(name, amount.Value())
		}
	}
	return int64(math.Ceil(total - 1e-9))
}
