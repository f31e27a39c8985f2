package metrics

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

// Objects are answers of the metrics APIs, in the order in which files gave
// them. A later value replaces an earlier one of the same object or series.
type Objects struct {
	Pods []*metricsv1beta1.PodMetrics
	// Custom has the items of every MetricValueList. One without a namespace serves all.
	Custom []customv1beta2.MetricValue
	// External has no namespaces, so it serves all.
	External []*externalv1beta1.ExternalMetricValueList
}

// Overlay gives state a new Readings, in which each metric that the objects
// answer has their value and every other keeps what it had.
func Overlay(state *cluster.State, objects Objects) {
	if len(objects.Pods)+len(objects.Custom)+len(objects.External) == 0 {
		return
	}
	index := indexObjects(objects)
	all := make(map[string]hpa.Readings, len(state.Autoscalers))
	maps.Copy(all, state.Readings)
	for _, in := range cluster.NewIndex(state).AutoscalerInputs() {
		readings := make(hpa.Readings, len(in.Autoscaler.Spec.Metrics))
		copy(readings, in.Readings)
		for i, m := range in.Autoscaler.Spec.Metrics {
			if reading := index.read(in, m); len(reading.Pods) > 0 || reading.Total != nil {
				readings[i], all[in.Autoscaler.Key()] = reading, readings
			}
		}
	}
	state.Readings = all
}

type objectIndex struct {
	usage    map[string]usageByPod
	custom   map[customKey][]customv1beta2.MetricValue
	external map[string]seriesByLabels
}

type customKey struct{ namespace, kind, name, metric string }

// seriesByLabels holds one external metric's values under their labels in text form.
type seriesByLabels map[string][]externalv1beta1.ExternalMetricValue

func indexObjects(objects Objects) objectIndex {
	x := objectIndex{map[string]usageByPod{}, map[customKey][]customv1beta2.MetricValue{}, map[string]seriesByLabels{}}
	for _, usage := range objects.Pods {
		namespace := usage.Namespace
		if namespace == "" {
			namespace = metav1.NamespaceDefault
		}
		if x.usage[namespace] == nil {
			x.usage[namespace] = usageByPod{}
		}
		x.usage[namespace][usage.Name] = usage
	}
	for _, value := range objects.Custom {
		object := value.DescribedObject
		key := customKey{object.Namespace, object.Kind, object.Name, value.Metric.Name}
		x.custom[key] = append(x.custom[key], value)
	}
	for _, list := range objects.External {
		x.addExternal(list)
	}
	return x
}

// addExternal keeps alike series of one list side by side, as an adapter that drops labels returns them.
func (x objectIndex) addExternal(list *externalv1beta1.ExternalMetricValueList) {
	fresh := map[[2]string]bool{}
	for _, value := range list.Items {
		metric, series := strings.ToLower(value.MetricName), labels.Set(value.MetricLabels).String()
		if x.external[metric] == nil {
			x.external[metric] = seriesByLabels{}
		}
		if key := [2]string{metric, series}; !fresh[key] {
			fresh[key], x.external[metric][series] = true, nil
		}
		x.external[metric][series] = append(x.external[metric][series], value)
	}
}

func (x objectIndex) read(in hpa.Input, m hpa.MetricSpec) hpa.Reading {
	namespace := in.Autoscaler.Namespace
	switch {
	case m.External != nil:
		return x.external[strings.ToLower(m.Name())].sum(m.Selector())
	case m.Object != nil:
		object := m.Object.DescribedObject
		if object.Kind == "Namespace" {
			object.Name = namespace
		}
		return hpa.Reading{Total: x.customValue(customKey{namespace, object.Kind, object.Name, m.Name()}, m.Selector())}
	case m.Pods != nil:
		reading := hpa.Reading{Pods: map[string]hpa.Sample{}}
		for _, pod := range in.Target.Pods {
			if sample := x.customValue(customKey{namespace, "Pod", pod.Name, m.Name()}, m.Selector()); sample != nil {
				reading.Pods[pod.Name] = *sample
			}
		}
		return reading
	}
	return x.usage[namespace].reading(m, in.Target.Pods)
}

// customValue prefers a value that was asked for with the same selector to one that names none.
func (x objectIndex) customValue(key customKey, selector *metav1.LabelSelector) *hpa.Sample {
	values := x.custom[key]
	if len(values) == 0 {
		key.namespace = ""
		values = x.custom[key]
	}
	for _, wanted := range []*metav1.LabelSelector{selector, nil} {
		for _, value := range slices.Backward(values) {
			if equality.Semantic.DeepEqual(value.Metric.Selector, wanted) {
				return new(customSample(value))
			}
		}
	}
	return nil
}

// sum falls back on series without labels, since many adapters apply the selector and return none.
func (s seriesByLabels) sum(spec *metav1.LabelSelector) hpa.Reading {
	selector := labels.Everything()
	if spec != nil {
		var err error
		if selector, err = metav1.LabelSelectorAsSelector(spec); err != nil {
			return hpa.Reading{}
		}
	}
	var matching []externalv1beta1.ExternalMetricValue
	for _, values := range s {
		if selector.Matches(labels.Set(values[0].MetricLabels)) {
			matching = append(matching, values...)
		}
	}
	if len(matching) == 0 {
		matching = s[""]
	}
	return sumSeries(matching)
}
