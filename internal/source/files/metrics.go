package files

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/source/metrics"
)

const (
	podMetricsKind   = "PodMetrics"
	customListKind   = "MetricValueList"
	externalListKind = "ExternalMetricValueList"
)

// isMetricList marks lists whose items are values, not objects with names.
func isMetricList(kind string) bool { return kind == customListKind || kind == externalListKind }

func isMetric(source kinds.Document) bool {
	return source.Kind == podMetricsKind || isMetricList(source.Kind)
}

func (d *decoder) decodeMetrics(source kinds.Document) (item, error) {
	decoded := item{metrics: &metrics.Objects{}}
	var err error
	switch source.Kind {
	case podMetricsKind:
		err = d.decodeUsage(source, &decoded)
	case customListKind:
		err = d.decodeCustomValues(source, &decoded)
	default:
		err = d.decodeExternalValues(source, &decoded)
	}
	return decoded, err
}

func (d *decoder) decodeUsage(source kinds.Document, into *item) error {
	var usage metricsv1beta1.PodMetrics
	if err := d.codec.Decode(source, &usage, kinds.IgnoreUnknownFields); err != nil {
		return err
	}
	if usage.Name == "" {
		return field.Required(field.NewPath("metadata", "name"), "")
	}
	into.metrics.Pods, into.observed = []*metricsv1beta1.PodMetrics{&usage}, usage.Timestamp.Time
	return kinds.Validate(&usage).ToAggregate()
}

func (d *decoder) decodeCustomValues(source kinds.Document, into *item) error {
	var list customv1beta2.MetricValueList
	if err := d.codec.Decode(source, &list, kinds.IgnoreUnknownFields); err != nil {
		return err
	}
	// Version v1beta1 names the metric in other fields.
	var older customv1beta1.MetricValueList
	if err := d.codec.Decode(source, &older, kinds.IgnoreUnknownFields); err != nil {
		return err
	}
	for i := range list.Items {
		value, old := &list.Items[i], older.Items[i]
		if value.Metric.Name == "" {
			value.Metric, value.WindowSeconds = customv1beta2.MetricIdentifier{Name: old.MetricName, Selector: old.Selector}, old.WindowSeconds
		}
		if value.Metric.Name == "" {
			return field.Required(field.NewPath("items").Index(i).Child("metric", "name"), "")
		}
		into.observed = later(into.observed, value.Timestamp)
	}
	into.metrics.Custom = list.Items
	return nil
}

func (d *decoder) decodeExternalValues(source kinds.Document, into *item) error {
	var list externalv1beta1.ExternalMetricValueList
	if err := d.codec.Decode(source, &list, kinds.IgnoreUnknownFields); err != nil {
		return err
	}
	for i, value := range list.Items {
		if value.MetricName == "" {
			return field.Required(field.NewPath("items").Index(i).Child("metricName"), "")
		}
		into.observed = later(into.observed, value.Timestamp)
	}
	into.metrics.External = []*externalv1beta1.ExternalMetricValueList{&list}
	return nil
}
