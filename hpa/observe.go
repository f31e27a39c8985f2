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
	case h.Seen.Replicas != e.Target.Replicas:
		h = e.accountForChange(h)
	}
	h.Seen = markAt(e.Target.Replicas, e.Now)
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
	climbing := status.condition(autoscalingv2.ScalingLimited).Reason == reasonScaleUpLimit &&
		status.condition(autoscalingv2.AbleToScale).Reason != reasonScaleUpStabilized
	if climbing && !e.driven {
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

func (e *evaluation) accountForChange(h History) History {
	from, to, status := h.Seen.Replicas, e.Target.Replicas, e.Autoscaler.Status
	// A status holds whole seconds.
	if at, ok := e.lastWrite(); ok && at.Add(time.Second).UnixMilli() > h.Seen.UnixMilli {
		if step := status.CurrentReplicas; min(from, to) < step && step < max(from, to) {
			h, from = h.Scaled(from, step, at.Add(-e.period)), step
		}
		return h.Scaled(from, to, at)
	}
	switch pausing := from == 0 || to == 0; {
	case !e.driven && to != 0 && status.CurrentReplicas != to:
		// The stock controller writes the status after the scale.
		return h.Scaled(from, to, e.Now)
	case e.driven && !pausing && h.Written.isSet():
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
