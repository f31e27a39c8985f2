package clusterapi

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/yaml"

	"github.com/tandem/tandem/cloudprovider"
)

const (
	namespace = "fleet"
	markKey   = "cluster.x-k8s.io/delete-machine"
	kindInfra = "MetalMachineTemplate"
)

// fakeCluster is a management cluster in memory. Its step plays Cluster API's controllers.
type fakeCluster struct {
	t       *testing.T
	client  *fake.FakeDynamicClient
	mapper  fixedMapper
	created int
	// stalled holds the groups that get no Machines.
	stalled map[string]bool
	// scaleFaults are returned by the next writes to a scale, in order.
	scaleFaults []error
}

type fixedMapper struct{ *meta.DefaultRESTMapper }

func (fixedMapper) Reset() {}

func resourceOf(kind string) schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Group: "cluster.x-k8s.io", Version: "v1beta2", Resource: strings.ToLower(kind) + "s"}
	if kind == kindInfra {
		resource.Group = "infrastructure.cluster.x-k8s.io"
	}
	return resource
}

func newCluster(t *testing.T) *fakeCluster {
	for _, name := range []string{"CAPI_GROUP", "CAPI_VERSION", "CAPI_SCALE_ZERO_DEFAULT_ARCH"} {
		t.Setenv(name, "")
	}
	c := &fakeCluster{t: t, stalled: map[string]bool{}}
	c.mapper = fixedMapper{meta.NewDefaultRESTMapper([]schema.GroupVersion{resourceOf(kindSet).GroupVersion(), resourceOf(kindInfra).GroupVersion()})}
	lists := map[schema.GroupVersionResource]string{}
	for _, kind := range []string{kindDeployment, kindSet, kindPool, kindMachine, kindInfra} {
		lists[resourceOf(kind)] = kind + "List"
		c.mapper.Add(resourceOf(kind).GroupVersion().WithKind(kind), meta.RESTScopeNamespace)
	}
	c.client = fake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), lists)
	// The fake treats a subresource as the whole object, which serves for spec.replicas.
	c.client.PrependReactor("update", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if action.GetSubresource() != "scale" || len(c.scaleFaults) == 0 {
			return false, nil, nil
		}
		err := c.scaleFaults[0]
		c.scaleFaults = c.scaleFaults[1:]
		return true, nil, err
	})
	c.add(kindInfra, "metal", `status: {capacity: {cpu: "4", memory: 16Gi}}`)
	return c
}

// add creates an object from YAML.
func (c *fakeCluster) add(kind, name, text string) {
	c.t.Helper()
	object := &unstructured.Unstructured{Object: map[string]any{}}
	header := fmt.Sprintf("apiVersion: %s\nkind: %s\n", resourceOf(kind).GroupVersion(), kind)
	must(c.t, yaml.Unmarshal([]byte(header+text), object))
	object.SetName(name)
	object.SetNamespace(namespace)
	must(c.t, c.client.Tracker().Create(resourceOf(kind), object, namespace))
}

func bounded(least, most int) string {
	return fmt.Sprintf(`cluster.x-k8s.io/%s: "%d", cluster.x-k8s.io/%s: "%d"`, minSizeName, least, maxSizeName, most)
}

func (c *fakeCluster) addGroup(kind, name string, least, most, replicas int) {
	c.add(kind, name, fmt.Sprintf(`metadata: {annotations: {%s}}
spec:
  clusterName: shop
  replicas: %d
  template: {spec: {infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: %s, name: metal}}}`, bounded(least, most), replicas, kindInfra))
	if kind == kindDeployment {
		c.addSet(name, name+"-v1", least, most, replicas)
	}
}

func (c *fakeCluster) addSet(deployment, name string, least, most, replicas int) {
	c.add(kindSet, name, fmt.Sprintf("metadata: {annotations: {%s}, ownerReferences: [{kind: %s, name: %s}]}\nspec: {replicas: %d}",
		bounded(least, most), kindDeployment, deployment, replicas))
}

func (c *fakeCluster) addMachine(ownerKind, owner string) {
	c.created++
	name := fmt.Sprint("m", c.created)
	c.add(kindMachine, name, fmt.Sprintf(`metadata: {ownerReferences: [{kind: %s, name: %s}]}
spec: {providerID: "metal://%[3]s"}
status: {nodeRef: {name: %[3]s}}`, ownerKind, owner, name))
}

func (c *fakeCluster) all(kind string) []unstructured.Unstructured {
	found, err := c.client.Resource(resourceOf(kind)).Namespace(namespace).List(c.t.Context(), metav1.ListOptions{})
	must(c.t, err)
	slices.SortFunc(found.Items, func(a, b unstructured.Unstructured) int { return strings.Compare(a.GetName(), b.GetName()) })
	return found.Items
}

func (c *fakeCluster) get(kind, name string) *unstructured.Unstructured {
	object, err := c.client.Tracker().Get(resourceOf(kind), namespace, name)
	must(c.t, err)
	return object.(*unstructured.Unstructured)
}

func (c *fakeCluster) set(kind, name string, value any, path ...string) {
	object := c.get(kind, name)
	must(c.t, unstructured.SetNestedField(object.Object, value, path...))
	must(c.t, c.client.Tracker().Update(resourceOf(kind), object, namespace))
}

func (c *fakeCluster) replicas(kind, name string) int {
	replicas, _, err := unstructured.NestedInt64(c.get(kind, name).Object, "spec", "replicas")
	must(c.t, err)
	return int(replicas)
}

func (c *fakeCluster) machineNames() []string {
	var names []string
	for _, m := range c.all(kindMachine) {
		names = append(names, m.GetName())
	}
	return names
}

func (c *fakeCluster) step() {
	for _, d := range c.all(kindDeployment) {
		c.set(kindSet, d.GetName()+"-v1", int64(c.replicas(kindDeployment, d.GetName())), "spec", "replicas")
	}
	for _, owner := range slices.Concat(c.all(kindSet), c.all(kindPool)) {
		if !c.stalled[strings.TrimSuffix(owner.GetName(), "-v1")] {
			c.reconcile(owner.GetKind(), owner.GetName())
		}
	}
}

// reconcile removes marked Machines first, and otherwise the newest.
func (c *fakeCluster) reconcile(kind, name string) {
	var kept, marked []string
	for _, m := range c.all(kindMachine) {
		if _, isMarked := m.GetAnnotations()[markKey]; m.GetOwnerReferences()[0].Name != name {
			continue
		} else if isMarked {
			marked = append(marked, m.GetName())
		} else {
			kept = append(kept, m.GetName())
		}
	}
	machines, want := slices.Concat(kept, marked), c.replicas(kind, name)
	for _, surplus := range machines[min(want, len(machines)):] {
		must(c.t, c.client.Tracker().Delete(resourceOf(kindMachine), namespace, surplus))
	}
	for range want - len(machines) {
		c.addMachine(kind, name)
	}
}

func (c *fakeCluster) provider(discovery ...string) cloudprovider.CloudProvider {
	c.t.Helper()
	selection, err := parseSelection(discovery)
	must(c.t, err)
	p, err := newProvider(c.t.Context(), c.client, c.mapper, selection)
	must(c.t, err)
	c.t.Cleanup(func() { must(c.t, p.Cleanup(c.t.Context())) })
	return p
}

// groups returns the groups of a new, refreshed provider.
func (c *fakeCluster) groups(discovery ...string) []cloudprovider.NodeGroup {
	c.t.Helper()
	p := c.provider(discovery...)
	must(c.t, p.Refresh(c.t.Context()))
	groups, err := p.NodeGroups(c.t.Context())
	must(c.t, err)
	return groups
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
