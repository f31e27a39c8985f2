package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/moto"
	"github.com/tandem/tandem/test/harness"
)

const awsClusterTag = "k8s.io/cluster-autoscaler/shop"

// awsFlags price the groups from a file, since moto has no price list.
func awsFlags(t *testing.T, prices string) []string {
	return []string{
		"--cloud-provider=aws", "--node-group-auto-discovery=asg:tag=" + awsClusterTag,
		"--aws-price-file=" + harness.WriteFile(t, "prices.yaml", prices),
	}
}

func createEmptyASG(t *testing.T, server *moto.Server, name, instanceType, zone string) {
	server.CreateGroup(t, moto.Group{Name: name, InstanceType: instanceType, Zone: zone, Max: 10, Tags: map[string]string{awsClusterTag: "owned"}})
}

func TestPlanWithAWSNeedsNoCluster(t *testing.T) {
	t.Parallel()
	server := moto.Start(t)
	createEmptyASG(t, server, "large", "m5.large", emptyZone)
	createEmptyASG(t, server, "4xlarge", "m5.4xlarge", volumeZone)
	deployment := func(replicas int, requests string) string {
		return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, resources: {requests: {%s}}}]}`, replicas, requests)
	}
	const class = "---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp3}, provisioner: " + ebsDriver + ", volumeBindingMode: WaitForFirstConsumer}"
	const volumes = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 39
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeSelector: {node.kubernetes.io/instance-type: m5.4xlarge}
      containers: [{name: db, image: db, resources: {requests: {cpu: 10m}}}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: gp3, resources: {requests: {storage: 1Gi}}}
`
	for name, c := range map[string]struct {
		manifests string
		want      map[string]int
	}{
		"29 pods to an m5.large":          {deployment(60, "cpu: 10m"), map[string]int{"large": 3}},
		"1930m to an m5.large":            {deployment(1, "cpu: 1930m"), map[string]int{"large": 1}},
		"and no more":                     {deployment(1, "cpu: 1931m"), map[string]int{"4xlarge": 1}},
		"the kubelet's memory":            {deployment(1, "memory: 7680Mi"), map[string]int{"4xlarge": 1}},
		"the root disk":                   {deployment(1, "ephemeral-storage: 10Gi"), map[string]int{"large": 1}},
		"more than the root disk":         {deployment(1, "ephemeral-storage: 200Gi"), map[string]int{}},
		"19 attachments to an m5.4xlarge": {volumes + class, map[string]int{"4xlarge": 3}},
	} {
		command := append([]string{harness.TandemBinary(t), "plan", "-o", "json", "-f", harness.WriteFile(t, "manifests.yaml", c.manifests)},
			awsFlags(t, "onDemand: {m5.large: 0.096, m5.4xlarge: 0.768}")...)
		var report plan.Plan
		harness.Must(t, json.Unmarshal([]byte(harness.Output(t, append(moto.Environment(server.URL), "KUBECONFIG="+os.DevNull), command...)), &report))
		got := map[string]int{}
		for _, up := range report.ScaleUps {
			got[up.NodeGroup] = up.Add
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: nodes to add (-want +got):\n%s", name, diff)
		}
	}
	for name, group := range server.Groups(t) {
		if group.Desired != 0 {
			t.Errorf("planning resized %s to %d", name, group.Desired)
		}
	}
}

func TestStatefulSetWakesAnAutoScalingGroupInItsVolumesZone(t *testing.T) {
	t.Parallel()
	server := moto.Start(t)
	for _, zone := range []string{emptyZone, volumeZone} {
		createEmptyASG(t, server, zone, "m5.large", zone)
	}
	wakeAndShrink(t, harness.Start(t, harness.Options{}), zonalCloud{
		launch: harness.Launch{Env: moto.Environment(server.URL)},
		flags:  awsFlags(t, fmt.Sprintf("groups: {%s: 0.05, %s: 0.096}", emptyZone, volumeZone)),
		step: func() (map[string]string, map[string]int) {
			machines, targets := map[string]string{}, map[string]int{}
			for zone, group := range server.Groups(t) {
				targets[zone] = group.Desired
				for _, instance := range group.Instances {
					machines["aws:///"+instance.Zone+"/"+instance.ID] = instance.Zone
				}
			}
			return machines, targets
		},
	})
}
