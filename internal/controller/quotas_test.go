package controller

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic/fake"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func quotaOf(key, value string, name corev1.ResourceName, limit string) *cluster.CapacityQuota {
	quota := &cluster.CapacityQuota{ObjectMeta: metav1.ObjectMeta{Name: "q"}}
	quota.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	quota.Spec.Limits.Resources = corev1.ResourceList{name: resource.MustParse(limit)}
	return quota
}

func TestAQuotasStatusIsWrittenWhenItChanges(t *testing.T) {
	// The cluster serves only the older version, as with Cluster Autoscaler 1.36's CRD.
	quotas := schema.GroupVersionResource{Group: "autoscaling.x-k8s.io", Version: "v1alpha1", Resource: "capacityquotas"}
	client := fake.NewSimpleDynamicClient(runtime.NewScheme(), &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": quotas.GroupVersion().String(), "kind": cluster.KindCapacityQuota, "metadata": map[string]any{"name": "q"},
	}})
	quota := quotaOf("team", "ml", "cpu", "100")
	state := fixture.State(
		fixture.Node("a", "4", "16Gi").Label("team", "ml"), fixture.Node("b", "8", "16Gi").Label("team", "ml"), fixture.Node("c", "64", "16Gi"),
		fixture.Node("virtual", "1000", "1Ti").Label("team", "ml").Label("type", "virtual-kubelet"),
	)
	state.CapacityQuotas = []*cluster.CapacityQuota{quota}
	write := func() (calls int) {
		client.ClearActions()
		if err := writeQuotaStatuses(t.Context(), client, state); err != nil {
			t.Fatal(err)
		}
		stored, err := client.Tracker().Get(quotas, "", "q")
		if err != nil {
			t.Fatal(err)
		}
		var read cluster.CapacityQuota
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.(*unstructured.Unstructured).Object, &read); err != nil {
			t.Fatal(err)
		}
		quota.Status = read.Status
		return len(client.Actions())
	}
	if write(); quota.Status.Used.Resources.Cpu().Value() != 12 || !meta.IsStatusConditionTrue(quota.Status.Conditions, "Valid") {
		t.Errorf("got %+v", quota.Status)
	}
	if calls := write(); calls != 0 {
		t.Errorf("an unchanged status took %d calls", calls)
	}
	quota.Spec.Selector.MatchLabels["team"] = "not a value"
	if write(); quota.Status.Used != nil || !meta.IsStatusConditionFalse(quota.Status.Conditions, "Valid") || !meta.IsStatusConditionFalse(quota.Status.Conditions, "Reconciled") {
		t.Errorf("an invalid quota got %+v", quota.Status)
	}
}

// These are the cases that no file can show.
func TestAQuotaIsKeptWhereItsUseIsUncertain(t *testing.T) {
	twoZones := func(o *nodegroups.Observation) { o.Template.Zones = []cloudprovider.Zone{{Name: "a"}, {Name: "b"}} }
	for name, c := range map[string]struct {
		quota  *cluster.CapacityQuota
		unread []string
		want   int
	}{
		"the cloud may choose the capped zone": {quota: quotaOf(corev1.LabelTopologyZone, "b", "nodes", "1"), want: 1},
		"it has no such zone":                  {quota: quotaOf(corev1.LabelTopologyZone, "c", "nodes", "1"), want: 3},
		"quotas may not be listed":             {unread: []string{cluster.KindCapacityQuota}},
	} {
		state, config := fixture.State(fixture.Group("g", "4", "16Gi").With(twoZones), fixture.Deployment("web", 3, fixture.Template("3", "1Gi")).PodsOn("", "", "")), planner.DefaultConfig()
		if config.Grow.CapacityQuotas, state.Unread = true, c.unread; c.quota != nil {
			state.CapacityQuotas = []*cluster.CapacityQuota{c.quota}
		}
		p, _ := planner.Decide(state, planner.Memory{}, config)
		if len(p.Placements) != c.want || len(p.Unplaced) != 3-c.want || c.want < 3 && p.Unplaced[0].Reasons[0].Check != plan.CheckCapacityQuota {
			t.Errorf("%s: got orders %+v and unplaced %+v", name, p.ScaleUps, p.Unplaced)
		}
	}
}
