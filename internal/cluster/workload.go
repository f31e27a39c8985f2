package cluster

import (
	"iter"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// The kinds of controller that a State lists.
const (
	KindDeployment            = "Deployment"
	KindReplicaSet            = "ReplicaSet"
	KindStatefulSet           = "StatefulSet"
	KindDaemonSet             = "DaemonSet"
	KindJob                   = "Job"
	KindReplicationController = "ReplicationController"
)

// controllerKind is a kind of controller that a State lists.
type controllerKind struct {
	name, apiVersion string
	// scalable kinds may be an autoscaler's target.
	scalable bool
	// nests marks the kinds that their own controller speaks for. Whatever controls
	// any other is an operator, which autoscalers do not see through.
	nests bool
}

var controllerKinds = []controllerKind{
	{name: KindDeployment, apiVersion: "apps/v1", scalable: true},
	{name: KindReplicaSet, apiVersion: "apps/v1", scalable: true, nests: true},
	{name: KindStatefulSet, apiVersion: "apps/v1", scalable: true},
	{name: KindDaemonSet, apiVersion: "apps/v1"},
	{name: KindJob, apiVersion: "batch/v1", nests: true},
	{name: KindReplicationController, apiVersion: "v1", scalable: true, nests: true},
}

// Workload is a controller of pods. One that is only named by an owner reference,
// as a custom resource or an unreadable Deployment is, has no Object, Meta or Template.
type Workload struct {
	Namespace, Kind, Name string

	Object   runtime.Object
	Meta     *metav1.ObjectMeta
	Template *corev1.PodTemplateSpec

	// Controller is what controls this workload, if anything does.
	Controller *Workload
	// Parent is the workload that speaks for this one, as a Deployment does for its
	// ReplicaSets. That tree is at most two deep.
	Parent   *Workload
	Children []*Workload
	// Operates is the first Deployment or StatefulSet that an operator's resource controls.
	Operates *Workload
	// Pods are those it controls directly, finished ones included.
	Pods []*corev1.Pod

	ref      ref
	selector *metav1.LabelSelector
	scale    scale
}

// scale is what the controllers with replicas have in common.
type scale struct {
	wanted         *int32
	present, ready int32
	observed       int64
}

func (ns *namespace) addControllers() {
	s := ns.state
	for _, o := range InNamespace(s.Deployments, ns.name) {
		ns.add(KindDeployment, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector).scale = scale{o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas, o.Status.ObservedGeneration}
	}
	for _, o := range InNamespace(s.ReplicaSets, ns.name) {
		ns.add(KindReplicaSet, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector).scale = scale{o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas, o.Status.ObservedGeneration}
	}
	for _, o := range InNamespace(s.StatefulSets, ns.name) {
		ns.add(KindStatefulSet, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector).scale = scale{o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas, o.Status.ObservedGeneration}
	}
	for _, o := range InNamespace(s.DaemonSets, ns.name) {
		ns.add(KindDaemonSet, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range InNamespace(s.Jobs, ns.name) {
		ns.add(KindJob, o, &o.ObjectMeta, &o.Spec.Template, o.Spec.Selector)
	}
	for _, o := range InNamespace(s.ReplicationControllers, ns.name) {
		selector := &metav1.LabelSelector{MatchLabels: o.Spec.Selector}
		ns.add(KindReplicationController, o, &o.ObjectMeta, o.Spec.Template, selector).scale = scale{o.Spec.Replicas, o.Status.Replicas, o.Status.ReadyReplicas, o.Status.ObservedGeneration}
	}
}

// controllerNamespaces has each namespace with a controller or a pod at least once.
func (s *State) controllerNamespaces() []string {
	return slices.Concat(namespacesOf(s.Deployments), namespacesOf(s.ReplicaSets), namespacesOf(s.StatefulSets), namespacesOf(s.DaemonSets),
		namespacesOf(s.Jobs), namespacesOf(s.ReplicationControllers), namespacesOf(s.Pods))
}

func namespacesOf[T Named](list []T) []string {
	var names []string
	for _, object := range list {
		if name := object.GetNamespace(); len(names) == 0 || names[len(names)-1] != name {
			names = append(names, name)
		}
	}
	return names
}

// String is KIND/NAME, as reports name an owner.
func (w *Workload) String() string { return w.Kind + "/" + w.Name }

// Key is NAMESPACE/NAME.
func (w *Workload) Key() string { return w.Namespace + "/" + w.Name }

// Reference is what a pod of a listed workload names it by.
func (w *Workload) Reference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: w.ref.listedAs().apiVersion, Kind: w.Kind, Name: w.Name, UID: w.Meta.UID, Controller: new(true)}
}

// Top is the workload's Parent, or else itself.
func (w *Workload) Top() *Workload {
	if w.Parent != nil {
		return w.Parent
	}
	return w
}

// Deleting reports whether the workload or its Parent is being deleted.
func (w *Workload) Deleting() bool {
	return w.Meta != nil && w.Meta.DeletionTimestamp != nil || w.Parent != nil && w.Parent.Deleting()
}

// AllPods yields the workload's own pods and its children's.
func (w *Workload) AllPods() iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for _, pod := range w.Pods {
			if !yield(pod) {
				return
			}
		}
		for _, child := range w.Children {
			for _, pod := range child.Pods {
				if !yield(pod) {
					return
				}
			}
		}
	}
}

// ActivePods counts the active ones among AllPods.
func (w *Workload) ActivePods() int {
	count := 0
	for pod := range w.AllPods() {
		if Active(pod) {
			count++
		}
	}
	return count
}

// AnswersForPods reports whether the workload's replicas say how many pods there should be. It
// is false for a ReplicaSet whose Deployment does, so that their pods count once.
func (w *Workload) AnswersForPods() bool {
	return w.Template != nil && w.Kind != KindDaemonSet && (w.Parent == nil || !w.Parent.ref.listedAs().scalable || w.Parent.Object == nil)
}

// Replicas is how many pods the workload wants to have running, and 0 if that is unknown.
func (w *Workload) Replicas() int {
	if job, ok := w.Object.(*batchv1.Job); ok {
		return jobReplicas(job, w.Pods)
	}
	if w.Object == nil || !w.ref.listedAs().scalable {
		return 0
	}
	return max(0, int(ptr.Deref(w.scale.wanted, 1)))
}

func jobReplicas(job *batchv1.Job, pods []*corev1.Pod) int {
	ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		ending := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget}
		return c.Status == corev1.ConditionTrue && slices.Contains(ending, c.Type)
	})
	elsewhere := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	exhausted := job.Spec.BackoffLimit != nil && job.Status.Failed > *job.Spec.BackoffLimit
	if ended || elsewhere || exhausted || job.Status.CompletionTime != nil || ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	succeeded, running := 0, 0
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded {
			succeeded++
		} else if Active(pod) {
			running++
		}
	}
	// The status lags the pods, and pods may be gone or left out of the input.
	succeeded = max(succeeded, int(job.Status.Succeeded))
	parallelism := int(ptr.Deref(job.Spec.Parallelism, 1))
	switch {
	case job.Spec.Completions != nil:
		return max(0, min(parallelism, int(*job.Spec.Completions)-succeeded))
	case succeeded > 0:
		return running // The first success of a work queue means that it is empty.
	default:
		return max(0, parallelism)
	}
}

// PodSelector selects nothing if the workload's selector is empty or invalid.
func (w *Workload) PodSelector() labels.Selector {
	given := w.selector
	if given == nil && w.Template != nil {
		given = &metav1.LabelSelector{MatchLabels: w.Template.Labels}
	}
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil || selector.Empty() {
		return labels.Nothing()
	}
	return selector
}

func (w *Workload) podLabels() labels.Set {
	if w.Template != nil {
		return w.Template.Labels
	}
	if len(w.Pods) > 0 {
		return w.Pods[0].Labels
	}
	return nil
}

// deploymentName is what a ReplicaSet's name and its pod's hash say its Deployment is called.
func deploymentName(replicaSet string, pod *corev1.Pod) (name string, found bool) {
	hash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	name, found = strings.CutSuffix(replicaSet, "-"+hash)
	return name, found && hash != ""
}
