package planner

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// launching plays a group "a" that brings each ordered node within a minute, with whatever onNode puts on it.
func launching(minutes int, onNode func(node string, age time.Duration) fixture.Part, parts ...fixture.Part) (launches int, last *plan.Plan) {
	var memory Memory
	var members []fixture.Part
	for minute := range minutes {
		elapsed := time.Duration(minute) * time.Minute
		for len(members) < 2*launches {
			name := fmt.Sprint("n", len(members)/2)
			members = append(members, fixture.Node(name, "4", "16Gi").In("a").Age(-elapsed), onNode(name, -elapsed))
		}
		state := after(elapsed, append(append([]fixture.Part{fixture.Group("a", "4", "16Gi").Price(1)}, members...), parts...)...)
		last, memory = ordering(state, memory, DefaultConfig())
		launches += additionsOf(last)["a"]
	}
	return launches, last
}

func TestAnOrderWhoseNodeDoesNotHoldItsPodIsNotRepeated(t *testing.T) {
	pod := waiting(1, "big", "3", "1Gi")
	// No template shows that a node's own pod shuts others out.
	hostile := func(node string, _ time.Duration) fixture.Part {
		return fixture.Pod("agent-"+node).On(node).Avoid(byHost, "big").OwnedBy("DaemonSet", "agent-of-"+node).With(func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{byHost: node}
		})
	}
	agent := func(node string, age time.Duration) fixture.Part {
		return fixture.Pod("agent-"+node).Requests("2", "").On(node).Age(age)
	}
	rival := func(node string, _ time.Duration) fixture.Part {
		return fixture.Deployment("rival-"+node, 1, fixture.Template("2", "1Gi")).PodsOn(node)
	}

	launches, p := launching(25, hostile, pod)
	if launches != 1 {
		t.Errorf("launched %d nodes", launches)
	}
	wantRefusal(t, p, "a", plan.CheckOrderDidNotHelp, "node n0 was ordered for pods such as default/big-000")
	wantAdvice(t, p.Findings, plan.OrderDidNotHelp, "anti-affinity")
	if launches, _ = launching(85, hostile, pod); launches != 2 {
		t.Errorf("launched %d nodes in a ban of 30 minutes and one of 60", launches)
	}
	_, p = launching(2, hostile, pod, fixture.Group("b", "4", "16Gi").Price(2))
	wantGrowth(t, p, additions{"b": 1}, 0)

	if launches, _ = launching(10, agent, pod); launches != 3 {
		t.Errorf("launched %d nodes that each came with an operator's pod", launches)
	}
	if launches, _ = launching(10, rival, pod); launches != 10 {
		t.Errorf("launched %d nodes, though other workloads only got there first", launches)
	}
}

func TestANodeThatGoesUnusedEndsOrdersForPodsThatDoNotExist(t *testing.T) {
	config, group := DefaultConfig(), func() fixture.GroupBuilder { return fixture.Group("a", "4", "16Gi") }
	web := fixture.Deployment("web", 1, fixture.Template("3", "1Gi"))
	node := fixture.Node("n", "4", "16Gi").In("a").Age(-time.Minute)
	for name, used := range map[string]bool{"unused": false, "used": true} {
		t.Run(name, func(t *testing.T) {
			_, memory := ordering(after(0, group(), web), Memory{}, config)
			_, memory = Decide(after(time.Minute, group(), web, node), memory, config)
			if used {
				_, memory = Decide(after(2*time.Minute, group(), node, fixture.Deployment("web", 1, fixture.Template("3", "1Gi")).PodsOn("n")), memory, config)
			}
			_, memory = Decide(after(12*time.Minute, group()), memory, config)
			p, memory := Decide(after(13*time.Minute, group(), web), memory, config)
			if used {
				wantGrowth(t, p, additions{"a": 1}, 0)
				return
			}
			wantGrowth(t, p, nil, 1)
			wantRefusal(t, p, "", plan.CheckOrderDidNotHelp, "default/Deployment/web that did not exist yet")
			p, _ = Decide(after(14*time.Minute, group(), fixture.Deployment("web", 1, fixture.Template("3", "1Gi")).PodsOn("")), memory, config)
			wantGrowth(t, p, additions{"a": 1}, 0)
		})
	}
}

func TestANodeThatItsOwnPlannedPodsFillHasHelped(t *testing.T) {
	config, group := DefaultConfig(), func() fixture.GroupBuilder { return fixture.Group("a", "4", "16Gi") }
	_, memory := ordering(after(0, group(), waiting(4, "web", "1", "1Gi")), Memory{}, config)
	// The scheduler has yet to bind the four, and a fifth has come.
	p, memory := Decide(after(time.Minute, group(), waiting(5, "web", "1", "1Gi"), fixture.Node("n", "4", "16Gi").In("a").Age(-time.Minute)), memory, config)
	if len(memory.Grow.Bans) > 0 {
		t.Errorf("got the bans %+v, and the findings %+v", memory.Grow.Bans, p.Findings)
	}
}

func TestANodeThatThePlanHasFilledIsNoCauseForABan(t *testing.T) {
	web := waiting(8, "web", "1", "1Gi")
	_, memory := ordering(after(0, fixture.Group("a", "4", "16Gi"), web), Memory{}, DefaultConfig())
	first := fixture.Node("n", "4", "16Gi").In("a").Age(-time.Minute)
	if _, memory = Decide(after(time.Minute, fixture.Group("a", "4", "16Gi").Target(2), first, web), memory, DefaultConfig()); len(memory.Grow.Bans) > 0 {
		t.Errorf("got %+v", memory.Grow.Bans)
	}
}

func TestNoReplacementComesFromAGroupWhoseOrderDidNotHelp(t *testing.T) {
	dear := []fixture.Part{
		fixture.Group("dear", "2", "16Gi").Price(9), fixture.Node("old", "2", "16Gi").In("dear"),
		fixture.Deployment("web", 1, fixture.Template("1", "1Gi")).PodsOn("old"),
	}
	config := DefaultConfig()
	config.Shrink.Consolidation.Enabled = true
	hostile := fixture.Pod("agent").On("n").Avoid(byHost, "big").OwnedBy("DaemonSet", "agent").With(func(pod *corev1.Pod) {
		pod.Spec.NodeSelector = map[string]string{byHost: "n"}
	})
	group, big := func() fixture.Part { return fixture.Group("a", "4", "16Gi").Price(1) }, waiting(1, "big", "3", "1Gi")
	_, memory := ordering(after(0, group(), big), Memory{}, config)
	_, memory = Decide(after(time.Minute, group(), big, fixture.Node("n", "4", "16Gi").In("a").Age(-time.Minute), hostile), memory, config)
	for elapsed, want := range map[time.Duration]int{20 * time.Minute: 0, 2 * time.Hour: 1} {
		if p, _ := Decide(after(elapsed, append(dear, group())...), memory, config); len(p.Replacements) != want {
			t.Errorf("after %s: got %+v", elapsed, p.Replacements)
		}
	}
}
