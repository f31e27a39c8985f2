package hpa

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

const (
	// contestWindow is how close together two overwrites must be to show a
	// writer that insists, rather than a person who scaled once.
	contestWindow = 30 * time.Minute
	// standDown is how long such a writer is left alone.
	standDown = 10 * time.Minute
)

// observe brings the history up to date with what happened since the last
// decision. The stock controller's writes, and those made just before a
// restart, show only as a different count and in the autoscaler's status.
func (e *evaluation) observe(h History) History {
	h = h.notAfter(e.Now)
	h.Added, h.Removed = h.Added.under(e.behavior.up, e.Now), h.Removed.under(e.behavior.down, e.Now)
	h.Overwritten = slices.DeleteFunc(slices.Clone(h.Overwritten), func(m Mark) bool { return m.age(e.Now) >= contestWindow })
	switch {
	case !h.Seen.isSet():
		h = e.firstSight(h)
	case h.Seen.Replicas == e.Target.Replicas:
	case e.statusClaimsChange(h):
		h = e.countClaimedChange(h)
	case !e.driven && e.Autoscaler.Status.CurrentReplicas != e.Target.Replicas:
		// The stock controller writes the status after the scale. Wait to hear whose change it was.
		return h
	default:
		h = e.countForeignChange(h)
	}
	h.Seen, h.InDoubt = markAt(e.Target.Replicas, e.Now), false
	return h
}

// firstSight starts both windows with the present count, as the stock
// controller does, and takes from the status what that controller already knows.
func (e *evaluation) firstSight(h History) History {
	status := e.Autoscaler.Status
	h = h.proposed(e.Target.Replicas, e.Now, e.behavior.longestWindow())
	if at, ok := e.lastWrite(); ok && status.CurrentReplicas != status.DesiredReplicas {
		h = h.Scaled(status.CurrentReplicas, status.DesiredReplicas, at)
	}
	stillRising := status.condition(autoscalingv2.ScalingLimited).Reason == reasonScaleUpLimit &&
		status.condition(autoscalingv2.AbleToScale).Reason != reasonScaleUpStabilized
	if stillRising && !e.driven {
		h.Lows = nil
	}
	return h
}

// lastWrite gives the time of the write that led to the present count, if the status claims it.
func (e *evaluation) lastWrite() (time.Time, bool) {
	status := e.Autoscaler.Status
	if status.LastScaleTime == nil || status.DesiredReplicas != e.Target.Replicas {
		return time.Time{}, false
	}
	if status.LastScaleTime.After(e.Now) {
		return e.Now, true
	}
	return status.LastScaleTime.Time, true
}

// statusClaimsChange reports whether the status tells of a write that h lacks. A status holds whole seconds.
func (e *evaluation) statusClaimsChange(h History) bool {
	at, ok := e.lastWrite()
	return ok && at.UnixMilli() > h.Written.UnixMilli && at.Add(time.Second).UnixMilli() > h.Seen.UnixMilli
}

// countClaimedChange dates the last step exactly, and any steps before it a sync earlier.
func (e *evaluation) countClaimedChange(h History) History {
	from, to := h.Seen.Replicas, e.Target.Replicas
	at, _ := e.lastWrite()
	if step := e.Autoscaler.Status.CurrentReplicas; min(from, to) < step && step < max(from, to) {
		h, from = h.Scaled(from, step, at.Add(-e.period)), step
	}
	return h.Scaled(from, to, at)
}

// countForeignChange does not take pausing and resuming for a contest.
func (e *evaluation) countForeignChange(h History) History {
	if from, to := h.Seen.Replicas, e.Target.Replicas; e.driven && from != 0 && to != 0 && h.Written.isSet() && !h.InDoubt {
		e.warn(reasonAnotherWriter, fmt.Sprintf("someone else changed the replicas from %d to %d", from, to))
		h.Overwritten = append(h.Overwritten[max(0, len(h.Overwritten)-1):], markAt(to, e.Now))
	}
	h.Written = Mark{}
	return h
}

// contested reports whether writing again would be fighting another writer.
func (h History) contested(now time.Time) bool {
	n := len(h.Overwritten)
	return n >= 2 && h.Overwritten[n-1].age(now) < standDown
}

// zeroedItself tells a workload that the autoscaler scaled to zero from one that someone paused.
func (e *evaluation) zeroedItself(h History) bool {
	status := e.Autoscaler.Status
	if status.condition(autoscalingv2.ScaledToZero).Status == corev1.ConditionTrue {
		return true
	}
	// The write may be newer than the status.
	return h.Written.isSet() && h.Written.Replicas == 0 &&
		(status.LastScaleTime == nil || status.LastScaleTime.UnixMilli() < h.Written.UnixMilli-time.Second.Milliseconds())
}
