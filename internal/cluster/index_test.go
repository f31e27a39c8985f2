package cluster_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func budget(name string, spec policyv1.PodDisruptionBudgetSpec) fixture.Edit {
	return func(s *cluster.State) {
		fixture.Insert(&s.PodDisruptionBudgets, &policyv1.PodDisruptionBudget{ObjectMeta: fixture.Meta("PodDisruptionBudget", name), Spec: spec})
	}
}

func TestLabelsAndBudgetsAgreeWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	key, value := func() string { return fmt.Sprint("k", random.IntN(14)) }, func() string { return fmt.Sprint("v", random.IntN(3)) }
	state := fixture.State(fixture.Times(300, func(i int) fixture.Part {
		pod := fixture.Pod(fmt.Sprintf("ns%d/p%d", i%2, i))
		for range random.IntN(10) {
			pod = pod.Label(key(), value())
		}
		return pod
	}), fixture.Times(200, func(i int) fixture.Part {
		selector := &metav1.LabelSelector{}
		for range random.IntN(4) {
			r := metav1.LabelSelectorRequirement{Key: key(), Operator: []metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}[random.IntN(4)]}
			if r.Operator == "In" || r.Operator == "NotIn" {
				r.Values = []string{value(), value()}
			}
			selector.MatchExpressions = append(selector.MatchExpressions, r)
		}
		return budget(fmt.Sprintf("ns%d/b%d", i%2, i), policyv1.PodDisruptionBudgetSpec{Selector: selector})
	}))
	index, covering := cluster.NewIndex(state), map[*corev1.Pod][]*cluster.Budget{}
	for _, b := range index.Budgets() {
		selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
		if err != nil {
			t.Fatal(err)
		}
		var want []*corev1.Pod
		for _, pod := range state.Pods {
			if pod.Namespace == b.Namespace && selector.Matches(labels.Set(pod.Labels)) {
				want, covering[pod] = append(want, pod), append(covering[pod], b)
			}
		}
		if got := index.Select(b.Namespace, selector); !slices.Equal(got, want) {
			t.Errorf("%q selects %d pods, want %d in order", selector, len(got), len(want))
		}
	}
	if len(covering) != len(state.Pods) {
		t.Fatalf("only %d pods have a budget", len(covering))
	}
	for pod, want := range covering {
		if got := index.BudgetsOf(pod); !slices.Equal(got, want) {
			t.Errorf("%s has %d budgets, want %d in order", pod.Name, len(got), len(want))
		}
	}
}

func TestABudgetCountsTheReplicasThatAreMissing(t *testing.T) {
	spec := policyv1.PodDisruptionBudgetSpec{Selector: metav1.SetAsLabelSelector(labels.Set{"app": "web"}), MaxUnavailable: new(intstr.FromInt32(1))}
	for nodes, want := range map[int]string{2: "2 2 1 1", 1: "2 1 1 0", 0: "2 0 1 0"} {
		state := fixture.State(deployment("web", slices.Repeat([]string{"a"}, nodes)...), deployment("other"), budget("b", spec))
		s := cluster.NewIndex(state).CountBudget(state.PodDisruptionBudgets[0])
		if got := fmt.Sprint(s.ExpectedPods, s.CurrentHealthy, s.DesiredHealthy, s.DisruptionsAllowed); got != want {
			t.Errorf("with %d pods, expected, healthy, desired and allowed are %s, want %s", nodes, got, want)
		}
	}
}

func TestOwners(t *testing.T) {
	dumped := podOf("dumped", "apps/v1", "ReplicaSet", "web-abc").Label(appsv1.DefaultDeploymentUniqueLabelKey, "abc")
	state := fixture.State(deployment("web", "a"), deployment("new"), fixture.StatefulSet("db", 1, fixture.Template("1", "")), dumped,
		podOf("orphan", "apps/v1", "ReplicaSet", "gone"), podOf("namesake", "apps.kruise.io/v1", "StatefulSet", "db"),
		fixture.Pod("bare").Label("app", "web"), fixture.Pod("adopted").Label("app", "new"))
	index := cluster.NewIndex(state)
	for name, want := range map[string]string{
		"web-v1-0": "Deployment/web", "dumped": "Deployment/web", "orphan": "ReplicaSet/gone missing", "bare": "", "adopted": "Deployment/new",
	} {
		pod := state.Pod("default/" + name)
		got := index.Owner(pod)
		if index.ControllerMissing(pod) {
			got += " missing"
		}
		if got != want {
			t.Errorf("the owner of %s is %q, want %q", name, got, want)
		}
	}
	if pods := index.Workload("default", "", cluster.KindStatefulSet, "db").Pods; len(pods) > 0 {
		t.Errorf("the StatefulSet has %s, which is a custom kind's", pods[0].Name)
	}
}

// Each Deployment has five pods and a budget of its own, in one namespace.
func BenchmarkBudgetsWithExpressions(b *testing.B) {
	for _, count := range []int{500, 5000} {
		state := fixture.State(fixture.Times(count, func(i int) fixture.Part {
			name := fmt.Sprintf("web-%05d", i)
			selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "app", Operator: "Exists"}, {Key: "app", Operator: "In", Values: []string{name}}, {Key: "canary", Operator: "DoesNotExist"},
			}}
			return fixture.Edit(func(s *cluster.State) {
				deployment(name, "a", "b", "c", "d", "e").AddTo(s)
				budget(name, policyv1.PodDisruptionBudgetSpec{Selector: selector}).AddTo(s)
			})
		}))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				index := cluster.NewIndex(state)
				for _, pod := range state.Pods {
					if len(index.BudgetsOf(pod)) != 1 {
						b.Fatal(pod.Name)
					}
				}
			}
		})
	}
}
