package e2e

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
)

const sidecarInjector = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: sidecar}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    objectSelector: {matchLabels: {app: agent}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: >-
        [JSONPatch{op: "add", path: "/spec/containers/-", value: Object.spec.containers{
          name: "sidecar", image: "sidecar", resources: Object.spec.containers.resources{requests: {"cpu": "2"}}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: sidecar}
spec: {policyName: sidecar}
`

const agentOnEveryNode = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: agent, resources: {requests: {cpu: 100m}}}]
`

func TestADaemonSetWithAnInjectedSidecarWastesOneLaunch(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(harness.Group("general", "4", "16Gi"))
	c.Apply(sidecarInjector)
	c.Eventually("the policy to take effect", func() error {
		probe := harness.Pod("probe", "1", "1Gi")
		probe.Labels = map[string]string{"app": "agent"}
		admitted, err := c.Client.CoreV1().Pods("default").Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return errors.Join(err, harness.Equal(len(admitted.Spec.Containers), 2))
	})
	c.Apply(agentOnEveryNode)
	c.Create(harness.Pod("big", "3", "1Gi"))

	// The wasted node goes, so that no member is left to learn from.
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms", "--scale-down-unneeded-time=1s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s",
		"--ignore-daemonsets-utilization")
	cloud.AwaitTarget("general", 1)
	c.AwaitReadyPods("app=agent", 1)
	c.AwaitNodes(0)
	cloud.AwaitLoops(5)
	if orders := cloud.Orders(); len(orders) != 1 || orders[0].Delta != 1 {
		t.Errorf("want one order of one node, got %v", orders)
	}
}
