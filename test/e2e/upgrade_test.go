package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

// keptMemory is what the first release had saved, in the cluster of beforeUpgrade, when it was
// killed: "spot" had refused an order, and three nodes of "general" were ordered. It is never regenerated.
const keptMemory = "testdata/memory-v1.json"

// beforeUpgrade has nine pending pods, nodes that are smaller than their template, and an empty node.
func beforeUpgrade(c *harness.Cluster) *harness.Cloud {
	general, idle := pricedGroup("general", 0.2, fakecloud.InStock), pricedGroup("idle", 1, fakecloud.InStock)
	general.Size, general.Actual = 1, &kubelet.Shape{Allocatable: kubelet.Resources("3", "16Gi")}
	idle.Size, idle.Shape.Taints = 1, []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	cloud := c.StartCloud(pricedGroup("spot", 0.1, fakecloud.RefusesOrders), general, idle)
	c.AwaitNodes(2)
	c.Create(harness.Deployment("web", 12, "1", "1Gi"))
	c.AwaitReadyPods("app=web", 3)
	c.AwaitUnschedulablePods("app=web", 9)
	return cloud
}

// savedJustNow moves all times in a saved memory alike, so that its order was placed now.
func savedJustNow(t *testing.T, memory string) string {
	timestamp := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	parse := func(text string) time.Time {
		at, err := time.Parse(time.RFC3339, text)
		harness.Must(t, err)
		return at
	}
	ordered := regexp.MustCompile(`"requests":\[\{"at":"([^"]+)"`).FindStringSubmatch(memory)
	age := time.Since(parse(ordered[1]))
	return timestamp.ReplaceAllStringFunc(memory, func(text string) string { return parse(text).Add(age).Format(time.RFC3339Nano) })
}

func TestTheFirstReleasesOrderInFlightIsTakenOver(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	cloud := beforeUpgrade(c)
	launch := harness.Launch{Cloud: cloud}
	livePlan := func() (p plan.Plan) {
		harness.Must(t, json.Unmarshal([]byte(c.Tandem(launch, "plan", "-o", "json")), &p))
		return p
	}
	if len(livePlan().ScaleUps) == 0 {
		t.Fatal("even without the memory, nothing would be ordered")
	}

	kept, err := os.ReadFile(keptMemory)
	harness.Must(t, err)
	c.Create(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "tandem-memory"},
		Data:       map[string]string{"memory.json": savedJustNow(t, string(kept))},
	})
	// The cloud shows nothing of the order for the first loops, so only the memory knows of it.
	tandem := c.RunTandem(launch, "--scan-interval=500ms", "--leader-elect=false")
	cloud.AwaitLoops(3)
	cloud.Launch("general", 3)
	c.AwaitReadyPods("app=web", 12)
	cloud.AwaitLoops(2)
	tandem.Stop()

	if writes := cloud.Writes(); len(writes) > 0 {
		t.Errorf("got %v, want no write to the cloud", writes)
	}
	if groups := livePlan().NodeGroups; !slices.ContainsFunc(groups, func(g plan.NodeGroup) bool { return g.Name == "spot" && g.Backoff != nil }) {
		t.Errorf("the memory that the successor saved lacks the backoff: %+v", groups)
	}
}
