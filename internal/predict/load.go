package predict

import (
	"iter"
	"math"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
)

const (
	// saturation is the share of its limit at which a pod is taken to be throttled.
	saturation = 0.95
	// absurdLoad keeps a broken metric from flattening the rest of its day.
	absurdLoad = 10
)

// Load is a workload's total load, which its autoscaler's own actions do not change.
type Load struct {
	// Replicas is how many the load would put at their target.
	Replicas float64
	// Metric is the one that asks for most, and Unit is its value for one replica at the target.
	Metric string
	Unit   float64
	// Saturated is set if the pods use all that their limit allows, so that the load may be higher.
	Saturated bool
}

// Measure reads the load from an autoscaler's decision, given the spec of its next pod. It is nil if no metric has a value.
func Measure(in hpa.Input, decision hpa.Decision, spec *corev1.PodSpec) *Load {
	status, _ := decision.Outcome(nil)
	var highest *Load
	for i, result := range decision.Metrics {
		metric := in.Autoscaler.Spec.Metrics[i]
		unit := Unit(in.Autoscaler, metric, in.Target.Template, spec)
		if result.Err != nil || i >= len(status.CurrentMetrics) || unit <= 0 {
			continue
		}
		load, current := Load{Metric: metric.Name(), Unit: unit}, currentOf(status.CurrentMetrics[i])
		// Pods that came after a sample do not multiply it.
		pods := float64(max(result.Pods, 1))
		switch {
		case current.AverageValue != nil:
			load.Replicas = current.AverageValue.AsApproximateFloat64() / unit * pods
		case current.Value != nil:
			load.Replicas = current.Value.AsApproximateFloat64() / unit * pods
		case current.AverageUtilization != nil && metric.Target().AverageUtilization != nil:
			load.Replicas = float64(*current.AverageUtilization) / float64(*metric.Target().AverageUtilization) * pods
		default:
			continue
		}
		load.Saturated = metric.Name() == string(corev1.ResourceCPU) && load.Replicas*unit/pods >= saturation*Limit(metric, spec)
		load.Replicas = min(max(load.Replicas, 0), absurdLoad*float64(in.Autoscaler.Spec.MaxReplicas))
		if highest == nil || load.Replicas > highest.Replicas {
			highest = &load
		}
	}
	return highest
}

func currentOf(s hpa.MetricStatus) autoscalingv2.MetricValueStatus {
	switch {
	case s.Resource != nil:
		return s.Resource.Current
	case s.ContainerResource != nil:
		return s.ContainerResource.Current
	case s.Pods != nil:
		return s.Pods.Current
	case s.Object != nil:
		return s.Object.Current
	case s.External != nil:
		return s.External.Current
	}
	return autoscalingv2.MetricValueStatus{}
}

// Unit is a metric's value for one replica at its target, such as cores. It is zero if the
// pods do not request the resource. The template may be nil.
func Unit(a *hpa.Autoscaler, metric hpa.MetricSpec, template *corev1.PodTemplateSpec, pod *corev1.PodSpec) float64 {
	switch target := metric.Target(); {
	case target.AverageValue != nil:
		return target.AverageValue.AsApproximateFloat64()
	case target.Value != nil:
		return target.Value.AsApproximateFloat64()
	case target.AverageUtilization != nil:
		if a.Spec.UtilizationBase == hpa.BaseTemplate && template != nil && Request(metric, &template.Spec) > 0 {
			pod = &template.Spec
		}
		return Request(metric, pod) * float64(*target.AverageUtilization) / 100
	}
	return 0
}

// Tolerance is how far above its target an autoscaler lets a metric rise, given the default.
func Tolerance(a *hpa.Autoscaler, config hpa.Config) float64 {
	if b := a.Spec.Behavior; b != nil && b.ScaleUp != nil && b.ScaleUp.Tolerance != nil {
		return new(*b.ScaleUp.Tolerance).AsApproximateFloat64()
	}
	return config.Tolerance
}

// Request is what a pod requests of a metric's resource.
func Request(metric hpa.MetricSpec, spec *corev1.PodSpec) float64 {
	if metric.Resource != nil && spec.Resources != nil && amount(metric, spec.Resources.Requests) > 0 {
		return amount(metric, spec.Resources.Requests)
	}
	sum := 0.0
	for container := range measured(metric, spec) {
		sum += amount(metric, container.Resources.Requests)
	}
	return sum
}

// Limit is the most of a metric's resource that a pod can use, however high the load. It may be infinite.
func Limit(metric hpa.MetricSpec, spec *corev1.PodSpec) float64 {
	if metric.Resource != nil && spec.Resources != nil && amount(metric, spec.Resources.Limits) > 0 {
		return amount(metric, spec.Resources.Limits)
	}
	sum := 0.0
	for container := range measured(metric, spec) {
		limit := amount(metric, container.Resources.Limits)
		if limit == 0 {
			return math.Inf(1)
		}
		sum += limit
	}
	if sum == 0 {
		return math.Inf(1)
	}
	return sum
}

func amount(metric hpa.MetricSpec, amounts corev1.ResourceList) float64 {
	quantity := amounts[corev1.ResourceName(metric.Name())]
	return quantity.AsApproximateFloat64()
}

// measured yields the containers that the metric covers, and none if it is not about a resource.
func measured(metric hpa.MetricSpec, spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	covers := func(c *corev1.Container) bool {
		return metric.Resource != nil || metric.ContainerResource != nil && metric.ContainerResource.Container == c.Name
	}
	return func(yield func(*corev1.Container) bool) {
		for i := range spec.Containers {
			if c := &spec.Containers[i]; covers(c) && !yield(c) {
				return
			}
		}
		for i := range spec.InitContainers {
			if c := &spec.InitContainers[i]; c.RestartPolicy != nil && covers(c) && !yield(c) {
				return
			}
		}
	}
}
