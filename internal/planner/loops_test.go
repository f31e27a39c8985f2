package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
)

type orders = map[string]int

// loops decides on one state after another, records the orders and repairs as
// carried out, and restarts from the saved memory each time.
type loops struct {
	t       *testing.T
	elapsed time.Duration
	config  planner.Config
	memory  planner.Memory
}

func newLoops(t *testing.T) *loops { return &loops{t: t, config: planner.DefaultConfig()} }

func (l *loops) at(elapsed time.Duration) *loops {
	l.elapsed = elapsed
	return l
}

func (l *loops) decide(parts ...fixture.Part) *plan.Plan {
	l.t.Helper()
	state := fixture.State(parts...)
	state.Now = state.Now.Add(l.elapsed)
	p, memory := planner.Decide(state, l.memory, l.config)
	for _, repair := range p.Repairs {
		memory = planner.Record(memory, planner.Repaired{Repair: repair, At: state.Now}, l.config)
	}
	for _, up := range p.ScaleUps {
		memory = planner.Record(memory, planner.Ordered{Group: up.NodeGroup, Add: up.Add, From: up.From, At: state.Now}, l.config)
	}
	saved, err := planner.EncodeMemory(memory)
	if err == nil {
		l.memory, err = planner.DecodeMemory(saved)
	}
	if err != nil {
		l.t.Fatal(err)
	}
	return p
}

func ordersIn(p *plan.Plan) orders {
	all := orders{}
	for _, up := range p.ScaleUps {
		all[up.NodeGroup] = up.Add
	}
	return all
}

func pendingPods(n int, shape func(fixture.PodBuilder) fixture.PodBuilder) fixture.Part {
	return fixture.Times(n, func(i int) fixture.Part { return shape(fixture.Pod(fmt.Sprint("pending-", i))) })
}

func asking(cpu, memory string) func(fixture.PodBuilder) fixture.PodBuilder {
	return func(b fixture.PodBuilder) fixture.PodBuilder { return b.Requests(cpu, memory) }
}

func fourCores(name, group string) fixture.NodeBuilder {
	return fixture.Node(name, "4", "16Gi").In(group)
}

// filler takes all of a four-core node's cpu.
func filler(node string) fixture.Part {
	return fixture.Pod("filler-"+node).Requests("4", "").On(node).OwnedBy("ReplicaSet", "filler")
}

func hasFinding(p *plan.Plan, code plan.FindingCode) bool {
	return slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Code == code })
}

func refusedFor(p *plan.Plan, text string) bool {
	return len(p.Unplaced) > 0 && slices.ContainsFunc(p.Unplaced[0].Reasons, func(r plan.Reason) bool { return strings.Contains(r.Message, text) })
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
