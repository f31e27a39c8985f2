package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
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

// startSlowCluster has a boot, and pods that stop, slowly enough for many loops to see each.
func startSlowCluster(t *testing.T, nodes int) (*harness.Cluster, *harness.Cloud) {
	c := harness.Start(t, harness.Options{Kubelet: kubelet.Options{StopDelay: 20 * time.Second}})
	group := harness.Group("general", "4", "16Gi")
	group.Size, group.BootTime = nodes, 45*time.Second
	cloud := c.StartCloud(group)
	c.AwaitNodes(nodes)
	return c, cloud
}

func TestHostSpreadReplicasShrinkWithNoOrder(t *testing.T) {
	t.Parallel()
	c, cloud := startSlowCluster(t, 10)
	web := harness.Deployment("web", 30, "500m", "1Gi")
	web.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: web.Spec.Selector},
	}
	c.Create(web)
	c.AwaitReadyPods("app=web", 30)

	c.RunTandem(harness.Launch{Cloud: cloud}, briskly()...)
	// Only with seven nodes is each at least half used.
	for nodes := 9; nodes >= 7; nodes-- {
		c.Eventually(fmt.Sprint("at most ", nodes, " nodes are left"), func() error { return harness.Equal(len(c.Nodes()) <= nodes, true) })
	}
	c.AwaitReadyPods("app=web", 30)
	cloud.AwaitLoops(5)
	if orders := cloud.Orders(); len(orders) > 0 || len(c.Nodes()) != 7 {
		t.Errorf("%d nodes are left, after the orders %v", len(c.Nodes()), orders)
	}
}

func TestADaemonSetWithAnInjectedSidecarWastesOneLaunch(t *testing.T) {
	t.Parallel()
	harness.NeedsKubernetes(t, "1.36")
	c, cloud := startSlowCluster(t, 0)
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
