package planner

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
)

// rollout is what controllers do about a change before any node is added or removed.
type rollout struct {
	*settler
	workloads *demand.Workloads
	dropped   sets.Set[*corev1.Pod]
	pods      []*corev1.Pod
	revisions []*appsv1.ReplicaSet
}

// rollOut gives the changed workloads' pods their new spec, each on its present node until the
// plugins say otherwise, and deletes the replicas that are no longer wanted. It returns the workloads
// whose pods are new. The pods that are lacking are left to the demand.
func (s *settler) rollOut(before *cluster.State) sets.Set[workloadKey] {
	state := s.state
	r := rollout{settler: s, workloads: demand.NewWorkloads(&state, s.config.Demand), dropped: sets.New[*corev1.Pod]()}
	s.state.Unapplied, s.capped = state.Unapplied.Clone(), map[workloadKey]bool{}
	ceilings, rescaled := r.ceilings(before)
	old, touched := cluster.NewIndex(before), sets.New[workloadKey]()
	for _, wl := range r.workloads.Workloads() {
		// A Job's pods keep their spec.
		if wl.Template == nil || wl.Parent != nil || wl.Kind == cluster.KindJob || wl.MakesJobs() {
			continue
		}
		was := old.Workload(wl.Namespace, wl.Reference().APIVersion, wl.Kind, wl.Name)
		if was == nil || was.Template == nil || was.Object == wl.Object && !rescaled.Has(wl) {
			continue
		}
		if ceiling, autoscaled := ceilings[wl]; autoscaled && wl.Replicas() > 0 {
			r.scaleIn(wl, ceiling)
			s.capped[workloadKey{wl.Namespace, wl.String()}] = wl.ActivePods() >= ceiling
		} else if wl.AnswersForPods() {
			r.scaleIn(wl, wl.Replicas())
		}
		if !equality.Semantic.DeepEqual(withoutImages(was.Template), withoutImages(wl.Template)) {
			touched.Insert(workloadKey{wl.Namespace, wl.String()})
			r.renew(wl, was.Template)
		}
	}
	s.state.Pods = edited(state.Pods, r.pods, r.dropped.Has)
	s.state.ReplicaSets = edited(state.ReplicaSets, r.revisions, nil)
	return touched
}

// ceilings returns each autoscaled workload's maxReplicas, and the workloads whose autoscaler the change touches.
func (r *rollout) ceilings(before *cluster.State) (map[*cluster.Workload]int, sets.Set[*cluster.Workload]) {
	ceilings, rescaled, unchanged := map[*cluster.Workload]int{}, sets.New[*cluster.Workload](), sets.New(before.Autoscalers...)
	for _, a := range r.state.Autoscalers {
		wl := targetIn(r.workloads.Index, a)
		if ceilings[wl] = max(ceilings[wl], int(a.Spec.MaxReplicas)); !unchanged.Has(a) {
			rescaled.Insert(wl)
		}
	}
	return ceilings, rescaled
}

// withoutImages leaves what bears on where a pod fits.
func withoutImages(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template = template.DeepCopy()
	for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range containers {
			containers[i].Image = ""
		}
	}
	return template
}

// scaleIn keeps the pods that have a node, and then those with the lowest ordinals.
func (r *rollout) scaleIn(wl *cluster.Workload, replicas int) {
	pods := slices.DeleteFunc(slices.Collect(wl.AllPods()), func(pod *corev1.Pod) bool { return !cluster.Active(pod) })
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(min(len(b.Spec.NodeName), 1)-min(len(a.Spec.NodeName), 1), len(a.Name)-len(b.Name), strings.Compare(a.Name, b.Name))
	})
	r.dropped.Insert(pods[min(replicas, len(pods)):]...)
}

func (r *rollout) renew(wl *cluster.Workload, old *corev1.PodTemplateSpec) {
	for _, child := range wl.Children {
		if set, ok := child.Object.(*appsv1.ReplicaSet); ok {
			renewed := *set
			renewed.Spec.Template = *wl.Template
			renewed.Spec.Template.Labels = labels.Merge(set.Spec.Template.Labels, wl.Template.Labels)
			r.revisions = append(r.revisions, &renewed)
		}
	}
	// New claims are made with new pods, and a DaemonSet's pods may now belong on other nodes.
	anew := wl.Kind == cluster.KindDaemonSet || !equality.Semantic.DeepEqual(old.Spec.Volumes, wl.Template.Spec.Volumes) ||
		!equality.Semantic.DeepEqual(old.Spec.ResourceClaims, wl.Template.Spec.ResourceClaims)
	if wl.Kind == cluster.KindDaemonSet {
		r.state.MarkUnapplied(wl.Meta)
	}
	next := r.workloads.NextPod(wl.Namespace, wl.Kind, wl.Name)
	if next != nil {
		sample := &corev1.Pod{Spec: old.Spec}
		for pod := range wl.AllPods() {
			if cluster.Active(pod) {
				sample = pod
			}
		}
		r.rebaseUtilization(wl, sample, successor(sample, next, old))
	}
	for pod := range wl.AllPods() {
		if anew || next == nil || pod.Spec.NodeName == "" {
			r.dropped.Insert(pod)
		} else if cluster.Active(pod) && !r.dropped.Has(pod) {
			r.pods = append(r.pods, r.running(successor(pod, next, old), pod.Spec.NodeName))
			r.unchecked.Insert(pod.UID)
		}
	}
}

// successor is a pod under its workload's next spec. It keeps its name, its claims, and the containers that a webhook gave it.
func successor(pod, next *corev1.Pod, old *corev1.PodTemplateSpec) *corev1.Pod {
	withInjected := func(next, running, declared []corev1.Container) []corev1.Container {
		for _, c := range running {
			if !slices.ContainsFunc(slices.Concat(declared, next), func(other corev1.Container) bool { return other.Name == c.Name }) {
				next = append(slices.Clip(next), c)
			}
		}
		return next
	}
	renewed := *pod
	renewed.Spec, renewed.Annotations = next.Spec, next.Annotations
	renewed.Spec.Volumes, renewed.Spec.ResourceClaims = pod.Spec.Volumes, pod.Spec.ResourceClaims
	renewed.Spec.Containers = withInjected(next.Spec.Containers, pod.Spec.Containers, old.Spec.Containers)
	renewed.Spec.InitContainers = withInjected(next.Spec.InitContainers, pod.Spec.InitContainers, old.Spec.InitContainers)
	own := maps.Clone(pod.Labels)
	maps.DeleteFunc(own, func(key, _ string) bool { return labels.Set(old.Labels).Has(key) })
	renewed.Labels = labels.Merge(next.Labels, own)
	return &renewed
}
