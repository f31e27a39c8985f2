// Package reference is a scheduler with no shortcuts, for tests. It shares none of
// the simulator's shortcuts: for each question it takes a new snapshot of the
// whole cluster and runs the framework's PreFilter and Filter afresh.
package reference

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"github.com/tandem/tandem/simulator"
)

var initMetrics = sync.OnceFunc(metrics.InitMetrics)

// Scheduler is a cluster under the default scheduler profile, without DRA devices.
type Scheduler struct {
	t         testing.TB
	ctx       context.Context
	framework framework.Framework
	informers informers.SharedInformerFactory
	snapshot  *currentSnapshot

	nodes []*corev1.Node
	pods  []*corev1.Pod
}

// currentSnapshot lets the plugins, which keep their lister, see each new snapshot.
type currentSnapshot struct{ fwk.SharedLister }

// noDevices serves the one thing that is asked of it for pods without claims.
type noDevices struct{ fwk.SharedDRAManager }

func (noDevices) DeviceClassResolver() fwk.DeviceClassResolver {
	return extendedresourcecache.NewExtendedResourceCache(logr.Discard())
}

// New returns the reference scheduler of a cluster. It lasts until the test ends.
func New(t testing.TB, cluster simulator.Cluster) *Scheduler {
	t.Helper()
	initMetrics()
	configuration, err := latest.Default()
	if err != nil {
		t.Fatal(err)
	}
	w := &Scheduler{
		t: t, ctx: klog.NewContext(t.Context(), logr.Discard()),
		informers: informers.NewSharedInformerFactory(nil, 0),
		snapshot:  &currentSnapshot{cache.NewEmptySnapshot()},
		nodes:     slices.Clone(cluster.Nodes),
	}
	core, storage := w.informers.Core().V1(), w.informers.Storage().V1()
	w.framework, err = runtime.NewFramework(w.ctx, plugins.NewInTreeRegistry(), &configuration.Profiles[0],
		runtime.WithInformerFactory(w.informers),
		runtime.WithSnapshotSharedLister(w.snapshot),
		runtime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(storage.CSINodes().Lister())),
		runtime.WithSharedDRAManager(noDevices{}),
		runtime.WithParallelism(1),
	)
	if err != nil {
		t.Fatal(err)
	}
	store(t, core.Namespaces().Informer(), cluster.Namespaces...)
	store(t, core.PersistentVolumes().Informer(), cluster.PersistentVolumes...)
	store(t, storage.StorageClasses().Informer(), cluster.StorageClasses...)
	store(t, storage.CSINodes().Informer(), cluster.CSINodes...)
	store(t, storage.CSIDrivers().Informer(), cluster.CSIDrivers...)
	store(t, storage.CSIStorageCapacities().Informer(), cluster.CSIStorageCapacities...)
	store(t, storage.VolumeAttachments().Informer(), cluster.VolumeAttachments...)
	w.AddClaims(cluster.PersistentVolumeClaims...)
	for _, pod := range cluster.Pods {
		if w.hasNode(pod.Spec.NodeName) {
			w.pods = append(w.pods, pod)
		}
	}
	return w
}

func store[T metav1.Object](t testing.TB, informer toolscache.SharedIndexInformer, objects ...T) {
	for _, object := range objects {
		if err := informer.GetStore().Add(object); err != nil {
			t.Fatal(err)
		}
	}
}

func (w *Scheduler) hasNode(name string) bool {
	return slices.ContainsFunc(w.nodes, func(n *corev1.Node) bool { return n.Name == name })
}

// AddClaims adds the claims of pods that do not exist yet.
func (w *Scheduler) AddClaims(claims ...*corev1.PersistentVolumeClaim) {
	store(w.t, w.informers.Core().V1().PersistentVolumeClaims().Informer(), claims...)
}

// AddNode adds a node with its pods, or replaces the node of that name and keeps its pods.
func (w *Scheduler) AddNode(m simulator.Machine) {
	w.nodes = append(slices.DeleteFunc(w.nodes, func(n *corev1.Node) bool { return n.Name == m.Node.Name }), m.Node)
	if m.CSINode != nil {
		store(w.t, w.informers.Storage().V1().CSINodes().Informer(), m.CSINode)
	}
	for _, pod := range m.Pods {
		w.bind(pod, m.Node.Name)
	}
}

// RemoveNode takes out a node and its pods.
func (w *Scheduler) RemoveNode(name string) {
	w.nodes = slices.DeleteFunc(w.nodes, func(n *corev1.Node) bool { return n.Name == name })
	w.pods = slices.DeleteFunc(w.pods, func(p *corev1.Pod) bool { return p.Spec.NodeName == name })
}

// RemovePod takes out the pod of that namespace and name.
func (w *Scheduler) RemovePod(pod *corev1.Pod) {
	w.pods = slices.DeleteFunc(w.pods, func(p *corev1.Pod) bool { return p.Namespace == pod.Namespace && p.Name == pod.Name })
}

// Check returns the scheduler's objection to the pod on the node, or nil.
func (w *Scheduler) Check(pod *corev1.Pod, node string) error {
	_, err := w.filter(pod, node)
	return err
}

// Place binds the pod to the node and reserves its volumes, unless the scheduler objects.
func (w *Scheduler) Place(pod *corev1.Pod, node string) error {
	state, err := w.filter(pod, node)
	if err != nil {
		return err
	}
	if status := w.framework.RunReservePluginsReserve(w.ctx, state, pod, node); !status.IsSuccess() {
		return status.AsError()
	}
	w.bind(pod, node)
	return nil
}

func (w *Scheduler) bind(pod *corev1.Pod, node string) {
	bound := pod.DeepCopy()
	bound.Spec.NodeName = node
	w.pods = append(w.pods, bound)
}

func (w *Scheduler) filter(pod *corev1.Pod, node string) (fwk.CycleState, error) {
	w.snapshot.SharedLister = cache.NewSnapshot(w.pods, w.nodes)
	info, err := w.snapshot.NodeInfos().Get(node)
	if err != nil {
		return nil, err
	}
	state := framework.NewCycleState()
	result, status, _ := w.framework.RunPreFilterPlugins(w.ctx, state, pod)
	if status.IsSuccess() && !result.AllNodes() && !result.NodeNames.Has(node) {
		return nil, fmt.Errorf("PreFilter rules out %s", node)
	}
	if status.IsSuccess() {
		status = w.framework.RunFilterPlugins(w.ctx, state, pod, info)
	}
	if !status.IsSuccess() {
		return nil, fmt.Errorf("%s: %s", status.Plugin(), status.Message())
	}
	return state, nil
}
