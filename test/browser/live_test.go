package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/test/harness"
)

// liveReport has markup in each of its sections, and is a shadow's.
func liveReport(t *testing.T) *plan.LiveReport {
	p := &plan.Plan{}
	text := harness.Output(t, nil, harness.TandemBinary(t), "plan", "-f", harness.Path(t, "examples/spike"), "-f", plantedGroup(t), "-o", "json")
	harness.Must(t, json.Unmarshal([]byte(text), p))
	named := func(what string) string { return what + markup }
	return &plan.LiveReport{
		Plan:       p,
		Operations: []plan.Operation{{ID: "order-1", NodeGroup: named("operation"), Nodes: []string{named("node")}, Message: named("why")}},
		Shadow: &plan.Tally{
			Since: p.Time.Add(-time.Hour), Priced: true,
			ScaleUps:      []plan.ComparedScaleUp{{Time: p.Time, First: plan.PartyActing, Acting: []plan.GroupOrder{{NodeGroup: named("order"), Add: 1}}}},
			Disagreements: []plan.Disagreement{{Time: p.Time, Node: named("disputed"), Message: named("reason")}},
		},
	}
}

func TestTheLivePageShowsMarkupAsTextAndKeepsItselfCurrent(t *testing.T) {
	browser, address := startBrowser(t), harness.FreeAddress(t)
	routes := telemetry.NewRoutes(telemetry.RoutesConfig{PlanAddress: address}, prometheus.NewRegistry())
	stop, err := routes.Listen(t.Context())
	harness.Must(t, err)
	defer stop()
	routes.Publish(liveReport(t))
	routes.Decisions.Add(plan.Decision{Message: "decision" + markup})

	// The page may load itself again at any time, which fails whatever is being asked of it.
	p := openAddress(t, browser, "http://"+address+"/")
	await := func(what, condition string) {
		t.Helper()
		if err := wait.PollUntilContextTimeout(t.Context(), 200*time.Millisecond, harness.Patience, true, func(context.Context) (bool, error) {
			holds, err := chromedp.Run(p.ctx, chromedp.Evaluate[bool](condition))
			return err == nil && holds, nil
		}); err != nil {
			t.Fatalf("waiting until %s: %v", what, err)
		}
	}
	shows := func(text string) string { return fmt.Sprintf("document.body.innerText.includes(%q)", text) }
	for what := range strings.FieldsSeq("operation node why order disputed reason decision") {
		await("the "+what+" shows as text", shows(what+markup))
	}
	await("no name is an element", "document.querySelector('.card') && !document.querySelector('#planted, img, script')")
	harness.Must(t, chromedp.Do(p.ctx, chromedp.EmulateViewport(375, 700)))
	await("it fits a phone", "document.querySelector('.card') && document.documentElement.scrollWidth <= innerWidth")

	routes.Decisions.Add(plan.Decision{Message: "a later decision"})
	await("it shows a later decision", shows("a later decision"))
	if complaints := p.complaints(); len(complaints) > 0 {
		t.Errorf("the browser reports %q", complaints)
	}
}
