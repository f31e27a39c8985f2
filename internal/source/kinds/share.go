package kinds

import (
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Share makes a trimmed pod point to the parts that it has in common with
// another, such as a replica of the same workload. Neither may change afterwards.
func Share(object, other metav1.Object) {
	pod, isPod := object.(*corev1.Pod)
	like, isAlike := other.(*corev1.Pod)
	if !isPod || !isAlike || pod.GenerateName != like.GenerateName {
		return
	}
	share(&pod.Labels, &like.Labels)
	share(&pod.Annotations, &like.Annotations)
	share(&pod.OwnerReferences, &like.OwnerReferences)
	share(&pod.Spec.Containers, &like.Spec.Containers)
	share(&pod.Spec.InitContainers, &like.Spec.InitContainers)
	share(&pod.Spec.Volumes, &like.Spec.Volumes)
	share(&pod.Spec.Tolerations, &like.Spec.Tolerations)
	share(&pod.Spec.NodeSelector, &like.Spec.NodeSelector)
	share(&pod.Spec.Affinity, &like.Spec.Affinity)
	share(&pod.Spec.TopologySpreadConstraints, &like.Spec.TopologySpreadConstraints)
	share(&pod.Status.ContainerStatuses, &like.Status.ContainerStatuses)
	share(&pod.Status.InitContainerStatuses, &like.Status.InitContainerStatuses)
	share(&pod.Status.AllocatedResources, &like.Status.AllocatedResources)
	share(&pod.Status.Resources, &like.Status.Resources)
}

func share[T any](mine, theirs *T) {
	if reflect.DeepEqual(mine, theirs) {
		*mine = *theirs
	}
}
