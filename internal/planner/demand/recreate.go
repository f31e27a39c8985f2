package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
)

// Recreate returns what comes back after a running pod is evicted: a pod of the
// same name with a UID of its own, no node, and the size it would be admitted with.
func (w *Workloads) Recreate(running *corev1.Pod) (Pod, Claims) {
	wl := w.ControllerOf(running)
	pod := NewPod(unbound(running), plan.OriginEvicted, w.Owner(running))
	pod.Replaces = running
	var proto *prototype
	if wl != nil && wl.Template != nil {
		proto = w.prototypeOf(wl)
	}
	switch {
	case proto == nil:
		pod.SizedBy = w.applyVPA(pod.Pod, wl)
	case proto.sizedBy != "":
		pod.SizedBy = proto.sizedBy
		pod.Spec.Containers = resized(pod.Spec.Containers, proto.pod.Spec.Containers, takeResources)
	default:
		// A webhook that Tandem cannot see may have raised the pod above its template.
		pod.Spec.Containers = resized(pod.Spec.Containers, proto.pod.Spec.Containers, raiseRequests)
	}
	renameEphemeralVolumes(&pod.Spec)
	return pod, w.claimsOf(pod.Pod, wl)
}

// resized applies a change to each container that has a namesake in the
// template. It shares the slice until something changes.
func resized(containers, template []corev1.Container, change func(own, next corev1.ResourceRequirements) (corev1.ResourceRequirements, bool)) []corev1.Container {
	shared := true
	for i := range containers {
		next := containerNamed(template, containers[i].Name)
		if next == nil {
			continue
		}
		if resources, changed := change(containers[i].Resources, next.Resources); changed {
			if shared {
				containers, shared = slices.Clone(containers), false
			}
			containers[i].Resources = resources
		}
	}
	return containers
}

func takeResources(own, next corev1.ResourceRequirements) (corev1.ResourceRequirements, bool) {
	for name := range own.Requests {
		if _, covered := next.Requests[name]; !covered {
			fillAbsent(&next.Requests, own.Requests)
			break
		}
	}
	return next, true
}

func raiseRequests(own, next corev1.ResourceRequirements) (corev1.ResourceRequirements, bool) {
	changed := false
	for name, amount := range next.Requests {
		if amount.Cmp(own.Requests[name]) > 0 {
			raised := corev1.ResourceList{name: amount}
			fillAbsent(&raised, own.Requests)
			own.Requests, changed = raised, true
		}
	}
	return own, changed
}

// renameEphemeralVolumes keeps a successor's claims, which are named after the
// pod and the volume, apart from those of the pod that still runs.
func renameEphemeralVolumes(spec *corev1.PodSpec) {
	if !slices.ContainsFunc(spec.Volumes, func(volume corev1.Volume) bool { return volume.Ephemeral != nil }) {
		return
	}
	spec.Volumes = slices.Clone(spec.Volumes)
	for i := range spec.Volumes {
		if spec.Volumes[i].Ephemeral != nil {
			spec.Volumes[i].Name += "-" + unbornRevision
		}
	}
}
