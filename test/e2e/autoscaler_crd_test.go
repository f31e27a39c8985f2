package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/test/harness"
)

func TestWorkloadAutoscalerCRD(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllerManager: true, NoScheduler: true})
	c.ApplyFile(harness.Path(t, autoscalerCRD))
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	c.ApplyFile(harness.Path(t, "hpa/testdata/workloadautoscaler-v1alpha1.yaml"))

	t.Run("prints its columns", func(t *testing.T) {
		body, err := c.Client.Discovery().RESTClient().Get().AbsPath("/apis", hpa.APIVersion, "namespaces/shop", hpa.Resource).
			SetHeader("Accept", "application/json;as=Table;v=v1;g=meta.k8s.io").DoRaw(t.Context())
		harness.Must(t, err)
		var table metav1.Table
		harness.Must(t, json.Unmarshal(body, &table))
		harness.Must(t, harness.Equal(fmt.Sprint(table.Rows[0].Cells[:9]), "[worker Deployment worker 0 50 10 10 <nil> True]"))
	})

	external := func(rest string) string {
		return "metrics: [{type: External, external: {metric: {name: queue}, " + rest + "}}]"
	}
	for fields, refusal := range map[string]string{
		"minReplicas: 10":                                    "",
		"behavior: {scaleUp: {tolerance: 0.05}}":             "",
		external("target: {type: Value, value: 0.5}"):        "",
		external("target: {type: Value, value: 100Mi}"):      "",
		"minReplicas: 11":                                    "must not exceed maxReplicas",
		"minReplicas: 0":                                     "only with an Object or External metric",
		"selectionStrategy: Owner":                           "spec.selectionStrategy",
		"metrics: [{type: Pods}]":                            "exactly the field that type names",
		"behavior: {scaleUp: {tolerance: -0.05}}":            "scaleUp.tolerance",
		"behavior: {scaleDown: {policies: []}}":              "scaleDown.policies",
		external("target: {type: Value}"):                    "target",
		external("target: {type: Value, value: 0}"):          "target.value",
		external(`target: {type: Value, value: "0m"}`):       "target.value",
		external("target: {type: Value, value: plenty}"):     "target.value",
		external("target: {type: Value, value: '1e999999'}"): "target.value",
		external("target: {type: Value, value: 1}, fallback: {replicas: 1, failureDurationSeconds: 60}"): "failureDurationSeconds",
	} {
		var object unstructured.Unstructured
		harness.Must(t, yaml.Unmarshal([]byte("{apiVersion: "+hpa.APIVersion+", kind: "+hpa.Kind+", metadata: {name: web}, "+
			"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 10, "+fields+"}}"), &object))
		_, err := workloadAutoscalers(c).Create(t.Context(), &object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if (err == nil) != (refusal == "") || (err != nil && !strings.Contains(err.Error(), refusal)) {
			t.Errorf("%s: error is %v, want %q", fields, err, refusal)
		}
	}
}
