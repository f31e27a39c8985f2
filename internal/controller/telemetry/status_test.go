package telemetry

import (
	"testing"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/golden"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func TestStatusKeepsClusterAutoscalersFormatAndDatesItsTransitions(t *testing.T) {
	w := worldtest.New()
	writer := NewStatusWriter(w.NewProcess("tandem").Client().CoreV1().ConfigMaps("kube-system"), "status")
	p := &plan.Plan{
		Time:   fixture.Now(),
		Health: plan.Health{Healthy: true, Nodes: plan.NodeCounts{Ready: 2, NotStarted: 1, Unregistered: 1}},
		NodeGroups: []plan.NodeGroup{
			{Name: "general", MaxSize: 9, TargetSize: 4, Healthy: true, Nodes: plan.NodeCounts{Ready: 2, NotStarted: 1, Unregistered: 1}, Arriving: make([]plan.Arrival, 2)},
			{Name: "spot", MaxSize: 5, Healthy: true},
		},
	}
	if err := writer.Running(t.Context(), p); err != nil {
		t.Fatal(err)
	}
	p.Time = p.Time.Add(time.Minute)
	p.NodeGroups[1].Backoff = &plan.Backoff{Code: "OutOfStock", Message: "no machines: try later"}
	p.ScaleDowns = []plan.ScaleDown{{NodeGroup: "general"}}
	if err := writer.Running(t.Context(), p); err != nil {
		t.Fatal(err)
	}

	written := w.ConfigMap("status")
	golden.Check(t, "testdata/status.yaml", written.Data["status"])
	if got := written.Annotations["cluster-autoscaler.kubernetes.io/last-updated"]; got != "2026-03-02 12:01:00 +0000 UTC" {
		t.Errorf("last updated at %q", got)
	}
}

func TestStatusComesBackAfterSomeoneDeletesIt(t *testing.T) {
	w := worldtest.New()
	writer := NewStatusWriter(w.NewProcess("tandem").Client().CoreV1().ConfigMaps("kube-system"), "status")
	for range 2 {
		w.ConfigMaps = nil
		if err := writer.Initializing(t.Context(), fixture.Now()); err != nil || w.ConfigMap("status") == nil {
			t.Fatalf("got error %v and ConfigMaps %v", err, w.ConfigMaps)
		}
	}
}
