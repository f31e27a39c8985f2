package demand

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/tandem/tandem/internal/cluster"
)

// growingChild is the ReplicaSet that the workload's next pod would belong to,
// and nil if that does not exist.
func growingChild(wl *cluster.Workload) *cluster.Workload {
	children := slices.DeleteFunc(slices.Clone(wl.Children), func(child *cluster.Workload) bool { return child.Template == nil })
	if len(children) == 0 || wl.MakesJobs() {
		return nil
	}
	slices.SortStableFunc(children, func(a, b *cluster.Workload) int {
		return cmp.Or(cmp.Compare(revisionOf(b), revisionOf(a)), b.Meta.CreationTimestamp.Compare(a.Meta.CreationTimestamp.Time))
	})
	first := func(test func(*cluster.Workload) bool) *cluster.Workload {
		if at := slices.IndexFunc(children, test); at >= 0 {
			return children[at]
		}
		return nil
	}
	// Revisions that stay side by side grow in proportion, so most new pods are the largest one's.
	largest := slices.MaxFunc(children, func(a, b *cluster.Workload) int { return cmp.Compare(a.Replicas(), b.Replicas()) })
	var current *cluster.Workload
	var paused, halted bool
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		current = first(func(child *cluster.Workload) bool { return sameButForHash(wl.Template, child.Template) })
		paused, halted = api.Spec.Paused, !progressing(wl)
	case *cluster.Rollout:
		// Argo adds labels and rules of its own to a ReplicaSet's template, so its status knows better.
		seen := api.Status.ObservedGeneration == strconv.FormatInt(api.Generation, 10)
		current = first(func(child *cluster.Workload) bool {
			return seen && hashOf(child) == api.Status.CurrentPodHash || wl.Template != nil && equality.Semantic.DeepEqual(&wl.Template.Spec, &child.Template.Spec)
		})
		if largest.Replicas() == 0 {
			largest = cmp.Or(first(func(child *cluster.Workload) bool { return hashOf(child) == api.Status.StableRS }), largest)
		}
		// A halt ends with a change of template.
		changed := api.Status.ObservedGeneration != "" && !seen
		paused, halted = api.Spec.Paused || wl.Template == nil || api.Halted() && !changed, api.Halted()
	default:
		if wl.Kind == cluster.KindDeployment {
			return cmp.Or(first(func(child *cluster.Workload) bool { return child.Replicas() > 0 }), largest)
		}
		return largest
	}
	if paused || halted && current != nil {
		return largest
	}
	return current
}

func revisionOf(wl *cluster.Workload) int {
	revision, _ := strconv.Atoi(cmp.Or(wl.Meta.Annotations["deployment.kubernetes.io/revision"], wl.Meta.Annotations["rollout.argoproj.io/revision"]))
	return revision
}

// hashOf names a ReplicaSet's revision, and is empty if neither a Deployment nor a Rollout made it.
func hashOf(set *cluster.Workload) string {
	return cmp.Or(set.Template.Labels[cluster.RolloutHashLabel], set.Template.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
}

func sameButForHash(a, b *corev1.PodTemplateSpec) bool {
	unhashed := func(template *corev1.PodTemplateSpec) map[string]string {
		labels := maps.Clone(template.Labels)
		delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return labels
	}
	return maps.Equal(unhashed(a), unhashed(b)) && maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(&a.Spec, &b.Spec)
}
