package cluster

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ReleasedAnnotation is on a pod that a surge has taken from its ReplicaSet, so that
// the ReplicaSet starts another beside it. It says NAME/UID, which is all it takes to give the pod back.
const ReleasedAnnotation = "tandem.autoscaling/released-from"

// ReleasedFrom returns the reference that a released pod had to its ReplicaSet.
func ReleasedFrom(pod *corev1.Pod) (replicaSet metav1.OwnerReference, released bool) {
	name, uid, released := strings.Cut(pod.Annotations[ReleasedAnnotation], "/")
	if !released || metav1.GetControllerOfNoCopy(pod) != nil {
		return replicaSet, false
	}
	return metav1.OwnerReference{APIVersion: "apps/v1", Kind: KindReplicaSet, Name: name, UID: types.UID(uid), Controller: new(true)}, true
}

// IsReleased reports whether a surge has taken the pod from its ReplicaSet.
func IsReleased(pod *corev1.Pod) bool {
	_, released := ReleasedFrom(pod)
	return released
}

// DeploymentOf returns the listed Deployment that a pod belongs to, or did until it was released.
func (x *Index) DeploymentOf(pod *corev1.Pod) *Workload {
	w := x.ControllerOf(pod)
	if replicaSet, released := ReleasedFrom(pod); released {
		w = x.Workload(pod.Namespace, replicaSet.APIVersion, replicaSet.Kind, replicaSet.Name)
	}
	if w == nil || w.Top().ref.listedAs().name != KindDeployment || w.Top().Object == nil {
		return nil
	}
	return w.Top()
}
