package kubelet

import (
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/cloudprovider/declared"
)

// driverHeadStart lets the scheduler's watch of CSINodes deliver before its watch
// of Nodes shows the taint gone. Nothing outside the scheduler can observe that.
const driverHeadStart = 500 * time.Millisecond

// Shape is what a machine looks like: labels, taints, allocatable and attach limits.
type Shape = declared.NodeTemplate

// Resources returns the allocatable resources of a node with room for 110 pods.
func Resources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse(cpu),
		corev1.ResourceMemory: resource.MustParse(memory),
		corev1.ResourcePods:   resource.MustParse("110"),
	}
}

// Node returns the ready Node that a machine of this shape registers.
func Node(name, providerID string, shape Shape) *corev1.Node {
	now := metav1.Now()
	wellKnown := labels.Set{corev1.LabelHostname: name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(wellKnown, shape.Labels)},
		Spec:       corev1.NodeSpec{ProviderID: providerID, Taints: slices.Clone(shape.Taints)},
		Status: corev1.NodeStatus{
			Capacity: shape.Allocatable.DeepCopy(), Allocatable: shape.Allocatable.DeepCopy(),
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", LastHeartbeatTime: now, LastTransitionTime: now,
			}},
		},
	}
}

// Boot registers a machine: its DaemonSet pods, the Node with a taint, its
// CSINode, and then the taint is lifted. In any other order the scheduler would
// give away room or attachments that are spoken for. A failed Boot may be repeated.
func (k *Kubelet) Boot(ctx context.Context, name, providerID string, shape Shape) error {
	node := Node(name, providerID, shape)
	if err := k.startDaemons(ctx, node); err != nil {
		return err
	}
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	nodes := k.client.CoreV1().Nodes()
	if _, err := nodes.Create(ctx, node, metav1.CreateOptions{}); ignoreExists(err) != nil {
		return err
	}
	if _, err := k.client.StorageV1().CSINodes().Create(ctx, csiNode(name, shape), metav1.CreateOptions{}); ignoreExists(err) != nil {
		return err
	}
	if len(shape.AttachLimits) > 0 {
		time.Sleep(driverHeadStart)
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

// Remove does what follows a machine's end: its Node, CSINode and pods go.
func (k *Kubelet) Remove(ctx context.Context, name string) error {
	if err := k.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
		return err
	}
	if err := k.client.StorageV1().CSINodes().Delete(ctx, name, metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
		return err
	}
	pods, err := k.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

func csiNode(name string, shape Shape) *storagev1.CSINode {
	var topologyKeys []string
	if _, zoned := shape.Labels[corev1.LabelTopologyZone]; zoned {
		topologyKeys = []string{corev1.LabelTopologyZone}
	}
	object := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, driver := range slices.Sorted(maps.Keys(shape.AttachLimits)) {
		object.Spec.Drivers = append(object.Spec.Drivers, storagev1.CSINodeDriver{
			Name: driver, NodeID: name, TopologyKeys: topologyKeys,
			Allocatable: &storagev1.VolumeNodeResources{Count: new(shape.AttachLimits[driver])},
		})
	}
	return object
}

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
