package gang

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/provision"
)

// memberToleration matches no taint. It gives each set's pods classes of their own in the
// simulation, so that places are counted, and remembered across loops, set by set.
const memberToleration = "tandem.autoscaling/gang"

// ID is the Gang of a gang's pods in Result.Pods.
func ID(kind plan.GangKind, name string) string { return string(kind) + "/" + name }

func (s *set) id() string { return ID(s.report.Kind, s.report.Name) }

func (s *set) priority() int32 {
	highest := int32(math.MinInt32)
	for _, pod := range s.pods {
		highest = max(highest, corehelpers.PodPriority(pod.Pod))
	}
	return highest
}

// podsIn returns the set's pods as growth is to see them, kept to one domain if it has a topology key.
func (s *set) podsIn(domain string) []demand.Pod {
	pods, id := make([]demand.Pod, len(s.pods)), s.id()
	for i, pod := range s.pods {
		pod.Pod, pod.Gang, pod.BookedUntil = new(*pod.Pod), id, s.bookedUntil
		pod.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), corev1.Toleration{Key: memberToleration, Value: id})
		if own, selects := pod.Spec.NodeSelector[s.key]; s.key != "" && !selects {
			selector := map[string]string{s.key: domain}
			maps.Copy(selector, pod.Spec.NodeSelector)
			pod.Spec.NodeSelector = selector
		} else if s.key != "" && own != domain {
			// No node can suit both, as none can suit an empty term.
			pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}},
			}}
		}
		pods[i] = pod
	}
	return pods
}

// count is how many of the placements go towards the set's need.
func (s *set) count(placed []provision.Placement) (n int) {
	for _, p := range placed {
		if p.Pod.Urgency == demand.Needed && (p.Slot.Offer == nil || s.key == "" || isCertain(p.Slot.Offer.Group, s.key)) {
			n++
		}
	}
	return n
}

// take removes from the other pods those to which keyOf gives a key, and returns them by that key.
func (p *planner) take(keyOf func(demand.Pod) string) map[string][]demand.Pod {
	if !slices.ContainsFunc(p.others, func(pod demand.Pod) bool { return keyOf(pod) != "" }) {
		return nil
	}
	taken := map[string][]demand.Pod{}
	p.others = slices.DeleteFunc(slices.Clone(p.others), func(pod demand.Pod) bool {
		key := keyOf(pod)
		if key != "" {
			taken[key] = append(taken[key], pod)
		}
		return key != ""
	})
	return taken
}

// overlooked returns the pods of a namespace that the scheduler is trying to place, and that are not among some
// of the demand's: they are too young to cause an order, expendable, or another scheduler's.
func (p *planner) overlooked(namespace string, known []demand.Pod, wanted func(*corev1.Pod) bool) (pods []demand.Pod) {
	names := make(map[string]bool, len(known))
	for _, pod := range known {
		names[pod.Name] = true
	}
	for _, pod := range cluster.InNamespace(p.State.Pods, namespace) {
		waits := pod.Spec.NodeName == "" && pod.Status.NominatedNodeName == "" && len(pod.Spec.SchedulingGates) == 0 && cluster.Active(pod)
		if waits && !names[pod.Name] && wanted(pod) {
			pods = append(pods, demand.NewPod(pod, plan.OriginPending, p.Index.Owner(pod)))
		}
	}
	return pods
}

func needed(pods []demand.Pod) (n int) {
	for _, pod := range pods {
		if pod.Urgency == demand.Needed {
			n++
		}
	}
	return n
}

// orderingNothing returns the pods, for none of which a node may be ordered.
func orderingNothing(pods []demand.Pod) []demand.Pod {
	pods = slices.Clone(pods)
	for i := range pods {
		pods[i].MayOrder = false
	}
	return pods
}

func keyOf(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
