package planner_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// overprovisioned is a node that two pause pods fill, and a replica that has yet to be created.
func overprovisioned(web fixture.PodBuilder) *cluster.State {
	return fixture.State(fixture.Group("g", "4", "16Gi").Price(1), fourCores("g-1", "g"),
		fixture.Deployment("pause", 2, fixture.Template("2", "1Gi").Priority(-1)).PodsOn("g-1", "g-1"), fixture.Deployment("web", 1, web))
}

func TestAPausePodGivesWayAndGetsTheNewNode(t *testing.T) {
	state, config := overprovisioned(fixture.Template("2", "1Gi")), planner.DefaultConfig()
	p, _ := planner.Decide(state, planner.Memory{}, config)
	if len(p.Placements) != 2 {
		t.Fatalf("got %+v", p.Placements)
	}
	pause, web := p.Placements[0], p.Placements[1]
	if pause.Origin != plan.OriginPreempted || !pause.New || web.Node != "g-1" || len(web.Preempts) != 1 || !strings.Contains(web.Preempts[0], "pause") {
		t.Fatalf("got %+v", p.Placements)
	}
	for subject, want := range map[string]string{web.Pod: "by preempting " + web.Preempts[0], web.Preempts[0]: "preempted from g-1 by " + web.Pod} {
		if e, err := planner.Explain(state, planner.Memory{}, config, "pod/"+subject); err != nil || !strings.Contains(e.Answer, want) {
			t.Errorf("%s: got %+v and %v", subject, e, err)
		}
	}
	savings, err := planner.Savings(state, config)
	if err != nil || savings.Settled.Nodes != 2 || len(savings.Unplaced) > 0 {
		t.Errorf("savings: got %+v and %v", savings, err)
	}
}

func TestAPodOfAnotherSchedulerPreemptsOnlyIfItsProfileIsSimulated(t *testing.T) {
	for profile, want := range map[string]int{"batch": 1, "other": 0} {
		config := planner.DefaultConfig()
		config.Demand.Profiles, config.Demand.BypassedSchedulers = []string{profile}, []string{"batch"}
		p, _ := planner.Decide(overprovisioned(fixture.Template("2", "1Gi").With(func(pod *corev1.Pod) { pod.Spec.SchedulerName = "batch" })), planner.Memory{}, config)
		expect(t, "victims with the profile "+profile, len(p.Placements[len(p.Placements)-1].Preempts), want)
	}
}

func TestAPodThatMayNotPreemptGetsTheNewNodeItself(t *testing.T) {
	for name, change := range map[string]func(*corev1.Pod){
		"its policy":     func(pod *corev1.Pod) { pod.Spec.PreemptionPolicy = new(corev1.PreemptNever) },
		"equal priority": func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(-1)) },
	} {
		p, _ := planner.Decide(overprovisioned(fixture.Template("2", "1Gi").With(change)), planner.Memory{}, planner.DefaultConfig())
		if len(p.Placements) != 1 || !p.Placements[0].New || len(p.Placements[0].Preempts) > 0 {
			t.Errorf("%s: got %+v", name, p.Placements)
		}
	}
}
