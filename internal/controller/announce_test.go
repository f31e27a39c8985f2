package controller

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"

	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// recorded drains a recorder. Each event reads "TYPE REASON MESSAGE".
func recorded(r *record.FakeRecorder) (events []string) {
	for len(r.Events) > 0 {
		events = append(events, <-r.Events)
	}
	return events
}

func TestOnlyTheCapOnNodesHasTheEventMaxNodesTotalReached(t *testing.T) {
	for flag, want := range map[string]bool{"max-nodes-total": true, "cores-total": false} {
		state, config := fixture.State(), planner.DefaultConfig()
		fixture.Group("a", "4", "16Gi").AddTo(state)
		fixture.Deployment("web", 2, fixture.Template("3", "1Gi")).PodsOn("", "").AddTo(state)
		if want {
			config.Grow.MaxNodesTotal = 1
		} else {
			config.Grow.MaxCores = 4
		}
		p, _ := planner.Decide(state, planner.Memory{}, config)
		if len(p.Unplaced) != 1 {
			t.Fatalf("under --%s, got unplaced %+v", flag, p.Unplaced)
		}
		// The choice must not rest on the wording.
		reason := &p.Unplaced[0].Reasons[0]
		if reason.Message, reason.Remedy = "no room", ""; !want {
			reason.Remedy = "it is not --max-nodes-total"
		}
		r := record.NewFakeRecorder(10)
		(&announcer{events: telemetry.NewEvents(r, telemetry.EventsConfig{})}).unplaced(state, p)
		if events := recorded(r); slices.Contains(events, "Warning MaxNodesTotalReached no room") != want {
			t.Errorf("under --%s, got %q", flag, events)
		}
	}
}

func TestEveryOneOfManyUnplacedPodsIsToldInTurn(t *testing.T) {
	const pods = 2*maxRefusalEvents + 1
	state, p := fixture.State(), &plan.Plan{}
	for i := range pods {
		name := fmt.Sprintf("web-%04d", i)
		state.Pods = append(state.Pods, fixture.Pod(name).Obj())
		p.Unplaced = append(p.Unplaced, plan.Unplaced{Pod: "default/" + name, Origin: plan.OriginPending, Reasons: []plan.Reason{{Message: name}}})
	}
	r := record.NewFakeRecorder(maxRefusalEvents + 1)
	a, told := &announcer{events: telemetry.NewEvents(r, telemetry.EventsConfig{})}, sets.New[string]()
	for range 3 {
		a.unplaced(state, p)
		events := recorded(r)
		if len(events) != maxRefusalEvents || !strings.Contains(events[0], "NotTriggerScaleUp") {
			t.Fatalf("got %d events in one loop", len(events))
		}
		told.Insert(events...)
	}
	if len(told) != pods {
		t.Errorf("%d of %d pods were told", len(told), pods)
	}
}
