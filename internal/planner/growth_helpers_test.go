package planner

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const (
	byZone = corev1.LabelTopologyZone
	byHost = corev1.LabelHostname
)

// additions is how many nodes a plan adds to each group.
type additions map[string]int

// waiting makes n pending pods labelled with their app.
func waiting(n int, app, cpu, memory string, changes ...func(fixture.PodBuilder) fixture.PodBuilder) fixture.Part {
	return fixture.Times(n, func(i int) fixture.Part {
		pod := fixture.Pod(fmt.Sprintf("%s-%03d", app, i)).Requests(cpu, memory).Label("app", app)
		for _, change := range changes {
			pod = change(pod)
		}
		return pod
	})
}

func spreading(key string) func(fixture.PodBuilder) fixture.PodBuilder {
	return func(pod fixture.PodBuilder) fixture.PodBuilder { return pod.Spread(key, pod.Labels["app"]) }
}

func avoiding(key string) func(fixture.PodBuilder) fixture.PodBuilder {
	return func(pod fixture.PodBuilder) fixture.PodBuilder { return pod.Avoid(key, pod.Labels["app"]) }
}

func selecting(key, value string) func(fixture.PodBuilder) fixture.PodBuilder {
	return func(pod fixture.PodBuilder) fixture.PodBuilder { return pod.Select(key, value) }
}

func additionsOf(p *plan.Plan) additions {
	added := additions{}
	for _, up := range p.ScaleUps {
		added[up.NodeGroup] = up.Add
	}
	return added
}

func wantGrowth(t *testing.T, p *plan.Plan, want additions, unplaced int) {
	t.Helper()
	if diff := cmp.Diff(want, additionsOf(p), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("scale-ups (-want +got):\n%s", diff)
	}
	if len(p.Unplaced) != unplaced {
		t.Errorf("%d pods are unplaced, want %d: %+v", len(p.Unplaced), unplaced, p.Unplaced[:min(1, len(p.Unplaced))])
	}
}

// wantRefusal checks that the first unplaced pod has this reason for a group.
func wantRefusal(t *testing.T, p *plan.Plan, group string, check plan.Check, text string) {
	t.Helper()
	if len(p.Unplaced) == 0 {
		t.Fatal("every pod was placed")
	}
	for _, reason := range p.Unplaced[0].Reasons {
		if reason.NodeGroup == group && reason.Check == check && strings.Contains(reason.Message+" "+reason.Remedy, text) {
			return
		}
	}
	t.Errorf("want a %s reason for %q with %q, got %+v", check, group, text, p.Unplaced[0].Reasons)
}

func wantAdvice(t *testing.T, findings []plan.Finding, code plan.FindingCode, text string) {
	t.Helper()
	for _, finding := range findings {
		if finding.Code == code && strings.Contains(finding.Message, text) {
			return
		}
	}
	t.Errorf("want a %s finding with %q, got %+v", code, text, findings)
}

func firstPlan(state *cluster.State) *plan.Plan {
	p, _ := Decide(state, Memory{}, DefaultConfig())
	return p
}

// carryOut raises the targets as a cloud would, and records the orders.
func carryOut(state *cluster.State, p *plan.Plan, memory Memory, config Config) Memory {
	for _, up := range p.ScaleUps {
		for i := range state.NodeGroups {
			if group := &state.NodeGroups[i]; group.ID == up.NodeGroup {
				group.TargetSize += up.Add
			}
		}
		memory = Record(memory, Ordered{Group: up.NodeGroup, Add: up.Add, From: up.From, At: state.Now}, config)
	}
	return memory
}
