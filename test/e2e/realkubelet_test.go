package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

// criticalAgent leaves a node of four cores room for three pods of one.
const criticalAgent = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      priorityClassName: system-node-critical
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: agent, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
`

func refusedByItsKubelet(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != ""
}

// startOnRealKubelets grows a group from zero to two nodes, for six pods of "web".
func startOnRealKubelets(t *testing.T) (*harness.Cluster, *harness.Cloud, *harness.PodHistory) {
	c := harness.Start(t, harness.Options{
		RealKubelets:           true,
		APIServerFlags:         []string{"--default-unreachable-toleration-seconds=1"},
		ControllerManagerFlags: []string{"--node-monitor-grace-period=20s"},
	})
	history, cloud := c.FollowPods(), c.StartCloud(harness.Group("general", "4", "16Gi"))
	web := harness.Deployment("web", 6, "1", "1Gi")
	c.Apply(criticalAgent)
	c.Create(web)
	c.AwaitUnschedulablePods("app=web", 6)
	c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--leader-elect=false", "--scale-down-unready-time=5s", "--scale-down-utilization-threshold=0.7")...)
	c.AwaitReadyPods("app=web", 6)
	c.AwaitReadyPods("app=agent", 2)
	if orders := cloud.Orders(); len(orders) != 1 || orders[0].Delta != 2 {
		t.Errorf("got %v, want one order of 2", orders)
	}
	t.Cleanup(func() {
		for _, pod := range history.First(refusedByItsKubelet) {
			if pod.Labels["app"] != "oversized" {
				t.Errorf("the kubelet of %s refused %s: %s", pod.Spec.NodeName, pod.Name, pod.Status.Message)
			}
		}
	})
	return c, cloud, history
}

func TestRealKubeletsRollOutAndDrainWithinTheGracePeriod(t *testing.T) {
	t.Parallel()
	c, cloud, history := startOnRealKubelets(t)

	// The kubelet does refuse what does not fit, and the test would see it.
	oversized := harness.Pod("oversized", "1", "1Gi")
	oversized.Spec.NodeName = c.Nodes()[0].Name
	c.Create(oversized)
	c.Eventually("the kubelet refuses a pod", func() error { return harness.Equal(len(history.First(refusedByItsKubelet)), 1) })

	// The rollout may take no pod down first, so its surge needs a third node.
	rollout := fmt.Sprintf(`{"spec": {"strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 0}},
		"template": {"metadata": {"labels": {"version": "2"}, "annotations": {%q: "5s"}}}}}`, kubelet.StopDelayAnnotation)
	_, err := c.Client.AppsV1().Deployments(metav1.NamespaceDefault).Patch(t.Context(), "web", types.MergePatchType, []byte(rollout), metav1.PatchOptions{})
	harness.Must(t, err)
	c.AwaitReadyPods("app=web,version=2", 6)
	c.Eventually("the old pods are gone", func() error { return harness.Equal(len(c.Pods("app=web")), 6) })

	// A ReplicaSet takes pods from its fullest nodes, so two are left on two nodes, and one of these is drained.
	c.AwaitNodes(2)
	c.Scale("web", 2)
	c.AwaitNodes(1)
	c.AwaitReadyPods("app=web", 2)
	evicted := history.First(func(pod *corev1.Pod) bool { return pod.Labels["version"] == "2" && harness.Evicted(pod) })
	if len(evicted) == 0 {
		t.Error("no pod was evicted")
	}
	for _, pod := range evicted {
		if !strings.Contains(c.RealKubelets.Process(pod.Spec.NodeName).Log(), "the container of "+pod.Name+" exited") {
			t.Errorf("%s was not given the time to exit", pod.Name)
		}
	}

	c.Scale("web", 0)
	c.AwaitNodes(0)
	cloud.AwaitTarget("general", 0)
}

func TestANodeWhoseRealKubeletFallsSilentIsReplaced(t *testing.T) {
	t.Parallel()
	c, cloud, _ := startOnRealKubelets(t)
	silent := c.Nodes()[0].Name
	c.RealKubelets.Process(silent).Kill()

	c.Eventually("the silent node is gone", func() error {
		return harness.Equal(slices.ContainsFunc(c.Nodes(), func(node corev1.Node) bool { return node.Name == silent }), false)
	})
	c.Eventually("six pods run on the others", func() error {
		return harness.Equal(c.CountPods("app=web", func(pod *corev1.Pod) bool { return harness.Ready(pod) && pod.Spec.NodeName != silent }), 6)
	})
	cloud.AwaitLoops(2)
	if orders := cloud.Orders(); len(orders) != 2 || orders[1].Delta != 1 || cloud.Target("general") != 2 {
		t.Errorf("got %v, want one node for the one that was lost", cloud.Writes())
	}
}
