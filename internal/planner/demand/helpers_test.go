package demand_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

type parts = []fixture.Part

// tally counts pods by origin, owner and cpu, as in "Missing Deployment/web 500m".
type tally = map[string]int

// scenario is a cluster with the node "a", and what its demand should be.
type scenario struct {
	parts    parts
	config   func(*demand.Config)
	want     tally
	findings []plan.FindingCode
}

func small() fixture.PodBuilder { return fixture.Template("500m", "") }

func inTwoMinutes(*corev1.Pod) time.Duration { return 2 * time.Minute }

func stateOf(with ...fixture.Part) *cluster.State {
	return fixture.State(append(parts{fixture.Node("a", "4", "16Gi")}, with...)...)
}

func runScenarios(t *testing.T, scenarios map[string]scenario) {
	t.Helper()
	for name, s := range scenarios {
		t.Run(name, func(t *testing.T) {
			config := demand.DefaultConfig()
			if s.config != nil {
				s.config(&config)
			}
			got := collectWith(t, stateOf(s.parts...), config)
			expect(t, "pods", s.want, tallyOf(got.Pods))
			expect(t, "findings", s.findings, codesOf(got.Findings))
		})
	}
}

func collect(t *testing.T, with ...fixture.Part) demand.Demand {
	t.Helper()
	return collectWith(t, stateOf(with...), demand.DefaultConfig())
}

// collectWith also checks what must hold of every demand.
func collectWith(t *testing.T, state *cluster.State, config demand.Config) demand.Demand {
	t.Helper()
	before := encode(t, state)
	got, _ := demand.NewWorkloads(state, config).Collect(nil, inTwoMinutes)
	again, _ := demand.NewWorkloads(state, config).Collect(nil, inTwoMinutes)
	if encode(t, state) != before {
		t.Error("the state was modified")
	}
	if encode(t, got) != encode(t, again) {
		t.Error("equal input gave different demand")
	}
	names, uids := sets.New[string](), sets.New[string]()
	for _, bound := range got.Bound {
		uids.Insert(string(bound.UID))
	}
	for _, pod := range got.Pods {
		name := pod.Namespace + "/" + pod.Name
		if names.Has(name) || uids.Has(string(pod.UID)) || pod.UID == "" || pod.Spec.NodeName != "" {
			t.Errorf("pod %s has a node, or lacks a name and UID of its own", name)
		}
		names.Insert(name)
		uids.Insert(string(pod.UID))
	}
	for _, finding := range got.Findings {
		if finding.Remedy == "" {
			t.Errorf("%s has no remedy", finding.Code)
		}
	}
	return got
}

func encode[T any](t *testing.T, value T) string {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func expect[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func cpuOf(pod *corev1.Pod) string {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	return requests.Cpu().String()
}

func tallyOf(pods []demand.Pod) tally {
	counts := tally{}
	for _, pod := range pods {
		counts[fmt.Sprintf("%s %s %s", pod.Origin, pod.Owner, cpuOf(pod.Pod))]++
	}
	return counts
}

func namesOf(pods []demand.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func codesOf(findings []plan.Finding) []plan.FindingCode {
	var codes []plan.FindingCode
	for _, finding := range findings {
		codes = append(codes, finding.Code)
	}
	return codes
}

func findings(codes ...plan.FindingCode) []plan.FindingCode { return codes }
