// Package worldtest is a small cluster and cloud in memory, for testing the
// controller under testing/synctest. Every call that a process makes can be
// delayed, lost or failed. Nothing here guards against the controller: the cloud
// enforces no bounds, so that a test sees what was really asked of it.
package worldtest

import (
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// Slots is how many workload pods a node holds. All pods and all nodes are of one size.
const Slots = 4

// World is guarded by one lock. Once a process or Run has started, use its fields
// and methods only inside Do or a hook. Objects are replaced, never modified.
type World struct {
	Nodes       []*corev1.Node
	Pods        []*corev1.Pod
	ConfigMaps  []*corev1.ConfigMap
	Attachments []*storagev1.VolumeAttachment
	Events      []*corev1.Event
	Autoscalers []*hpa.Autoscaler
	Lease       *coordinationv1.Lease
	DaemonSet   *appsv1.DaemonSet
	Workloads   []*Workload
	Groups      []*Group

	// Meddle decides a call's fate as it is sent. Nil lets every call through at once.
	Meddle func(Call) Fate
	// Before sees a write just before it takes effect.
	Before func(Call)
	// Writes lists the writes that were sent, whatever became of them.
	Writes []Call
	// Metric answers the external metrics API with a value and its age.
	Metric func() (value string, age time.Duration, found bool)
	// SchedulerLag is how long the scheduler goes on binding to a node after it is closed.
	SchedulerLag time.Duration

	mu        sync.Mutex
	serial    int
	processes []*Process
	closedAt  map[string]time.Time
}

// Workload is a ReplicaSet, with a PodDisruptionBudget if MinAvailable is positive.
type Workload struct {
	*appsv1.ReplicaSet
	MinAvailable int
	// StopTime is how long its pods take to end.
	StopTime time.Duration
}

// New returns an empty world.
func New() *World { return &World{closedAt: map[string]time.Time{}} }

// Do runs f under the world's lock.
func (w *World) Do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

// AddWorkload adds a ReplicaSet. Its pods come with the next step.
func (w *World) AddWorkload(name string, replicas int32) *Workload {
	set := fixture.ReplicaSet(name, replicas, fixture.Template("1", "1Gi"))
	workload := &Workload{ReplicaSet: fixture.State(set).ReplicaSets[0], StopTime: 2 * time.Second}
	w.Workloads = append(w.Workloads, workload)
	return workload
}

// AddDaemonSet adds a DaemonSet that tolerates every taint.
func (w *World) AddDaemonSet() {
	w.DaemonSet = fixture.State(fixture.DaemonSet("agent", fixture.Template("100m", "").Tolerate(""))).DaemonSets[0]
}

// Scale sets a workload's replicas.
func (w *World) Scale(workload *Workload, replicas int32) {
	workload.ReplicaSet = workload.DeepCopy()
	workload.Spec.Replicas = &replicas
	w.touch(workload.ReplicaSet)
}

// AddPod creates one of a workload's pods, on a node unless that is empty.
func (w *World) AddPod(workload *Workload, node string) *corev1.Pod {
	return w.addPod("ReplicaSet", workload.Name, &workload.Spec.Template, node)
}

func (w *World) addPod(kind, owner string, template *corev1.PodTemplateSpec, node string) *corev1.Pod {
	w.serial++
	pod := fixture.Pod(fmt.Sprintf("%s-%05d", owner, w.serial)).OwnedBy(kind, owner)
	copied := template.DeepCopy()
	pod.Labels, pod.Annotations, pod.Spec, pod.CreationTimestamp = copied.Labels, copied.Annotations, copied.Spec, metav1.Now()
	if node != "" {
		pod.On(node)
	}
	fixture.Insert(&w.Pods, pod.Obj())
	return pod.Pod
}

// Node returns the node of this name, or nil.
func (w *World) Node(name string) *corev1.Node { return find(w.Nodes, name) }

// Pod returns the pod of this name, or nil.
func (w *World) Pod(name string) *corev1.Pod { return find(w.Pods, name) }

// ConfigMap returns the ConfigMap of this name, or nil.
func (w *World) ConfigMap(name string) *corev1.ConfigMap { return find(w.ConfigMaps, name) }

// EditNode replaces a node with a changed copy.
func (w *World) EditNode(name string, change func(*corev1.Node)) {
	node := w.Node(name).DeepCopy()
	change(node)
	w.putNode(node)
}

// EditPod replaces a pod with a changed copy.
func (w *World) EditPod(name string, change func(*corev1.Pod)) {
	pod := w.Pod(name).DeepCopy()
	change(pod)
	fixture.Insert(&w.Pods, pod)
}

func (w *World) putNode(node *corev1.Node) {
	if old := w.Node(node.Name); old != nil && IsOpen(old) && !IsOpen(node) {
		w.closedAt[node.Name] = time.Now()
	}
	w.touch(node)
	fixture.Insert(&w.Nodes, node)
}

// Tenants returns the pods on a node, but for the DaemonSet's.
func (w *World) Tenants(node string) []*corev1.Pod {
	return w.podsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && !isDaemon(pod) })
}

// Running returns a workload's pods that have a node and are not stopping.
func (w *World) Running(workload *Workload) []*corev1.Pod {
	return slices.DeleteFunc(w.replicas(workload), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
}

// WorkloadOf returns a pod's workload, or nil.
func (w *World) WorkloadOf(pod *corev1.Pod) *Workload {
	for _, workload := range w.Workloads {
		if metav1.IsControlledBy(pod, workload) {
			return workload
		}
	}
	return nil
}

// Sent returns the writes of these verbs.
func (w *World) Sent(verbs ...Verb) []Call {
	return slices.DeleteFunc(slices.Clone(w.Writes), func(call Call) bool { return !slices.Contains(verbs, call.Verb) })
}

// IsOpen reports whether a node takes new pods.
func IsOpen(node *corev1.Node) bool {
	return !node.Spec.Unschedulable && node.Status.Conditions[0].Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule })
}

func (w *World) replicas(workload *Workload) []*corev1.Pod {
	return w.podsWhere(func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && metav1.IsControlledBy(pod, workload)
	})
}

func (w *World) podsWhere(wanted func(*corev1.Pod) bool) []*corev1.Pod {
	var pods []*corev1.Pod
	for _, pod := range w.Pods {
		if wanted(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func isDaemon(pod *corev1.Pod) bool {
	return len(pod.OwnerReferences) > 0 && pod.OwnerReferences[0].Kind == "DaemonSet"
}

func (w *World) touch(object metav1.Object) {
	w.serial++
	object.SetResourceVersion(strconv.Itoa(w.serial))
}

func find[T metav1.Object](list []T, name string) (found T) {
	if i := slices.IndexFunc(list, func(object T) bool { return object.GetName() == name }); i >= 0 {
		return list[i]
	}
	return found
}

func without[T metav1.Object](list []T, name string) []T {
	return slices.DeleteFunc(list, func(object T) bool { return object.GetName() == name })
}
