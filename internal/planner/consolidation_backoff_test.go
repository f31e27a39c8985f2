package planner_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func oversized() fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		priced("big", 16, 0.86, "500m").AddTo(s)
		priced("small", 2, 0.11).AddTo(s)
	})
}

// draining is a replacement that moves ReplicaSet/app, and has just begun to evict.
func (l *loops) draining() operation.Operation {
	now := fixture.Now().Add(l.elapsed)
	return operation.Operation{
		Kind: operation.Replace, Phase: operation.Draining, Began: now, LandedAt: now, Deadline: now.Add(time.Hour), Moved: []string{"default/ReplicaSet/app"},
	}
}

// orderDuring has something need a new node while some replacements are open, and keeps only what scale-down remembers of it.
func (l *loops) orderDuring(needy fixture.Part, open ...operation.Operation) {
	l.t.Helper()
	l.memory.Operations, _ = operation.Set{}.AddAll(open)
	expect(l.t, "orders", ordersIn(l.decide(fixture.Group("other", "2", "8Gi"), needy)), orders{"other": 1})
	l.memory = planner.Memory{Shrink: l.memory.Shrink}
}

func podOf(owner string) fixture.Part {
	return fixture.Pod("stranded").Requests("500m", "").OwnedBy("ReplicaSet", owner)
}

func TestAReplacementRecordsTheWorkloadsThatItMoves(t *testing.T) {
	l := consolidating(t)
	l.config.Shrink.UnneededTime = 0
	l.decide(oversized())
	expect(t, "workloads", l.memory.Operations.Of(operation.Replace)[0].Moved, []string{"default/ReplicaSet/app"})
}

func TestMovesThatKeepEndingInAnOrderAreBackedOff(t *testing.T) {
	l := consolidating(t)
	moves := func(minute int) bool {
		return len(l.at(time.Duration(minute)*time.Minute).decide(oversized()).Replacements) > 0
	}
	fail := func(minute int) { l.at(time.Duration(minute)*time.Minute).orderDuring(podOf("app"), l.draining()) }
	fail(0)
	expect(t, "after one failure", moves(0), true)
	fail(1)
	expect(t, "it says why", slices.Contains(keptFor(l.decide(oversized()), "big-0"), plan.CheckNotWorthMoving), true)
	expect(t, "after two: at once, within the hour, after it", []bool{moves(1), moves(60), moves(61)}, []bool{false, false, true})
	fail(61)
	expect(t, "after three: within two hours, after them", []bool{moves(180), moves(181)}, []bool{false, true})
	fail(48 * 60)
	expect(t, "after one more, two days later", moves(48*60), true)
}

func TestWhichOrdersCountAsAFailedMove(t *testing.T) {
	failures := func(play func(*loops)) int {
		l := consolidating(t)
		play(l)
		return l.memory.Shrink.Backoffs["default/ReplicaSet/app"].Failures
	}
	expect(t, "one for another workload", failures(func(l *loops) { l.orderDuring(podOf("batch"), l.draining()) }), 0)
	expect(t, "one before the first drain", failures(func(l *loops) {
		o := l.draining()
		o.LandedAt = time.Time{}
		l.orderDuring(podOf("app"), o)
	}), 0)
	expect(t, "one during two replacements", failures(func(l *loops) { l.orderDuring(podOf("app"), l.draining(), l.draining()) }), 1)
	expect(t, "two during one", failures(func(l *loops) {
		o := l.draining()
		l.orderDuring(podOf("app"), o)
		l.at(time.Minute).orderDuring(podOf("app"), o)
	}), 1)
}

func TestADrainThatIsCalledOffIsAFailedMove(t *testing.T) {
	for begun, want := range map[bool]int{true: 1, false: 0} {
		l := consolidating(t)
		o := l.draining()
		if o.Nodes = []operation.Node{{Name: "big-0", UID: fixture.State(oversized()).Nodes[0].UID}}; !begun {
			o.LandedAt = time.Time{}
		}
		l.memory.Operations, _ = operation.Set{}.Add(o)
		l.memory = planner.Record(l.memory, planner.RemovalFailed{Node: "big-0", Group: "big", At: fixture.Now()}, l.config)
		expect(t, "replacements that end", len(l.decide(oversized()).EndedReplacements), 1)
		expect(t, fmt.Sprint("failures, if it has begun: ", begun), l.memory.Shrink.Backoffs["default/ReplicaSet/app"].Failures, want)
	}
}

func TestADeclineOfTheLoadEndsABackoff(t *testing.T) {
	l := consolidating(t)
	l.orderDuring(podOf("app"), l.draining())
	l.at(time.Minute).orderDuring(podOf("app"), l.draining())
	replacements := func(minute int, cpu string) int {
		return len(l.at(time.Duration(minute)*time.Minute).decide(priced("big", 16, 0.86, cpu), priced("small", 2, 0.11)).Replacements)
	}
	expect(t, "before and after", []int{replacements(2, "2"), replacements(3, "1")}, []int{0, 1})
}
