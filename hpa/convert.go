package hpa

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// FromHPA converts a HorizontalPodAutoscaler and applies its defaults. The
// result shares nothing with native.
func FromHPA(native *autoscalingv2.HorizontalPodAutoscaler) *Autoscaler {
	a := adopt(native.DeepCopy())
	a.Default()
	return a
}

// adopt converts native, whose memory the result shares.
func adopt(native *autoscalingv2.HorizontalPodAutoscaler) *Autoscaler {
	spec, status := native.Spec, native.Status
	return &Autoscaler{
		TypeMeta:   metav1.TypeMeta{APIVersion: autoscalingv2.SchemeGroupVersion.String(), Kind: NativeKind},
		ObjectMeta: native.ObjectMeta,
		Spec: Spec{
			ScaleTargetRef: spec.ScaleTargetRef, MinReplicas: spec.MinReplicas, MaxReplicas: spec.MaxReplicas,
			Metrics: mapped(spec.Metrics, adoptMetric), Behavior: spec.Behavior,
		},
		Status: Status{
			ObservedGeneration: status.ObservedGeneration, LastScaleTime: status.LastScaleTime,
			CurrentReplicas: status.CurrentReplicas, DesiredReplicas: status.DesiredReplicas,
			CurrentMetrics: mapped(status.CurrentMetrics, adoptMetricStatus), Conditions: status.Conditions,
		},
	}
}

func adoptMetric(m autoscalingv2.MetricSpec) MetricSpec {
	out := MetricSpec{Type: m.Type, Object: m.Object, Pods: m.Pods, Resource: m.Resource, ContainerResource: m.ContainerResource}
	if m.External != nil {
		out.External = &ExternalMetricSource{Metric: m.External.Metric, Target: m.External.Target}
	}
	return out
}

func adoptMetricStatus(m autoscalingv2.MetricStatus) MetricStatus {
	out := MetricStatus{Type: m.Type, Object: m.Object, Pods: m.Pods, Resource: m.Resource, ContainerResource: m.ContainerResource}
	if m.External != nil {
		out.External = &ExternalMetricStatus{Metric: m.External.Metric, Current: m.External.Current}
	}
	return out
}

// native is the part of s that autoscaling/v2 has, in shared memory.
func (s Spec) native() autoscalingv2.HorizontalPodAutoscalerSpec {
	return autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: s.ScaleTargetRef, MinReplicas: s.MinReplicas, MaxReplicas: s.MaxReplicas,
		Metrics: mapped(s.Metrics, MetricSpec.native), Behavior: s.Behavior,
	}
}

func (m MetricSpec) native() autoscalingv2.MetricSpec {
	out := autoscalingv2.MetricSpec{Type: m.Type, Object: m.Object, Pods: m.Pods, Resource: m.Resource, ContainerResource: m.ContainerResource}
	if m.External != nil {
		out.External = &autoscalingv2.ExternalMetricSource{Metric: m.External.Metric, Target: m.External.Target}
	}
	return out
}

// DeepCopy returns a copy that shares nothing with a.
func (a *Autoscaler) DeepCopy() *Autoscaler {
	if a == nil {
		return nil
	}
	out := *a
	out.ObjectMeta = *a.ObjectMeta.DeepCopy()
	out.Spec.MinReplicas = copied(a.Spec.MinReplicas)
	out.Spec.Metrics = mapped(a.Spec.Metrics, MetricSpec.deepCopy)
	out.Spec.Behavior = a.Spec.Behavior.DeepCopy()
	out.Status.ObservedGeneration = copied(a.Status.ObservedGeneration)
	out.Status.LastScaleTime = a.Status.LastScaleTime.DeepCopy()
	out.Status.CurrentMetrics = mapped(a.Status.CurrentMetrics, MetricStatus.deepCopy)
	out.Status.Conditions = mapped(a.Status.Conditions, func(c condition) condition { return *c.DeepCopy() })
	return &out
}

// DeepCopyObject implements runtime.Object.
func (a *Autoscaler) DeepCopyObject() runtime.Object { return a.DeepCopy() }

func (m MetricSpec) deepCopy() MetricSpec {
	native := m.native()
	out := adoptMetric(*native.DeepCopy())
	if m.External != nil && m.External.Fallback != nil {
		fallback := m.External.Fallback
		out.External.Fallback = &Fallback{Replicas: fallback.Replicas, FailureDurationSeconds: copied(fallback.FailureDurationSeconds)}
	}
	return out
}

func (m MetricStatus) deepCopy() MetricStatus {
	out := MetricStatus{
		Type: m.Type, Object: m.Object.DeepCopy(), Pods: m.Pods.DeepCopy(),
		Resource: m.Resource.DeepCopy(), ContainerResource: m.ContainerResource.DeepCopy(),
	}
	if e := m.External; e != nil {
		out.External = &ExternalMetricStatus{
			Metric: *e.Metric.DeepCopy(), Current: *e.Current.DeepCopy(),
			FallbackStatus: e.FallbackStatus, FirstFailureTime: e.FirstFailureTime.DeepCopy(),
		}
	}
	return out
}

func mapped[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	out := make([]To, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

func copied[T any](p *T) *T {
	if p == nil {
		return nil
	}
	return new(*p)
}
