package world

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
)

// nextChangeOf is when a pod turns ready or is gone, and zero if it is doing neither.
func (w *World) nextChangeOf(pod *corev1.Pod) time.Time {
	switch {
	case pod.DeletionTimestamp != nil:
		_, stop := w.PodTimes(pod)
		return pod.DeletionTimestamp.Add(stop - time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0))*time.Second)
	case pod.Status.Phase == corev1.PodPending && pod.Status.StartTime != nil:
		start, _ := w.PodTimes(pod)
		return pod.Status.StartTime.Add(start)
	}
	return time.Time{}
}

func (w *World) stepKubelets() {
	due := w.PodsWhere(func(pod *corev1.Pod) bool {
		at := w.nextChangeOf(pod)
		return !at.IsZero() && !w.Now.Before(at)
	})
	for _, pod := range due {
		if pod.DeletionTimestamp != nil {
			w.dropPod(pod)
			continue
		}
		// A pod's readiness is no news to the scheduler.
		schedulerDue := w.schedulerDue
		w.PutPod(With(pod, func(p *corev1.Pod) { p.Status = started(p.Status, w.now(), true) }))
		w.schedulerDue = schedulerDue
	}
}

// started is the status of a bound pod that started, or turned ready, at a time.
func started(before corev1.PodStatus, since metav1.Time, ready bool) corev1.PodStatus {
	status := corev1.PodStatus{
		Phase: corev1.PodPending, StartTime: cmp.Or(before.StartTime, &since), ResourceClaimStatuses: before.ResourceClaimStatuses,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: since}},
	}
	if ready {
		status.Phase, status.Conditions[0].Status = corev1.PodRunning, corev1.ConditionTrue
	}
	return status
}

// LongReady is the status of a bound pod that has been ready for an hour.
func LongReady(before corev1.PodStatus, now time.Time) corev1.PodStatus {
	since := metav1.NewTime(now.Add(-time.Hour))
	if before.StartTime != nil && before.StartTime.After(since.Time) {
		before.StartTime = nil
	}
	return started(before, since, true)
}

// Evict is the Eviction API. It reports false if a disruption budget cannot spare the pod.
func (w *World) Evict(pod *corev1.Pod, graceSeconds int64) bool {
	if pod.DeletionTimestamp != nil {
		return true
	}
	if IsReady(pod) && !w.CanSpare(pod) {
		return false
	}
	if !cluster.BelongsToNode(pod) {
		w.Evictions++
	}
	w.replaceIfUnmanaged(pod)
	w.stop(pod, graceSeconds)
	return true
}

// CanSpare reports whether every budget that covers the pod allows a disruption.
func (w *World) CanSpare(pod *corev1.Pod) bool {
	index := cluster.NewIndex(&w.State)
	return !slices.ContainsFunc(index.BudgetsOf(pod), func(budget *cluster.Budget) bool {
		return index.CountBudget(budget.PodDisruptionBudget).DisruptionsAllowed == 0
	})
}

// Budgets returns the PodDisruptionBudgets with the status that the disruption controller would give them now.
func (w *World) Budgets() []*policyv1.PodDisruptionBudget {
	if len(w.PodDisruptionBudgets) == 0 {
		return nil
	}
	index := cluster.NewIndex(&w.State)
	counted := make([]*policyv1.PodDisruptionBudget, len(w.PodDisruptionBudgets))
	for i, budget := range w.PodDisruptionBudgets {
		counted[i] = With(budget, func(b *policyv1.PodDisruptionBudget) { b.Status = index.CountBudget(budget) })
	}
	return counted
}

// GraceOf is the grace period that a pod asks for, in seconds.
func GraceOf(pod *corev1.Pod) int64 {
	return ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
}

// stop begins a pod's graceful end. One without a node has nothing to end.
func (w *World) stop(pod *corev1.Pod, graceSeconds int64) {
	if pod.Spec.NodeName == "" {
		w.dropPod(pod)
		return
	}
	w.PutPod(With(pod, func(p *corev1.Pod) {
		p.DeletionTimestamp = new(metav1.NewTime(w.Clock().Add(time.Duration(graceSeconds) * time.Second)))
		p.DeletionGracePeriodSeconds = &graceSeconds
	}))
}

// dropPod takes the claims that the pod owns with it.
func (w *World) dropPod(pod *corev1.Pod) {
	Drop(&w.Pods, pod.Namespace, pod.Name)
	if len(pod.Spec.Volumes) > 0 {
		w.PersistentVolumeClaims = slices.DeleteFunc(w.PersistentVolumeClaims, func(claim *corev1.PersistentVolumeClaim) bool {
			owned := metav1.IsControlledBy(claim, pod)
			if owned {
				Drop(&w.PersistentVolumes, "", claim.Spec.VolumeName)
			}
			return owned
		})
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		w.ResourceClaims = slices.DeleteFunc(w.ResourceClaims, func(claim *resourcev1.ResourceClaim) bool { return metav1.IsControlledBy(claim, pod) })
	}
	w.Revision++
	w.controllersDue, w.schedulerDue, w.daemonsDue = true, true, w.daemonsDue || cluster.BelongsToNode(pod)
}
