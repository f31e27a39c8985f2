package planner

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func steering() Config {
	config := DefaultConfig()
	config.Grow.Steer = true
	return config
}

// admitted gives the pods the tolerations of a plan's reservations.
func admitted(p *plan.Plan) fixture.Part {
	return fixture.Edit(func(state *cluster.State) {
		for _, r := range p.Reservations {
			for _, key := range r.Pods {
				if pod := state.Pod(key); pod != nil {
					pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{Key: cluster.ReservedTaint, Value: r.Name})
				}
			}
		}
	})
}

func podsByReservation(p *plan.Plan) map[string][]string {
	pods := map[string][]string{}
	for _, r := range p.Reservations {
		pods[r.Name] = r.Pods
	}
	return pods
}

func TestAPodKeepsItsReservationAndTheMarksAreNotPlannedWith(t *testing.T) {
	group := func(target int) fixture.Part { return fixture.Group("a", "4", "16Gi").Target(target) }
	large, small := waiting(2, "large", "3", "1Gi"), waiting(2, "small", "1", "1Gi")
	first, memory := ordering(after(0, group(0), large, small), Memory{}, steering())
	want := map[string][]string{"order-1.1": {"default/large-000", "default/small-000"}, "order-1.2": {"default/large-001", "default/small-001"}}
	if diff := cmp.Diff(want, podsByReservation(first)); diff != "" {
		t.Fatal(diff)
	}

	// One more pod of a class sorts first, and would take another's place if places went by sequence.
	node := fixture.Node("n", "4", "16Gi").In("a").Age(-time.Minute).Taint(cluster.ReservedTaint, "order-1.1")
	parts := []fixture.Part{group(2), large, small, fixture.Pod("a-large").Requests("3", "1Gi"), admitted(first)}
	p, memory := ordering(after(30*time.Second, parts...), memory, steering())
	wantGrowth(t, p, additions{"a": 1}, 0)
	parts[0], parts = group(3), append(parts, node)
	p, memory = ordering(after(time.Minute, parts...), memory, steering())
	want["order-2.1"] = []string{"default/a-large"}
	if diff := cmp.Diff(want, podsByReservation(p)); diff != "" || p.Reservations[0].Node != "n" {
		t.Errorf("%s\n%+v", diff, p.Reservations[0])
	}

	onNode := func(p *plan.Plan) bool {
		return slices.ContainsFunc(p.Reservations, func(r plan.Reservation) bool { return r.Node == "n" })
	}
	if p, _ = Decide(after(70*time.Second, parts...), memory, steering()); !onNode(p) {
		t.Error("the reservation ended early")
	}
	if p, _ = Decide(after(80*time.Second, parts...), memory, steering()); onNode(p) {
		t.Error("the reservation outlasts its deadline")
	}
	if p, _ = Decide(after(70*time.Second, parts...), Record(memory, Inherited{}, steering()), steering()); onNode(p) || len(p.Reservations) != 2 {
		t.Errorf("a new leader keeps %+v", p.Reservations)
	}
}

func TestNoPodOfHigherPriorityWaitsBehindAReservation(t *testing.T) {
	for name, c := range map[string]struct {
		rival    fixture.PodBuilder
		reserved bool
	}{
		"higher":                    {rival: fixture.Pod("rival").Requests("2", "1Gi").Priority(10)},
		"equal":                     {rival: fixture.Pod("rival").Requests("2", "1Gi"), reserved: true},
		"higher, but not for there": {rival: fixture.Pod("rival").Requests("9", "1Gi").Priority(10), reserved: true},
	} {
		t.Run(name, func(t *testing.T) {
			web := waiting(1, "web", "3", "1Gi")
			first, memory := ordering(after(0, fixture.Group("a", "4", "16Gi"), web), Memory{}, steering())
			node := fixture.Node("n", "4", "16Gi").In("a").Age(-time.Minute).UnreadyFor(-time.Minute).With(func(n *corev1.Node) {
				n.Status.Conditions[0].Status = corev1.ConditionFalse
			})
			p, _ := Decide(after(time.Minute, fixture.Group("a", "4", "16Gi"), node, web, c.rival, admitted(first)), memory, steering())
			if got := slices.ContainsFunc(p.Reservations, func(r plan.Reservation) bool { return r.Node == "n" }); got != c.reserved {
				t.Errorf("got %+v", p.Reservations)
			}
		})
	}
}

func TestPodsThatDoNotExistGetTheirPlacesAsTheyAppear(t *testing.T) {
	web := func() fixture.DeploymentBuilder { return fixture.Deployment("web", 2, fixture.Template("1", "1Gi")) }
	agent := fixture.DaemonSet("agent", fixture.Template("100m", "10Mi"))
	p, memory := ordering(after(0, fixture.Group("a", "4", "16Gi"), web(), agent), Memory{}, steering())
	if r := p.Reservations[0]; r.Expected != 2 || len(r.Pods) > 0 || !slices.Equal(r.DaemonSets, []string{"default/agent"}) {
		t.Errorf("got %+v", r)
	}
	p, _ = Decide(after(10*time.Second, fixture.Group("a", "4", "16Gi").Target(1), web().PodsOn(""), agent), memory, steering())
	if r := p.Reservations[0]; r.Expected != 1 || len(r.Pods) != 1 {
		t.Errorf("got %+v", r)
	}
}

func TestPodsArePlannedPastAReservationsCordonAndNotPastAnOperators(t *testing.T) {
	web := waiting(1, "web", "3", "1Gi")
	for _, ours := range []bool{true, false} {
		node := fixture.Node("n", "4", "16Gi").In("a").Taint(corev1.TaintNodeUnschedulable, "").With(func(n *corev1.Node) { n.Spec.Unschedulable = true })
		if ours {
			node = node.Annotate(cluster.ReservedCordon, "true")
		}
		if p, _ := Decide(after(0, fixture.Group("a", "4", "16Gi"), node, web), Memory{}, steering()); (len(p.Placements) == 1 && p.Placements[0].Node == "n") != ours {
			t.Errorf("with a cordon that is ours (%t), the placements are %+v", ours, p.Placements)
		}
	}
}
