package planner

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

// members makes pending pods of a PodGroup, each of which needs a node of four cores to itself.
func members(n int, group string, changes ...func(fixture.PodBuilder) fixture.PodBuilder) fixture.Part {
	return waiting(n, group, "3", "1Gi", append(changes, func(pod fixture.PodBuilder) fixture.PodBuilder { return pod.MemberOf(group) })...)
}

func fourCores(id string, most int) fixture.GroupBuilder {
	return fixture.Group(id, "4", "16Gi").Size(0, most).Price(1)
}

func wantGang(t *testing.T, p *plan.Plan, name string, state plan.GangState, text string) plan.Gang {
	t.Helper()
	at := slices.IndexFunc(p.Gangs, func(g plan.Gang) bool { return g.Name == fixture.Namespace+"/"+name })
	if at < 0 {
		t.Fatalf("%s is not among the gangs: %+v", name, p.Gangs)
	}
	if g := p.Gangs[at]; g.State != state || !strings.Contains(fmt.Sprint(g.Cause, g.Message, g.Domain, g.Reasons), text) {
		t.Errorf("want %s to be %s with %q, got %+v", name, state, text, g)
	}
	return p.Gangs[at]
}

func TestAGangGetsNodesForAllOrForNone(t *testing.T) {
	running := func(name, node string) fixture.Part {
		return fixture.Pod(name).Requests("3", "1Gi").MemberOf("job").On(node)
	}
	zoned := func(id, zone string, most int, price float64) fixture.GroupBuilder {
		return fourCores(id, most).Zone(zone).Price(price)
	}
	twoZones := []cloudprovider.Zone{{Name: "a", Labels: map[string]string{byZone: "a"}}, {Name: "b", Labels: map[string]string{byZone: "b"}}}
	for name, c := range map[string]struct {
		parts    []fixture.Part
		want     additions
		unplaced int
		state    plan.GangState
		text     string
	}{
		"it fits":       {[]fixture.Part{fourCores("a", 4), fixture.PodGroup("job", 4), members(4, "job")}, additions{"a": 4}, 0, plan.GangWaiting, "4 of a"},
		"one too many":  {[]fixture.Part{fourCores("a", 3), fixture.PodGroup("job", 4), members(4, "job")}, nil, 4, plan.GangRefused, "would pass its maximum of 3"},
		"over groups":   {[]fixture.Part{fourCores("a", 3), fourCores("b", 9).Price(2), fixture.PodGroup("job", 4), members(4, "job")}, additions{"a": 3, "b": 1}, 0, plan.GangWaiting, ""},
		"its minimum":   {[]fixture.Part{fourCores("a", 3), fixture.PodGroup("job", 2), members(4, "job")}, additions{"a": 3}, 1, plan.GangWaiting, ""},
		"too few pods":  {[]fixture.Part{fourCores("a", 9), fixture.PodGroup("job", 4), members(3, "job")}, nil, 3, plan.GangRefused, "it has 3 pods"},
		"no PodGroup":   {[]fixture.Part{fourCores("a", 9), members(3, "job")}, nil, 3, plan.GangRefused, "does not exist"},
		"room as it is": {[]fixture.Part{fourCores("a", 9), fixture.Node("n", "8", "16Gi"), fixture.PodGroup("job", 2), members(2, "job")}, nil, 0, plan.GangReady, ""},
		"a Job's pods": {
			[]fixture.Part{fourCores("a", 3), fixture.PodGroup("job", 4), fixture.Job("job", 4, fixture.Template("3", "1Gi").MemberOf("job"))}, nil, 4, plan.GangRefused, "for 3",
		},
		"running members count": {
			[]fixture.Part{fourCores("a", 3), fixture.Node("n", "4", "16Gi"), running("first", "n"), fixture.PodGroup("job", 4), members(3, "job")}, additions{"a": 3}, 0, plan.GangWaiting, "",
		},
		"other pods get the room that it cannot use": {
			[]fixture.Part{fourCores("a", 3), fixture.PodGroup("job", 4), members(4, "job"), waiting(2, "web", "3", "1Gi")}, additions{"a": 2}, 4, plan.GangRefused, "",
		},
		"other pods leave it too little": {
			[]fixture.Part{fourCores("a", 4), fixture.PodGroup("job", 4), members(4, "job"), waiting(1, "web", "3500m", "1Gi")}, additions{"a": 1}, 4, plan.GangRefused, "for 3",
		},
		"it outranks other pods": {
			[]fixture.Part{fourCores("a", 4), fixture.PodGroup("job", 4), waiting(1, "web", "3500m", "1Gi"), members(4, "job", func(p fixture.PodBuilder) fixture.PodBuilder { return p.Priority(9) })},
			additions{"a": 4}, 1, plan.GangWaiting, "",
		},
		"the cheapest zone that holds it": {
			[]fixture.Part{zoned("a", "a", 3, 1), zoned("b", "b", 9, 3), zoned("c", "c", 9, 2), fixture.PodGroup("job", 4).Within(byZone), members(4, "job")},
			additions{"c": 4}, 0, plan.GangWaiting, "zone=c",
		},
		"a zone with room beats a cheap one": {
			[]fixture.Part{zoned("a", "a", 9, 1), zoned("b", "b", 9, 2), fixture.Node("n", "10", "16Gi").Zone("b"), fixture.PodGroup("job", 4).Within(byZone), members(4, "job")},
			additions{"b": 1}, 0, plan.GangWaiting, "zone=b",
		},
		"no zone holds it": {
			[]fixture.Part{zoned("a", "a", 2, 1), zoned("b", "b", 3, 1), fixture.PodGroup("job", 4).Within(byZone), members(4, "job")}, nil, 4, plan.GangRefused, "for 3 in the best domain",
		},
		"its own selector picks the zone": {
			[]fixture.Part{zoned("a", "a", 9, 1), zoned("b", "b", 9, 2), fixture.PodGroup("job", 2).Within(byZone), members(2, "job", selecting(byZone, "b"))},
			additions{"b": 2}, 0, plan.GangWaiting, "zone=b",
		},
		"running members pick the zone": {
			[]fixture.Part{zoned("a", "a", 9, 1), zoned("b", "b", 9, 2), fixture.Node("n", "4", "16Gi").Zone("b"), running("first", "n"), fixture.PodGroup("job", 3).Within(byZone), members(2, "job")},
			additions{"b": 2}, 0, plan.GangWaiting, "zone=b",
		},
		"the cloud picks the zone": {
			[]fixture.Part{fourCores("a", 9).With(func(g *nodegroups.Observation) { g.Template.Zones = twoZones }), fixture.PodGroup("job", 2).Within(byZone), members(2, "job")},
			nil, 2, plan.GangRefused, "not sure to agree",
		},
		"nodes lack the label": {[]fixture.Part{fourCores("a", 9), fixture.PodGroup("job", 2).Within("rack"), members(2, "job")}, nil, 2, plan.GangRefused, "the label rack"},
		"one host that has room": {
			[]fixture.Part{fixture.Node("m", "4", "16Gi"), fixture.Node("n", "8", "16Gi"), fixture.PodGroup("job", 2).Within(byHost), members(2, "job")}, nil, 0, plan.GangReady, "hostname=n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			state := fixture.State(c.parts...)
			before := jsonOf(t, state)
			p := firstPlan(state)
			wantGrowth(t, p, c.want, c.unplaced)
			wantGang(t, p, "job", c.state, c.text)
			if jsonOf(t, state) != before {
				t.Error("Decide modified its input")
			}
		})
	}
}

func TestGroupsThatBindNothingArePlannedPodByPod(t *testing.T) {
	wantGrowth(t, firstPlan(fixture.State(fourCores("a", 3), fixture.PodGroup("job", 0), members(4, "job"))), additions{"a": 3}, 1)

	state := fixture.State(fourCores("a", 3), members(4, "job"))
	state.Unread = []string{cluster.KindPodGroup}
	p := firstPlan(state)
	wantGrowth(t, p, additions{"a": 3}, 1)
	wantAdvice(t, p.Findings, plan.GangsUnread, "one by one")
}

func TestGangsDoNotShareOutRoomThatHoldsOnlyOne(t *testing.T) {
	older := fixture.PodGroup("zebra", 3)
	older.CreationTimestamp = fixture.Ago(2 * time.Hour)
	state, config := fixture.State(fourCores("a", 5), fixture.PodGroup("ant", 3), members(3, "ant"), older, members(3, "zebra")), DefaultConfig()
	p, memory := Decide(state, Memory{}, config)
	wantGrowth(t, p, additions{"a": 3}, 3)
	wantGang(t, p, "zebra", plan.GangWaiting, "")
	wantGang(t, p, "ant", plan.GangRefused, "for 2")

	// The nodes are the first gang's, even when one of a higher priority comes.
	memory = carryOut(state, p, memory, config)
	members(3, "ant", func(p fixture.PodBuilder) fixture.PodBuilder { return p.Priority(9) }).AddTo(state)
	p, _ = Decide(state, memory, config)
	wantGrowth(t, p, nil, 3)
	wantGang(t, p, "zebra", plan.GangWaiting, "")
}

func TestAGangThatOtherPodsCrowdOutHoldsBackNoSmallerOne(t *testing.T) {
	p := firstPlan(fixture.State(fourCores("a", 4), waiting(1, "web", "3500m", "1Gi"), fixture.PodGroup("big", 4), members(4, "big"), fixture.PodGroup("small", 2), members(2, "small")))
	wantGrowth(t, p, additions{"a": 3}, 4)
	wantGang(t, p, "small", plan.GangWaiting, "")
}

// register has nodes of a group's order come up.
func register(state *cluster.State, group string, n int) {
	for i := range state.NodeGroups {
		g := &state.NodeGroups[i]
		for added := 0; g.ID == group && added < n; added++ {
			node := fixture.Node(fmt.Sprint(group, "-", len(g.Members)+1), "4", "16Gi").In(group)
			for key, value := range g.Template.Node.Labels {
				if key != byHost {
					node.Label(key, value)
				}
			}
			node.CreationTimestamp.Time = state.Now
			node.AddTo(state)
			g.Members = append(g.Members, node.Name)
		}
	}
}

// halfOrdered returns a gang's state and memory after the cloud has taken its order to a, and refused that to b.
func halfOrdered(t *testing.T, parts ...fixture.Part) (*cluster.State, Memory) {
	t.Helper()
	state, config := fixture.State(append(parts, members(4, "job"))...), DefaultConfig()
	p, memory := Decide(state, Memory{}, config)
	wantGrowth(t, p, additions{"a": 2, "b": 2}, 0)
	p.ScaleUps = p.ScaleUps[:1]
	return state, Record(carryOut(state, p, memory, config), OrderFailed{Group: "b", Err: &cloudprovider.LaunchError{Code: "OutOfStock"}, At: state.Now}, config)
}

func TestAGangTurnsToAnotherGroupWhenPartOfItsOrderFails(t *testing.T) {
	state, memory := halfOrdered(t, fourCores("a", 2), fourCores("b", 2), fourCores("c", 9).Price(5), fixture.PodGroup("job", 4))
	p, _ := Decide(state, memory, DefaultConfig())
	wantGrowth(t, p, additions{"c": 2}, 0)
}

func TestAGangThatCannotBeCompletedGivesItsNodesBack(t *testing.T) {
	for name, c := range map[string]struct {
		parts []fixture.Part
		want  additions
		state plan.GangState
	}{
		"nothing else holds it": {[]fixture.Part{fourCores("a", 2), fourCores("b", 2), fixture.PodGroup("job", 4)}, nil, plan.GangRefused},
		"another zone holds it": {
			[]fixture.Part{fourCores("a", 2).Zone("x"), fourCores("b", 2).Zone("x"), fourCores("c", 4).Zone("y").Price(2), fixture.PodGroup("job", 4).Within(byZone)},
			additions{"c": 4}, plan.GangWaiting,
		},
	} {
		t.Run(name, func(t *testing.T) {
			state, memory := halfOrdered(t, c.parts...)
			config := DefaultConfig()
			p, memory := Decide(state, memory, config)
			wantGang(t, p, "job", c.state, "")
			wantGrowth(t, p, c.want, len(p.Unplaced))
			memory = carryOut(state, p, memory, config)

			register(state, "a", 2)
			for range 2 {
				p, memory = Decide(state, memory, config)
				state.Now = state.Now.Add(30 * time.Second)
			}
			if len(p.ScaleUps) > 0 || len(p.ScaleDowns) != 2 || p.ScaleDowns[0].After+p.ScaleDowns[1].After != 0 {
				t.Errorf("want both nodes to go at once, and no order; got %+v and %+v", p.ScaleDowns, p.ScaleUps)
			}
		})
	}
}

func TestAGangKeepsItsFirstNodesWhileItWaitsForTheRest(t *testing.T) {
	state, config := fixture.State(fourCores("a", 4), fixture.PodGroup("job", 4), members(4, "job")), DefaultConfig()
	config.Grow.Steer = true
	p, memory := Decide(state, Memory{}, config)
	memory = carryOut(state, p, memory, config)
	register(state, "a", 2)
	for range 5 {
		p, memory = Decide(state, memory, config)
		state.Now = state.Now.Add(time.Minute)
	}
	wantGrowth(t, p, nil, 0)
	wantGang(t, p, "job", plan.GangWaiting, "2 of a")
	if len(p.ScaleDowns) > 0 || len(p.Reservations) != 4 {
		t.Errorf("want all four nodes reserved and none removed, got %+v and %+v", p.Reservations, p.ScaleDowns)
	}
}

func TestAGangsNodesAreNotGivenBackWithoutCause(t *testing.T) {
	for name, change := range map[string]func(*cluster.State){
		"one of its pods is new": func(state *cluster.State) { state.Pods[0].CreationTimestamp.Time = state.Now },
		"it has started":         func(state *cluster.State) { state.Pods[0].Spec.NodeName, state.Pods = "a-1", state.Pods[:1] },
	} {
		state, config := fixture.State(fourCores("a", 2), fixture.PodGroup("job", 2), members(2, "job")), DefaultConfig()
		config.Demand.NewPodScaleUpDelay = time.Minute
		p, memory := Decide(state, Memory{}, config)
		memory = carryOut(state, p, memory, config)
		register(state, "a", 2)
		change(state)
		if _, memory = Decide(state, memory, config); memory.Operations.Returned("a-2") {
			t.Errorf("%s: %+v", name, memory.Operations)
		}
	}
}

func TestAnOrderThatWasNeverSentCommitsNoGang(t *testing.T) {
	state := fixture.State(fourCores("a", 4), fixture.PodGroup("job", 4), members(4, "job"))
	_, memory := Decide(state, Memory{}, DefaultConfig())
	state.Pods = nil
	if _, memory = Decide(state, memory, DefaultConfig()); len(memory.Operations.Of(operation.Gang)) > 0 {
		t.Errorf("operations are left: %+v", memory.Operations)
	}
}

func TestScaleDownLeavesARunningGangWhole(t *testing.T) {
	for name, c := range map[string]struct {
		group fixture.Part
		node  fixture.NodeBuilder
		kept  bool
	}{
		"a gang":              {fixture.PodGroup("job", 1), fixture.Node("n", "4", "16Gi"), true},
		"a topology":          {fixture.PodGroup("job", 0).Within(byZone), fixture.Node("n", "4", "16Gi"), true},
		"an unknown PodGroup": {fixture.PodGroup("other", 1), fixture.Node("n", "4", "16Gi"), true},
		"the basic policy":    {fixture.PodGroup("job", 0), fixture.Node("n", "4", "16Gi"), false},
		"a dead node":         {fixture.PodGroup("job", 1), fixture.Node("n", "4", "16Gi").UnreadyFor(30 * time.Minute), false},
	} {
		t.Run(name, func(t *testing.T) {
			pod := fixture.Pod("member").Requests("100m", "1Gi").MemberOf("job").On("n").Annotate("cluster-autoscaler.kubernetes.io/safe-to-evict", "true")
			p := firstPlan(fixture.State(fourCores("a", 4), c.group, c.node.In("a"), fixture.Node("spare", "4", "16Gi"), pod))
			kept := len(p.KeptNodes) == 1 && p.KeptNodes[0].Reasons[0].Check == plan.CheckGang
			if kept != c.kept || kept == (len(p.ScaleDowns) == 1) {
				t.Errorf("kept %+v, removed %+v", p.KeptNodes, p.ScaleDowns)
			}
		})
	}
}

func TestExplainTellsOfGangsAndTheirPods(t *testing.T) {
	state := fixture.State(fourCores("a", 3), fixture.PodGroup("job", 4), members(4, "job"), fixture.PodGroup("pair", 2), members(2, "pair"), fixture.PodGroup("idle", 1),
		fixture.Request("ask").For(1, fixture.Template("1", "1Gi")), fixture.Pod("done").Phase(corev1.PodSucceeded))
	for subject, want := range map[string]string{
		"podgroup/default/job":            "raise the group's maximum size",
		"pod/default/job-000":             "PodGroup default/job gets no room",
		"podgroup/default/pair":           "{default/pair-001 a-new-2 false}",
		"pod/default/pair-000":            "goes to a-new-1",
		"podgroup/default/idle":           "no pod that waits",
		"provisioningrequest/default/ask": "--enable-provisioning-requests",
		"podgroup/default/ask":            "there is no PodGroup",
	} {
		e, err := Explain(state, Memory{}, DefaultConfig(), subject)
		if got := fmt.Sprint(e, err); !strings.Contains(got, want) {
			t.Errorf("%s: want %q in %s", subject, want, got)
		}
	}
}
