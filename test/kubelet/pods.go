package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// Annotations that give one pod delays of its own, such as "1h" to hold a drain open.
const (
	StartDelayAnnotation = "test.tandem.autoscaling/start-delay"
	StopDelayAnnotation  = "test.tandem.autoscaling/stop-delay"
)

func (k *Kubelet) podWork(pod *corev1.Pod) (time.Duration, bool) {
	annotation, delay := StartDelayAnnotation, k.options.StartDelay
	if pod.DeletionTimestamp != nil {
		annotation, delay = StopDelayAnnotation, k.options.StopDelay
	}
	if own, err := time.ParseDuration(pod.Annotations[annotation]); err == nil {
		delay = own
	}
	if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodPending {
		return 0, markedUnready(pod) || resizeAsked(pod) || pod.Status.Phase == corev1.PodRunning && pod.Annotations[ProvidesAnnotation] != ""
	}
	return delay, pod.Spec.NodeName != ""
}

// markedUnready recognises the work of the node lifecycle controller, which a live kubelet undoes.
func markedUnready(pod *corev1.Pod) bool {
	_, ready := podutil.GetPodCondition(&pod.Status, corev1.PodReady)
	return pod.Status.Phase == corev1.PodRunning && podutil.IsContainersReadyConditionTrue(pod.Status) &&
		ready != nil && ready.Status == corev1.ConditionFalse && ready.Reason == ""
}

func (k *Kubelet) syncPod(ctx context.Context, t task) error {
	pod, err := k.pods.Pods(t.Namespace).Get(t.Name)
	if err != nil || taskFor(pod) != t || k.isHalted(pod.Spec.NodeName) {
		return ignoreNotFound(err)
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if t.deleting {
		return ignoreNotFound(pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
			GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(t.uid),
		}))
	}
	if resizeAsked(pod) {
		return k.resize(ctx, pod)
	}
	if pod.Status.Phase == corev1.PodRunning && !markedUnready(pod) {
		return k.registerPlugin(ctx, pod)
	}
	if pod.Status.Phase != corev1.PodPending && !markedUnready(pod) {
		return nil
	}
	// A node that is not ready has no pod network.
	if node, err := k.nodes.Get(pod.Spec.NodeName); err != nil || readiness(node) != corev1.ConditionTrue && !pod.Spec.HostNetwork {
		return errNotYet
	}
	_, err = pods.UpdateStatus(ctx, started(pod), metav1.UpdateOptions{})
	return ignoreNotFound(err)
}

func started(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	now := metav1.Now()
	status := &pod.Status
	status.Phase, status.StartTime = corev1.PodRunning, &now
	for _, kind := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
		status.Conditions = append(status.Conditions, corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			Resources: container.Resources.DeepCopy(), AllocatedResources: container.Resources.Requests,
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return pod
}
