package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/plan"
)

func TestAWorkloadHasTheSamePeakUnderAScaledObjectAsUnderItsHPA(t *testing.T) {
	const workload = `
{apiVersion: tandem.autoscaling/v1alpha1, kind: NodeGroup, metadata: {name: g}, spec: {maxSize: 100, hourlyPrice: 1, nodeSelector: {matchLabels: {pool: g}},
  template: {labels: {pool: g}, allocatable: {cpu: 4, memory: 16Gi}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: worker}, spec: {replicas: 0,
  template: {metadata: {labels: {app: worker}}, spec: {containers: [{name: c, resources: {requests: {cpu: 1}}}]}}}}`
	autoscaler := func(most string) string {
		return `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: keda-hpa-queue, labels: {scaledobject.keda.sh/name: queue}},
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}, maxReplicas: ` + most + `}}`
	}
	scaled := func(annotations, spec string) string {
		return `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: queue, annotations: {` + annotations + `}},
  spec: {scaleTargetRef: {name: worker}, triggers: [{type: rabbitmq, metadata: {value: 5}}, {type: cpu, metricType: Utilization, metadata: {value: '60'}}], ` + spec + `}}`
	}
	peakOf := func(documents ...string) plan.CapacityReport {
		path := filepath.Join(t.TempDir(), "input.yaml")
		if err := os.WriteFile(path, []byte(strings.Join(append(documents, workload), "\n---\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		return outputOf[plan.CapacityReport](t, "capacity", "-f", path, "-o", "json")
	}
	for name, c := range map[string]struct {
		documents []string
		most      string
	}{
		"alone":                {[]string{scaled("", "maxReplicaCount: 40")}, "40"},
		"with KEDA's default":  {[]string{scaled("", "")}, "100"},
		"beside its older HPA": {[]string{scaled("", "maxReplicaCount: 40"), autoscaler("8")}, "40"},
		"paused at a count":    {[]string{scaled("autoscaling.keda.sh/paused-replicas: '8'", "")}, "8"},
	} {
		want, got := peakOf(autoscaler(c.most)), peakOf(c.documents...)
		if diff := cmp.Diff(want.NodeGroups, got.NodeGroups); diff != "" || want.NodeGroups[0].NodesAtPeak == 0 {
			t.Errorf("%s: the peak differs, or is empty: %s", name, diff)
		}
	}
}
