package targets

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

// ref names an object within a namespace.
type ref struct{ group, kind, name string }

func refTo(apiVersion, kind, name string) ref {
	r := ref{schema.FromAPIVersionAndKind(apiVersion, kind).Group, kind, name}
	// Old manifests give these kinds no group, or the one that they once had.
	if legacy := (ref{appsv1.GroupName, kind, name}); (r.group == "" || r.group == "extensions") && legacy.builtIn() {
		return legacy
	}
	return r
}

func targetOf(a *hpa.Autoscaler) ref {
	target := a.Spec.ScaleTargetRef
	return refTo(target.APIVersion, target.Kind, target.Name)
}

func (r ref) builtIn() bool {
	switch r.kind {
	case "Deployment", "ReplicaSet", "StatefulSet":
		return r.group == appsv1.GroupName
	case "ReplicationController":
		return r.group == corev1.GroupName
	}
	return false
}

// BuiltIn reports whether a's target is of a kind that a State lists. Any
// other target needs an entry in State.Scales.
func BuiltIn(a *hpa.Autoscaler) bool { return targetOf(a).builtIn() }

// GroupKind is the kind of a's target.
func GroupKind(a *hpa.Autoscaler) schema.GroupKind {
	target := targetOf(a)
	return schema.GroupKind{Group: target.group, Kind: target.kind}
}

// workload is what the built-in controllers have in common.
type workload struct {
	meta                          *metav1.ObjectMeta
	replicas                      *int32
	statusReplicas, readyReplicas int32
	observedGeneration            int64
	selector                      *metav1.LabelSelector
	template                      *corev1.PodTemplateSpec
}

// namespace indexes the objects of one namespace.
type namespace struct {
	workloads map[ref]workload
	podIndex
	// byOwner is built on first use.
	byOwner map[ref][]*corev1.Pod
}

func indexNamespaces(state *cluster.State) map[string]*namespace {
	namespaces := map[string]*namespace{}
	for _, a := range state.Autoscalers {
		if namespaces[a.Namespace] == nil {
			namespaces[a.Namespace] = &namespace{workloads: map[ref]workload{}}
		}
	}
	add := func(group, kind string, w workload) {
		if ns := namespaces[w.meta.Namespace]; ns != nil {
			ns.workloads[ref{group, kind, w.meta.Name}] = w
		}
	}
	for _, w := range state.Deployments {
		add(appsv1.GroupName, "Deployment", workload{&w.ObjectMeta, w.Spec.Replicas, w.Status.Replicas, w.Status.ReadyReplicas, w.Status.ObservedGeneration, w.Spec.Selector, &w.Spec.Template})
	}
	for _, w := range state.ReplicaSets {
		add(appsv1.GroupName, "ReplicaSet", workload{&w.ObjectMeta, w.Spec.Replicas, w.Status.Replicas, w.Status.ReadyReplicas, w.Status.ObservedGeneration, w.Spec.Selector, &w.Spec.Template})
	}
	for _, w := range state.StatefulSets {
		add(appsv1.GroupName, "StatefulSet", workload{&w.ObjectMeta, w.Spec.Replicas, w.Status.Replicas, w.Status.ReadyReplicas, w.Status.ObservedGeneration, w.Spec.Selector, &w.Spec.Template})
	}
	for _, w := range state.ReplicationControllers {
		selector := &metav1.LabelSelector{MatchLabels: w.Spec.Selector}
		add(corev1.GroupName, "ReplicationController", workload{&w.ObjectMeta, w.Spec.Replicas, w.Status.Replicas, w.Status.ReadyReplicas, w.Status.ObservedGeneration, selector, w.Spec.Template})
	}
	for _, w := range state.Jobs {
		add(batchv1.GroupName, "Job", workload{meta: &w.ObjectMeta})
	}
	for _, w := range state.DaemonSets {
		add(appsv1.GroupName, "DaemonSet", workload{meta: &w.ObjectMeta})
	}
	for _, pod := range state.Pods {
		if ns := namespaces[pod.Namespace]; ns != nil {
			ns.pods = append(ns.pods, pod)
		}
	}
	return namespaces
}

func (ns *namespace) resolve(a *hpa.Autoscaler, scales map[string]cluster.Scale) hpa.Target {
	var t hpa.Target
	target := targetOf(a)
	if w, found := ns.workloads[target]; found && target.builtIn() {
		t = w.target()
	} else if scale, found := scales[a.Key()]; found {
		t = hpa.Target{Error: scale.Error, Replicas: scale.Replicas, StatusReplicas: scale.StatusReplicas, Selector: scale.Selector, AssumedReady: scale.StatusReplicas}
	} else if pods := ns.ownedBy(target); len(pods) > 0 {
		return inferred(a, pods)
	} else {
		t.Error = fmt.Sprintf("%s %s was not found", target.kind, target.name)
	}
	if t.Error != "" {
		return hpa.Target{Error: t.Error}
	}
	t.Pods = ns.matching(t.Selector)
	t.Foreign = ns.foreign(t.Pods, target)
	return t
}

func (w workload) target() hpa.Target {
	t := hpa.Target{Replicas: ptr.Deref(w.replicas, 1), StatusReplicas: w.statusReplicas, Template: w.template}
	if w.observedGeneration == 0 && w.statusReplicas == 0 {
		// No controller has seen it: it was written by hand.
		t.StatusReplicas = t.Replicas
	}
	t.AssumedReady = cmp.Or(w.readyReplicas, t.StatusReplicas)
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return hpa.Target{Error: fmt.Sprintf("the selector of %s is invalid: %v", w.meta.Name, err)}
	}
	t.Selector = selector.String()
	return t
}
