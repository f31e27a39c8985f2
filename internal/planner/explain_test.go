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
		"web": "must be pod/NAMESPACE/NAME", "pod/web": "must be pod/NAMESPACE/NAME", "node/": "must be pod/NAMESPACE/NAME",
		"deployment/a/b/c": "must be", "deploy/default/ghost": `no deployment "default/ghost"`,
		"pod/default/ghost": `no pod "default/ghost"`, "node/ghost": `no node "ghost"`,
	} {
		if _, err := Explain(stateToExplain(), Memory{}, DefaultConfig(), subject); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", subject, err, want)
		}
	}
}

func TestExplainTakesAWorkloadAndANodesShortName(t *testing.T) {
	state := fixture.State(
		fixture.Group("a", "4", "16Gi").Size(0, 2), fixture.Node("ip-1.ec2.internal", "4", "16Gi").In("a"),
		fixture.Node("ip-10.east", "1m", "1Gi"), fixture.Node("ip-10.west", "1m", "1Gi"),
		fixture.Deployment("web", 5, fixture.Template("2", "1Gi")).PodsOn("ip-1.ec2.internal"), fixture.StatefulSet("web", 0, fixture.Template("1", "1Gi")))
	const web = "default/web (Deployment) has 1 pod on nodes. Of those that need room, 1 cannot be placed, 2 go to new nodes, 1 fits a present node."
	for subject, want := range map[string]string{
		"deployment/default/web": web, "Deploy/web": web, "sts/web": "none that needs room", "workload/web": `any of 2 workloads, such as "deployment/default/web"`,
		"node/ip-1": "ip-1.ec2.internal", "node/ip-10": "any of 2 nodes", "node/ip": `no node "ip"`,
	} {
		e, err := Explain(state, Memory{}, DefaultConfig(), subject)
		if err != nil {
			e = &plan.Explanation{Answer: err.Error()}
		}
		if !strings.Contains(e.Answer, want) {
			t.Errorf("%s: got %q, want %q", subject, e.Answer, want)
		}
		if want == web && (len(e.Moves) != 4 || !slices.Contains(e.Remedies, "for a: raise the group's maximum size")) {
			t.Errorf("%s: got %+v and %q", subject, e.Moves, e.Remedies)
		}
	}
}

func FuzzSubject(f *testing.F) {
	for _, seed := range []string{"pod/default/web-000", "node/n", "deploy/web", "workload/default/web", "node/a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSubject(text); err == nil && (s.kind == "" || s.name == "" || !strings.HasSuffix(text, s.name) || s.kind == subjectPod && s.namespace == "") {
			t.Errorf("%q gives %+v", text, s)
		}
	})
}

func TestReasonsStartWithTheClosestGroup(t *testing.T) {
	group := func(name, cpu string) fixture.GroupBuilder { return fixture.Group(name, cpu, "16Gi") }
	p := firstPlan(fixture.State(
		group("a-other-purpose", "64").Taint("dedicated", "db"), group("b-tiny", "2"), group("c-nearly", "15"), group("d-full", "32").Size(0, 0),
		waiting(1, "trainer", "16", "1Gi")))
	var got []string
	for _, reason := range p.Unplaced[0].Reasons {
		got = append(got, reason.NodeGroup)
	}
	if want := []string{"d-full", "c-nearly", "b-tiny", "a-other-purpose"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
