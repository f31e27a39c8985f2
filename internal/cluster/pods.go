package cluster

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// daemonPodAnnotation makes a pod of any controller count as a DaemonSet's.
const daemonPodAnnotation = "cluster-autoscaler.kubernetes.io/daemonset-pod"

// BelongsToNode says whether a pod comes and goes with its node, as static and DaemonSet pods do.
func BelongsToNode(pod *corev1.Pod) bool {
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror || pod.Annotations[daemonPodAnnotation] == "true" {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && (owner.Kind == "DaemonSet" || owner.Kind == "Node")
}

// Finished pods have stopped for good, and take no room.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Active pods count towards their controller's replicas.
func Active(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && !Finished(pod) }
