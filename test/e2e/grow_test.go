package e2e

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

const hundredVolumePods = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: disk}
provisioner: disk.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 100
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: db, resources: {requests: {cpu: 10m, memory: 16Mi}}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

func TestAttachLimitSizesOneOrderFromZero(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	group := harness.Group("general", "8", "32Gi")
	group.Shape.Labels[corev1.LabelTopologyZone] = "a"
	group.Shape.AttachLimits = csi.Limits{"disk.example.com": 25}
	cloud := c.StartCloud(group)
	boot := cloud.HoldBoots()
	c.Apply(hundredVolumePods)
	c.AwaitUnschedulablePods("app=db", 100)

	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms")
	cloud.AwaitTarget("general", 4)
	cloud.AwaitLoops(3)
	boot()
	c.AwaitReadyPods("app=db", 100)
	cloud.AwaitLoops(2)

	if writes := cloud.Writes(); len(writes) != 1 || writes[0].Delta != 4 {
		t.Errorf("want one order of 4 nodes, got %v", writes)
	}
}

const zoneSpreadPods = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 40
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: main, image: web, resources: {requests: {cpu: "1", memory: 1Gi}}}]
      topologySpreadConstraints:
      - maxSkew: 1
        minDomains: 2
        topologyKey: topology.kubernetes.io/zone
        whenUnsatisfiable: DoNotSchedule
        labelSelector: {matchLabels: {app: web}}
`

func TestZoneSpreadGrowsBothZonesInOneLoop(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	var groups []fakecloud.Group
	for _, zone := range []string{"a", "b"} {
		group := harness.Group("general-"+zone, "4", "16Gi")
		group.Shape.Labels[corev1.LabelTopologyZone] = zone
		groups = append(groups, group)
	}
	cloud := c.StartCloud(groups...)
	boot := cloud.HoldBoots()
	c.Apply(zoneSpreadPods)
	c.AwaitUnschedulablePods("app=web", 40)

	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms")
	cloud.AwaitTarget("general-a", 5)
	cloud.AwaitTarget("general-b", 5)
	cloud.AwaitLoops(3)
	boot()
	c.AwaitReadyPods("app=web", 40)
	cloud.AwaitLoops(2)

	orders := cloud.Writes()
	if len(orders) != 2 {
		t.Fatalf("want one order for each zone, got %v", orders)
	}
	for _, loop := range cloud.Calls(fakecloud.Refresh) {
		if loop.At.After(orders[0].At) && loop.At.Before(orders[1].At) {
			t.Errorf("a new loop began between the orders %v", orders)
		}
	}
}

// The scan interval outlasts the test, so only the pod can have started the loop.
func TestUnschedulablePodWakesTheLoopOverMutualTLS(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{NoControllerManager: true})
	cloud := c.StartTLSCloud(harness.Group("general", "4", "16Gi"))
	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval="+time.Hour.String())
	cloud.AwaitLoops(0)

	c.Create(harness.Pod("web", "1", "1Gi"))
	c.AwaitReadyPods("app=web", 1)
}

func TestGrowsOnAClusterThatLacksOptionalAPIs(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{
		NoControllerManager: true, NoScheduler: true,
		APIServerFlags: []string{"--runtime-config=resource.k8s.io/v1=false,autoscaling/v1=false,autoscaling/v2=false"},
	})
	cloud := c.StartCloud(harness.Group("general", "4", "16Gi"))
	c.Create(harness.Deployment("web", 6, "1", "1Gi"))

	c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms")
	cloud.AwaitTarget("general", 2)
}
