package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

func pricedGroup(name string, price float64, stock fakecloud.Stock) fakecloud.Group {
	group := harness.Group(name, "4", "16Gi")
	group.HourlyPrice, group.Stock = price, stock
	return group
}

func TestThreeGroupsOutOfStockGiveWayToTheFourth(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(
		pricedGroup("spot-a", 0.1, fakecloud.FailsLaunches), pricedGroup("spot-b", 0.2, fakecloud.RefusesOrders),
		pricedGroup("spot-c", 0.3, fakecloud.FailsLaunches), pricedGroup("on-demand", 1, fakecloud.InStock),
	)
	c.Create(harness.Deployment("web", 8, "1", "1Gi"))
	c.AwaitUnschedulablePods("app=web", 8)
	// With scans this rare, only the loop's own haste after a failure can finish the test.
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, "--leader-elect=false", "--scan-interval=1h")
	c.AwaitReadyPods("app=web", 8)

	var ordered []string
	loops := 0
	for _, call := range cloud.Calls(fakecloud.Refresh, fakecloud.IncreaseSize) {
		if call.Method == fakecloud.Refresh {
			loops++
			continue
		}
		if len(ordered) > 0 && loops > 2 {
			t.Errorf("%s was ordered %d loops after the failure before it", call.Group, loops)
		}
		ordered, loops = append(ordered, fmt.Sprint(call.Group, "+", call.Delta)), 0
	}
	if want := []string{"spot-a+2", "spot-b+2", "spot-c+2", "on-demand+2"}; !slices.Equal(ordered, want) {
		t.Errorf("ordered %v, want %v", ordered, want)
	}
	cloud.AwaitTarget("spot-a", 0)
	cloud.AwaitTarget("spot-c", 0)
	if !strings.Contains(tandem.Log(), fakecloud.StockOutMessage) {
		t.Error("the log lacks the cloud's own message")
	}
}

func TestASuccessorDoesNotRepeatAnOrderUnderWay(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(pricedGroup("cheap", 0.1, fakecloud.InStock), pricedGroup("dear", 1, fakecloud.InStock))
	// The cloud takes the order, but shows nothing of it until the successor has looked several times.
	received, carryOut := make(chan struct{}, 1), make(chan struct{})
	var first sync.Once
	cloud.Intercept(func(_ context.Context, call fakecloud.Call, proceed func() error) error {
		hold := false
		if call.Method == fakecloud.IncreaseSize {
			first.Do(func() { hold = true })
		}
		if hold {
			received <- struct{}{}
			select {
			case <-carryOut:
			case <-t.Context().Done():
			}
		}
		return proceed()
	})
	c.Create(harness.Deployment("web", 8, "1", "1Gi"))
	c.AwaitUnschedulablePods("app=web", 8)

	leader := c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms")
	c.Eventually("the order is under way", func() error { return harness.Equal(len(received), 1) })
	c.Eventually("the order is in the saved memory", func() error {
		memory, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "tandem-memory", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return harness.Equal(strings.Contains(memory.Data["memory.json"], `"requests"`), true)
	})
	leader.Kill()
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms")
	cloud.AwaitLoops(3)

	close(carryOut)
	c.AwaitReadyPods("app=web", 8)
	cloud.AwaitLoops(2)
	if orders := cloud.Orders(); len(orders) != 1 || orders[0].Delta != 2 {
		t.Errorf("got %v, want one order of 2", orders)
	}
}

func TestASuccessorGivesBackAHalfDrainedNode(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := sprawl(c, map[string]string{kubelet.StopDelayAnnotation: "1h"})
	leader := c.RunTandem(harness.Launch{Cloud: cloud}, briskly()...)
	c.Eventually("a pod is being evicted", func() error {
		return harness.Equal(c.CountPods("app=web", func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }), 1)
	})
	leader.Kill()
	if !slices.ContainsFunc(c.Nodes(), func(node corev1.Node) bool { return node.Spec.Unschedulable }) {
		t.Fatal("no node is cordoned in the middle of a drain")
	}

	// Otherwise the successor would rightly go on with the drain.
	for _, node := range c.Nodes() {
		keep := []byte(`{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"true"}}}`)
		_, err := c.Client.CoreV1().Nodes().Patch(t.Context(), node.Name, types.MergePatchType, keep, metav1.PatchOptions{})
		harness.Must(t, err)
	}
	c.RunTandem(harness.Launch{Cloud: cloud}, briskly()...)
	awaitNoTaint(c)
	awaitEventReasons(t, c, "ScaleDownFailed")
	c.AwaitReadyPods("app=web", 2)
	if writes := cloud.Writes(); len(writes) > 0 {
		t.Errorf("got %v", writes)
	}
}
