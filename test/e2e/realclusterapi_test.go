package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

const providerCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s.cluster.x-k8s.io, labels: {cluster.x-k8s.io/v1beta2: v1}}
spec:
  group: %[1]s.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

// selfManagedCluster has a managed control plane. Its MachineSet would delete its newest Machine, if none were marked.
const selfManagedCluster = `
apiVersion: controlplane.cluster.x-k8s.io/v1
kind: MetalControlPlane
metadata: {name: shop}
status: {externalManagedControlPlane: true, initialization: {controlPlaneInitialized: true}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: MetalMachineTemplate
metadata: {name: small}
spec: {template: {spec: {size: small}}}
status: {capacity: {cpu: "4", memory: 16Gi}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: shop}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: 1}
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: MetalControlPlane, name: shop}
`

const workersFromZero = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "10"
spec:
  clusterName: shop
  selector: {matchLabels: {group: workers}}
  deletion: {order: Newest}
  template:
    metadata: {labels: {group: workers}}
    spec: {` + capiMachineSpec + `}
`

// metal is the infrastructure provider: it keeps a node for each MetalMachine, of the same name.
type metal struct {
	t       *testing.T
	cluster *harness.Cluster
	running []string
	ended   []string
}

func (m *metal) list(group, version, resource string) []unstructured.Unstructured {
	list, err := m.cluster.Dynamic.Resource(schema.GroupVersionResource{Group: group, Version: version, Resource: resource}).List(m.t.Context(), metav1.ListOptions{})
	harness.Must(m.t, err)
	return list.Items
}

func (m *metal) step() {
	ctx, resource := m.t.Context(), schema.GroupVersionResource{Group: "infrastructure.cluster.x-k8s.io", Version: "v1", Resource: "metalmachines"}
	var wanted []string
	for _, machine := range m.list(resource.Group, resource.Version, resource.Resource) {
		name := machine.GetName()
		if wanted = append(wanted, name); slices.Contains(m.running, name) {
			continue
		}
		harness.Must(m.t, m.cluster.Kubelet.Boot(ctx, name, "metal://"+name, kubelet.Shape{Allocatable: kubelet.Resources("4", "16Gi")}))
		provisioned := fmt.Appendf(nil, `{"spec": {"providerID": "metal://%s"}, "status": {"initialization": {"provisioned": true}}}`, name)
		_, err := m.cluster.Dynamic.Resource(resource).Namespace(machine.GetNamespace()).Patch(ctx, name, types.MergePatchType, provisioned, metav1.PatchOptions{})
		harness.Must(m.t, err)
	}
	for _, name := range m.running {
		if !slices.Contains(wanted, name) {
			m.ended = append(m.ended, name)
			harness.Must(m.t, m.cluster.Kubelet.Remove(ctx, name))
		}
	}
	m.running = wanted
}

func TestRealClusterAPIGrowsFromZeroAndDeletesTheDrainedMachine(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	for kind, group := range map[string]string{"MetalControlPlane": "controlplane", "MetalMachine": "infrastructure", "MetalMachineTemplate": "infrastructure"} {
		c.Apply(fmt.Sprintf(providerCRD, group, kind, strings.ToLower(kind)))
	}
	c.StartClusterAPI()
	c.Create(c.KubeconfigSecret("shop"))
	c.Apply(selfManagedCluster)
	c.Apply(workersFromZero)
	history, provider := c.FollowPods(), &metal{t: t, cluster: c}
	settle := func(machines, pods int) {
		t.Helper()
		c.Eventually(fmt.Sprintf("%d Machines run %d pods", machines, pods), func() error {
			provider.step()
			return errors.Join(harness.Equal(len(provider.list("cluster.x-k8s.io", "v1beta2", "machines")), machines),
				harness.Equal(len(c.Nodes()), machines), harness.Equal(c.CountPods("app", harness.Ready), pods))
		})
	}
	c.RunTandem(harness.Launch{}, briskly("--leader-elect=false", "--cloud-provider=clusterapi", "--node-group-auto-discovery=clusterapi:clusterName=shop")...)

	// The first Machine is the oldest, and is left with the least.
	c.Create(harness.Deployment("small", 1, "500m", "1Gi"), harness.Deployment("passing", 1, "3", "1Gi"))
	settle(1, 2)
	oldest := provider.running[0]
	c.Create(harness.Deployment("large", 2, "3", "1Gi"))
	settle(3, 4)
	c.Scale("passing", 0)
	settle(2, 3)

	evicted := history.First(harness.Evicted)
	if !slices.Equal(provider.ended, []string{oldest}) || len(evicted) != 1 || evicted[0].Spec.NodeName != oldest {
		t.Errorf("the machines %v ended and %d pods were evicted; want %s and its one pod", provider.ended, len(evicted), oldest)
	}
	workers := provider.list("cluster.x-k8s.io", "v1beta2", "machinedeployments")[0]
	if replicas, _, _ := unstructured.NestedInt64(workers.Object, "spec", "replicas"); replicas != 2 {
		t.Errorf("the MachineDeployment has %d replicas, want 2", replicas)
	}
	if lost := history.First(func(pod *corev1.Pod) bool { return pod.Labels["app"] == "large" && pod.DeletionTimestamp != nil }); len(lost) > 0 {
		t.Errorf("%s was deleted from a Machine that was to stay", lost[0].Name)
	}

	c.Scale("small", 0)
	c.Scale("large", 0)
	settle(0, 0)
}
