package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
)

const (
	webBuffer = `{apiVersion: autoscaling.x-k8s.io/v1alpha1, kind: CapacityBuffer, metadata: {name: web},
  spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: web}, replicas: %d}}`
	threeNodes = `{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityQuota, metadata: {name: all}, spec: {limits: {resources: {nodes: 3, cpu: 100}}}}`
)

func getCapacityObject[T any](t *testing.T, c *harness.Cluster, resource, namespace, name string) (object T) {
	kind := schema.GroupVersionResource{Group: "autoscaling.x-k8s.io", Version: "v1beta1", Resource: resource}
	stored, err := c.Dynamic.Resource(kind).Namespace(namespace).Get(t.Context(), name, metav1.GetOptions{})
	harness.Must(t, err)
	harness.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &object))
	return object
}

func TestAPodTakesABuffersRoomAndTheBufferRefillsWithinAQuota(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := c.StartCloud(harness.Group("general", "4", "16Gi"))
	c.ApplyFile(harness.Path(t, "deploy/crd/optional/capacitybuffers.yaml"))
	c.ApplyFile(harness.Path(t, "deploy/crd/optional/capacityquotas.yaml"))
	c.Create(harness.Deployment("web", 1, "3", "1Gi"))
	c.Apply(fmt.Sprintf(webBuffer, 1))
	c.Apply(threeNodes)
	flags := []string{"--capacity-buffer-controller-enabled", "--capacity-buffer-pod-injection-enabled", "--capacity-quotas-enabled"}
	c.RunTandem(harness.Launch{Cloud: cloud}, briskly(flags...)...)
	awaitRoom := func(want string) {
		t.Helper()
		c.Eventually("the buffer says "+want, func() error {
			status := getCapacityObject[cluster.CapacityBuffer](t, c, "capacitybuffers", metav1.NamespaceDefault, "web").Status
			said := meta.FindStatusCondition(status.Conditions, "Provisioning")
			if said == nil || !strings.Contains(said.Message, want) || !meta.IsStatusConditionTrue(status.Conditions, "ReadyForProvisioning") {
				return fmt.Errorf("its status is %+v", status)
			}
			return nil
		})
	}
	c.AwaitReadyPods("app=web", 1)
	awaitRoom("room for 1 of its 1 pod")
	c.AwaitNodes(2)

	// No machine can boot, so the second pod runs on the buffer's room.
	boot := cloud.HoldBoots()
	c.Scale("web", 2)
	c.AwaitReadyPods("app=web", 2)
	cloud.AwaitTarget("general", 3)
	awaitRoom("room for 1 is on its way")
	boot()
	awaitRoom("room for 1 of its 1 pod")

	c.Apply(fmt.Sprintf(webBuffer, 2))
	awaitRoom("no node can be ordered for 1")
	c.Eventually("the quota counts its nodes", func() error {
		used := getCapacityObject[cluster.CapacityQuota](t, c, "capacityquotas", "", "all").Status.Used
		return harness.Equal(used != nil && used.Resources.Cpu().Value() == 12, true)
	})
	snapshot := harness.WriteFile(t, "cluster.json", c.Tandem(harness.Launch{Cloud: cloud}, "snapshot"))
	var p plan.Plan
	harness.Must(t, json.Unmarshal([]byte(c.Tandem(harness.Launch{}, append(flags, "plan", "-f", snapshot, "-o", "json")...)), &p))
	if len(p.Unplaced) != 1 || p.Unplaced[0].Reasons[0].Check != plan.CheckCapacityQuota || len(p.ScaleDowns) > 0 {
		t.Errorf("a snapshot gives %+v and %+v", p.Unplaced, p.ScaleDowns)
	}

	c.Apply(fmt.Sprintf(webBuffer, 0))
	c.AwaitNodes(2)
	ordered := 0
	for _, order := range cloud.Orders() {
		ordered += order.Delta
	}
	harness.Must(t, harness.Equal(ordered, 3))
}
