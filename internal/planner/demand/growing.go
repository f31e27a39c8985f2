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
		growing := c.growingPods(wl)
		if c.resizesStalled[wl] {
			sizer, _ := c.sizerOf(wl)
			c.report(plan.SeverityWarning, plan.ResizeStalled, wl.Top().Key(), "check that the VPA's updater and its admission webhook run",
				"VerticalPodAutoscaler/%s has made no pod of %s larger for over %s, so no room is held for them", sizer.Name(), wl.Top(), stallAfter)
			growing = nil
		}
		for _, pod := range wl.Pods {
			if len(growing) == 0 || growing[0] != pod {
				c.reportBlockedResize(pod)
				continue
			}
			if growing = growing[1:]; c.canSupersede(pod) {
				successor, claims := c.Recreate(pod)
				c.addLarger(successor.as(plan.OriginResized), claims, wl)
			}
		}
	}
	for _, wl := range c.Index.Workloads() {
		c.addRolloutGrowth(wl)
	}
}

// addLarger adds a running pod's successor, unless a quota will refuse it.
func (c *collector) addLarger(successor Pod, claims Claims, wl *cluster.Workload) {
	if refusal := c.quotas.Admit(successor.Pod, nil, successor.Replaces); refusal != "" {
		c.report(plan.SeverityWarning, plan.CannotCreatePods, wl.Top().Key(), "raise the quota, or lower what the workload asks for",
			"no nodes are planned for some of the larger pods of %s: %s", wl.Top(), refusal)
		return
	}
	c.add(successor, claims)
}

// growingPods are a controller's own pods that the VPA's updater is about to make larger, on any node.
func (w *Workloads) growingPods(wl *cluster.Workload) []*corev1.Pod {
	sizer, sized := w.sizerOf(wl)
	growing, known := w.growing[wl]
	if !sized || known {
		return growing
	}
	replicas := wl.ActivePods()
	for _, pod := range wl.Pods {
		if !cluster.Active(pod) {
			continue
		}
		resize, grows := sizer.NextResize(pod, replicas, w.state.Now)
		moves := resize == hpa.ResizeByEviction || resize == hpa.ResizeInPlaceOrByEviction && pod.Spec.NodeName != ""
		if grows && moves && (pod.Spec.NodeName == "" || !w.neverEvicted(pod)) {
			growing = append(growing, pod)
		}
	}
	w.growing[wl] = growing
	return growing
}

// canSupersede reports whether a pod is bound, has no successor yet and would get one.
func (c *collector) canSupersede(pod *corev1.Pod) bool {
	_, present := cluster.Find(c.state.Nodes, "", pod.Spec.NodeName)
	return present && cluster.Active(pod) && !c.superseded.Has(pod) && !c.expendable(&pod.Spec) && c.comesBack(pod)
}

func (c *collector) reportBlockedResize(pod *corev1.Pod) {
	if c.resizeBlocked.Has(pod) && cluster.Active(pod) {
		c.report(plan.SeverityInfo, plan.ResizeBlocked, pod.Namespace+"/"+pod.Name,
			"evict the pod, or let a VerticalPodAutoscaler in mode InPlaceOrRecreate do so",
			"node %s has no room for the pod's in-place resize, and nothing will move the pod, so a new node would not help", pod.Spec.NodeName)
	}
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
