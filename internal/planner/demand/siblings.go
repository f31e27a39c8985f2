package demand

import (
	"iter"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

const (
	// kueueLabel marks a pod that Kueue gated when it was created.
	kueueLabel            = "kueue.x-k8s.io/managed"
	vpaObservedAnnotation = "vpaObservedContainers"
)

// learnFromSiblings gives a pod made from a template what webhooks gave the pods before it.
func (w *Workloads) learnFromSiblings(proto *prototype, wl *cluster.Workload) {
	spec := &proto.pod.Spec
	sibling := newestActive(w.podsOfThisTemplate(wl))
	if sibling != nil && hasContainersOf(&sibling.Spec, spec) {
		learnInjections(spec, &sibling.Spec)
		// A sidecar that is injected after the VPA's webhook has run keeps its size.
		if seen, annotated := sibling.Annotations[vpaObservedAnnotation]; annotated {
			fillAbsent(&proto.pod.Annotations, map[string]string{vpaObservedAnnotation: seen})
		}
		second := newestActive(func(yield func(*corev1.Pod) bool) {
			w.podsOfThisTemplate(wl)(func(pod *corev1.Pod) bool { return pod == sibling || yield(pod) })
		})
		learnPlacement(spec, &wl.Template.Spec, sibling, second)
	}
	// Schedulers and gates go by namespace or label, so an older revision's pod shows them too.
	if sibling == nil && wl.Kind != cluster.KindDaemonSet {
		sibling = newestActive(wl.Top().AllPods())
	}
	if sibling == nil || w.state.IsUnapplied(sibling) {
		return
	}
	made := w.ControllerOf(sibling).Template
	if made == nil {
		return
	}
	if name := schedulerOf(&sibling.Spec); name != schedulerOf(&made.Spec) && schedulerOf(spec) == schedulerOf(&made.Spec) && name != corev1.DefaultSchedulerName {
		spec.SchedulerName, proto.redirected = name, true
	}
	proto.gated = len(sibling.Spec.SchedulingGates) > len(made.Spec.SchedulingGates) || sibling.Labels[kueueLabel] == "true"
	if node, bound := cluster.Find(w.state.Nodes, "", sibling.Spec.NodeName); bound && proto.redirected {
		proto.virtual = cluster.IsVirtual(node)
	}
}

// podsOfThisTemplate yields the pods that an API server is known to have made from the present
// template. For a maker of Jobs, the last Jobs' pods are the best that there is.
func (w *Workloads) podsOfThisTemplate(wl *cluster.Workload) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		set, ordinal := wl.Object.(*appsv1.StatefulSet)
		if !ordinal && wl.Kind != cluster.KindReplicaSet && wl.Kind != cluster.KindJob && !wl.MakesJobs() {
			return
		}
		for pod := range wl.AllPods() {
			same := !ordinal || set.Status.UpdateRevision != "" && pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
			if same && !w.state.IsUnapplied(pod) && !yield(pod) {
				return
			}
		}
	}
}

func hasContainersOf(sibling, spec *corev1.PodSpec) bool {
	return !slices.ContainsFunc(spec.Containers, func(c corev1.Container) bool { return containerNamed(sibling.Containers, c.Name) == nil })
}

// learnInjections adds what webhooks and unreadable LimitRanges gave a sibling:
// sidecars, default requests and tolerations.
func learnInjections(spec, sibling *corev1.PodSpec) {
	learn := func(containers, seen []corev1.Container) []corev1.Container {
		for i := range seen {
			if own := containerNamed(containers, seen[i].Name); own != nil {
				fillAbsent(&own.Resources.Requests, seen[i].Resources.Requests)
				fillAbsent(&own.Resources.Limits, seen[i].Resources.Limits)
			} else {
				containers = append(containers, seen[i])
			}
		}
		return containers
	}
	spec.InitContainers = learn(spec.InitContainers, sibling.InitContainers)
	spec.Containers = learn(spec.Containers, sibling.Containers)
	// Tandem's own tolerations are for one pod alone.
	addTolerations(spec, slices.DeleteFunc(slices.Clone(sibling.Tolerations), func(t corev1.Toleration) bool { return strings.HasPrefix(t.Key, hpa.Group+"/") }))
}

// learnPlacement takes the rules on which the two newest pods agree, since some
// webhooks give each pod a place of its own. The second may be nil.
func learnPlacement(spec, template *corev1.PodSpec, newest, second *corev1.Pod) {
	if second == nil {
		second = newest
	}
	a, b := &newest.Spec, &second.Spec
	for key, value := range a.NodeSelector {
		if key != corev1.LabelHostname && b.NodeSelector[key] == value {
			fillAbsent(&spec.NodeSelector, map[string]string{key: value})
		}
	}
	if a.Affinity != nil && !equality.Semantic.DeepEqual(a.Affinity, template.Affinity) && !pinsToHost(a.Affinity) && equality.Semantic.DeepEqual(a.Affinity, b.Affinity) {
		spec.Affinity = a.Affinity
	}
	if len(a.TopologySpreadConstraints) > len(spec.TopologySpreadConstraints) && equality.Semantic.DeepEqual(a.TopologySpreadConstraints, b.TopologySpreadConstraints) {
		spec.TopologySpreadConstraints = a.TopologySpreadConstraints
	}
}

func pinsToHost(affinity *corev1.Affinity) bool {
	if affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return false
	}
	return slices.ContainsFunc(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
		return len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == corev1.LabelHostname && r.Operator == corev1.NodeSelectorOpIn
		})
	})
}

func newestActive(pods iter.Seq[*corev1.Pod]) *corev1.Pod {
	var newest *corev1.Pod
	for pod := range pods {
		if cluster.Active(pod) && (newest == nil || pod.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = pod
		}
	}
	return newest
}
