package cluster

import (
	"cmp"
	"fmt"
	"iter"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/hpa"
)

// maxOwnerDepth ends the walk up a cycle of owners.
const maxOwnerDepth = 8

// Targets gives the Target of each of the State's autoscalers, in their order.
func (x *Index) Targets() []hpa.Target {
	autoscalers := x.state.Autoscalers
	targets := make([]hpa.Target, len(autoscalers))
	for i, a := range autoscalers {
		targets[i] = x.owners(a.Namespace).resolve(a)
	}
	findRivals(autoscalers, targets)
	findOverlaps(autoscalers, targets)
	return targets
}

// AutoscalerInputs gives what hpa.Decide needs for each of the State's autoscalers, in their order.
func (x *Index) AutoscalerInputs() []hpa.Input {
	inputs := make([]hpa.Input, len(x.state.Autoscalers))
	for i, target := range x.Targets() {
		a := x.state.Autoscalers[i]
		inputs[i] = hpa.Input{Now: x.state.Now, Autoscaler: a, Target: target, Readings: x.state.Readings[a.Key()]}
	}
	return inputs
}

func targetOf(a *hpa.Autoscaler) ref {
	target := a.Spec.ScaleTargetRef
	return refTo(target.APIVersion, target.Kind, target.Name)
}

// TargetIsListed reports whether a's target is of a built-in kind, which a State always lists.
func TargetIsListed(a *hpa.Autoscaler) bool { return targetOf(a).listedAs().alwaysListed() }

// NeedsScale reports whether a's target is known only by an entry in State.Scales.
func (s *State) NeedsScale(a *hpa.Autoscaler) bool {
	target := targetOf(a)
	_, found := Find(s.Rollouts, a.Namespace, target.name)
	return !TargetIsListed(a) && (!found || target.listedAs().name != KindRollout)
}

// TargetKind is the kind of a's target.
func TargetKind(a *hpa.Autoscaler) schema.GroupKind {
	target := a.Spec.ScaleTargetRef
	return schema.GroupKind{Group: groupOf(cmp.Or(targetOf(a).listedAs().apiVersion, target.APIVersion)), Kind: target.Kind}
}

func (ns *namespace) resolve(a *hpa.Autoscaler) hpa.Target {
	var t hpa.Target
	var selector labels.Selector
	target := targetOf(a)
	if w := ns.workloads[target]; w != nil && w.Object != nil && target.listedAs().scalable {
		t, selector = w.target()
	} else if scale, found := ns.state.Scales[a.Key()]; found {
		t = hpa.Target{Error: scale.Error, Replicas: scale.Replicas, StatusReplicas: scale.StatusReplicas, Selector: scale.Selector, AssumedReady: scale.StatusReplicas}
	} else if pods := ns.ownedBy(target); len(pods) > 0 {
		return inferred(a, pods)
	} else {
		t.Error = fmt.Sprintf("%s %s was not found", target.kind, target.name)
	}
	if t.Error != "" {
		return hpa.Target{Error: t.Error}
	}
	// hpa.Decide reports an empty or invalid selector.
	if selector == nil {
		selector, _ = labels.Parse(t.Selector)
	}
	if selector != nil && t.Selector != "" && !selector.Empty() {
		t.Pods = ns.selected(selector)
	}
	t.Foreign = ns.foreign(t.Pods, target)
	return t
}

// target also returns the selector, unless that is known only as text.
func (w *Workload) target() (hpa.Target, labels.Selector) {
	t := hpa.Target{Replicas: ptr.Deref(w.scale.wanted, 1), StatusReplicas: w.scale.present, Template: w.Template}
	if w.scale.observed == 0 && w.scale.present == 0 {
		t.StatusReplicas = t.Replicas // No controller has seen it.
	}
	t.AssumedReady = cmp.Or(w.scale.ready, t.StatusReplicas)
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return hpa.Target{Error: fmt.Sprintf("the selector of %s is invalid: %v", w.Name, err)}, nil
	}
	t.Selector = selector.String()
	if rollout, ok := w.Object.(*Rollout); ok && rollout.Status.Selector != "" {
		t.Selector, selector = rollout.Status.Selector, nil
	}
	return t, selector
}

// ownersOf yields the chain of an object's owners, and whether each is listed. It ends at the first that is not.
func (ns *namespace) ownersOf(object *metav1.ObjectMeta) iter.Seq2[ref, bool] {
	return func(yield func(ref, bool) bool) {
		for depth := 0; depth < maxOwnerDepth && len(object.OwnerReferences) > 0; depth++ {
			reference := cmp.Or(metav1.GetControllerOfNoCopy(object), &object.OwnerReferences[0])
			owner := refTo(reference.APIVersion, reference.Kind, reference.Name)
			w := ns.workloads[owner]
			if listed := w != nil && w.Object != nil; !yield(owner, listed) || !listed {
				return
			}
			object = w.Meta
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
	for owner, listed := range ns.ownersOf(&pod.ObjectMeta) {
		if owner == target {
			return true, true
		}
		if !listed {
			// Listed workloads own nothing but pods and ReplicaSets.
			return false, target.listedAs().scalable && owner.kind != KindReplicaSet
		}
	}
	return false, true
}

// ownedBy gives the pods of an owner of a kind that a State does not list.
func (ns *namespace) ownedBy(target ref) []*corev1.Pod {
	if target.listedAs().alwaysListed() {
		return nil
	}
	if ns.byUnlistedOwner == nil {
		ns.byUnlistedOwner = map[ref][]*corev1.Pod{}
		for _, pod := range ns.pods {
			for owner, listed := range ns.ownersOf(&pod.ObjectMeta) {
				if !listed {
					ns.byUnlistedOwner[owner] = append(ns.byUnlistedOwner[owner], pod)
				}
			}
		}
	}
	return ns.byUnlistedOwner[target]
}

// inferred stands in for a scale subresource, which a dump of a cluster does not hold.
func inferred(a *hpa.Autoscaler, pods []*corev1.Pod) hpa.Target {
	t := hpa.Target{Pods: pods}
	common := labels.Set(maps.Clone(pods[0].Labels))
	for _, pod := range pods {
		maps.DeleteFunc(common, func(key, value string) bool { return pod.Labels[key] != value })
		if Active(pod) {
			t.StatusReplicas++
		}
	}
	t.Replicas, t.Selector = cmp.Or(a.Status.DesiredReplicas, t.StatusReplicas), common.String()
	return t
}
