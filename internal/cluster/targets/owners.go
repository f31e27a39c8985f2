package targets

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tandem/tandem/hpa"
)

// maxOwnerDepth ends the walk up a cycle of owners.
const maxOwnerDepth = 8

// owners yields the chain of an object's owners, and whether each is listed. It ends at the first that is not.
func (ns *namespace) owners(object *metav1.ObjectMeta) func(yield func(ref, bool) bool) {
	return func(yield func(ref, bool) bool) {
		for depth := 0; depth < maxOwnerDepth && len(object.OwnerReferences) > 0; depth++ {
			reference := cmp.Or(metav1.GetControllerOfNoCopy(object), &object.OwnerReferences[0])
			owner := refTo(reference.APIVersion, reference.Kind, reference.Name)
			w, listed := ns.workloads[owner]
			if !yield(owner, listed) || !listed {
				return
			}
			object = w.meta
		}
	}
}

// foreign gives the pods that are known not to belong to target. If any pod's
// owners cannot be followed it gives none, so that the selector decides.
func (ns *namespace) foreign(pods []*corev1.Pod, target ref) []*corev1.Pod {
	var foreign []*corev1.Pod
	for _, pod := range pods {
		owned, known := ns.owns(target, pod)
		if !known {
			return nil
		}
		if !owned {
			foreign = append(foreign, pod)
		}
	}
	return foreign
}

func (ns *namespace) owns(target ref, pod *corev1.Pod) (owned, known bool) {
	for owner, listed := range ns.owners(&pod.ObjectMeta) {
		if owner == target {
			return true, true
		}
		if !listed {
			// Built-in workloads own nothing but pods and ReplicaSets.
			return false, target.builtIn() && owner.kind != "ReplicaSet"
		}
	}
	return false, true
}

// ownedBy gives the pods of an owner of a kind that a State does not list.
func (ns *namespace) ownedBy(target ref) []*corev1.Pod {
	if target.builtIn() {
		return nil
	}
	if ns.byOwner == nil {
		ns.byOwner = map[ref][]*corev1.Pod{}
		for _, pod := range ns.pods {
			for owner, listed := range ns.owners(&pod.ObjectMeta) {
				if !listed {
					ns.byOwner[owner] = append(ns.byOwner[owner], pod)
				}
			}
		}
	}
	return ns.byOwner[target]
}

// inferred stands in for a scale subresource, which a dump of a cluster does not hold.
func inferred(a *hpa.Autoscaler, pods []*corev1.Pod) hpa.Target {
	t := hpa.Target{Pods: pods}
	common := labels.Set(maps.Clone(pods[0].Labels))
	for _, pod := range pods {
		maps.DeleteFunc(common, func(key, value string) bool { return pod.Labels[key] != value })
		if pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			t.StatusReplicas++
		}
	}
	t.Replicas, t.Selector = cmp.Or(a.Status.DesiredReplicas, t.StatusReplicas), common.String()
	return t
}
