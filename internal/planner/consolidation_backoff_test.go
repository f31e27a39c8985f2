package planner_test

import (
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

// orderDuringAMove has a pod of some owner need a new node, while a replacement that moves ReplicaSet/app is draining.
func (l *loops) orderDuringAMove(owner string) {
	l.t.Helper()
	now := fixture.Now().Add(l.elapsed)
	l.memory.Operations, _ = operation.Set{}.Add(operation.Operation{
		Kind: operation.Replace, Phase: operation.Draining, LandedAt: now, Deadline: now.Add(time.Hour), Workloads: []string{"default/ReplicaSet/app"},
	})
	p := l.decide(fixture.Group("other", "2", "8Gi"), fixture.Pod("stranded").Requests("500m", "").OwnedBy("ReplicaSet", owner))
	expect(l.t, "orders", ordersIn(p), orders{"other": 1})
	l.memory = planner.Memory{Shrink: l.memory.Shrink}
}

func TestAReplacementRecordsTheWorkloadsThatItMoves(t *testing.T) {
	l := consolidating(t)
	l.config.Shrink.UnneededTime = 0
	l.decide(oversized())
	expect(t, "workloads", l.memory.Operations.Of(operation.Replace)[0].Workloads, []string{"default/ReplicaSet/app"})
}

func TestMovesThatKeepEndingInAnOrderAreBackedOff(t *testing.T) {
	l := consolidating(t)
	moves := func(minute time.Duration) bool {
		return len(l.at(minute*time.Minute).decide(oversized()).Replacements) > 0
	}
	l.orderDuringAMove("app")
	expect(t, "after one failure", moves(1), true)
	l.orderDuringAMove("app")
	expect(t, "it says why", slices.Contains(keptFor(l.decide(oversized()), "big-0"), plan.CheckNotWorthMoving), true)
	expect(t, "after two: at once, within the hour, after it", []bool{moves(1), moves(60), moves(61)}, []bool{false, false, true})
	l.orderDuringAMove("app")
	expect(t, "after three: within two hours, after them", []bool{moves(180), moves(181)}, []bool{false, true})
	l.at(48 * time.Hour).orderDuringAMove("app")
	expect(t, "after one more, two days later", moves(48*60), true)
}

func TestAnOrderForOtherPodsIsNoFailureOfAMove(t *testing.T) {
	l := consolidating(t)
	l.orderDuringAMove("batch")
	l.orderDuringAMove("batch")
	expect(t, "replacements", swaps(l.decide(oversized())), []string{"big-0>1 small"})
}
