package cluster

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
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
	KindRollout               = "Rollout"
	KindCronJob               = "CronJob"
	KindScaledJob             = "ScaledJob"
)

// controllerKind is a kind of controller that a State lists.
type controllerKind struct {
	name, apiVersion string
	// scalable kinds may be an autoscaler's target.
	scalable bool
	// nests marks the kinds that their own controller speaks for. Whatever controls
	// any other is an operator, which autoscalers do not see through.
	nests bool
	// custom kinds may be absent from a State though the cluster has them.
	custom bool
}

var controllerKinds = []controllerKind{
	{name: KindDeployment, apiVersion: "apps/v1", scalable: true},
	{name: KindReplicaSet, apiVersion: "apps/v1", scalable: true, nests: true},
	{name: KindStatefulSet, apiVersion: "apps/v1", scalable: true},
	{name: KindDaemonSet, apiVersion: "apps/v1"},
	{name: KindJob, apiVersion: "batch/v1", nests: true},
	{name: KindReplicationController, apiVersion: "v1", scalable: true, nests: true},
	{name: KindRollout, apiVersion: "argoproj.io/v1alpha1", scalable: true, custom: true},
	{name: KindCronJob, apiVersion: "batch/v1"},
	{name: KindScaledJob, apiVersion: "keda.sh/v1alpha1", custom: true},
}

// alwaysListed reports whether a State has every autoscaler's target of this kind.
func (k controllerKind) alwaysListed() bool { return k.scalable && !k.custom }

// Workload is a controller of pods. One that is only named by an owner reference,
// as a custom resource or an unreadable Deployment is, has no Object, Meta or Template.
type Workload struct {
	Namespace, Kind, Name string

	Object   metav1.Object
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

	ref ref
	// label is what String has returned.
	label    string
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
	for _, o := range InNamespace(s.Rollouts, ns.name) {
		template, selector := o.Spec.Template, o.Spec.Selector
		if source := o.Spec.WorkloadRef; source != nil {
			template = nil
			if w := ns.workloads[refTo(source.APIVersion, source.Kind, source.Name)]; w != nil {
				template, selector = w.Template, cmp.Or(selector, w.selector)
			} else if stored, found := Find(s.PodTemplates, ns.name, source.Name); found && source.Kind == "PodTemplate" {
				template = &stored.Template
			}
		}
		ns.add(KindRollout, o, &o.ObjectMeta, template, selector).scale = scale{wanted: o.Spec.Replicas, present: o.Status.HPAReplicas, ready: o.Status.ReadyReplicas}
	}
	for _, o := range InNamespace(s.CronJobs, ns.name) {
		ns.add(KindCronJob, o, &o.ObjectMeta, &o.Spec.JobTemplate.Spec.Template, &metav1.LabelSelector{})
	}
	for _, o := range InNamespace(s.ScaledJobs, ns.name) {
		ns.add(KindScaledJob, o, &o.ObjectMeta, &o.Spec.JobTargetRef.Template, &metav1.LabelSelector{})
	}
}

// controllerNamespaces has each namespace with a controller or a pod at least once.
func (s *State) controllerNamespaces() []string {
	return slices.Concat(namespacesOf(s.Deployments), namespacesOf(s.ReplicaSets), namespacesOf(s.StatefulSets), namespacesOf(s.DaemonSets),
		namespacesOf(s.Jobs), namespacesOf(s.ReplicationControllers), namespacesOf(s.Rollouts), namespacesOf(s.CronJobs), namespacesOf(s.ScaledJobs),
		namespacesOf(s.Pods))
}

func namespacesOf[T Named](list []T) []string {
	var names []string
	for len(list) > 0 {
		name := list[0].GetNamespace()
		names, list = append(names, name), list[max(1, len(InNamespace(list, name))):]
	}
	return names
}

// String is KIND/NAME, as reports name an owner.
func (w *Workload) String() string {
	if w.label == "" {
		w.label = w.Kind + "/" + w.Name
	}
	return w.label
}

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
	return w.Template != nil && w.Kind != KindDaemonSet && (w.Parent == nil || !w.Parent.ref.listedAs().scalable || w.Parent.Template == nil)
}

// Replicas is how many pods the workload wants to have running, and 0 if that is unknown.
func (w *Workload) Replicas() int {
	switch o := w.Object.(type) {
	case *batchv1.Job:
		return jobReplicas(o, w.Pods)
	case *ScaledJob:
		return o.podsOf(o.Spec.Min())
	}
	if w.Object == nil || !w.ref.listedAs().scalable {
		return 0
	}
	return max(0, int(ptr.Deref(w.scale.wanted, 1)))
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
