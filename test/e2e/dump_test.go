package e2e

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
)

const dumpedGroup = `
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: general}
spec:
  maxSize: 10
  hourlyPrice: 0.2
  nodeSelector: {matchLabels: {pool: general}}
`

func TestKubectlDumpGivesTheLivePlan(t *testing.T) {
	t.Parallel()
	kubectl := harness.Tool(t, "kubectl")
	c := harness.Start(t, harness.Options{})
	group := harness.Group("general", "4", "16Gi")
	group.Size, group.Shape.Labels["pool"] = 2, "general"
	c.StartCloud(group)
	c.Create(harness.Deployment("web", 14, "1", "1Gi"), harness.Pod("giant", "64", "1Gi"))
	c.AwaitReadyPods("app=web", 8)
	c.AwaitUnschedulablePods("app", 7)

	dump := harness.Output(t, nil, kubectl, "--kubeconfig="+c.Kubeconfig, "--cache-dir="+t.TempDir(),
		"get", "-A", "-o", "yaml", "all,nodes,namespaces,csinodes,priorityclasses")
	command := []string{"plan", "-o", "json", "-f", harness.WriteFile(t, "groups.yaml", dumpedGroup), "--now", time.Now().Format(time.RFC3339)}
	live := c.Tandem(harness.Launch{}, append(command, "--live")...)
	offline := c.Tandem(harness.Launch{}, append(command, "-f", harness.WriteFile(t, "dump.yaml", dump))...)

	if diff := cmp.Diff(live, offline); diff != "" {
		t.Errorf("the plans differ (-live +dump):\n%s", diff)
	}
	var p plan.Plan
	harness.Must(t, json.Unmarshal([]byte(live), &p))
	if len(p.ScaleUps) != 1 || p.ScaleUps[0].Add != 2 || len(p.Unplaced) != 1 {
		t.Errorf("want 2 more nodes and one unplaced pod, got %s", live)
	}
}
