package world

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/tandem/tandem/internal/cluster"
)

// ownLists copies the lists that a world changes. The objects stay shared.
func ownLists(state *cluster.State) *cluster.State {
	own := *state
	own.Nodes, own.Pods, own.Autoscalers = slices.Clone(own.Nodes), slices.Clone(own.Pods), slices.Clone(own.Autoscalers)
	own.Deployments, own.Rollouts, own.ReplicaSets = slices.Clone(own.Deployments), slices.Clone(own.Rollouts), slices.Clone(own.ReplicaSets)
	own.StatefulSets, own.ReplicationControllers = slices.Clone(own.StatefulSets), slices.Clone(own.ReplicationControllers)
	own.PersistentVolumeClaims, own.PersistentVolumes = slices.Clone(own.PersistentVolumeClaims), slices.Clone(own.PersistentVolumes)
	own.CSINodes, own.VerticalPodAutoscalers = slices.Clone(own.CSINodes), slices.Clone(own.VerticalPodAutoscalers)
	own.ResourceClaims, own.ResourceSlices = slices.Clone(own.ResourceClaims), slices.Clone(own.ResourceSlices)
	own.DaemonSets, own.VolumeAttachments = slices.Clone(own.DaemonSets), slices.Clone(own.VolumeAttachments)
	return &own
}

// Find is cluster.Find for a caller that is content with nil.
func Find[T metav1.Object](list []T, namespace, name string) T {
	object, _ := cluster.Find(list, namespace, name)
	return object
}

// Put adds an object to a sorted list, or replaces the one of its name.
func Put[T metav1.Object](list *[]T, object T) {
	if at, found := cluster.Position(*list, object.GetNamespace(), object.GetName()); found {
		(*list)[at] = object
	} else {
		*list = slices.Insert(*list, at, object)
	}
}

// Drop takes an object out of a sorted list, if it is there.
func Drop[T metav1.Object](list *[]T, namespace, name string) {
	if at, found := cluster.Position(*list, namespace, name); found {
		*list = slices.Delete(*list, at, at+1)
	}
}

// With returns a shallow copy, changed.
func With[T any](object *T, change func(*T)) *T {
	changed := *object
	change(&changed)
	return &changed
}

// PodsWhere returns the pods that pass a test.
func (w *World) PodsWhere(wanted func(*corev1.Pod) bool) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range w.Pods {
		if wanted(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// PodsByNode counts pods by the name of their node.
func PodsByNode(pods []*corev1.Pod) map[string]int {
	counts := map[string]int{}
	for _, pod := range pods {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

// IsOpen reports whether a node takes pods that tolerate nothing.
func IsOpen(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && nodeutil.IsNodeReady(node) &&
		!slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule })
}

// IsReady holds because a world's pods stay in phase Pending until they are ready.
func IsReady(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}
