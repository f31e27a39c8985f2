package harness_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

// gpuPlugin does not tolerate the taint of its node, so that the test decides when it runs.
const gpuPlugin = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: gpu-plugin}
spec:
  selector: {matchLabels: {app: gpu-plugin}}
  template:
    metadata: {labels: {app: gpu-plugin}, annotations: {` + kubelet.ProvidesAnnotation + `: nvidia.com/gpu}}
    spec: {nodeSelector: {kubernetes.io/hostname: gpu}, containers: [{name: main, image: plugin}]}
`

func checkANodesLife(t *testing.T, c *harness.Cluster) {
	const gpu = "nvidia.com/gpu"
	c.Apply(gpuPlugin)
	nodes := c.Client.CoreV1().Nodes()
	versions, err := nodes.Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=gpu"})
	harness.Must(t, err)
	defer versions.Stop()
	shape := kubelet.Shape{
		Labels: map[string]string{corev1.LabelTopologyZone: "a"}, Allocatable: kubelet.Resources("4", "16Gi"),
		Taints: []corev1.Taint{{Key: "held", Effect: corev1.TaintEffectNoSchedule}},
	}
	shape.Allocatable[gpu] = resource.MustParse("2")
	harness.Must(t, c.Kubelet.Boot(t.Context(), "gpu", "fake://gpu", shape))

	first := (<-versions.ResultChan()).Object.(*corev1.Node)
	for _, key := range []string{corev1.TaintNodeNotReady, "node.cloudprovider.kubernetes.io/uninitialized"} {
		if !slices.ContainsFunc(first.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key }) {
			t.Errorf("the node registered without the taint %s", key)
		}
	}
	if first.Spec.ProviderID != "" || first.Labels[corev1.LabelTopologyZone] != "" || first.Status.Conditions[0].Status != corev1.ConditionFalse {
		t.Errorf("the node registered ready, or with its provider ID or zone: %v", first)
	}

	var node *corev1.Node
	await := func(what string, holds func() bool) {
		c.Eventually(what, func() (err error) {
			if node, err = nodes.Get(t.Context(), "gpu", metav1.GetOptions{}); err != nil {
				return err
			}
			return harness.Equal(holds(), true)
		})
	}
	await("only the node's own taint is left", func() bool { return len(node.Spec.Taints) == 1 })
	if _, has := node.Status.Allocatable[gpu]; has || node.Spec.ProviderID != "fake://gpu" || node.Labels[corev1.LabelTopologyZone] != "a" {
		t.Errorf("want a provider ID, a zone and no GPU yet, got %v", node)
	}
	node.Spec.Taints, node.ResourceVersion = nil, ""
	_, err = nodes.Update(t.Context(), node, metav1.UpdateOptions{})
	harness.Must(t, err)
	await("the GPUs appear", func() bool { return node.Status.Allocatable.Name(gpu, resource.DecimalSI).Value() == 2 })
	_, err = c.Client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(t.Context(), "gpu", metav1.GetOptions{})
	harness.Must(t, err)
	harness.Must(t, c.Kubelet.Remove(t.Context(), "gpu"))
}

func checkQuotas(c *harness.Cluster) {
	c.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: capped}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: pods, namespace: capped}, spec: {hard: {pods: 0}}}`)
	pod := harness.Pod("surplus", "1m", "1Mi")
	pod.Namespace = "capped"
	c.Eventually("the quota refuses a pod", func() error {
		_, err := c.Client.CoreV1().Pods(pod.Namespace).Create(context.Background(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return harness.Equal(strings.Contains(fmt.Sprint(err), "exceeded quota"), true)
	})
}
