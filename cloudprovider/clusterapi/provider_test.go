package clusterapi

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/providertest"
)

func TestConformance(t *testing.T) {
	for _, kind := range []string{kindDeployment, kindSet, kindPool} {
		t.Run(kind, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T, groups []providertest.Group) providertest.Cloud {
				c := newCluster(t)
				for _, g := range groups {
					c.addGroup(kind, g.Name, g.MinSize, g.MaxSize, g.Size)
					c.stalled[g.Name] = g.Stalled
				}
				return providertest.Cloud{
					Open: func() cloudprovider.CloudProvider { return c.provider() },
					ID:   func(name string) string { return groupID(kind, namespace, name) },
					Step: c.step,
					BreakLookups: func() {
						c.client.PrependReactor("get", resourceOf(kindInfra).Resource, func(clienttesting.Action) (bool, runtime.Object, error) {
							return true, nil, errors.New("connection refused")
						})
					},
				}
			})
		})
	}
}

// threeMachines has the MachineDeployment web, with the Machines m1, m2 and m3.
func threeMachines(t *testing.T) *fakeCluster {
	c := newCluster(t)
	c.addGroup(kindDeployment, "web", 0, 5, 3)
	c.step()
	return c
}

func remove(t *testing.T, g cloudprovider.NodeGroup, id string) error {
	return g.DeleteNodes(t.Context(), []*corev1.Node{{Spec: corev1.NodeSpec{ProviderID: id}}})
}

func noticesOf(t *testing.T, g cloudprovider.NodeGroup) []string {
	var codes []string
	for _, notice := range g.(cloudprovider.Advisor).Notices(t.Context()) {
		codes = append(codes, notice.Code)
	}
	return codes
}

func TestDiscovery(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindDeployment, "web", 0, 5, 0)
	c.addGroup(kindPool, "batch", 0, 5, 0)
	c.addGroup(kindSet, "off", 0, 0, 0)
	c.add(kindDeployment, "by-hand", "spec: {replicas: 1}")
	c.set(kindPool, "batch", "ml", "metadata", "labels", "team")
	web, batch := "MachineDeployment/fleet/web", "MachinePool/fleet/batch"
	for _, tc := range []struct{ flags, want []string }{
		{nil, []string{web, batch}},
		{[]string{"clusterapi:namespace=fleet,clusterName=shop"}, []string{web, batch}},
		{[]string{"clusterapi:namespace=other"}, nil},
		{[]string{"clusterapi:clusterName=other"}, nil},
		{[]string{"clusterapi:namespace=other", "clusterapi:namespace=fleet,team=ml"}, []string{batch}},
	} {
		var got []string
		for _, g := range c.groups(tc.flags...) {
			got = append(got, g.Id())
		}
		equal(t, "groups", got, tc.want)
	}
}

func TestBadBoundsCostOnlyTheirGroup(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindSet, "bad", 0, 5, 0)
	c.addGroup(kindSet, "good", 0, 5, 0)
	c.set(kindSet, "bad", "five", "metadata", "annotations", "cluster.x-k8s.io/"+maxSizeName)
	groups := c.groups()
	_, err := groups[0].TargetSize(t.Context())
	wantError(t, err, `max-size: "five" is not a whole number`)
	wantError(t, groups[0].IncreaseSize(t.Context(), 1), "max-size")
	must(t, groups[1].IncreaseSize(t.Context(), 1))
}

func TestFailedListIsAnError(t *testing.T) {
	for _, resource := range []string{"machines", "machinesets"} {
		c := threeMachines(t)
		c.client.PrependReactor("list", resource, func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, errors.New("connection refused")
		})
		wantError(t, c.provider().Refresh(t.Context()), "connection refused")
	}
}

func TestMachineStates(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindSet, "web", 0, 9, 4)
	const owned = "metadata: {ownerReferences: [{kind: MachineSet, name: web}]}\n"
	c.add(kindMachine, "a", owned)
	c.add(kindMachine, "b", owned+"status: {failureReason: InsufficientResources, failureMessage: no hosts}")
	c.add(kindMachine, "c", owned+"status: {deprecated: {v1beta1: {failureMessage: bad image}}}")
	c.add(kindMachine, "d", owned+"spec: {providerID: metal://d}\nstatus: {nodeRef: {name: d}, failureMessage: lost later}")
	c.add(kindMachine, "e", owned+"spec: {providerID: metal://e}")
	c.set(kindMachine, "e", "2026-03-01T12:00:00Z", "metadata", "deletionTimestamp")
	g := c.groups()[0]
	instances, err := g.Nodes(t.Context())
	must(t, err)
	equal(t, "instances", instances, []cloudprovider.Instance{
		{ID: "clusterapi://fleet/a", State: "Creating"},
		{ID: "clusterapi://fleet/b", State: "Creating", Error: &cloudprovider.LaunchError{Code: "InsufficientResources", Message: "no hosts", OutOfResources: true}},
		{ID: "clusterapi://fleet/c", State: "Creating", Error: &cloudprovider.LaunchError{Code: "ProvisioningFailed", Message: "bad image"}},
		{ID: "metal://d", State: "Running"},
		{ID: "metal://e", State: "Deleting"},
	})
	must(t, remove(t, g, instances[1].ID))
	equal(t, "the failed Machine's mark", c.get(kindMachine, "b").GetAnnotations()[markKey], ownMark)
	equal(t, "replicas", c.replicas(kindSet, "web"), 3)
}

func TestOnlyAForcedDeletionGoesBelowTheMinimum(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindSet, "web", 1, 9, 1)
	c.step()
	g := c.groups()[0]
	wantError(t, remove(t, g, "metal://m1"), "below its minimum")
	must(t, g.(cloudprovider.ForceDeleter).ForceDeleteNodes(t.Context(), []*corev1.Node{{Spec: corev1.NodeSpec{ProviderID: "metal://m1"}}}))
	equal(t, "replicas", c.replicas(kindSet, "web"), 0)
}

func TestDeletionThatStoppedHalfway(t *testing.T) {
	for next, want := range map[string][]string{"metal://m1": {"m2", "m3"}, "metal://m2": {"m1", "m3"}} {
		c := threeMachines(t)
		c.scaleFaults = []error{errors.New("connection reset")}
		wantError(t, remove(t, c.groups()[0], "metal://m1"), "connection reset")
		must(t, remove(t, c.groups()[0], next))
		c.step()
		equal(t, "Machines after a restart deletes "+next, c.machineNames(), want)
	}
}

func TestConflictIsRetried(t *testing.T) {
	c := threeMachines(t)
	c.scaleFaults = []error{apierrors.NewConflict(resourceOf(kindDeployment).GroupResource(), "web", errors.New("status changed"))}
	must(t, c.groups()[0].IncreaseSize(t.Context(), 1))
	equal(t, "replicas", c.replicas(kindDeployment, "web"), 4)
}

func TestRefusesWhenAnotherMachineMightGo(t *testing.T) {
	for want, tc := range map[string]struct {
		edit    func(*fakeCluster)
		notices []string
	}{
		"rollout is under way": {func(c *fakeCluster) { c.addSet("web", "web-v2", 0, 5, 1) }, []string{"RolloutInProgress"}},
		"m3 has the annotation": {func(c *fakeCluster) { c.set(kindMachine, "m3", "yes", "metadata", "annotations", markKey) },
			[]string{"MachineMarked"}},
		"do not match its replicas": {func(c *fakeCluster) { c.set(kindDeployment, "web", int64(4), "spec", "replicas") }, nil},
	} {
		c := threeMachines(t)
		tc.edit(c)
		before, g := c.replicas(kindDeployment, "web"), c.groups()[0]
		wantError(t, remove(t, g, "metal://m1"), want)
		equal(t, "notices", noticesOf(t, g), tc.notices)
		equal(t, "replicas", c.replicas(kindDeployment, "web"), before)
		equal(t, "annotations", c.get(kindMachine, "m1").GetAnnotations(), nil)
	}
}

func TestPoolWithoutMachinesGrowsButDoesNotShrink(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindPool, "batch", 0, 5, 1)
	c.set(kindPool, "batch", []any{"metal://x"}, "spec", "providerIDList")
	g := c.groups()[0]
	instances, err := g.Nodes(t.Context())
	must(t, err)
	equal(t, "instances", instances, []cloudprovider.Instance{{ID: "metal://x", State: "Running"}})
	equal(t, "notices", noticesOf(t, g), []string{"NoPoolMachines"})
	wantError(t, remove(t, g, "metal://x"), "has no Machine")
	wantError(t, g.DecreaseTargetSize(t.Context(), -1), "only 0 of its replicas")
	must(t, g.IncreaseSize(t.Context(), 1))
}

func TestSteadyLoopListsNoMachines(t *testing.T) {
	c := threeMachines(t)
	p := c.provider()
	must(t, p.Refresh(t.Context()))
	c.client.ClearActions()
	must(t, p.Refresh(t.Context()))
	var calls []string
	for _, action := range c.client.Actions() {
		if action.GetVerb() != "watch" {
			calls = append(calls, action.GetVerb()+" "+action.GetResource().Resource)
		}
	}
	equal(t, "calls", calls, []string{"list machinedeployments", "list machinesets", "list machinepools"})
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	for want, config := range map[string]Config{
		"needs a cluster":       {},
		"--cloud-config=":       {CloudConfig: t.TempDir() + "/absent"},
		"want clusterapi:":      {AutoDiscovery: []string{"asg:tag=a"}},
		"is not KEY=VALUE":      {AutoDiscovery: []string{"clusterapi:team"}},
		"is given twice":        {AutoDiscovery: []string{"clusterapi:team=a,team=b"}},
		"not a valid namespace": {AutoDiscovery: []string{"clusterapi:namespace=Fleet"}},
	} {
		_, err := New(t.Context(), config)
		wantError(t, err, want)
	}
}
