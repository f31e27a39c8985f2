package cluster

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ref names a controller within a namespace.
type ref struct {
	kind, name string
	// rank is the kind's place in controllerKinds, and the length of that for a custom
	// kind, which may share its name with a listed one.
	rank int
}

func refTo(apiVersion, kind, name string) ref {
	group := groupOf(apiVersion)
	for rank, listed := range controllerKinds {
		// Old manifests give these kinds no group, or the one that they once had.
		if listed.name == kind && (group == "" || group == "extensions" || group == groupOf(listed.apiVersion)) {
			return ref{kind, name, rank}
		}
	}
	return ref{kind, name, len(controllerKinds)}
}

func groupOf(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

// listedAs is the zero value for a custom kind.
func (r ref) listedAs() controllerKind {
	if r.rank < len(controllerKinds) {
		return controllerKinds[r.rank]
	}
	return controllerKind{}
}

// Workloads returns every controller by kind, namespace and name, and last those that the State does not list.
func (x *Index) Workloads() []*Workload {
	if x.workloads == nil {
		x.workloads = []*Workload{}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(x.state.controllerNamespaces()))) {
			x.workloads = append(x.workloads, x.owners(name).ordered...)
		}
		rank := func(w *Workload) int {
			if w.Object == nil {
				return len(controllerKinds)
			}
			return w.ref.rank
		}
		slices.SortStableFunc(x.workloads, func(a, b *Workload) int { return cmp.Compare(rank(a), rank(b)) })
	}
	return x.workloads
}

// Workload is nil if the State neither lists the controller nor has anything that names it.
// The apiVersion may be empty for a kind that a State lists.
func (x *Index) Workload(namespace, apiVersion, kind, name string) *Workload {
	return x.owners(namespace).workloads[refTo(apiVersion, kind, name)]
}

// ControllerOf is nil for a bare pod. The pod need not be in the State.
func (x *Index) ControllerOf(pod *corev1.Pod) *Workload {
	return x.owners(pod.Namespace).controllerOf(pod)
}

// Owner is the pod's top controller as KIND/NAME, and empty for a bare pod.
func (x *Index) Owner(pod *corev1.Pod) string {
	if w := x.ControllerOf(pod); w != nil {
		return w.Top().String()
	}
	return ""
}

// TiedToNode is BelongsToNode, and also knows the ownerless pods that a DaemonSet selects.
func (x *Index) TiedToNode(pod *corev1.Pod) bool {
	if metav1.GetControllerOfNoCopy(pod) == nil {
		if w := x.ControllerOf(pod); w != nil && w.Kind == KindDaemonSet {
			return true
		}
	}
	return BelongsToNode(pod)
}

// ControllerMissing reports whether the pod names a built-in controller that does not
// exist. Input that has no object of the kind says nothing about this one.
func (x *Index) ControllerMissing(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return false
	}
	named := refTo(owner.APIVersion, owner.Kind, owner.Name)
	if w := x.owners(pod.Namespace).workloads[named]; w != nil && (w.Object != nil || w.Top().Object != nil) {
		return false
	}
	switch s := x.state; named.listedAs().name {
	case KindReplicaSet:
		return len(s.ReplicaSets) > 0
	case KindReplicationController:
		return len(s.ReplicationControllers) > 0
	case KindStatefulSet:
		return len(s.StatefulSets) > 0
	case KindJob:
		return len(s.Jobs) > 0
	}
	return false
}

func (x *Index) owners(name string) *namespace { return x.namespace(name).withOwners() }

func (ns *namespace) withOwners() *namespace {
	if ns.workloads == nil {
		ns.workloads = map[ref]*Workload{}
		ns.addControllers()
		ns.linkOwners()
		ns.adoptReplicaSets()
		ns.adoptPods()
	}
	return ns
}

func (ns *namespace) controllerOf(pod *corev1.Pod) *Workload {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return ns.referredTo(owner)
	}
	return ns.adopted[pod]
}

// referredTo is nil if the workload is unknown.
func (ns *namespace) referredTo(owner *metav1.OwnerReference) *Workload {
	if last := ns.latestRef; ns.latest == nil || last.Name != owner.Name || last.Kind != owner.Kind || last.APIVersion != owner.APIVersion {
		ns.latest, ns.latestRef = ns.workloads[refTo(owner.APIVersion, owner.Kind, owner.Name)], owner
	}
	return ns.latest
}

// named returns the workload, adding one without an object if it is unknown.
func (ns *namespace) named(key ref) *Workload {
	w := ns.workloads[key]
	if w == nil {
		w = &Workload{Namespace: ns.name, Kind: key.kind, Name: key.name, ref: key}
		ns.workloads[key] = w
		ns.ordered = append(ns.ordered, w)
	}
	return w
}

func (ns *namespace) add(kind string, object metav1.Object, meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec, selector *metav1.LabelSelector) *Workload {
	w := ns.named(refTo("", kind, meta.Name))
	w.Object, w.Meta, w.Template, w.selector = object, meta, template, selector
	return w
}

func (ns *namespace) linkOwners() {
	for _, w := range ns.ordered {
		if owner := metav1.GetControllerOfNoCopy(w.Meta); owner != nil {
			w.Controller = ns.named(refTo(owner.APIVersion, owner.Kind, owner.Name))
			link(w.Controller, w)
			if w.Controller.Operates == nil && (w.Kind == KindDeployment || w.Kind == KindStatefulSet) {
				w.Controller.Operates = w
			}
		}
	}
	for _, pod := range ns.pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			continue
		}
		w := ns.referredTo(owner)
		if w == nil {
			w = ns.named(refTo(owner.APIVersion, owner.Kind, owner.Name))
		}
		w.Pods = append(w.Pods, pod)
		// A dump may leave out ReplicaSets, whose names tell their Deployment's.
		if w.Object == nil && w.Kind == KindReplicaSet && w.Parent == nil {
			if name, found := deploymentName(w.Name, pod); found {
				link(ns.named(refTo("", KindDeployment, name)), w)
			}
		}
	}
}

// link ignores what would make a cycle or a third level.
func link(parent, child *Workload) {
	if child.ref.listedAs().nests && parent != child && parent.Parent == nil && child.Parent == nil && len(child.Children) == 0 {
		child.Parent = parent
		parent.Children = append(parent.Children, child)
	}
}

// adoptReplicaSets gives a ReplicaSet that names no owner to the Deployment that selects it.
func (ns *namespace) adoptReplicaSets() {
	var orphans []*Workload
	for _, w := range ns.ordered {
		if w.Kind == KindReplicaSet && w.Parent == nil {
			orphans = append(orphans, w)
		}
	}
	for _, w := range ns.ordered {
		if len(orphans) == 0 || w.Kind != KindDeployment && w.Kind != KindRollout || w.Object == nil || len(w.Children) > 0 {
			continue
		}
		selector := w.PodSelector()
		for _, orphan := range orphans {
			if selector.Matches(orphan.podLabels()) {
				link(w, orphan)
			}
		}
	}
}

// adoptPods gives a controller that no pod names the ownerless pods that it selects, as
// in input written by hand. Once any pod names it, a bare pod is just that.
func (ns *namespace) adoptPods() {
	if !slices.ContainsFunc(ns.pods, func(pod *corev1.Pod) bool { return metav1.GetControllerOfNoCopy(pod) == nil }) {
		return
	}
	ns.adopted = map[*corev1.Pod]*Workload{}
	for _, w := range ns.ordered {
		// A Deployment's old revisions select pods, but want none.
		if w.Object == nil || len(w.Pods) > 0 || len(w.Children) > 0 || w.Parent != nil && w.Replicas() == 0 {
			continue
		}
		for _, pod := range ns.selected(w.PodSelector()) {
			if ns.controllerOf(pod) == nil {
				ns.adopted[pod] = w
				w.Pods = append(w.Pods, pod)
			}
		}
	}
}
