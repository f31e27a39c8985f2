package demand

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/preemption"
)

// AfterPreemption returns what comes back after a running pod is preempted, if anything does that needs a node.
func (w *Workloads) AfterPreemption(victim *corev1.Pod) (successor Pod, claims Claims, returns bool) {
	if !w.comesBack(victim) || w.Expendable(victim) {
		return Pod{}, Claims{}, false
	}
	successor, claims = w.Recreate(victim)
	return successor.as(plan.OriginPreempted), claims, true
}

// Preempts reports whether the pod's scheduler is one that is simulated, and will preempt for it.
func (w *Workloads) Preempts(pod Pod) bool { return pod.MayPreempt && w.config.simulates(&pod.Spec) }

// mayPreempt is false for a pod that only a drain or a forecast brings: a node has been found or bought for it by then.
func mayPreempt(pod *corev1.Pod, origin plan.Origin) bool {
	soon := origin == plan.OriginPending || origin == plan.OriginMissing || origin == plan.OriginPreempted
	return soon && preemption.Allowed(pod) && pod.Spec.SchedulingGroup == nil && !refusedByScheduler(pod)
}

// refusedByScheduler reports whether a pod from a cluster has had its turn. The scheduler
// nominates a node in the same step if preemption helps, so its word beats a simulation.
func refusedByScheduler(pod *corev1.Pod) bool {
	verdict := condition(pod, corev1.PodScheduled)
	return pod.ResourceVersion != "" && verdict != nil && verdict.Reason == corev1.PodReasonUnschedulable
}
