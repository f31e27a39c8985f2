package source

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/kinds"
	"github.com/tandem/tandem/internal/words"
)

// WhatIf lists edits to make to the input before planning.
type WhatIf struct {
	Replicas    []ReplicaEdit
	Metrics     []MetricEdit
	RemoveNodes []string
	RemoveZones []string
}

// apply edits a State whose objects nobody else holds, though its pods may share their parts.
func (w WhatIf) apply(state *cluster.State) error {
	for _, edit := range w.Metrics {
		if err := edit.apply(state); err != nil {
			return fmt.Errorf("setting metric %q: %w", edit.Metric, err)
		}
	}
	if len(w.Replicas)+len(w.RemoveNodes)+len(w.RemoveZones) == 0 {
		return nil
	}
	serving := servingPods(state)
	for _, edit := range w.Replicas {
		if err := edit.apply(state); err != nil {
			return fmt.Errorf("setting replicas: %w", err)
		}
	}
	if err := remove(state, w.RemoveNodes, w.RemoveZones); err != nil {
		return err
	}
	shiftLoad(state, serving)
	return nil
}

// MetricEdit sets a metric's value for one autoscaler, or for all that use the metric.
type MetricEdit struct {
	Namespace, Autoscaler, Metric string
	// Value is the average of a metric that pods have, and the total of any other.
	Value resource.Quantity
	// Percent marks Value as a utilization.
	Percent bool
}

// largestPercent keeps a utilization within the API's int32.
const largestPercent = 1_000_000

// ParseMetricEdit reads [[NAMESPACE/]AUTOSCALER:]METRIC=VALUE, where VALUE is a quantity or a percentage.
func ParseMetricEdit(text string) (MetricEdit, error) {
	var edit MetricEdit
	subject, value, found := strings.Cut(text, "=")
	edit.Metric = subject
	if autoscaler, metric, named := strings.Cut(subject, ":"); named {
		edit.Autoscaler, edit.Metric = autoscaler, metric
		if namespace, name, qualified := strings.Cut(autoscaler, "/"); qualified {
			edit.Namespace, edit.Autoscaler = namespace, name
		}
	}
	if !found || edit.Metric == "" {
		return edit, errors.New("want [[NAMESPACE/]AUTOSCALER:]METRIC=VALUE, such as shop/web:cpu=240% or queue_length=5000")
	}
	value, edit.Percent = strings.CutSuffix(value, "%")
	var err error
	switch edit.Value, err = words.ParseQuantity(value); {
	case err != nil:
		return edit, err
	case edit.Value.Sign() < 0:
		return edit, errors.New("a metric cannot be negative")
	case edit.Percent && edit.Value.CmpInt64(largestPercent) > 0:
		return edit, fmt.Errorf("a utilization cannot exceed %d%%", largestPercent)
	}
	return edit, nil
}

func (e MetricEdit) apply(state *cluster.State) error {
	all := map[string]hpa.Readings{}
	maps.Copy(all, state.Readings)
	matched := false
	for _, a := range state.Autoscalers {
		for i, metric := range a.Spec.Metrics {
			if !e.names(a, metric) {
				continue
			}
			current, err := e.valueFor(metric)
			if err != nil {
				return fmt.Errorf("%s %s/%s: %w", a.Kind, a.Namespace, a.Name, err)
			}
			readings := make(hpa.Readings, len(a.Spec.Metrics))
			copy(readings, all[a.Key()])
			readings[i] = hpa.Reading{Current: &current}
			all[a.Key()], matched = readings, true
		}
	}
	if !matched {
		return e.unmatched(state)
	}
	state.Readings = all
	return nil
}

// names takes an autoscaler by its own name or its target's.
func (e MetricEdit) names(a *hpa.Autoscaler, metric hpa.MetricSpec) bool {
	if e.Namespace == "" && metric.Name() == e.Autoscaler+":"+e.Metric {
		return true // Prometheus rules have colons in their names.
	}
	return metric.Name() == e.Metric && (e.Namespace == "" || e.Namespace == a.Namespace) &&
		(e.Autoscaler == "" || e.Autoscaler == a.Name || e.Autoscaler == a.Spec.ScaleTargetRef.Name)
}

func (e MetricEdit) valueFor(metric hpa.MetricSpec) (autoscalingv2.MetricValueStatus, error) {
	switch {
	case e.Percent && metric.Target().Type != autoscalingv2.UtilizationMetricType:
		return autoscalingv2.MetricValueStatus{}, errors.New("its target is not a utilization, so give an amount, not a percentage")
	case e.Percent:
		return autoscalingv2.MetricValueStatus{AverageUtilization: new(int32(e.Value.Value()))}, nil
	case metric.External != nil || metric.Object != nil:
		return autoscalingv2.MetricValueStatus{Value: &e.Value}, nil
	}
	return autoscalingv2.MetricValueStatus{AverageValue: &e.Value}, nil
}

func (e MetricEdit) unmatched(state *cluster.State) error {
	var known []string
	for _, a := range state.Autoscalers {
		for _, metric := range a.Spec.Metrics {
			known = append(known, a.Namespace+"/"+a.Name+":"+metric.Name())
		}
	}
	return fmt.Errorf("no such autoscaler uses it; the input has %s", someOf(known))
}

// someOf names a few choices for a message.
func someOf(choices []string) string {
	const shown = 8
	switch {
	case len(choices) == 0:
		return "none"
	case len(choices) > shown:
		return fmt.Sprintf("%s and %d more", someOf(choices[:shown]), len(choices)-shown)
	}
	return kinds.Printable(strings.Join(choices, ", "))
}
