package kwok

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
)

const (
	providerIDPrefix = "kwok://"
	// madeLabel is the same in every group, which keeps groups alike for balancing.
	madeLabel = "tandem.autoscaling/kwok"
	// kwokAnnotation hands a node to the kwok controller, for heartbeats and pods.
	kwokAnnotation = "kwok.x-k8s.io/node"
	// bootingTaint is not the not-ready taint, which the node controller would lift too soon.
	bootingTaint   = "startup-taint.cluster-autoscaler.kubernetes.io/kwok"
	defaultMaxPods = 110
)

func newNodeName(group string) string { return group + "-" + rand.String(5) }

func groupOf(nodeName string) string { return nodeName[:max(0, strings.LastIndex(nodeName, "-"))] }

func machineName(node *corev1.Node) (string, bool) {
	return strings.CutPrefix(node.Spec.ProviderID, providerIDPrefix)
}

// addKubeletDefaults supplies what every real node has and a declaration may omit.
func addKubeletDefaults(node *corev1.Node) {
	node.Labels = labels.Merge(labels.Set{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64", madeLabel: "true"}, node.Labels)
	allocatable := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(defaultMaxPods, resource.DecimalSI)}
	maps.Copy(allocatable, node.Status.Allocatable)
	node.Status.Allocatable, node.Status.Capacity = allocatable, allocatable.DeepCopy()
}

// createNode keeps the node tainted until its CSINode exists, or the scheduler
// would bind volumes to it without limit. Every step can be repeated.
func (p *provider) createNode(ctx context.Context, name string, template *cloudprovider.Template) error {
	nodes := p.Client.CoreV1().Nodes()
	node, err := nodes.Create(ctx, bootingNode(name, template.Node), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		node, err = nodes.Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	_, err = p.Client.StorageV1().CSINodes().Create(ctx, csiNode(node, template.AttachLimits), metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.Key == bootingTaint || t.Key == corev1.TaintNodeNotReady
		})
		_, err = nodes.Update(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func bootingNode(name string, template *corev1.Node) *corev1.Node {
	node := template.DeepCopy()
	node.Name = name
	node.Labels[corev1.LabelHostname] = name
	node.Annotations = map[string]string{kwokAnnotation: "fake"}
	node.Spec.ProviderID = providerIDPrefix + name
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: bootingTaint, Effect: corev1.TaintEffectNoSchedule})
	now := metav1.Now()
	node.Status.Conditions = []corev1.NodeCondition{{
		Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
		LastHeartbeatTime: now, LastTransitionTime: now,
	}}
	return node
}

func csiNode(node *corev1.Node, limits csi.Limits) *storagev1.CSINode {
	var topologyKeys []string
	if _, zoned := node.Labels[corev1.LabelTopologyZone]; zoned {
		topologyKeys = []string{corev1.LabelTopologyZone}
	}
	object := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{
		Name:            node.Name,
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}},
	}}
	for _, driver := range slices.Sorted(maps.Keys(limits)) {
		object.Spec.Drivers = append(object.Spec.Drivers, storagev1.CSINodeDriver{
			Name: driver, NodeID: node.Name, TopologyKeys: topologyKeys,
			Allocatable: &storagev1.VolumeNodeResources{Count: new(limits[driver])},
		})
	}
	return object
}

func (p *provider) deleteNode(ctx context.Context, name string) error {
	if err := p.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if err := p.Client.StorageV1().CSINodes().Delete(ctx, name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}
