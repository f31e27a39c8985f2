package e2e

import (
	"strings"
	"testing"

	"github.com/tandem/tandem/test/harness"
)

func awaitLog(c *harness.Cluster, tandem *harness.Autoscaler, line string) {
	c.Eventually("it logs "+line, func() error { return harness.Equal(strings.Contains(tandem.Log(), line), true) })
}

func TestShadowModeSaysWhatItWouldDoAndWritesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Audit: true})
	cloud := standingGroup(c, 1)
	planAddress := harness.FreeAddress(t)
	tandem := c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--dry-run", "--hpa-mode=drive", "--hpa-sync-period=1s", "--plan-address="+planAddress)...)
	awaitLog(c, tandem, "Would remove a node")

	// The autoscaler's minimum is above the Deployment's replicas, so driving it means a write.
	c.Create(harness.Deployment("web", 8, "1", "1Gi"))
	c.Apply(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 12, maxReplicas: 12}
`)
	awaitLog(c, tandem, "Would order nodes")
	awaitLog(c, tandem, "Would scale")
	awaitPage(c, &harness.Autoscaler{Address: planAddress}, "/plan", `{"nodeGroup":"general","add":2`)
	cloud.AwaitLoops(3)
	tandem.Stop()

	if len(c.Requests(harness.TandemUser)) == 0 {
		t.Error("the audit log does not show Tandem at all")
	}
	if writes := c.Writes(harness.TandemUser); len(writes) > 0 || len(cloud.Writes()) > 0 {
		t.Errorf("it wrote %v to the cluster and %v to the cloud", writes, cloud.Writes())
	}
}
