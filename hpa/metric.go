package hpa

import (
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Name is the resource or metric that m measures, such as "cpu" or "queue_length".
func (m MetricSpec) Name() string {
	switch {
	case m.Resource != nil:
		return string(m.Resource.Name)
	case m.ContainerResource != nil:
		return string(m.ContainerResource.Name)
	}
	return m.identifier().Name
}

// Target is the value that m aims for.
func (m MetricSpec) Target() autoscalingv2.MetricTarget {
	switch {
	case m.Resource != nil:
		return m.Resource.Target
	case m.ContainerResource != nil:
		return m.ContainerResource.Target
	case m.Pods != nil:
		return m.Pods.Target
	case m.Object != nil:
		return m.Object.Target
	case m.External != nil:
		return m.External.Target
	}
	return autoscalingv2.MetricTarget{}
}

// Selector narrows a Pods, Object or External metric to some of its series. It may be nil.
func (m MetricSpec) Selector() *metav1.LabelSelector { return m.identifier().Selector }

func (m MetricSpec) identifier() autoscalingv2.MetricIdentifier {
	switch {
	case m.Pods != nil:
		return m.Pods.Metric
	case m.Object != nil:
		return m.Object.Metric
	case m.External != nil:
		return m.External.Metric
	}
	return autoscalingv2.MetricIdentifier{}
}

func (m MetricSpec) perPod() bool { return m.Object == nil && m.External == nil }

func (m MetricSpec) isResource() bool { return m.Resource != nil || m.ContainerResource != nil }

func (m MetricSpec) container() string {
	if m.ContainerResource == nil {
		return ""
	}
	return m.ContainerResource.Container
}

// label names m for people.
func (m MetricSpec) label() string {
	switch {
	case m.ContainerResource != nil:
		return m.Name() + " of container " + m.container()
	case m.Object != nil:
		return m.Name() + " of " + m.Object.DescribedObject.Kind + " " + m.Object.DescribedObject.Name
	}
	return m.Name()
}

func (m MetricSpec) failureReason() string {
	if m.Name() == "" {
		return reasonInvalidMetric
	}
	return "FailedGet" + string(m.Type) + "Metric"
}

// goal is a metric's target as a number: a percentage for Utilization, and thousandths otherwise.
type goal struct {
	kind   autoscalingv2.MetricTargetType
	amount int64
}

// goal follows the stock controller, which goes by the field that is set
// rather than by the target's type, except for Object metrics.
func (m MetricSpec) goal() (goal, error) {
	var g goal
	switch t := m.Target(); {
	case t.AverageValue != nil && (m.Object == nil || t.Type == autoscalingv2.AverageValueMetricType):
		g = goal{autoscalingv2.AverageValueMetricType, milliOf(*t.AverageValue)}
	case t.AverageUtilization != nil && m.isResource():
		g = goal{autoscalingv2.UtilizationMetricType, int64(*t.AverageUtilization)}
	case t.Value != nil && (m.External != nil || (m.Object != nil && t.Type == autoscalingv2.ValueMetricType)):
		g = goal{autoscalingv2.ValueMetricType, milliOf(*t.Value)}
	}
	if g.amount <= 0 {
		return goal{}, errors.New("it has no positive target that suits its type")
	}
	return g, nil
}

func (m MetricSpec) quantity(milli int64) *resource.Quantity {
	if m.isResource() && m.Name() == string(corev1.ResourceMemory) {
		return resource.NewMilliQuantity(milli, resource.BinarySI)
	}
	return resource.NewMilliQuantity(milli, resource.DecimalSI)
}

// status is m's entry in status.currentMetrics.
func (m MetricSpec) status(current autoscalingv2.MetricValueStatus) MetricStatus {
	s := MetricStatus{Type: m.Type}
	switch {
	case m.Resource != nil:
		s.Resource = &autoscalingv2.ResourceMetricStatus{Name: m.Resource.Name, Current: current}
	case m.ContainerResource != nil:
		s.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: m.ContainerResource.Name, Container: m.container(), Current: current}
	case m.Pods != nil:
		s.Pods = &autoscalingv2.PodsMetricStatus{Metric: m.Pods.Metric, Current: current}
	case m.Object != nil:
		s.Object = &autoscalingv2.ObjectMetricStatus{Metric: m.Object.Metric, DescribedObject: m.Object.DescribedObject, Current: current}
	case m.External != nil:
		s.External = &ExternalMetricStatus{Metric: m.External.Metric, Current: current}
	}
	return s
}

// valueOf gives the value in s, and nil if s is about another metric than m.
func (m MetricSpec) valueOf(s MetricStatus) *autoscalingv2.MetricValueStatus {
	same := func(id autoscalingv2.MetricIdentifier) bool {
		return id.Name == m.Name() && (id.Selector == nil || equality.Semantic.DeepEqual(id.Selector, m.Selector()))
	}
	switch {
	case m.Resource != nil && s.Resource != nil && s.Resource.Name == m.Resource.Name:
		return &s.Resource.Current
	case m.ContainerResource != nil && s.ContainerResource != nil &&
		s.ContainerResource.Name == m.ContainerResource.Name && s.ContainerResource.Container == m.container():
		return &s.ContainerResource.Current
	case m.Pods != nil && s.Pods != nil && same(s.Pods.Metric):
		return &s.Pods.Current
	case m.Object != nil && s.Object != nil && same(s.Object.Metric) &&
		(s.Object.DescribedObject.Name == "" || s.Object.DescribedObject.Name == m.Object.DescribedObject.Name):
		return &s.Object.Current
	case m.External != nil && s.External != nil && same(s.External.Metric):
		return &s.External.Current
	}
	return nil
}

// statusOf finds the entry for the spec's metric at index i. Entries are in
// the spec's order unless the spec has been edited since.
func (a *Autoscaler) statusOf(i int) MetricStatus {
	m, entries := a.Spec.Metrics[i], a.Status.CurrentMetrics
	if i < len(entries) && m.valueOf(entries[i]) != nil {
		return entries[i]
	}
	for _, s := range entries {
		if m.valueOf(s) != nil {
			return s
		}
	}
	return MetricStatus{}
}

// describe compares a value with its goal, such as "cpu at 240% of request, target 60%".
func (m MetricSpec) describe(g goal, current autoscalingv2.MetricValueStatus) string {
	switch {
	case current.AverageUtilization != nil:
		return fmt.Sprintf("%s at %d%% of request, target %d%%", m.label(), *current.AverageUtilization, g.amount)
	case g.kind == autoscalingv2.ValueMetricType:
		return fmt.Sprintf("%s at %s, target %s", m.label(), m.format(current.Value.MilliValue()), m.format(g.amount))
	case current.Value != nil:
		return fmt.Sprintf("%s at %s, target %s a pod", m.label(), m.format(current.Value.MilliValue()), m.format(g.amount))
	}
	return fmt.Sprintf("%s at %s a pod, target %s", m.label(), m.format(current.AverageValue.MilliValue()), m.format(g.amount))
}

// format avoids a Quantity's "333334m" for anything but CPU.
func (m MetricSpec) format(milli int64) string {
	const mebibyte = 1000 << 20
	switch {
	case m.isResource() && m.Name() == string(corev1.ResourceCPU):
		return m.quantity(milli).String()
	case m.isResource() && milli >= mebibyte:
		return m.quantity(milli / mebibyte * mebibyte).String()
	case milli >= 1000_000:
		return fmt.Sprintf("%.0f", float64(milli)/1000)
	}
	return fmt.Sprintf("%.4g", float64(milli)/1000)
}
