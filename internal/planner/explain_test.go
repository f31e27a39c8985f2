package planner

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func stateToExplain() *cluster.State {
	return fixture.State(
		fixture.Group("full", "8", "16Gi").Size(0, 0), fixture.Group("small", "4", "16Gi").Target(1), fixture.Group("tainted", "4", "16Gi").Taint("dedicated", "db"),
		fixture.Node("n", "4", "16Gi").In("small"), fixture.Pod("bare").Requests("1500m", "1Gi").On("n"),
		waiting(1, "trainer", "6", "1Gi"), waiting(1, "web", "3", "1Gi", avoiding(byHost)),
	)
}

func explained(t *testing.T, subject string) *plan.Explanation {
	t.Helper()
	e, err := Explain(stateToExplain(), Memory{}, DefaultConfig(), subject)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestExplainGivesEachCheckAndTheSmallestChangeFirst(t *testing.T) {
	e := explained(t, "pod/default/trainer-000")
	failed := map[string][]plan.Check{}
	for _, group := range e.Groups {
		for _, check := range group.Checks {
			if !check.Passed {
				failed[group.NodeGroup] = append(failed[group.NodeGroup], check.Check)
			}
		}
	}
	want := map[string][]plan.Check{"full": {plan.CheckMaxSize}, "small": {"NodeResourcesFit"}, "tainted": {"TaintToleration", "NodeResourcesFit"}}
	if diff := cmp.Diff(want, failed); diff != "" {
		t.Errorf("failed checks (-want +got):\n%s", diff)
	}
	margin := plan.CheckResult{Check: "NodeResourcesFit", Passed: true, Message: "needs 6 cpu and 1Gi memory; a new node has 8 and 16Gi free"}
	if !slices.Contains(e.Groups[0].Checks, margin) {
		t.Errorf("want %+v among %+v", margin, e.Groups[0].Checks)
	}
	if len(e.Remedies) != 3 || e.Remedies[0] != "for full: raise the group's maximum size" || !strings.HasPrefix(e.Remedies[2], "for tainted: tolerate") {
		t.Errorf("remedies: %q", e.Remedies)
	}
	if !slices.ContainsFunc(e.Groups[0].Template, func(v plan.TemplateValue) bool {
		return v.Field == "allocatable/cpu" && v.Value == "8" && v.Origin != ""
	}) {
		t.Errorf("the template's cpu has no origin: %+v", e.Groups[0].Template)
	}
}

func TestExplainAnswersInOneLine(t *testing.T) {
	for subject, want := range map[string]string{
		"pod/default/web-000": "default/web-000 goes to small-new-1, a node that this plan orders from small.",
		"pod/default/bare":    "default/bare has a node, n.",
		"node/small-new-1":    "1 of the plan's pods go there",
		"node/n":              "not planned for removal: pod default/bare has no controller",
	} {
		if got := explained(t, subject).Answer; !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", subject, got, want)
		}
	}
}

func TestExplainRefusesWhatItCannotFind(t *testing.T) {
	for subject, want := range map[string]string{
		"web": "name pod/NAMESPACE/NAME", "pod/web": "name pod/NAMESPACE/NAME", "node/": "name pod/NAMESPACE/NAME",
		"pod/default/ghost": `no pod "default/ghost"`, "node/ghost": `no node "ghost"`,
	} {
		if _, err := Explain(stateToExplain(), Memory{}, DefaultConfig(), subject); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", subject, err, want)
		}
	}
}
