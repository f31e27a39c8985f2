package e2e

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
)

func TestAClusterSettlesWhereSavingsSaid(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"plainly": nil, "consolidating": {"--consolidate", "--disruption-budget=nodes=100%"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{})
			dear, cheap := harness.Group("dear", "4", "16Gi"), harness.Group("cheap", "8", "32Gi")
			dear.Size, dear.HourlyPrice, cheap.HourlyPrice = 8, 1, 0.6
			launch := harness.Launch{Cloud: c.StartCloud(dear, cheap)}
			c.Eventually("the nodes take pods", func() error { return harness.Equal(countNodes(c, untainted), dear.Size) })
			// The scheduler spreads these 13 cores over all eight nodes.
			c.Create(harness.Deployment("web", 8, "1", "1Gi"))
			c.AwaitReadyPods("app=web", 8)
			c.Create(harness.Deployment("api", 10, "500m", "1Gi"))
			c.AwaitReadyPods("app=api", 10)
			c.Apply("{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web}, spec: {maxUnavailable: 2, selector: {matchLabels: {app: web}}}}")

			savings := func() (r plan.SavingsReport) {
				harness.Must(t, json.Unmarshal([]byte(c.Tandem(launch, "savings", "-o", "json")), &r))
				return r
			}
			c.Eventually("the budget has a status", func() error { return harness.Equal(savings().Settled.Nodes < dear.Size-2, true) })
			said := savings()
			want := said.Settled
			if flags != nil {
				want = said.Consolidated
			}

			c.RunTandem(launch, briskly(flags...)...)
			c.Eventually("nothing is left to do", func() error {
				if err := harness.Equal(countNodes(c, untainted), len(c.Nodes())); err != nil {
					return err
				}
				c.AwaitReadyPods("app in (web, api)", 18)
				var p plan.Plan
				harness.Must(t, json.Unmarshal([]byte(c.Tandem(launch, append([]string{"plan", "-o", "json"}, flags...)...)), &p))
				if len(p.ScaleUps)+len(p.ScaleDowns)+len(p.Replacements)+len(p.Placements) > 0 || p.Health.Nodes.Ready > want.Nodes+1 {
					return fmt.Errorf("%d nodes, and savings said %+v", p.Health.Nodes.Ready, want)
				}
				return nil
			})
			got := savings().Current
			t.Logf("savings said %+v, and the cluster settled at %+v", want, got)
			if max(got.Nodes-want.Nodes, want.Nodes-got.Nodes) > 1 || max(got.Hourly-want.Hourly, want.Hourly-got.Hourly) > dear.HourlyPrice {
				t.Error("that is more than one node apart")
			}
		})
	}
}

func untainted(node corev1.Node) bool { return len(node.Spec.Taints) == 0 }

func countNodes(c *harness.Cluster, counts func(corev1.Node) bool) (n int) {
	for _, node := range c.Nodes() {
		if counts(node) {
			n++
		}
	}
	return n
}
