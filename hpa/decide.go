package hpa

import (
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Decision is what an autoscaler does at one moment.
type Decision struct {
	// Current is the target's spec.replicas.
	Current int32
	// Recommended is what the metrics ask for, within min and max.
	Recommended int32
	// Desired is what to set now, after windows and policies.
	Desired int32
	// Why is a short phrase, such as "cpu at 240% of request, target 60%".
	Why string
	// Halt, if set, says why the autoscaler is not acting. Why has the details.
	Halt Halt
	// Metrics follows the spec's order. It is empty if no metric was looked at.
	Metrics []MetricResult

	report report
	// rise is nil unless the count may still rise.
	rise *rise
}

// Halt is a reason for which an autoscaler leaves its target alone.
type Halt string

// The reasons to halt.
const (
	// HaltNoTarget means that the target's scale cannot be read.
	HaltNoTarget Halt = "NoTarget"
	// HaltPaused means that someone else set the target to zero.
	HaltPaused Halt = "Paused"
	// HaltRival means that another autoscaler has the same target or counts the same pods.
	HaltRival Halt = "Rival"
	// HaltAnotherWriter means that something keeps overwriting the replicas.
	HaltAnotherWriter Halt = "AnotherWriter"
	// HaltNoSelector means that the target's scale has no usable pod selector.
	HaltNoSelector Halt = "NoSelector"
	// HaltNoMetrics means that every metric failed, or that some did and the rest would scale down.
	HaltNoMetrics Halt = "NoMetrics"
)

// evaluation is the working state of one call of Decide.
type evaluation struct {
	Input
	report
	cfg      Config
	driven   bool
	period   time.Duration
	behavior behavior
	// pods are those whose metrics count.
	pods []*corev1.Pod
}

// Decide evaluates an autoscaler once. The History that it returns holds the
// proposal but no write: call History.Scaled once Desired has been written.
func Decide(in Input, h History, cfg Config) (Decision, History) {
	e := newEvaluation(in, cfg)
	if _, err := in.Autoscaler.annotatedPeriod(); err != nil && e.driven {
		e.warn("InvalidSyncPeriod", err.Error())
	}
	d, h := e.decide(h)
	d.report = e.report
	return d, h
}

func newEvaluation(in Input, cfg Config) *evaluation {
	a := in.Autoscaler
	e := &evaluation{
		Input: in, cfg: cfg, driven: cfg.Mode.Drives(a), period: cfg.Period(a), behavior: behaviorOf(a, cfg),
		report: report{now: in.Now, before: a.Status, status: a.Status},
		pods:   in.Target.Pods,
	}
	e.status.Conditions = slices.Clone(a.Status.Conditions)
	if a.Spec.SelectionStrategy == SelectByOwner && len(in.Target.Foreign) > 0 {
		foreign := make(map[string]bool, len(in.Target.Foreign))
		for _, pod := range in.Target.Foreign {
			foreign[pod.Name] = true
		}
		e.pods = slices.DeleteFunc(slices.Clone(e.pods), func(pod *corev1.Pod) bool { return foreign[pod.Name] })
	}
	return e
}

func (e *evaluation) decide(h History) (Decision, History) {
	if e.Target.Error != "" {
		e.set(autoscalingv2.AbleToScale, false, "FailedGetScale", e.Target.Error)
		e.warn("FailedGetScale", e.Target.Error)
		return Decision{Halt: HaltNoTarget, Why: e.Target.Error}, h
	}
	current := e.Target.Replicas
	e.set(autoscalingv2.AbleToScale, true, "SucceededGetScale", "the target's scale was read")
	e.status.ObservedGeneration, e.status.CurrentReplicas = new(e.Autoscaler.Generation), current
	e.status.CurrentMetrics = nil
	h = e.observe(h)

	switch {
	case e.driven && len(e.Target.Rivals) > 0:
		return e.refuse(HaltRival, "AmbiguousTarget", "the workload is also the target of "+strings.Join(e.Target.Rivals, " and ")), h
	case current == 0 && !e.zeroedItself(h):
		const why = "paused: the workload was set to zero replicas"
		e.set(autoscalingv2.ScalingActive, false, "ScalingDisabled", why)
		e.status.DesiredReplicas = 0
		return e.hold(HaltPaused, why), h
	case e.driven && h.contested(e.Now):
		return e.refuse(HaltAnotherWriter, reasonAnotherWriter, "something else keeps overwriting the replicas"), h
	case current != 0 && current != e.behavior.bound(current):
		return e.returnToBounds(h)
	}
	if refusal, refused := e.checkSelector(); refused {
		return refusal, h
	}
	return e.followMetrics(h)
}

// failureTimers is the part of status.currentMetrics that outlives a single sync without metrics.
func (e *evaluation) failureTimers() []MetricStatus {
	var timers []MetricStatus
	for _, s := range e.before.CurrentMetrics {
		if s.External != nil && s.External.FirstFailureTime != nil {
			timers = append(timers, s)
		}
	}
	return timers
}

func (e *evaluation) hold(halt Halt, why string) Decision {
	current := e.Target.Replicas
	return Decision{Current: current, Recommended: current, Desired: current, Halt: halt, Why: why}
}

func (e *evaluation) refuse(halt Halt, reason, why string) Decision {
	e.set(autoscalingv2.ScalingActive, false, reason, why)
	e.warn(reason, why)
	return e.hold(halt, why)
}

// returnToBounds skips metrics and policies. Only the forecast looks at what will follow.
func (e *evaluation) returnToBounds(h History) (Decision, History) {
	current := e.Target.Replicas
	e.status.CurrentMetrics = e.failureTimers()
	d := Decision{Current: current, Desired: e.behavior.bound(current), Why: "above maxReplicas"}
	d.Recommended = d.Desired
	if d.Desired < current {
		return d, h
	}
	d.Why = "below minReplicas"
	ahead := newEvaluation(e.Input, e.cfg)
	if _, refused := ahead.checkSelector(); !refused {
		if best, ok := merge(ahead.proposeAll(), current); ok && best.Proposal > d.Desired {
			d.Recommended, d.rise = e.behavior.bound(best.Proposal), e.riseTo(best.Proposal, h)
			d.Why += "; " + best.why
		}
	}
	return d, h
}

func (e *evaluation) checkSelector() (refusal Decision, refused bool) {
	halt, event, reason, why := HaltNoSelector, "InvalidSelector", "InvalidSelector", ""
	if _, err := labels.Parse(e.Target.Selector); err != nil {
		why = fmt.Sprintf("the target's pod selector is invalid: %v", err)
	} else if e.Target.Selector == "" {
		event, why = "SelectorRequired", "the target's scale has no pod selector"
	} else if len(e.Target.Overlaps) > 0 {
		halt, event, reason = HaltRival, "AmbiguousSelector", "AmbiguousSelector"
		why = "its pods are also selected by " + strings.Join(e.Target.Overlaps, " and ")
	} else {
		return Decision{}, false
	}
	e.warn(event, why)
	return e.cannotCompute(halt, reason, why), true
}

func (e *evaluation) cannotCompute(halt Halt, reason, why string) Decision {
	e.set(autoscalingv2.ScalingActive, false, reason, why)
	e.warn("FailedComputeMetricsReplicas", why)
	return e.hold(halt, why)
}

func (e *evaluation) followMetrics(h History) (Decision, History) {
	current, results := e.Target.Replicas, e.proposeAll()
	e.reportMetrics(results)
	best, ok := merge(results, current)
	if !ok {
		reason, why := reasonInvalidMetric, "the autoscaler has no metrics"
		if i := slices.IndexFunc(results, MetricResult.failed); i >= 0 {
			reason, why = e.Autoscaler.Spec.Metrics[i].failureReason(), results[i].why
		}
		d := e.cannotCompute(HaltNoMetrics, reason, why)
		d.Metrics = results
		return d, h
	}

	s, h := e.behavior.apply(current, best.Proposal, e.Now, h)
	e.set(autoscalingv2.ScalingActive, true, "ValidMetricFound", "scaling on "+best.Name)
	e.set(autoscalingv2.AbleToScale, true, s.held, explain(s.held))
	e.set(autoscalingv2.ScalingLimited, s.limit != reasonWithinRange, s.limit, explain(s.limit))
	if s.desired == current {
		e.status.DesiredReplicas = current
	}
	d := Decision{Current: current, Recommended: e.behavior.bound(best.Proposal), Desired: s.desired, Why: best.why, Metrics: results}
	switch {
	case s.held != reasonReadyForNewScale && d.Desired != d.Recommended:
		d.Why += "; " + explain(s.held)
	case best.Proposal > e.behavior.ceiling:
		d.Why += "; " + explain(reasonTooManyReplicas)
	}
	if d.Recommended > d.Desired {
		d.rise = e.riseTo(best.Proposal, h)
	}
	return d, h
}

func (e *evaluation) proposeAll() []MetricResult {
	results := make([]MetricResult, len(e.Autoscaler.Spec.Metrics))
	for i := range results {
		results[i] = e.propose(i)
	}
	return results
}

// merge picks the largest proposal. While a metric is unknown, it does not scale down.
func merge(results []MetricResult, current int32) (best MetricResult, ok bool) {
	for _, r := range results {
		if !r.failed() && (!ok || r.Proposal > best.Proposal) {
			best, ok = r, true
		}
	}
	return best, ok && (best.Proposal >= current || !slices.ContainsFunc(results, MetricResult.failed))
}

func (e *evaluation) reportMetrics(results []MetricResult) {
	e.status.CurrentMetrics = mapped(results, func(r MetricResult) MetricStatus { return r.status })
	wasActive := e.before.condition(ExternalMetricFallbackActive).Status == corev1.ConditionTrue
	hasFallback := func(m MetricSpec) bool { return m.External != nil && m.External.Fallback != nil }
	if i := slices.IndexFunc(results, func(r MetricResult) bool { return r.Fallback }); i >= 0 {
		e.set(ExternalMetricFallbackActive, true, "FallbackActive", results[i].why)
	} else if wasActive || slices.ContainsFunc(e.Autoscaler.Spec.Metrics, hasFallback) {
		const message = "no external metric is using its fallback"
		e.set(ExternalMetricFallbackActive, false, "NoFallbackActive", message)
		if wasActive {
			e.note("ExternalMetricFallbackDeactivated", message)
		}
	}
}
