package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

const (
	emptyZone  = "us-east-1a"
	volumeZone = "us-east-1b"
	ebsDriver  = "ebs.csi.aws.com"
	ebsZoneKey = "topology.ebs.csi.aws.com/zone"
)

// zonalCloud has an empty group of two-CPU machines in each of the two zones.
type zonalCloud struct {
	launch harness.Launch
	flags  []string
	// step lets the cloud work, and returns each machine's zone by provider ID, and each zone's target.
	step func() (machines map[string]string, targets map[string]int)
}

func zonalDatabase(replicas int) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: %d
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: db, resources: {requests: {cpu: 1200m, memory: 2Gi}}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: gp3, resources: {requests: {storage: 10Gi}}}
`, replicas)
}

// zonalVolume is what a replica of the database left behind in volumeZone.
func zonalVolume(ordinal int) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-%[1]d}
spec:
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  storageClassName: gp3
  csi: {driver: %[2]s, volumeHandle: vol-%[1]d}
  claimRef: {namespace: default, name: data-db-%[1]d}
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: %[3]s, operator: In, values: [%[4]s]}]}]}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-db-%[1]d}
spec: {accessModes: [ReadWriteOnce], storageClassName: gp3, volumeName: volume-%[1]d, resources: {requests: {storage: 10Gi}}}
`, ordinal, ebsDriver, ebsZoneKey, volumeZone)
}

// wakeAndShrink runs a StatefulSet whose replicas need a node each, and takes it down one replica at a time.
func wakeAndShrink(t *testing.T, c *harness.Cluster, cloud zonalCloud) {
	c.Apply(zonalVolume(0))
	c.Apply(zonalVolume(1))
	c.Apply(zonalDatabase(2))
	c.RunTandem(cloud.launch, append(cloud.flags, "--scan-interval=1s", "--scale-down-unneeded-time=1s",
		"--scale-down-delay-after-add=0s", "--scale-down-delay-after-delete=0s", "--node-delete-delay-after-taint=100ms")...)

	nodes := machineNodes{t: t, cluster: c, names: map[string]string{}}
	settle := func(replicas int) {
		t.Helper()
		c.Eventually(fmt.Sprintf("%d replicas run on as many nodes", replicas), func() error {
			machines, targets := cloud.step()
			if targets[emptyZone] > 0 || targets[volumeZone] > 2 {
				t.Fatalf("the groups' targets are %v, for two pods with volumes in %s", targets, volumeZone)
			}
			nodes.follow(machines)
			return errors.Join(harness.Equal(targets[volumeZone], replicas), harness.Equal(len(machines), replicas),
				harness.Equal(c.CountPods("app=db", harness.Ready), replicas))
		})
	}
	settle(2)
	first := c.Pods("app=db")[0]

	c.Apply(zonalDatabase(1))
	settle(1)
	if survivor := c.Pods("app=db")[0]; survivor.UID != first.UID {
		t.Errorf("the machine under %s was deleted in place of the empty one", first.Name)
	}

	c.Apply(zonalDatabase(0))
	settle(0)
}

// machineNodes keeps a node for each of a cloud's machines.
type machineNodes struct {
	t       *testing.T
	cluster *harness.Cluster
	names   map[string]string
	booted  int
}

func (n *machineNodes) follow(machines map[string]string) {
	for id, name := range n.names {
		if machines[id] == "" {
			harness.Must(n.t, n.cluster.Kubelet.Remove(n.t.Context(), name))
			delete(n.names, id)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(machines)) {
		if n.names[id] != "" {
			continue
		}
		n.booted++
		n.names[id] = fmt.Sprint("machine-", n.booted)
		harness.Must(n.t, n.cluster.Kubelet.Boot(n.t.Context(), n.names[id], id, kubelet.Shape{
			Labels:       map[string]string{corev1.LabelTopologyZone: machines[id], ebsZoneKey: machines[id]},
			Allocatable:  kubelet.Resources("1930m", "7Gi"),
			AttachLimits: map[string]int32{ebsDriver: 24},
		}))
	}
}
