package metrics_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/source/metrics"
	"github.com/tandem/tandem/internal/testing/apitest"
)

func objectsOf(t *testing.T, text string) (objects metrics.Objects) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &objects); err != nil {
		t.Fatal(err)
	}
	return objects
}

func TestObjectsGiveWhatTheAPIsWould(t *testing.T) {
	state := stateOf(apitest.Autoscaler(t, "web", everyType))
	metrics.Overlay(state, objectsOf(t, `{"pods": `+usageItems+`, custom: [
		{describedObject: {kind: Pod, namespace: default, name: web-v1-1}, metric: {name: busy}, value: 9},
		{describedObject: {kind: Pod, namespace: default, name: web-v1-1}, metric: {name: busy}, value: 500m},
		{describedObject: {kind: Pod, namespace: other, name: web-v1-0}, metric: {name: busy}, value: 9},
		{describedObject: {kind: Route, namespace: default, name: shop}, metric: {name: hits}, value: 7},
		{describedObject: {kind: Route, namespace: default, name: shop}, metric: {name: hits, selector: {matchLabels: {verb: GET}}}, value: 9},
		{describedObject: {kind: Namespace, name: default}, metric: {name: hits}, value: 8}],
	external: [{items: [
		{metricName: queue, metricLabels: {topic: orders, part: a}, value: 60, timestamp: "2026-03-02T12:00:00Z"},
		{metricName: queue, metricLabels: {topic: orders, part: b}, value: 30},
		{metricName: queue, metricLabels: {topic: mail}, value: 9},
		{metricName: lag, metricLabels: {topic: orders}, value: 9}]}]}`))
	if diff := cmp.Diff(everyReading(), state.Readings["WorkloadAutoscaler/default/web"]); diff != "" {
		t.Error(diff)
	}
}

func TestExternalSeriesInFiles(t *testing.T) {
	const selected = "metrics: [{type: External, external: {metric: {name: queue, selector: {matchLabels: {topic: orders}}}}}]"
	for name, c := range map[string]struct {
		lists string
		want  int64
	}{
		"a later list replaces": {`{items: [{metricName: queue, value: 1}]}, {items: [{metricName: queue, value: 2}]}`, 2000},
		"one list adds up":      {`{items: [{metricName: queue, value: 1}, {metricName: queue, value: 2}]}`, 3000},
		"labels win":            {`{items: [{metricName: queue, value: 1}, {metricName: queue, metricLabels: {topic: orders}, value: 2}]}`, 2000},
		"no match changes none": {`{items: [{metricName: queue, metricLabels: {topic: mail}, value: 2}]}`, 5},
	} {
		state := stateOf(apitest.Autoscaler(t, "web", selected))
		live := map[string]hpa.Readings{"WorkloadAutoscaler/default/web": {{Total: &hpa.Sample{Milli: 5}}}}
		state.Readings = live
		metrics.Overlay(state, objectsOf(t, "external: ["+c.lists+"]"))
		if got := first(state, "web").Total.Milli; got != c.want {
			t.Errorf("%s: read %d, want %d", name, got, c.want)
		}
		if live["WorkloadAutoscaler/default/web"][0].Total.Milli != 5 {
			t.Errorf("%s: the readings underneath were modified", name)
		}
	}
}
