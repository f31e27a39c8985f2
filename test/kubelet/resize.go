package kubelet

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// resizeAsked reports whether a running pod's spec differs from what its containers have.
func resizeAsked(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
		status, found := podutil.GetContainerStatus(pod.Status.ContainerStatuses, c.Name)
		return found && status.Resources != nil && !equality.Semantic.DeepEqual(*status.Resources, c.Resources)
	})
}

// resize grants a resize in place if the node has the room, and otherwise says why not.
func (k *Kubelet) resize(ctx context.Context, pod *corev1.Pod) error {
	reason, err := k.resizeObstacle(pod)
	if err != nil {
		return ignoreNotFound(err)
	}
	pod = pod.DeepCopy()
	changed := true
	if reason != "" {
		changed = podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: reason})
	} else {
		pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodResizePending })
		for i, container := range pod.Spec.Containers {
			status := &pod.Status.ContainerStatuses[i]
			status.Resources, status.AllocatedResources = container.Resources.DeepCopy(), container.Resources.Requests
		}
	}
	if changed {
		_, err = k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	}
	if err == nil && reason == corev1.PodReasonDeferred {
		return errNotYet
	}
	return ignoreNotFound(err)
}

func (k *Kubelet) resizeObstacle(pod *corev1.Pod) (reason string, err error) {
	node, err := k.nodes.Get(pod.Spec.NodeName)
	if err != nil {
		return "", err
	}
	pods, err := k.pods.List(labels.Everything())
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		milli := func(list corev1.ResourceList) int64 { return list.Name(name, "").MilliValue() }
		var own, others int64
		for _, container := range pod.Spec.Containers {
			own += milli(container.Resources.Requests)
		}
		for _, other := range pods {
			if other.Spec.NodeName == node.Name && other.UID != pod.UID && !podutil.IsPodTerminal(other) {
				for _, status := range other.Status.ContainerStatuses {
					others += milli(status.AllocatedResources)
				}
			}
		}
		if room := milli(node.Status.Allocatable); own > room {
			return corev1.PodReasonInfeasible, err
		} else if own+others > room {
			reason = corev1.PodReasonDeferred
		}
	}
	return reason, err
}
