package learn

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DaemonPodAnnotation makes a pod count as a DaemonSet's, when "true".
const DaemonPodAnnotation = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// IsStatic reports whether a pod mirrors one of the kubelet's manifests.
func IsStatic(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror
}

// Role names what a node's own pod is, in the same way on every node.
func Role(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && !IsStatic(pod) {
		return owner.Name
	}
	if pod.GenerateName != "" {
		return strings.TrimSuffix(pod.GenerateName, "-")
	}
	return strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
}

func agreeOnLocalPods(voters []Sample, previous []*corev1.Pod) []*corev1.Pod {
	key := func(pod *corev1.Pod) string { return pod.Namespace + "/" + Role(pod) }
	examples := map[string]*corev1.Pod{}
	votes := map[string]int{}
	for _, s := range voters {
		for _, pod := range s.LocalPods {
			k := key(pod)
			if votes[k]++; examples[k] == nil {
				examples[k] = pod
			}
		}
	}
	if len(examples) == 0 && allYoung(voters) {
		return previous
	}
	var localPods []*corev1.Pod
	for _, k := range slices.Sorted(maps.Keys(examples)) {
		if agreed(votes[k], len(voters)) {
			localPods = append(localPods, Footprint(examples[k]))
		}
	}
	return localPods
}

// Footprint keeps what a pod takes from its node. The rest would bloat the saved
// memory, and might put a secret in it.
func Footprint(pod *corev1.Pod) *corev1.Pod {
	kept := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: Role(pod), Labels: pod.Labels},
		Spec: corev1.PodSpec{
			InitContainers: containerFootprints(pod.Spec.InitContainers),
			Containers:     containerFootprints(pod.Spec.Containers),
			Resources:      pod.Spec.Resources,
			Overhead:       pod.Spec.Overhead,
			HostNetwork:    pod.Spec.HostNetwork,
			Priority:       pod.Spec.Priority,
		},
	}
	if IsStatic(pod) {
		kept.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: kept.Name}
	} else {
		kept.Annotations = map[string]string{DaemonPodAnnotation: "true"}
	}
	return kept
}

func containerFootprints(containers []corev1.Container) []corev1.Container {
	var kept []corev1.Container
	for _, c := range containers {
		kept = append(kept, corev1.Container{
			Name:          c.Name,
			Resources:     corev1.ResourceRequirements{Requests: c.Resources.Requests},
			Ports:         c.Ports,
			RestartPolicy: c.RestartPolicy,
		})
	}
	return kept
}
