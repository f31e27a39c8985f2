package kubelet

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/tandem/tandem/cloudprovider/declared"
)

const (
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	// initializeDelay runs from a Node's registration until the cloud controller has seen to it.
	initializeDelay = 200 * time.Millisecond
)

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

// Node returns the ready Node that a machine of this shape becomes.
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

// Boot takes a machine through a real node's start, and returns when it reports ready.
// The Node registers not ready, and without its provider ID and zone, which the cloud
// controller adds. Its DaemonSet pods, CSI drivers and devices follow by themselves.
// A failed Boot may be repeated.
func (k *Kubelet) Boot(ctx context.Context, name, providerID string, shape Shape) error {
	k.mu.Lock()
	k.shapes[name] = shape
	k.mu.Unlock()
	if err := k.installPlugins(ctx, shape); err != nil {
		return err
	}
	if _, err := k.client.CoreV1().Nodes().Create(ctx, registering(name, shape), metav1.CreateOptions{}); ignoreExists(err) != nil {
		return err
	}
	noDrivers := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := k.client.StorageV1().CSINodes().Create(ctx, noDrivers, metav1.CreateOptions{}); ignoreExists(err) != nil {
		return err
	}
	ready := time.After(k.options.ReadyDelay)
	time.Sleep(min(initializeDelay, k.options.ReadyDelay))
	if err := Initialize(ctx, k.client, name, providerID, shape); err != nil {
		return err
	}
	if k.options.NoControllers {
		if err := k.startDaemons(ctx, Node(name, providerID, shape)); err != nil {
			return err
		}
		for _, plugin := range pluginsOf(shape) {
			if err := k.register(ctx, name, plugin); err != nil {
				return err
			}
		}
	}
	<-ready
	return k.reportReady(ctx, name)
}

// registering is the Node as a kubelet with an external cloud provider creates it.
func registering(name string, shape Shape) *corev1.Node {
	node := Node(name, "", shape)
	node.Labels = KubeletLabels(node.Labels)
	node.Status.Conditions[0].Status, node.Status.Conditions[0].Reason = corev1.ConditionFalse, "KubeletNotReady"
	node.Spec.Taints = append(node.Spec.Taints,
		corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: uninitializedTaint, Value: "true", Effect: corev1.TaintEffectNoSchedule})
	for driver := range shape.AttachLimits {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: driverTaint(driver), Effect: corev1.TaintEffectNoSchedule})
	}
	for _, plugin := range pluginsOf(shape) {
		delete(node.Status.Capacity, corev1.ResourceName(plugin))
		delete(node.Status.Allocatable, corev1.ResourceName(plugin))
	}
	return node
}

// KubeletLabels leaves out the labels that the cloud controller sets.
func KubeletLabels(all map[string]string) map[string]string {
	own := maps.Clone(all)
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion, corev1.LabelInstanceTypeStable} {
		delete(own, key)
	}
	return own
}

// Initialize does the cloud controller's work on a Node that has registered.
func Initialize(ctx context.Context, client kubernetes.Interface, name, providerID string, shape Shape) error {
	return editNode(ctx, client, name, func(node *corev1.Node) {
		node.Spec.ProviderID, node.Labels = providerID, labels.Merge(node.Labels, shape.Labels)
		untaint(node, uninitializedTaint)
	})
}

func untaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

// conflictBackoff allows for the controllers, which write to a new Node too.
var conflictBackoff = wait.Backoff{Steps: 20, Duration: 10 * time.Millisecond, Factor: 1.2, Jitter: 1}

func editNode(ctx context.Context, client kubernetes.Interface, name string, edit func(*corev1.Node)) error {
	return retry.RetryOnConflict(conflictBackoff, func() error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(node)
		_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

// Remove does what follows a machine's end: its Node, CSINode and pods go.
func (k *Kubelet) Remove(ctx context.Context, name string) error {
	k.mu.Lock()
	delete(k.shapes, name)
	delete(k.halted, name)
	k.mu.Unlock()
	return RemoveNode(ctx, k.client, name)
}

// RemoveNode spares tests the minute that the pod garbage collector would take.
func RemoveNode(ctx context.Context, client kubernetes.Interface, name string) error {
	if err := client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
		return err
	}
	if err := client.StorageV1().CSINodes().Delete(ctx, name, metav1.DeleteOptions{}); ignoreNotFound(err) != nil {
		return err
	}
	pods, err := client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if err := client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); ignoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
