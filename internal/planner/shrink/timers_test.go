package shrink_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

type waits = map[string]time.Duration

func TestNodeMustBeUnneededWithoutABreak(t *testing.T) {
	w := newWorld(t)
	idle := func(at time.Duration) time.Duration { return w.at(at).plan(group(), member("n")).after()["n"] }
	equal(t, "at first", idle(0), 10*time.Minute)
	equal(t, "later", idle(4*time.Minute), 6*time.Minute)
	w.at(5*time.Minute).plan(group(), member("n"), app("p", "3", "n"))
	equal(t, "after a busy loop", idle(6*time.Minute), 10*time.Minute)
	w.at(7*time.Minute).plan(group().With(func(g *nodegroups.Observation) { g.ReadError = "throttled" }), member("n"))
	equal(t, "after a failed read, and nearly over", idle(16*time.Minute-time.Millisecond), time.Second)
	equal(t, "over", idle(time.Hour), 0)
	equal(t, "after hours with no plan", idle(3*time.Hour), 10*time.Minute)
	equal(t, "after the clock jumped back", idle(-time.Minute), 10*time.Minute)
	equal(t, "a new node of the same name", w.at(time.Hour).plan(group(), member("n").Age(0)).after()["n"], 10*time.Minute)
	w.plan(group())
	equal(t, "memory once the node has gone", w.memory, shrink.Memory{})
}

func TestGroupOverridesTheTimer(t *testing.T) {
	quick := group().With(func(g *nodegroups.Observation) {
		g.Options.ScaleDownUnneededTime = &metav1.Duration{Duration: time.Minute}
	})
	equal(t, "wait", newWorld(t).plan(quick, member("n")).after(), waits{"n": time.Minute})
}

func TestRunningTimerIsNotLostToABetterCandidate(t *testing.T) {
	w := newWorld(t)
	w.plan(group().Size(1, 5), refuge(), member("a"), app("pa", "3", "a"), member("b"), app("pb", "2", "b"))
	o := w.at(time.Minute).plan(group().Size(1, 5), refuge(), member("a"), app("pa", "1", "a"), member("b"), app("pb", "2", "b"))
	equal(t, "waits", o.after(), waits{"b": 9 * time.Minute})
}

func TestTimersResumeFromTaints(t *testing.T) {
	for ttl, want := range map[time.Duration]time.Duration{0: 10 * time.Minute, time.Minute: 10 * time.Minute, time.Hour: 6 * time.Minute} {
		w := newWorld(t)
		w.config.CandidateTTL = ttl
		marked := member("n").Taint(nodegroups.TaintDeletionCandidate, fmt.Sprint(fixture.Ago(4*time.Minute).Unix()))
		equal(t, ttl.String(), w.plan(group(), marked).after()["n"], want)
	}
}

func TestCooldowns(t *testing.T) {
	now := fixture.Now()
	for name, tc := range map[string]struct {
		memory  shrink.Memory
		growing map[string]int
		left    time.Duration
	}{
		"after an order":       {memory: shrink.Memory{}.ScaledUp("g", now.Add(-time.Minute)), left: 9 * time.Minute},
		"in a plan that grows": {growing: map[string]int{"g": 1}, left: 10 * time.Minute},
		"after a removal":      {memory: shrink.Memory{}.NodeRemoved("x", "g", now), left: time.Minute},
		"after a failure":      {memory: shrink.Memory{}.RemovalFailed("x", "g", now), left: 3 * time.Minute},
		"after a clock jump":   {memory: shrink.Memory{}.ScaledUp("g", now.Add(time.Hour)), left: 10 * time.Minute},
		"over":                 {memory: shrink.Memory{}.ScaledUp("g", now.Add(-10*time.Minute))},
	} {
		for scope, elsewhere := range map[shrink.CooldownScope]time.Duration{shrink.CooldownGroup: 0, shrink.CooldownCluster: tc.left} {
			w := newWorld(t)
			w.config.UnneededTime, w.config.DelayAfterDelete, w.config.CooldownScope = 0, time.Minute, scope
			w.memory, w.edit = tc.memory, func(in *shrink.Input) { in.Growing = tc.growing }
			o := w.plan(group(), member("n"), fixture.Group("other", "4", "16Gi"), member("o").In("other"))
			equal(t, name+" "+string(scope), o.after(), waits{"n": tc.left, "o": elsewhere})
			equal(t, name+": in cooldown", o.Cooldown, tc.left > 0)
		}
	}
}

func TestFailedRemovalRestsAndStartsAgain(t *testing.T) {
	w := newWorld(t)
	w.plan(group(), member("n"))
	w.memory = w.memory.RemovalFailed("n", "g", w.at(10*time.Minute).now())
	equal(t, "kept", w.at(14*time.Minute).plan(group(), member("n")).kept("n"), checks{plan.CheckRecentFailure})
	equal(t, "wait", w.at(15*time.Minute).plan(group(), member("n")).after(), waits{"n": 10 * time.Minute})
}
