package simulator

import (
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"
)

// Resources is a set of amounts in the scheduler's units: CPU in millicores,
// memory and storage in bytes.
type Resources struct {
	cpu, memory, storage, pods int64
	extended                   map[corev1.ResourceName]int64
}

// Requests returns what the scheduler charges a node for a pod, its one pod slot included.
func Requests(pod *corev1.Pod) Resources {
	r := Resources{pods: 1}
	if isPlainSum(pod) {
		for i := range pod.Spec.Containers {
			r.addList(pod.Spec.Containers[i].Resources.Requests, mostRequested)
		}
		return r
	}
	charged := (&framework.PodInfo{Pod: pod}).CalculateResource().Resource
	r.cpu, r.memory, r.storage = charged.GetMilliCPU(), charged.GetMemory(), charged.GetEphemeralStorage()
	r.extended = charged.GetScalarResources()
	r.capAbsurd(pod)
	return r
}

// isPlainSum says whether a pod's requests are just those of its containers,
// which spares most pods the scheduler's far slower general rule.
func isPlainSum(pod *corev1.Pod) bool {
	spec, statuses := &pod.Spec, pod.Status.ContainerStatuses
	if len(spec.InitContainers) > 0 || spec.Overhead != nil || spec.Resources != nil {
		return false
	}
	for i := range spec.Containers {
		requests := spec.Containers[i].Resources.Requests
		// Fractions of a byte are rounded once for the pod, not for each container.
		if len(spec.Containers) > 1 && requests.Memory().MilliValue()%1000 != 0 {
			return false
		}
		for j := range statuses {
			status := &statuses[j]
			if status.Name != spec.Containers[i].Name {
				continue
			}
			if status.Resources != nil && !sameList(status.Resources.Requests, requests) ||
				status.AllocatedResources != nil && !sameList(status.AllocatedResources, requests) {
				return false
			}
		}
	}
	return true
}

func sameList(a, b corev1.ResourceList) bool {
	return maps.EqualFunc(a, b, resource.Quantity.Equal)
}

func (r *Resources) addList(list corev1.ResourceList, ceiling int64) {
	// Most lists hold just these two, and looking them up is much quicker than walking a map.
	if len(list) == 2 {
		cpu, hasCPU := list[corev1.ResourceCPU]
		memory, hasMemory := list[corev1.ResourceMemory]
		if hasCPU && hasMemory {
			r.cpu = min(ceiling, r.cpu+amountOf(corev1.ResourceCPU, &cpu, ceiling))
			r.memory = min(ceiling, r.memory+amountOf(corev1.ResourceMemory, &memory, ceiling))
			return
		}
	}
	for name, quantity := range list {
		r.set(name, min(ceiling, r.Get(name)+amountOf(name, &quantity, ceiling)))
	}
}

// set ignores the names that the scheduler does.
func (r *Resources) set(name corev1.ResourceName, amount int64) {
	switch name {
	case corev1.ResourceCPU:
		r.cpu = amount
	case corev1.ResourceMemory:
		r.memory = amount
	case corev1.ResourceEphemeralStorage:
		r.storage = amount
	case corev1.ResourcePods:
		r.pods = amount
	default:
		if schedulerutil.IsScalarResourceName(name) {
			r.addExtended(name, amount-r.extended[name])
		}
	}
}

func (r *Resources) addExtended(name corev1.ResourceName, amount int64) {
	if r.extended == nil {
		r.extended = map[corev1.ResourceName]int64{}
	}
	r.extended[name] += amount
}

func (r *Resources) add(other *Resources, sign int64) {
	r.cpu += sign * other.cpu
	r.memory += sign * other.memory
	r.storage += sign * other.storage
	r.pods += sign * other.pods
	for name, amount := range other.extended {
		r.addExtended(name, sign*amount)
	}
}

// Get returns one amount, or zero.
func (r Resources) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.cpu
	case corev1.ResourceMemory:
		return r.memory
	case corev1.ResourceEphemeralStorage:
		return r.storage
	case corev1.ResourcePods:
		return r.pods
	}
	return r.extended[name]
}

// All yields the amounts that are not zero: CPU, memory, storage, pods, then the rest by name.
func (r Resources) All() iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) {
		names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage, corev1.ResourcePods}
		if len(r.extended) > 0 {
			names = append(names, slices.Sorted(maps.Keys(r.extended))...)
		}
		for _, name := range names {
			if amount := r.Get(name); amount != 0 && !yield(name, amount) {
				return
			}
		}
	}
}
