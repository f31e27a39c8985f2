package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/internal/metricsapi"
)

func TestASnapshotGivesTheLivePlanAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "hunter2-do-not-share"
	c := harness.Start(t, harness.Options{})
	usage := metricsapi.New(c)
	usage.Set("cpu", "8")
	usage.ServeResource()
	cloud := standingGroup(c, 1)
	web := harness.Deployment("web", 2, "1", "1Gi")
	web.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: secret}
	web.Spec.Template.Annotations = map[string]string{"example.com/token": secret}
	container := &web.Spec.Template.Spec.Containers[0]
	container.Env = []corev1.EnvVar{{Name: "PASSWORD", Value: secret}}
	container.Command, container.Args = []string{"login", secret}, []string{"--password=" + secret}
	c.Create(web)
	c.AwaitReadyPods("app=web", 2)
	c.Create(harness.Deployment("batch", 1, "3", "1Gi"))

	// The controller leaves its memory, with an order that is still open.
	cloud.HoldBoots()
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, "--scan-interval=500ms", "--leader-elect=false")
	cloud.AwaitTarget("general", 2)
	cloud.AwaitLoops(2)
	tandem.Stop()
	c.Create(harness.Pod("giant", "64", "1Gi"))
	c.Apply(nativeAutoscaler("web", `metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]`))
	c.AwaitUnschedulablePods("app=giant", 1)

	launch, now := harness.Launch{Cloud: cloud}, "--now="+time.Now().Add(time.Minute).Format(time.RFC3339)
	live := c.Tandem(launch, "plan", "-o", "json", now)
	snapshot := c.Tandem(launch, "snapshot", now)
	offline := harness.Output(t, nil, harness.TandemBinary(t), "plan", "-o", "json", "-f", harness.WriteFile(t, "snapshot.json", snapshot))

	if diff := cmp.Diff(live, offline); diff != "" {
		t.Errorf("the plans differ (-live +snapshot):\n%s", diff)
	}
	if strings.Contains(snapshot, secret) {
		t.Error("the snapshot holds the secret")
	}
	if !strings.Contains(snapshot, `"memory":{"version":`) {
		t.Error("the snapshot lacks the controller's memory")
	}
	var p plan.Plan
	harness.Must(t, json.Unmarshal([]byte(live), &p))
	if len(p.Workloads) != 1 || p.Workloads[0].RecommendedReplicas != 16 || len(p.ScaleUps) != 1 || len(p.Unplaced) != 1 {
		t.Errorf("want 16 replicas recommended, a scale-up and one unplaced pod, got %s", live)
	}
}
