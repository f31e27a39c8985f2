package drain

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func TestSoftTaintsFollowThePlanWithinTheirBudget(t *testing.T) {
	for maxCount, want := range map[int][]string{
		10: {"a-2", "a-3", "unmanaged"},
		2:  {"a-2", "unmanaged"},
		0:  {"unmanaged"},
	} {
		w := worldtest.New()
		w.AddGroup("a", 4)
		fixture.Insert(&w.Nodes, fixture.Node("unmanaged", "1", "1Gi").Node)
		for _, name := range []string{"a-1", "unmanaged"} {
			w.EditNode(name, func(node *corev1.Node) { addTaint(node, DeletionCandidate, time.Now()) })
		}
		p := w.NewProcess("tandem")
		state, err := p.State(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		SoftTaints{Client: p.Client(), MaxCount: maxCount, MaxTime: time.Hour}.Sync(t.Context(), state, &plan.Plan{ScaleDowns: []plan.ScaleDown{{Node: "a-2"}, {Node: "a-3"}}})

		var got []string
		for _, node := range w.Nodes {
			if cluster.HasTaint(node, DeletionCandidate) && node.Spec.Taints[0].Effect == corev1.TaintEffectPreferNoSchedule {
				got = append(got, node.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with a budget of %d: tainted %v, want %v", maxCount, got, want)
		}
	}
}

func TestEditKeepsAConcurrentChange(t *testing.T) {
	w := worldtest.New()
	w.AddGroup("a", 1)
	w.Before = func(worldtest.Call) {
		w.Before = nil
		w.EditNode("a-1", func(node *corev1.Node) { node.Labels["team"] = "web" })
	}
	err := editNode(t.Context(), w.NewProcess("tandem").Client(), "a-1", func(node *corev1.Node) (bool, error) {
		return addTaint(node, ToBeDeleted, time.Unix(1700000000, 0)), nil
	})
	node := w.Node("a-1")
	want := []corev1.Taint{{Key: "ToBeDeletedByClusterAutoscaler", Value: "1700000000", Effect: corev1.TaintEffectNoSchedule}}
	if err != nil || node.Labels["team"] != "web" || !slices.Equal(node.Spec.Taints, want) {
		t.Errorf("got error %v, labels %v and taints %v", err, node.Labels, node.Spec.Taints)
	}
}
