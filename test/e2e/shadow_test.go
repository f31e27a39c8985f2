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

func TestAShadowReportsWhatAnotherExpanderCosts(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Audit: true})
	small, large := harness.Group("small", "4", "16Gi"), harness.Group("large", "16", "64Gi")
	small.HourlyPrice, large.HourlyPrice = 0.25, 2
	cloud := c.StartCloud(small, large)
	installed := install(t, c, "shadow.yaml", "tandem-shadow")
	page := &harness.Autoscaler{Address: harness.FreeAddress(t)}
	installed.flags = append(installed.flags, "--plan-address="+page.Address)
	shadow := installed.run(c, cloud)
	awaitPage(c, page, "/", "No nodes have been needed yet")

	// The pods come first, so that the acting autoscaler sees all three at once.
	c.Create(harness.Deployment("web", 3, "3", "1Gi"))
	c.AwaitUnschedulablePods("app=web", 3)
	awaitPage(c, page, "/", "3 of small")
	acting := &harness.Autoscaler{Address: harness.FreeAddress(t)}
	release := cloud.HoldBoots()
	c.RunTandem(harness.Launch{Cloud: cloud}, briskly("--expander=least-nodes", "--plan-address="+acting.Address)...)
	awaitPage(c, acting, "/", "1 yet to register")
	awaitPage(c, acting, "/live", `"reason":"ScaledUpGroup"`)
	release()
	c.AwaitReadyPods("app=web", 3)
	harness.Must(t, harness.Equal([2]int{cloud.Target("small"), cloud.Target("large")}, [2]int{0, 1}))

	awaitPage(c, page, "/", "would have cost $1.25/h less")
	awaitPage(c, shadow, "/metrics", `tandem_shadow_ordered_hourly_cost{autoscaler="acting"} 2`+"\n")
	awaitPage(c, shadow, "/metrics", `tandem_shadow_ordered_hourly_cost{autoscaler="tandem"} 0.75`+"\n")
	awaitPage(c, shadow, "/metrics", `tandem_shadow_earlier_scale_ups{autoscaler="tandem"} 1`+"\n")
	c.Scale("web", 0)
	awaitPage(c, shadow, "/metrics", "tandem_shadow_agreed_removals 1\n")

	if writes := c.Writes(installed.identity.User); len(writes) > 0 || len(cloud.Writes()) != 2 {
		t.Errorf("the shadow wrote %v; the cloud got %v, want the acting one's order and removal", writes, cloud.Writes())
	}
}
