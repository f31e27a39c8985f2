package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
)

// addGrowingPods plans room for running pods that are about to be larger, by
// the VPA's updater or by a rollout.
func (c *collector) addGrowingPods() {
	frozen := frozenBudgets(c.state.PodDisruptionBudgets)
	for _, wl := range c.all {
		sizer, sized := c.sizerOf(wl)
		replicas := 0
		if sized {
			replicas = wl.activePods()
		}
		for _, pod := range wl.pods {
			resize, grows := hpa.ResizeNone, false
			if sized && pod.Spec.NodeName != "" && active(pod) {
				resize, grows = sizer.NextResize(pod, replicas, c.state.Now)
			}
			switch {
			case !grows || resize == hpa.ResizeInPlaceOnly:
				c.reportBlockedResize(pod)
			case c.canSupersede(pod) && !frozen.holds(pod):
				successor, claims := c.Recreate(pod)
				c.add(successor.as(plan.OriginResized), claims)
			}
		}
	}
	for _, wl := range c.all {
		c.addRolloutGrowth(wl)
	}
}

// canSupersede reports whether a pod is bound, has no successor yet and would get one.
func (c *collector) canSupersede(pod *corev1.Pod) bool {
	_, present := lookup(c.state.Nodes, "", pod.Spec.NodeName)
	return present && active(pod) && !c.superseded.Has(pod) && !c.expendable(&pod.Spec) && c.comesBack(pod)
}

func (c *collector) reportBlockedResize(pod *corev1.Pod) {
	if hpa.ResizeBlocked(pod) && active(pod) {
		c.report(plan.SeverityInfo, plan.ResizeBlocked, pod.Namespace+"/"+pod.Name,
			"evict the pod, or let a VerticalPodAutoscaler in mode InPlaceOrRecreate do so",
			"node %s has no room for the pod's in-place resize, and nothing will move the pod, so a new node would not help", pod.Spec.NodeName)
	}
}

// updaterReplaces reports whether the VPA's updater is about to evict a pending pod for a larger one.
func (w *Workloads) updaterReplaces(pod *corev1.Pod, wl *workload) bool {
	sizer, sized := w.sizerOf(wl)
	if !sized {
		return false
	}
	// The updater only compares the count with minReplicas, so the cheap upper bound serves.
	resize, grows := sizer.NextResize(pod, len(wl.pods), w.state.Now)
	return grows && resize == hpa.ResizeByEviction
}

// NextResize is what the VPA's updater is about to do to a pod, whichever way its size goes.
func (w *Workloads) NextResize(pod *corev1.Pod) hpa.Resize {
	wl := w.controllerOf(pod)
	sizer, sized := w.sizerOf(wl)
	if !sized {
		return hpa.ResizeNone
	}
	resize, _ := sizer.NextResize(pod, len(wl.pods), w.state.Now)
	return resize
}

// budgets holds the selectors of disruption budgets, by namespace.
type budgets map[string][]labels.Selector

// frozenBudgets allow no eviction even with every pod healthy. Room planned for
// their pods' successors would never be used.
func frozenBudgets(all []*policyv1.PodDisruptionBudget) budgets {
	frozen := budgets{}
	for _, budget := range all {
		if status := budget.Status; status.ExpectedPods == 0 || status.DesiredHealthy < status.ExpectedPods {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil {
			frozen[budget.Namespace] = append(frozen[budget.Namespace], selector)
		}
	}
	return frozen
}

func (b budgets) holds(pod *corev1.Pod) bool {
	return slices.ContainsFunc(b[pod.Namespace], func(selector labels.Selector) bool { return selector.Matches(labels.Set(pod.Labels)) })
}
