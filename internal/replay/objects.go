package replay

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
)

// ownLists copies the lists that a replay changes. The objects stay shared, so
// one is changed by putting a copy in its place.
func ownLists(state *cluster.State) *cluster.State {
	own := *state
	own.NodeGroups, own.Nodes, own.Pods = slices.Clone(own.NodeGroups), slices.Clone(own.Nodes), slices.Clone(own.Pods)
	own.Deployments, own.ReplicaSets = slices.Clone(own.Deployments), slices.Clone(own.ReplicaSets)
	own.StatefulSets, own.ReplicationControllers = slices.Clone(own.StatefulSets), slices.Clone(own.ReplicationControllers)
	own.PersistentVolumeClaims, own.PersistentVolumes = slices.Clone(own.PersistentVolumeClaims), slices.Clone(own.PersistentVolumes)
	own.CSINodes, own.VerticalPodAutoscalers = slices.Clone(own.CSINodes), slices.Clone(own.VerticalPodAutoscalers)
	own.ResourceClaims, own.ResourceSlices = slices.Clone(own.ResourceClaims), slices.Clone(own.ResourceSlices)
	return &own
}

func position[T metav1.Object](list []T, namespace, name string) (int, bool) {
	return slices.BinarySearchFunc(list, name, func(o T, name string) int {
		return cmp.Or(cmp.Compare(o.GetNamespace(), namespace), cmp.Compare(o.GetName(), name))
	})
}

// find returns nil if one of State's sorted lists has no such object.
func find[T metav1.Object](list []T, namespace, name string) (object T) {
	if at, found := position(list, namespace, name); found {
		object = list[at]
	}
	return object
}

// put adds an object, or replaces the one of its name.
func put[T metav1.Object](list *[]T, object T) {
	if at, found := position(*list, object.GetNamespace(), object.GetName()); found {
		(*list)[at] = object
	} else {
		*list = slices.Insert(*list, at, object)
	}
}

func drop[T metav1.Object](list *[]T, namespace, name string) {
	if at, found := position(*list, namespace, name); found {
		*list = slices.Delete(*list, at, at+1)
	}
}

// with returns a shallow copy, changed.
func with[T any](object *T, change func(*T)) *T {
	changed := *object
	change(&changed)
	return &changed
}

func edited[T any](list []*T, change func(*T)) []*T {
	out := make([]*T, len(list))
	for i, object := range list {
		out[i] = with(object, change)
	}
	return out
}

func controlledBy(kind, namespace, name string) []metav1.OwnerReference {
	version := "apps/v1"
	switch kind {
	case "Job":
		version = "batch/v1"
	case "ReplicationController":
		version = "v1"
	}
	uid := types.UID(revision + "/" + kind + "/" + namespace + "/" + name)
	return []metav1.OwnerReference{{APIVersion: version, Kind: kind, Name: name, UID: uid, Controller: new(true)}}
}

// running is the status of a bound pod that started, or turned ready, at a time.
func running(before corev1.PodStatus, since metav1.Time, ready bool) corev1.PodStatus {
	status := corev1.PodStatus{
		Phase: corev1.PodPending, StartTime: cmp.Or(before.StartTime, &since), ResourceClaimStatuses: before.ResourceClaimStatuses,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: since}},
	}
	if ready {
		status.Phase, status.Conditions[0].Status = corev1.PodRunning, corev1.ConditionTrue
	}
	return status
}

func longReady(before corev1.PodStatus, now time.Time) corev1.PodStatus {
	since := metav1.NewTime(now.Add(-time.Hour))
	if before.StartTime != nil && before.StartTime.After(since.Time) {
		before.StartTime = nil
	}
	return running(before, since, true)
}

// isReady holds because a replay's pods stay in phase Pending until they are ready.
func isReady(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
