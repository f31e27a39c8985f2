package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

const intolerantDaemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plugin}
spec:
  selector: {matchLabels: {app: plugin}}
  template:
    metadata: {labels: {app: plugin}}
    spec:
      containers: [{name: main, image: plugin, resources: {requests: {cpu: "1"}}}]
`

// pairs adds pods that fill a node of 4 cores for each pair.
func pairs(c *harness.Cluster, app string, count int) {
	for _, cpu := range []string{"1", "3"} {
		for i := range count {
			pod := harness.Pod(fmt.Sprintf("%s-%s-%d", app, cpu, i), cpu, "1Gi")
			pod.Labels = map[string]string{"app": app}
			c.Create(pod)
		}
	}
	c.AwaitUnschedulablePods("app="+app, 2*count)
}

func awaitMarks(c *harness.Cluster, what string, want int, has func(corev1.Node) bool) {
	c.Eventually(what, func() error {
		return harness.Equal(len(slices.DeleteFunc(c.Nodes(), func(node corev1.Node) bool { return !has(node) })), want)
	})
}

func isReserved(node corev1.Node) bool {
	return node.Spec.Unschedulable || slices.ContainsFunc(node.Spec.Taints, cluster.IsReservedTaint)
}

func TestSteeredPodsFillOneOrderBesideADaemonSet(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Kubelet: kubelet.Options{ReadyDelay: 5 * time.Second}})
	cloud := c.StartCloud(harness.Group("general", "5", "16Gi"))
	c.Apply(intolerantDaemonSet)
	// An unsteered scheduler takes the older pods first, and spreads them over the room that the others need.
	c.Create(harness.Deployment("small", 8, "1", "1Gi"))
	c.AwaitUnschedulablePods("app=small", 8)
	c.Create(harness.Deployment("large", 4, "4", "1Gi"))
	c.AwaitUnschedulablePods("app=large", 4)
	c.RunTandem(harness.Launch{Cloud: cloud}, "--steer-pods")
	c.AwaitReadyPods("app in (small, large)", 12)
	c.AwaitReadyPods("app=plugin", 6)
	awaitMarks(c, "no node is reserved", 0, isReserved)
	if orders := cloud.Orders(); len(orders) != 1 || orders[0].Delta != 6 {
		t.Errorf("want one order of 6 nodes, got %v", orders)
	}
}

func TestASuccessorFinishesOrUndoesAReservationInEachPhase(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Kubelet: kubelet.Options{ReadyDelay: 5 * time.Second}})
	cloud := c.StartCloud(harness.Group("general", "4", "16Gi"))
	start := func() *harness.Autoscaler {
		return c.RunTandem(harness.Launch{Cloud: cloud}, "--steer-pods", "--leader-elect=false", "--scan-interval=1s")
	}
	tainted := func(node corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return cluster.IsReservedTaint(t) && t.Value != "unassigned" })
	}

	// Killed while the machine boots: the successor goes on, and taints the node.
	boot := cloud.HoldBoots()
	pairs(c, "booting", 1)
	tandem := start()
	c.Eventually("the pods are admitted", func() error {
		return harness.Equal(c.CountPods("app=booting", func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(pod.Spec.Tolerations, cluster.IsReservedToleration)
		}), 2)
	})
	tandem.Kill()
	tandem = start()
	cloud.AwaitLoops(2)
	boot()
	awaitMarks(c, "the node is tainted", 1, tainted)

	// Killed with the taint on: its pods still bind, and the successor opens the node.
	tandem.Kill()
	c.AwaitReadyPods("app=booting", 2)
	tandem = start()
	awaitMarks(c, "the taint is gone", 0, isReserved)

	// Killed with a cordon on, which keeps every pod out until the successor lifts it.
	c.Apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: plugin}, spec: {selector: {matchLabels: {app: plugin}},
  template: {metadata: {labels: {app: plugin}}, spec: {containers: [{name: main, image: plugin}]}}}}`)
	c.AwaitReadyPods("app=plugin", 1)
	pairs(c, "cordoned", 1)
	awaitMarks(c, "the node is cordoned", 1, isReserved)
	tandem.Kill()
	tandem = start()
	c.AwaitReadyPods("app=cordoned", 2)
	awaitMarks(c, "the cordon is gone", 0, isReserved)

	// Stopped: it leaves nothing for a successor.
	pairs(c, "stopped", 1)
	awaitMarks(c, "the node is reserved", 1, isReserved)
	if code := tandem.Stop(); code != 0 || slices.ContainsFunc(c.Nodes(), isReserved) {
		t.Errorf("it exited with %d, and left %v", code, c.Nodes())
	}
	c.AwaitReadyPods("app=stopped", 2)
	if orders := cloud.Orders(); len(orders) != 3 {
		t.Errorf("want three orders, got %v", orders)
	}
}
