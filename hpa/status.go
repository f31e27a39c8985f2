package hpa

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ExternalMetricFallbackActive is the condition that is true while a Fallback is in force.
const ExternalMetricFallbackActive autoscalingv2.HorizontalPodAutoscalerConditionType = "ExternalMetricFallbackActive"

// Reasons that are given in more than one place.
const (
	reasonReadyForNewScale    = "ReadyForNewScale"
	reasonScaleUpStabilized   = "ScaleUpStabilized"
	reasonScaleDownStabilized = "ScaleDownStabilized"
	reasonWithinRange         = "DesiredWithinRange"
	reasonScaleUpLimit        = "ScaleUpLimit"
	reasonScaleDownLimit      = "ScaleDownLimit"
	reasonTooManyReplicas     = "TooManyReplicas"
	reasonTooFewReplicas      = "TooFewReplicas"
	reasonInvalidMetric       = "InvalidMetricSourceType"
	reasonAnotherWriter       = "ReplicasHaveAnotherWriter"
	reasonFallbackActivated   = "ExternalMetricFallbackActivated"
)

// explain words the reasons that a step gives.
func explain(reason string) string {
	switch reason {
	case reasonScaleUpStabilized:
		return "held by the scale-up window"
	case reasonScaleDownStabilized:
		return "held by the scale-down window"
	case reasonScaleUpLimit:
		return "slowed by the scale-up policy"
	case reasonScaleDownLimit:
		return "slowed by the scale-down policy"
	case reasonTooManyReplicas:
		return "capped at maxReplicas"
	case reasonTooFewReplicas:
		return "kept at minReplicas"
	case reasonWithinRange:
		return "no policy or bound limits the count"
	}
	return "no stabilization window holds the count"
}

// Event is a Kubernetes event about an autoscaler.
type Event struct {
	// Type is corev1.EventTypeNormal or corev1.EventTypeWarning.
	Type    string
	Reason  string
	Message string
}

type (
	condition     = autoscalingv2.HorizontalPodAutoscalerCondition
	conditionType = autoscalingv2.HorizontalPodAutoscalerConditionType
)

func (s Status) condition(kind conditionType) condition {
	for _, c := range s.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return condition{}
}

// report gathers a status and events.
type report struct {
	now time.Time
	// before is the stored status, from which transitions are dated.
	before Status
	status Status
	events []Event
}

func (r *report) set(kind conditionType, holds bool, reason, message string) {
	c := condition{Type: kind, Status: corev1.ConditionFalse, Reason: reason, Message: message, LastTransitionTime: r.timestamp()}
	if holds {
		c.Status = corev1.ConditionTrue
	}
	if old := r.before.condition(kind); old.Status == c.Status {
		c.LastTransitionTime = old.LastTransitionTime
	}
	if i := slices.IndexFunc(r.status.Conditions, func(old condition) bool { return old.Type == kind }); i >= 0 {
		r.status.Conditions[i] = c
	} else {
		r.status.Conditions = append(r.status.Conditions, c)
	}
}

// timestamp has the precision that the API server stores.
func (r *report) timestamp() metav1.Time { return metav1.NewTime(r.now.Truncate(time.Second)) }

func (r *report) warn(reason, message string) {
	r.events = append(r.events, Event{corev1.EventTypeWarning, reason, message})
}

func (r *report) note(reason, message string) {
	r.events = append(r.events, Event{corev1.EventTypeNormal, reason, message})
}

// Outcome gives the status and the events to publish. If Desired differs from
// Current, writeErr is the result of writing it; otherwise it is ignored.
func (d Decision) Outcome(writeErr error) (Status, []Event) {
	r := d.report
	r.status.Conditions, r.events = slices.Clone(r.status.Conditions), slices.Clone(r.events)
	switch {
	case d.Desired == d.Current:
	case writeErr != nil:
		message := fmt.Sprintf("could not set %d replicas: %v", d.Desired, writeErr)
		r.set(autoscalingv2.AbleToScale, false, "FailedUpdateScale", message)
		r.warn("FailedRescale", message)
	default:
		r.status.DesiredReplicas, r.status.LastScaleTime = d.Desired, new(r.timestamp())
		r.set(autoscalingv2.AbleToScale, true, "SucceededRescale", fmt.Sprintf("scaled from %d to %d", d.Current, d.Desired))
		r.note("SuccessfulRescale", fmt.Sprintf("New size: %d; reason: %s", d.Desired, d.Why))
		if d.Desired == 0 {
			r.set(autoscalingv2.ScaledToZero, true, "ScaledToZero", "the autoscaler removed the last replica, and will wake the workload")
		} else {
			r.set(autoscalingv2.ScaledToZero, false, "NotScaledToZero", "the autoscaler's last change left replicas running")
		}
	}
	return r.status, r.events
}
