package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

func TestASuccessorFinishesOrUndoesAReplacementInEachPhase(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Kubelet: kubelet.Options{ReadyDelay: 2 * time.Second}})
	dear, cheap, cheapest := harness.Group("dear", "16", "64Gi"), harness.Group("cheap", "4", "16Gi"), harness.Group("cheapest", "1", "4Gi")
	dear.Size, dear.HourlyPrice, cheap.HourlyPrice, cheapest.HourlyPrice = 1, 0.86, 0.2, 0.08
	cloud := c.StartCloud(dear, cheap, cheapest)
	history := c.FollowPods()
	c.Create(harness.Deployment("web", 3, "1", "1Gi"))
	c.AwaitReadyPods("app=web", 3)

	var tandem *harness.Autoscaler
	restart := func() {
		if tandem != nil {
			tandem.Kill()
		}
		tandem = c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--consolidate", "--steer-pods", "--leader-elect=false")...)
	}
	patchPod := func(name, patch string) {
		_, err := c.Client.CoreV1().Pods(metav1.NamespaceDefault).Patch(t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
		harness.Must(t, err)
	}
	awaitPhase := func(phase string) {
		c.Eventually("the saved memory has the phase "+phase, func() error {
			saved, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "tandem-memory", metav1.GetOptions{})
			if err != nil {
				return err
			}
			return harness.Equal(strings.Contains(saved.Data["memory.json"], `"phase":"`+phase+`"`), true)
		})
	}
	wantEvictions := func(want int) {
		t.Helper()
		if got := len(history.First(harness.Evicted)); got != want {
			t.Fatalf("%d pods have been evicted, want %d", got, want)
		}
	}

	// A finalizer keeps the drain going for as long as the test needs.
	slow := c.Pods("app=web")[0].Name
	patchPod(slow, `{"metadata":{"finalizers":["test.tandem.autoscaling/slow"]}}`)

	// Killed while the cloud has yet to answer the order, and again while the machine boots.
	boot, held := cloud.HoldBoots(), cloud.HoldReply(fakecloud.IncreaseSize)
	restart()
	c.Eventually("the order is placed", func() error { return harness.Equal(len(held), 1) })
	restart()
	awaitPhase("Launching")
	restart()
	cloud.AwaitLoops(3)
	wantEvictions(0)

	// Killed as the drain begins, and again with a pod still on its way out.
	boot()
	awaitMarks(c, "the old node is tainted", 1, func(node corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == toBeDeletedTaint })
	})
	restart()
	awaitPhase("Evicting")
	c.Eventually("the pods are evicted", func() error { return harness.Equal(len(history.First(harness.Evicted)), 3) })
	restart()
	patchPod(slow, `{"metadata":{"finalizers":null}}`)
	cloud.AwaitTarget("dear", 0)
	c.AwaitNodes(1)
	c.AwaitReadyPods("app=web", 3)
	awaitEventReasons(t, c, "Consolidating", "Consolidated")
	if orders := cloud.Orders(); len(orders) != 1 {
		t.Fatalf("want one order, got %v", orders)
	}

	// Killed during another launch, whose old node is to stay by the time that the successor looks.
	boot = cloud.HoldBoots()
	c.Scale("web", 1)
	cloud.AwaitTarget("cheapest", 1)
	tandem.Kill()
	c.AwaitReadyPods("app=web", 1)
	for _, pod := range c.Pods("app=web") {
		if harness.Ready(&pod) {
			patchPod(pod.Name, `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
		}
	}
	tandem = nil
	restart()
	awaitEventReasons(t, c, "ConsolidationFailed")
	boot()
	cloud.AwaitTarget("cheapest", 0)
	c.AwaitNodes(1)
	awaitNoTaint(c)
	wantEvictions(3)
}
