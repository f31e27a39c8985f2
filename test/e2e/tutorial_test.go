package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/tandem/tandem/test/harness"
)

func TestTheTutorialWorksAsTyped(t *testing.T) {
	t.Parallel()
	g, cloud := startBesideClusterAutoscaler(t, "docs/tutorial.md")
	if report := g.run("2. Ask about your own cluster", "", true); !strings.Contains(report, "1 node now") {
		t.Errorf("the report on the dump is\n%s", report)
	}
	g.run("3. Run a shadow", "", true)
	g.swap("4. Swap", cloud).Stop()
	g.run("5. Steer pods and consolidate", "", true)
	g.run("6. Predict load", "", true)

	installed := g.installation()
	for _, flag := range []string{"--steer-pods", "--consolidate", "--surge-before-eviction", "--disruption-budget=nodes=2", "--predict=report"} {
		if !slices.Contains(installed.flags, flag) {
			t.Errorf("no %s in %q", flag, installed.flags)
		}
	}
	installed.run(g.c, cloud)
	g.c.Create(harness.Deployment("web", 2, "3", "1Gi"))
	g.c.AwaitReadyPods("app=web", 2)
	if refused := refusals(g.c, installed.identity.User); len(refused) > 0 {
		t.Errorf("the chart's roles lack rights on %q", refused)
	}
}
