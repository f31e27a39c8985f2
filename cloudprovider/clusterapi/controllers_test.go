package clusterapi

import (
	"testing"
	"time"

	"github.com/tandem/tandem/cloudprovider"
)

// These tests hold the provider to what Cluster API's controllers would do with a change.

func TestAGroupIsClosedOnlyIfClusterAPIWouldNotResizeIt(t *testing.T) {
	condition := func(status string) []any { return []any{map[string]any{"type": "Paused", "status": status}} }
	managed := func(manager, field string) []any {
		return []any{map[string]any{"manager": manager, "fieldsV1": map[string]any{"f:spec": map[string]any{field: map[string]any{}}}}}
	}
	for name, tc := range map[string]struct {
		value any
		path  []string
		want  []string
	}{
		"the annotation":           {"", []string{"metadata", "annotations", "cluster.x-k8s.io/paused"}, []string{"GroupPaused"}},
		"a paused Cluster":         {condition("True"), []string{"status", "conditions"}, []string{"GroupPaused"}},
		"the same in v1beta1":      {condition("True"), []string{"status", "v1beta2", "conditions"}, []string{"GroupPaused"}},
		"not paused":               {condition("False"), []string{"status", "conditions"}, nil},
		"paused rollouts":          {true, []string{"spec", "paused"}, nil},
		"a topology with replicas": {managed("capi-topology", "f:replicas"), []string{"metadata", "managedFields"}, []string{"ReplicasSetByTopology"}},
		"a topology without":       {managed("capi-topology", "f:template"), []string{"metadata", "managedFields"}, nil},
		"replicas set by a person": {managed("kubectl", "f:replicas"), []string{"metadata", "managedFields"}, nil},
	} {
		c := threeMachines(t)
		c.set(kindDeployment, "web", tc.value, tc.path...)
		var closed []string
		for _, notice := range c.groups()[0].(cloudprovider.Advisor).Notices(t.Context()) {
			if notice.BlocksScaleUp && notice.BlocksScaleDown {
				closed = append(closed, notice.Code)
			}
		}
		equal(t, name, closed, tc.want)
	}
}

func TestAnAWSMachinePoolGrowsButDoesNotShrink(t *testing.T) {
	c := newCluster(t)
	c.addGroup(kindPool, "batch", 1, 5, 2)
	c.set(kindPool, "batch", "AWSMachinePool", "spec", "template", "spec", "infrastructureRef", "kind")
	c.step()
	g := c.groups()[0]
	equal(t, "notices", noticesOf(t, g), []string{"PoolIgnoresMarks"})
	wantError(t, remove(t, g, "metal://m1"), "not drained")
	must(t, g.IncreaseSize(t.Context(), 1))
	equal(t, "replicas", c.replicas(kindPool, "batch"), 3)
}

func TestAStuckMachineIsNotAwaitedAndHoldsItsReplica(t *testing.T) {
	type sizes struct{ Target, Max, ReplicasAfterOneMore, TargetAfter int }
	for name, tc := range map[string]struct {
		deletingFor time.Duration
		replicas    int64
		notices     []string
		want        sizes
	}{
		"remediated just now":      {time.Second, 3, []string{"MachineDeleting"}, sizes{3, 5, 4, 4}},
		"stuck in remediation":     {time.Hour, 3, []string{"MachineDeleting"}, sizes{2, 4, 4, 3}},
		"scaled down just now":     {time.Second, 2, nil, sizes{2, 5, 3, 3}},
		"stuck after a scale-down": {time.Hour, 2, nil, sizes{2, 4, 4, 3}},
	} {
		c := threeMachines(t)
		c.set(kindDeployment, "web", tc.replicas, "spec", "replicas")
		c.set(kindMachine, "m3", time.Now().Add(-tc.deletingFor).Format(time.RFC3339), "metadata", "deletionTimestamp")
		g := c.groups()[0]
		target := func() int {
			size, err := g.TargetSize(t.Context())
			must(t, err)
			return size
		}
		equal(t, name, noticesOf(t, g), tc.notices)
		got := sizes{Target: target(), Max: g.MaxSize()}
		must(t, g.IncreaseSize(t.Context(), 1))
		got.ReplicasAfterOneMore, got.TargetAfter = c.replicas(kindDeployment, "web"), target()
		equal(t, name, got, tc.want)
	}
}

func TestAMaximumAloneMeansAMinimumOfZero(t *testing.T) {
	c := newCluster(t)
	c.add(kindSet, "only-max", "metadata: {annotations: {cluster.x-k8s.io/"+maxSizeName+": '4'}}\nspec: {replicas: 0}")
	c.add(kindSet, "only-min", "metadata: {annotations: {cluster.x-k8s.io/"+minSizeName+": '1'}}\nspec: {replicas: 0}")
	groups := c.groups()
	must(t, groups[0].IncreaseSize(t.Context(), 4))
	equal(t, "minimum", groups[0].MinSize(), 0)
	wantError(t, groups[1].IncreaseSize(t.Context(), 1), "max-size")
}

func TestATaintThatIsSetOnceIsAStartupTaint(t *testing.T) {
	c := threeMachines(t)
	c.set(kindDeployment, "web", []any{
		map[string]any{"key": "setup", "effect": "NoSchedule", "propagation": "OnInitialization"},
		map[string]any{"key": "dedicated", "effect": "NoSchedule", "propagation": "Always"},
	}, "spec", "template", "spec", "taints")
	template, err := c.groups()[0].TemplateNodeInfo(t.Context())
	must(t, err)
	equal(t, "taints", len(template.Node.Spec.Taints), 2)
	equal(t, "startup taints", template.StartupTaints, []string{"setup"})
}
