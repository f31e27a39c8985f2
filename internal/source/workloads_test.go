package source_test

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tandem/tandem/internal/source"
)

const secretTemplate = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, env: [{name: A, value: SECRET}]}]}}"

func stamped(apiVersion, kind, body string) string {
	return "{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: a, namespace: default, uid: " + kind +
		", resourceVersion: '1', creationTimestamp: '2026-01-01T00:00:00Z'}, " + body + "}"
}

func TestIndirectWorkloadsAreReadFromFilesClustersAndSnapshots(t *testing.T) {
	manifests := []string{
		stamped("v1", "ResourceQuota", "spec: {hard: {pods: '3'}}"),
		stamped("v1", "PodTemplate", secretTemplate),
		stamped("batch/v1", "CronJob", "spec: {schedule: '@daily', jobTemplate: {metadata: {annotations: {a: SECRET}}, spec: {"+secretTemplate+"}}}"),
		stamped("argoproj.io/v1alpha1", "Rollout", "spec: {replicas: 4, selector: {matchLabels: {app: a}}, "+secretTemplate+"}, status: {observedGeneration: '2'}"),
		stamped("keda.sh/v1alpha1", "ScaledJob", "spec: {maxReplicaCount: 5, jobTargetRef: {"+secretTemplate+"}}"),
		stamped("keda.sh/v1alpha1", "ScaledObject", "spec: {scaleTargetRef: {name: a}, triggers: [{type: rabbitmq, metadata: {host: SECRET, value: '6'}}]}"),
	}
	for name, request := range map[string]source.Request{"files": stdin(manifests...), "a cluster": {Cluster: newCluster(t, manifests...).Clients}} {
		input, err := source.Load(t.Context(), request)
		must(t, err)
		saved := snapshotOf(t, input)
		if strings.Contains(saved, "SECRET") {
			t.Errorf("the snapshot of %s holds a secret: %s", name, saved)
		}
		s := load(t, stdin(saved))
		equal(t, name, []int32{3, 4, 5}, []int32{int32(s.ResourceQuotas[0].Spec.Hard.Pods().Value()), *s.Rollouts[0].Spec.Replicas, s.ScaledJobs[0].Spec.Max()})
		equal(t, name, []string{"6", "@daily", "a"}, []string{s.ScaledObjects[0].Spec.Triggers[0].Metadata.Value, s.CronJobs[0].Spec.Schedule, s.PodTemplates[0].Name})
	}
}

func TestAForbiddenKindIsUnreadAndAnAbsentOneIsNot(t *testing.T) {
	c := newCluster(t)
	c.refusals.Store("resourcequotas", error(apierrors.NewForbidden(schema.GroupResource{}, "", nil)))
	c.refusals.Store("rollouts", error(apierrors.NewNotFound(schema.GroupResource{}, "")))
	input, err := source.Load(t.Context(), source.Request{Cluster: c.Clients})
	must(t, err)
	equal(t, "unread", []string{"ResourceQuota"}, load(t, stdin(snapshotOf(t, input))).Unread)
}

func TestFaultyIndirectWorkloadsAreRefused(t *testing.T) {
	for manifest, want := range map[string]string{
		stamped("argoproj.io/v1alpha1", "Rollout", "spec: {replicas: 4}"):                                      "spec.template",
		stamped("keda.sh/v1alpha1", "ScaledObject", "spec: {scaleTargetRef: {name: a}, minReplicaCount: 101}"): "above maxReplicaCount",
		stamped("keda.sh/v1alpha1", "ScaledJob", "spec: {jobTargetRef: {parallelism: -1}}"):                    "spec.jobTargetRef.parallelism",
		stamped("v1", "ResourceQuota", "spec: {scopes: [Besteffort]}"):                                         "spec.scopes",
	} {
		_, err := source.Load(t.Context(), stdin(manifest))
		failsWith(t, err, want)
	}
}
