package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
)

const kwokGroup = `
apiVersion: tandem.autoscaling/v1alpha1
kind: NodeGroup
metadata: {name: general}
spec:
  maxSize: 10
  bootTime: 4s
  template:
    allocatable: {cpu: "4", memory: 16Gi}
`

func TestKwokGrowsAcrossARestartAndShrinks(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	flags := []string{
		"--cloud-provider=kwok", "--cloud-config=" + harness.WriteFile(t, "groups.yaml", kwokGroup),
		"--leader-elect=false", "--scan-interval=500ms",
		"--scale-down-unneeded-time=2s", "--scale-down-delay-after-add=0s", "--node-delete-delay-after-taint=0s",
	}
	c.Create(harness.Deployment("web", 12, "1", "1Gi"))
	c.AwaitUnschedulablePods("app=web", 12)

	first := c.RunTandem(harness.Launch{}, flags...)
	c.Eventually("three nodes are ordered", func() error {
		orders, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "tandem-kwok", metav1.GetOptions{})
		if err != nil {
			return err
		}
		return harness.Equal(max(len(orders.Data), len(c.Nodes())), 3)
	})
	first.Kill()
	c.RunTandem(harness.Launch{}, flags...)
	c.AwaitReadyPods("app=web", 12)
	if nodes := c.Nodes(); len(nodes) != 3 {
		t.Errorf("%d nodes, want 3", len(nodes))
	}

	c.Scale("web", 0)
	c.AwaitNodes(0)
}
