package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
)

// ProvidesAnnotation makes a DaemonSet's pods the node plugin of a CSI driver, or of a
// resource such as nvidia.com/gpu. A node has neither until that pod runs on it.
// Where a test has no such DaemonSet, Boot installs one that tolerates every taint.
const ProvidesAnnotation = "test.tandem.autoscaling/provides"

// driverHeadStart lets the scheduler's watch of CSINodes deliver before its watch
// of Nodes shows the taint gone. Nothing outside the scheduler can observe that.
const driverHeadStart = 500 * time.Millisecond

// driverTaint is a startup taint like the EBS driver's, without which the scheduler would
// attach volumes without limit. Cluster Autoscaler knows it by its prefix.
func driverTaint(driver string) string {
	return "startup-taint.cluster-autoscaler.kubernetes.io/" + driver
}

func pluginsOf(shape Shape) []string {
	plugins := slices.Collect(maps.Keys(shape.AttachLimits))
	for name := range shape.Allocatable {
		if strings.Contains(string(name), "/") {
			plugins = append(plugins, string(name))
		}
	}
	return plugins
}

func (k *Kubelet) installPlugins(ctx context.Context, shape Shape) error {
	if k.options.NoControllers {
		return nil
	}
	for _, plugin := range pluginsOf(shape) {
		// The cache may lack a DaemonSet that the test has just applied.
		installed, err := k.client.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		if slices.ContainsFunc(installed.Items, func(set appsv1.DaemonSet) bool { return set.Spec.Template.Annotations[ProvidesAnnotation] == plugin }) {
			continue
		}
		if _, err := k.client.AppsV1().DaemonSets(metav1.NamespaceSystem).Create(ctx, pluginDaemonSet(plugin), metav1.CreateOptions{}); ignoreExists(err) != nil {
			return err
		}
	}
	return nil
}

func pluginDaemonSet(plugin string) *appsv1.DaemonSet {
	name := strings.NewReplacer(".", "-", "/", "-").Replace(plugin)
	selected := map[string]string{"plugin": name}
	return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: selected},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selected, Annotations: map[string]string{ProvidesAnnotation: plugin}},
			Spec: corev1.PodSpec{
				PriorityClassName: "system-node-critical", Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				Containers: []corev1.Container{{Name: "plugin", Image: name}},
			},
		},
	}}
}

func (k *Kubelet) registerPlugin(ctx context.Context, pod *corev1.Pod) error {
	return ignoreNotFound(k.register(ctx, pod.Spec.NodeName, pod.Annotations[ProvidesAnnotation]))
}

// register publishes what a plugin finds on a machine, if anything.
func (k *Kubelet) register(ctx context.Context, name, plugin string) error {
	k.mu.Lock()
	shape := k.shapes[name]
	k.mu.Unlock()
	if amount, found := shape.Allocatable[corev1.ResourceName(plugin)]; found {
		status := fmt.Appendf(nil, `{"status":{"capacity":{%[1]q:%[2]q},"allocatable":{%[1]q:%[2]q}}}`, plugin, amount.String())
		_, err := k.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status")
		return err
	}
	limit, found := shape.AttachLimits[plugin]
	if !found {
		return nil
	}
	driver := storagev1.CSINodeDriver{Name: plugin, NodeID: name, Allocatable: &storagev1.VolumeNodeResources{Count: &limit}}
	if _, zoned := shape.Labels[corev1.LabelTopologyZone]; zoned {
		driver.TopologyKeys = []string{corev1.LabelTopologyZone}
	}
	if err := k.addDriver(ctx, name, driver); err != nil {
		return err
	}
	time.Sleep(driverHeadStart)
	return editNode(ctx, k.client, name, func(node *corev1.Node) { untaint(node, driverTaint(plugin)) })
}

func (k *Kubelet) addDriver(ctx context.Context, name string, driver storagev1.CSINodeDriver) error {
	csiNodes := k.client.StorageV1().CSINodes()
	return retry.RetryOnConflict(conflictBackoff, func() error {
		csiNode, err := csiNodes.Get(ctx, name, metav1.GetOptions{})
		if err != nil || slices.ContainsFunc(csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool { return d.Name == driver.Name }) {
			return err
		}
		csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, driver)
		_, err = csiNodes.Update(ctx, csiNode, metav1.UpdateOptions{})
		return err
	})
}
