package kubelet

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// startDaemons does the DaemonSet controller's work, in a cluster that has none.
func (k *Kubelet) startDaemons(ctx context.Context, node *corev1.Node) error {
	daemonSets, err := k.daemonSets.List(labels.Everything())
	if err != nil {
		return err
	}
	for _, set := range daemonSets {
		if pod := daemonPod(set, node.Name); belongsOn(pod, node) {
			if _, err := k.client.CoreV1().Pods(set.Namespace).Create(ctx, pod, metav1.CreateOptions{}); ignoreExists(err) != nil {
				return err
			}
		}
	}
	return nil
}

// daemonPod carries the template's generation, by which the DaemonSet
// controller knows it for an up-to-date pod of its own.
func daemonPod(set *appsv1.DaemonSet, nodeName string) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name, pod.Spec.NodeName = set.Name+"-"+nodeName, nodeName
	pod.Labels = labels.Merge(pod.Labels, labels.Set{"pod-template-generation": set.Annotations[appsv1.DeprecatedTemplateGeneration]})
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	return pod
}

func belongsOn(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	_, repelled := schedulinghelpers.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations, repels, false)
	return matches && !repelled
}
