package metrics

import (
	corev1 "k8s.io/api/core/v1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/tandem/tandem/hpa"
)

func readsUsage(m hpa.MetricSpec) bool { return m.Resource != nil || m.ContainerResource != nil }

// usageByPod holds one namespace's PodMetrics by name.
type usageByPod map[string]*metricsv1beta1.PodMetrics

func (u usageByPod) reading(m hpa.MetricSpec, pods []*corev1.Pod) hpa.Reading {
	var reading hpa.Reading
	for _, pod := range pods {
		if sample, ok := usageSample(u[pod.Name], m); ok {
			if reading.Pods == nil {
				reading.Pods = make(map[string]hpa.Sample, len(pods))
			}
			reading.Pods[pod.Name] = sample
		}
	}
	return reading
}

// usageSample gives no sample unless every container that counts reports the resource.
func usageSample(usage *metricsv1beta1.PodMetrics, m hpa.MetricSpec) (sample hpa.Sample, ok bool) {
	if usage == nil {
		return hpa.Sample{}, false
	}
	sample = hpa.Sample{At: usage.Timestamp.UTC(), Window: usage.Window.Duration}
	for _, c := range usage.Containers {
		if m.ContainerResource != nil && c.Name != m.ContainerResource.Container {
			continue
		}
		amount, reported := c.Usage[corev1.ResourceName(m.Name())]
		if !reported {
			return hpa.Sample{}, false
		}
		sample, ok = sample.Add(amount), true
	}
	return sample, ok
}

func customSample(value customv1beta2.MetricValue) hpa.Sample {
	return hpa.Sample{At: value.Timestamp.UTC()}.Add(value.Value)
}

// sumSeries is as old as its oldest series, and empty without any.
func sumSeries(series []externalv1beta1.ExternalMetricValue) hpa.Reading {
	if len(series) == 0 {
		return hpa.Reading{}
	}
	var total hpa.Sample
	for _, value := range series {
		total = total.Add(value.Value)
		if at := value.Timestamp.UTC(); total.At.IsZero() || (!at.IsZero() && at.Before(total.At)) {
			total.At = at
		}
	}
	return hpa.Reading{Total: &total}
}
