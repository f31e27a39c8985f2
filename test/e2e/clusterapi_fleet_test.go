package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/tandem/tandem/cloudprovider/providertest"
	"github.com/tandem/tandem/test/harness"
)

const capiInfrastructureCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: metalmachinetemplates.infrastructure.cluster.x-k8s.io}
spec:
  group: infrastructure.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: MetalMachineTemplate, plural: metalmachinetemplates}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]`

// startManagementCluster starts an API server that serves Cluster API's kinds, with no controllers.
func startManagementCluster(t *testing.T) *harness.Cluster {
	folder := filepath.Join(harness.ClusterAPIConfig(t), "crd", "bases")
	c := harness.Start(t, harness.Options{NoScheduler: true, NoControllerManager: true})
	resources := []string{"machines", "machinesets", "machinedeployments", "machinepools"}
	for _, resource := range resources {
		c.ApplyFile(filepath.Join(folder, "cluster.x-k8s.io_"+resource+".yaml"))
	}
	c.Apply(capiInfrastructureCRD)
	c.Eventually("Cluster API's kinds are served", func() error {
		served, err := c.Client.Discovery().ServerResourcesForGroupVersion("cluster.x-k8s.io/v1beta2")
		if err != nil {
			return err
		}
		return harness.Equal(len(slices.DeleteFunc(served.APIResources, func(r metav1.APIResource) bool { return strings.Contains(r.Name, "/") })), len(resources))
	})
	return c
}

// capiFleet is a namespace of a management cluster. Its step plays Cluster API's controllers.
type capiFleet struct {
	t         *testing.T
	cluster   *harness.Cluster
	namespace string
	// kubeconfig has the rights that deploy/clusterapi grants, in this namespace alone.
	kubeconfig string
	groups     []capiGroup
	created    int
}

type capiGroup struct {
	providertest.Group
	kind, zone string
	// owner is the reference that its Machines carry.
	owner string
}

func newCAPIFleet(t *testing.T, c *harness.Cluster, namespace string) *capiFleet {
	c.ApplyFile(harness.Path(t, "deploy/clusterapi/management-role.yaml"))
	c.Apply(fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: %[1]s}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: tandem, namespace: %[1]s}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tandem, namespace: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tandem-management}
subjects: [{kind: ServiceAccount, name: tandem, namespace: %[1]s}]
---
apiVersion: infrastructure.cluster.x-k8s.io/v1
kind: MetalMachineTemplate
metadata: {name: small, namespace: %[1]s}
status: {capacity: {cpu: "2", memory: 8Gi}}`, namespace))
	c.Eventually("the role is in force", func() error {
		review, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + namespace + ":tandem",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "list", Group: "cluster.x-k8s.io", Resource: "machines"},
			},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		return harness.Equal(review.Status.Allowed, true)
	})
	return &capiFleet{t: t, cluster: c, namespace: namespace, kubeconfig: c.ServiceAccount(namespace, "tandem").Kubeconfig}
}

const capiMachineSpec = `clusterName: shop, bootstrap: {dataSecretName: join},
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: MetalMachineTemplate, name: small}`

func (f *capiFleet) add(kind string, spec providertest.Group, zone string) {
	g := capiGroup{Group: spec, kind: kind, zone: zone}
	g.owner = f.applyScalable(g, kind, "")
	if kind == "MachineDeployment" {
		g.owner = f.applyScalable(g, "MachineSet", g.owner)
	}
	f.groups = append(f.groups, g)
}

// applyScalable returns an owner reference to the object.
func (f *capiFleet) applyScalable(g capiGroup, kind, owner string) string {
	selector := fmt.Sprintf("selector: {matchLabels: {group: %s}}", g.Name)
	if kind == "MachinePool" {
		selector = ""
	}
	f.cluster.Apply(fmt.Sprintf(`
apiVersion: cluster.x-k8s.io/v1beta2
kind: %s
metadata:
  name: %s
  namespace: %s
  ownerReferences: [%s]
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "%d"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "%d"
    capacity.cluster-autoscaler.kubernetes.io/labels: %s=%s
    capacity.cluster-autoscaler.kubernetes.io/csi-driver: %s=24
spec:
  clusterName: shop
  replicas: %d
  %s
  template:
    spec: {failureDomain: %[8]s, %[12]s}`,
		kind, g.Name, f.namespace, owner, g.MinSize, g.MaxSize, ebsZoneKey, g.zone, ebsDriver, g.Size, selector, capiMachineSpec))
	return fmt.Sprintf("{apiVersion: cluster.x-k8s.io/v1beta2, kind: %s, name: %s, uid: %s}", kind, g.Name, f.get(kind, g.Name).GetUID())
}

func (f *capiFleet) objects(kind string) dynamic.ResourceInterface {
	resource := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: strings.ToLower(kind) + "s"}
	return f.cluster.Dynamic.Resource(resource).Namespace(f.namespace)
}

func (f *capiFleet) get(kind, name string) *unstructured.Unstructured {
	object, err := f.objects(kind).Get(f.t.Context(), name, metav1.GetOptions{})
	harness.Must(f.t, err)
	return object
}

func (f *capiFleet) step() (machines map[string]string, targets map[string]int) {
	machines, targets = map[string]string{}, map[string]int{}
	for _, g := range f.groups {
		replicas, _, err := unstructured.NestedInt64(f.get(g.kind, g.Name).Object, "spec", "replicas")
		harness.Must(f.t, err)
		targets[g.zone] += int(replicas)
		if g.Stalled {
			continue
		}
		for _, name := range f.reconcile(g, int(replicas)) {
			machines["metal://"+name] = g.zone
		}
	}
	return machines, targets
}

// reconcile removes marked Machines first, and returns the names of those that remain.
func (f *capiFleet) reconcile(g capiGroup, replicas int) []string {
	found, err := f.objects("Machine").List(f.t.Context(), metav1.ListOptions{LabelSelector: "group=" + g.Name})
	harness.Must(f.t, err)
	var names []string
	for _, machine := range found.Items {
		if _, marked := machine.GetAnnotations()["cluster.x-k8s.io/delete-machine"]; marked {
			names = append(names, machine.GetName())
		} else {
			names = slices.Insert(names, 0, machine.GetName())
		}
	}
	for len(names) < replicas {
		names = append(names, f.createMachine(g))
	}
	for _, name := range names[replicas:] {
		harness.Must(f.t, f.objects("Machine").Delete(f.t.Context(), name, metav1.DeleteOptions{}))
	}
	return names[:replicas]
}

func (f *capiFleet) createMachine(g capiGroup) string {
	f.created++
	name := fmt.Sprint("machine-", f.created)
	f.cluster.Apply(fmt.Sprintf(`
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata: {name: %[1]s, namespace: %s, labels: {group: %s}, ownerReferences: [%s]}
spec: {providerID: "metal://%[1]s", %[5]s}
status: {nodeRef: {name: %[1]s}}`, name, f.namespace, g.Name, g.owner, capiMachineSpec))
	return name
}
