package demand

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// addGrowingPods plans room for running pods that are about to be larger, by
// the VPA's updater or by a rollout.
func (c *collector) addGrowingPods() {
	for _, wl := range c.Index.Workloads() {
		sizer, sized := c.sizerOf(wl)
		replicas := 0
		if sized {
			replicas = wl.ActivePods()
		}
		for _, pod := range wl.Pods {
			resize, grows := hpa.ResizeNone, false
			if sized && pod.Spec.NodeName != "" && cluster.Active(pod) {
				resize, grows = sizer.NextResize(pod, replicas, c.state.Now)
			}
			switch {
			case !grows || resize == hpa.ResizeInPlaceOnly:
				c.reportBlockedResize(pod)
			case c.canSupersede(pod) && !c.neverEvicted(pod):
				successor, claims := c.Recreate(pod)
				c.add(successor.as(plan.OriginResized), claims)
			}
		}
	}
	for _, wl := range c.Index.Workloads() {
		c.addRolloutGrowth(wl)
	}
}

// canSupersede reports whether a pod is bound, has no successor yet and would get one.
func (c *collector) canSupersede(pod *corev1.Pod) bool {
	_, present := cluster.Find(c.state.Nodes, "", pod.Spec.NodeName)
	return present && cluster.Active(pod) && !c.superseded.Has(pod) && !c.expendable(&pod.Spec) && c.comesBack(pod)
}

func (c *collector) reportBlockedResize(pod *corev1.Pod) {
	if hpa.ResizeBlocked(pod) && cluster.Active(pod) {
		c.report(plan.SeverityInfo, plan.ResizeBlocked, pod.Namespace+"/"+pod.Name,
			"evict the pod, or let a VerticalPodAutoscaler in mode InPlaceOrRecreate do so",
			"node %s has no room for the pod's in-place resize, and nothing will move the pod, so a new node would not help", pod.Spec.NodeName)
	}
}

// updaterReplaces reports whether the VPA's updater is about to evict a pending pod for a larger one.
func (w *Workloads) updaterReplaces(pod *corev1.Pod, wl *cluster.Workload) bool {
	sizer, sized := w.sizerOf(wl)
	if !sized {
		return false
	}
	// The updater only compares the count with minReplicas, so the cheap upper bound serves.
	resize, grows := sizer.NextResize(pod, len(wl.Pods), w.state.Now)
	return grows && resize == hpa.ResizeByEviction
}

// NextResize is what the VPA's updater is about to do to a pod, whichever way its size goes.
func (w *Workloads) NextResize(pod *corev1.Pod) hpa.Resize {
	wl := w.ControllerOf(pod)
	sizer, sized := w.sizerOf(wl)
	if !sized {
		return hpa.ResizeNone
	}
	resize, _ := sizer.NextResize(pod, len(wl.Pods), w.state.Now)
	return resize
}

// neverEvicted reports whether a budget allows no eviction even with every pod
// healthy. Room planned for the pod's successor would never be used.
func (w *Workloads) neverEvicted(pod *corev1.Pod) bool {
	return slices.ContainsFunc(w.BudgetsOf(pod), (*cluster.Budget).Frozen)
}
