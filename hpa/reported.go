package hpa

import (
	"errors"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// A status gives an average without saying over how many pods. This file works
// that out, so that replicas added since do not multiply the load.

// totalOf recovers an Object or External metric's value.
func (e *evaluation) totalOf(current autoscalingv2.MetricValueStatus) Sample {
	if current.Value != nil {
		return Sample{}.Add(*current.Value)
	}
	if current.AverageValue == nil {
		return Sample{Milli: -1}
	}
	pods := e.Autoscaler.Status.CurrentReplicas
	if pods <= 0 || pods == e.Target.Replicas {
		pods = e.Target.StatusReplicas
	}
	switch average := milliOf(*current.AverageValue); {
	case !believable(average) && e.Autoscaler.Status.CurrentReplicas == 0:
		// The stock controller divided by zero.
		return Sample{}
	case !believable(average) || average == 0 || pods <= 1:
		return Sample{Milli: average}
	default:
		return Sample{Milli: unrounded(mulDiv(average, int64(pods), 1), int64(pods))}
	}
}

// unrounded undoes the rounding up of an average, by which 1000 over three pods
// comes back as 1000.002 and could ask for one replica more.
func unrounded(total, pods int64) int64 {
	if excess := total % 1000; believable(total) && total > 1000 && excess < pods {
		return total - excess
	}
	return total
}

// measureAverage evaluates a per-pod metric from its average.
func (e *evaluation) measureAverage(m MetricSpec, g goal, current autoscalingv2.MetricValueStatus) (measurement, error) {
	level, err := e.reportedLevel(m, g, current)
	if err != nil {
		return measurement{}, err
	}
	if err := e.vet(Sample{Milli: level}); err != nil {
		return measurement{}, err
	}
	sampled, others := e.reportedPods()
	if sampled == 0 {
		return measurement{}, errNoSamples
	}
	// With a request of 100, usage is a percentage.
	c := census{
		sampled: tally{sampled, mulDiv(level, int64(sampled), 1), 100 * int64(sampled)},
		unready: tally{others, 0, 100 * int64(others)},
	}
	out := measurement{replicas: e.replicasForCensus(c, g), pods: sampled}
	if out.current.AverageValue = current.AverageValue; g.kind == autoscalingv2.UtilizationMetricType {
		out.current.AverageUtilization = new(int32(c.sampled.level(g)))
	}
	return out, nil
}

// reportedLevel gives the average in the goal's unit.
func (e *evaluation) reportedLevel(m MetricSpec, g goal, current autoscalingv2.MetricValueStatus) (int64, error) {
	utilization := g.kind == autoscalingv2.UtilizationMetricType
	// A percentage copied from a native autoscaler is of the pods' requests.
	rebase := e.Autoscaler.Spec.UtilizationBase == BaseTemplate && current.AverageValue != nil
	switch {
	case utilization && current.AverageUtilization != nil && !rebase:
		return int64(*current.AverageUtilization), nil
	case current.AverageValue == nil:
		return 0, errors.New("its status has no averageValue")
	case !utilization || !believable(milliOf(*current.AverageValue)):
		return milliOf(*current.AverageValue), nil
	}
	var typical *corev1.Pod
	switch {
	case len(e.pods) > 0:
		typical = e.pods[0]
	case e.Target.Template != nil:
		typical = &corev1.Pod{Spec: e.Target.Template.Spec}
	default:
		return 0, errNoPods
	}
	request, err := e.requestOf(typical, m, g)
	if err != nil {
		return 0, err
	}
	if request == 0 {
		return 0, missingRequest(m, "its pods")
	}
	return mulDiv(milliOf(*current.AverageValue), 100, request), nil
}

// reportedPods counts the pods behind the status's averages, and the others.
func (e *evaluation) reportedPods() (sampled, others int) {
	all := 0
	for _, pod := range e.pods {
		if leaving(pod) {
			continue
		}
		all++
		if ready := readyCondition(pod); !waiting(pod) && (ready == nil || ready.Status != corev1.ConditionFalse) {
			sampled++
		}
	}
	if len(e.pods) == 0 {
		sampled, all = int(e.Target.AssumedReady), int(max(e.Target.AssumedReady, e.Target.Replicas))
	}
	if then := e.Autoscaler.Status.CurrentReplicas; then > 0 && then < e.Target.Replicas {
		sampled = min(sampled, int(then))
	}
	return sampled, all - sampled
}
