package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

// wantOrders checks all the orders that a cloud has had, as GROUP+COUNT in sorted order.
func wantOrders(t *testing.T, cloud *harness.Cloud, want ...string) {
	t.Helper()
	var got []string
	for _, order := range cloud.Orders() {
		got = append(got, fmt.Sprint(order.Group, "+", order.Delta))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the orders are %v, want %v", got, want)
	}
}

// createGang makes a gang that keeps to one zone.
func createGang(c *harness.Cluster, name string, size int, cpu string) {
	c.Apply(fmt.Sprintf(`{apiVersion: scheduling.k8s.io/v1beta1, kind: PodGroup, metadata: {name: %s},
  spec: {schedulingPolicy: {gang: {minCount: %d}}, schedulingConstraints: {topology: [{key: topology.kubernetes.io/zone}]}}}`, name, size))
	for i := range size {
		pod := harness.Pod(fmt.Sprint(name, "-", i), cpu, "1Gi")
		pod.Labels, pod.Spec.SchedulingGroup = map[string]string{"app": name}, &corev1.PodSchedulingGroup{PodGroupName: &name}
		c.Create(pod)
	}
}

func TestAGangGetsAllItsNodesInOneOrderOrNone(t *testing.T) {
	t.Parallel()
	harness.NeedsKubernetes(t, "1.37")
	const gates = "--feature-gates=GenericWorkload=true,TopologyAwareWorkloadScheduling=true"
	c := harness.Start(t, harness.Options{NoScheduler: true, NoControllerManager: true, APIServerFlags: []string{gates, "--runtime-config=scheduling.k8s.io/v1beta1=true"}})
	c.StartScheduler(gates)
	inZone := func(zone string, most int, price float64) fakecloud.Group {
		group := pricedGroup(zone, price, fakecloud.InStock)
		group.MaxSize, group.Shape.Labels[corev1.LabelTopologyZone] = most, zone
		return group
	}
	cloud := c.StartCloud(inZone("cheap", 2, 1), inZone("dear", 4, 2))

	// The groups have room for five such pods between them, but not in one zone.
	createGang(c, "large", 5, "3")
	c.RunTandem(harness.Launch{Cloud: cloud}, "--leader-elect=false", "--scan-interval=1s")
	cloud.AwaitLoops(2)
	wantOrders(t, cloud)
	if answer := c.Tandem(harness.Launch{Cloud: cloud}, "plan", "--live", "--explain=podgroup/default/large"); !strings.Contains(answer, "Refused") {
		t.Errorf("the explanation is:\n%s", answer)
	}

	createGang(c, "small", 3, "3")
	c.AwaitReadyPods("app=small", 3)
	cloud.AwaitLoops(2)
	wantOrders(t, cloud, "dear+3")
	// Without its gate, the scheduler would have given the older gang's pods the nodes as they came.
	if bound := c.CountPods("app=large", harness.Bound); bound > 0 {
		t.Errorf("%d pods of the large gang are bound", bound)
	}
}
