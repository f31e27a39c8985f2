package simulator

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The scheduler's own sums wrap around, after which an absurd pod fits anywhere.
// Here amounts stop at a ceiling, which is higher for a request than for what a node offers.
const (
	mostOffered   = 1 << 53
	mostRequested = 2 * mostOffered
	// mostOnNode leaves room to add one more request.
	mostOnNode = 1 << 62
)

// amountOf is a quantity in the scheduler's units, or the ceiling if that is less.
func amountOf(name corev1.ResourceName, quantity *resource.Quantity, ceiling int64) int64 {
	scale, perUnit := resource.Scale(0), int64(1)
	if name == corev1.ResourceCPU {
		scale, perUnit = resource.Milli, 1000
	}
	if quantity.AsApproximateFloat64() >= float64(ceiling/perUnit) {
		return ceiling
	}
	return quantity.ScaledValue(scale)
}

// capAbsurd corrects the amounts for which the scheduler's rule may have overflowed.
func (r *Resources) capAbsurd(pod *corev1.Pod) {
	var all Resources
	add := func(requirements *corev1.ResourceRequirements) {
		if requirements != nil {
			all.addList(requirements.Requests, mostRequested)
		}
	}
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			add(&containers[i].Resources)
		}
	}
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range statuses {
			add(statuses[i].Resources)
			all.addList(statuses[i].AllocatedResources, mostRequested)
		}
	}
	add(pod.Spec.Resources)
	all.addList(pod.Spec.Overhead, mostRequested)
	if all.largest() < mostRequested {
		return
	}
	for name, amount := range all.All() {
		if amount == mostRequested {
			r.set(name, amount)
		}
	}
}

func (r *Resources) largest() int64 {
	largest := max(r.cpu, r.memory, r.storage, r.pods)
	for _, amount := range r.extended {
		largest = max(largest, amount)
	}
	return largest
}

// charge adds a resident's requests to its node's.
func (n *Node) charge(requests *Resources) {
	if n.requested.add(requests, 1); n.requested.largest() > mostOnNode {
		for name, amount := range n.requested.All() {
			n.requested.set(name, min(amount, mostOnNode))
		}
	}
}

// refund takes off the requests of a resident that has left. A sum that reached the ceiling is made anew.
func (n *Node) refund(requests *Resources) {
	if n.requested.largest() < mostOnNode {
		n.requested.add(requests, -1)
		return
	}
	n.requested = Resources{}
	for _, r := range n.residents {
		n.charge(&r.requests)
	}
}
