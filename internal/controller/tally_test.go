package controller

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

// moment is the cluster some time after the shadow's start.
type moment struct {
	at    time.Duration
	parts []fixture.Part
}

func at(d time.Duration, parts ...fixture.Part) moment { return moment{d, parts} }

func tallyOf(config planner.Config, moments ...moment) (result *plan.Tally) {
	t := tally{replan: func(state *cluster.State, memory planner.Memory) *plan.Plan {
		p, _ := planner.Decide(state, memory, config)
		return p
	}}
	var now reading
	for _, m := range moments {
		now.state = fixture.State(m.parts...)
		now.state.Now = now.state.Now.Add(m.at)
		now.plan, now.memory = planner.Decide(now.state, now.memory, config)
		result = t.observe(now)
	}
	return result
}

func TestATallyComparesOrders(t *testing.T) {
	small := fixture.Group("small", "4", "16Gi").Price(1)
	large := func(target int) fixture.Part { return fixture.Group("large", "16", "64Gi").Price(5).Target(target) }
	booted := fixture.Node("large-1", "16", "64Gi").In("large")
	web := func(nodes ...string) fixture.Part {
		return fixture.Deployment("web", 2, fixture.Template("3", "1Gi")).PodsOn(nodes...)
	}
	quiet, pending := at(0, small, large(0)), at(10*time.Second, small, large(0), web())
	ordered, landed := at(30*time.Second, small, large(1), web()), at(time.Minute, small, large(1), booted, web("large-1", "large-1"))
	cheap, dear := plan.Totals{Nodes: 2, Hourly: 2}, plan.Totals{Nodes: 1, Hourly: 5}

	for name, c := range map[string]struct {
		delay          time.Duration
		moments        []moment
		tandem, acting plan.Totals
	}{
		"Tandem sees the pods first": {
			moments: []moment{quiet, pending, ordered, landed},
			tandem:  plan.Totals{Nodes: 2, Hourly: 2, Earlier: 1, Lead: plan.Duration(20 * time.Second)}, acting: dear,
		},
		"the order comes between two loops":    {moments: []moment{quiet, ordered, landed}, tandem: cheap, acting: dear},
		"even the boot comes between them":     {moments: []moment{quiet, landed}, tandem: cheap, acting: dear},
		"a scale-up counts while it is open":   {moments: []moment{quiet, ordered}, tandem: cheap, acting: dear},
		"nothing happens":                      {moments: []moment{quiet, at(time.Minute, small, large(0))}},
		"a size from before the start is none": {moments: []moment{landed, landed}},
		"an order that no pod needs": {
			moments: []moment{quiet, at(30*time.Second, small, large(1)), at(time.Minute, small, large(1), booted)},
			acting:  plan.Totals{Nodes: 1, Hourly: 5, Alone: 1},
		},
		"an order that is taken back does not count": {
			moments: []moment{quiet, ordered, at(time.Minute, fixture.Group("small", "4", "16Gi").Price(1).Target(2), large(0), web())},
			tandem:  cheap, acting: cheap,
		},
		"pods that nobody orders for count once": {
			moments: []moment{quiet, pending, at(time.Hour, pending.parts...), at(2*time.Hour, pending.parts...), at(3*time.Hour, pending.parts...)},
			tandem:  plan.Totals{Nodes: 2, Hourly: 2, Alone: 1},
		},
		"Tandem waits out a delay": {
			delay: 40 * time.Second,
			moments: []moment{
				quiet,
				at(30*time.Second, small, large(1), fixture.Pod("a").Requests("3", "1Gi").Age(0)),
				at(45*time.Second, small, large(1), fixture.Pod("a").Requests("3", "1Gi").Age(0)),
			},
			tandem: plan.Totals{Nodes: 1, Hourly: 1}, acting: plan.Totals{Nodes: 1, Hourly: 5, Earlier: 1, Lead: plan.Duration(15 * time.Second)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			config := planner.DefaultConfig()
			config.Demand.NewPodScaleUpDelay = c.delay
			got := tallyOf(config, c.moments...)
			if diff := cmp.Diff([]plan.Totals{c.tandem, c.acting}, []plan.Totals{got.Tandem, got.Acting}); diff != "" {
				t.Errorf("Tandem's and the acting autoscaler's totals (-want +got):\n%s", diff)
			}
		})
	}
}

func TestATallyComparesRemovals(t *testing.T) {
	group, node := fixture.Group("a", "4", "16Gi").Price(2), func() fixture.NodeBuilder { return fixture.Node("a-1", "4", "16Gi").In("a") }
	tainted, bare := node().Taint(nodegroups.TaintToBeDeleted, "1"), fixture.Pod("bare").Requests("1", "1Gi").On("a-1")
	idle := func(d time.Duration) moment { return at(d, group, node()) }
	var anHourIdle []moment
	for minute := range 71 {
		anHourIdle = append(anHourIdle, idle(time.Duration(minute)*time.Minute))
	}

	for name, c := range map[string]struct {
		moments  []moment
		agreed   int
		disputed []plan.Disagreement
		keptCost float64
	}{
		"both remove an empty node":   {moments: []moment{idle(0), at(time.Minute, group, tainted), at(2*time.Minute, group)}, agreed: 1},
		"it goes between two loops":   {moments: []moment{idle(0), at(time.Minute, group)}, agreed: 1},
		"a lost machine":              {moments: []moment{idle(0), at(time.Minute, fixture.Group("a", "4", "16Gi").Price(2).Target(1))}},
		"a drain that is called off":  {moments: []moment{at(0, group, node(), bare), at(time.Minute, group, tainted, bare), at(2*time.Minute, group, node(), bare)}},
		"a drain from before it came": {moments: []moment{at(0, group, tainted), at(time.Minute, group)}},
		"only the acting one removes": {
			moments: []moment{at(0, group, node(), bare), at(time.Minute, group, tainted), at(2*time.Minute, group)},
			disputed: []plan.Disagreement{{
				Node: "a-1", NodeGroup: "a", HourlyCost: 2, RemovedBy: plan.PartyActing,
				Message: "pod default/bare has no controller, so it would not come back; pod default/bare fits on no node that stays: there is no other node",
			}},
		},
		"only Tandem would": {
			moments: anHourIdle, keptCost: 2,
			disputed: []plan.Disagreement{{Node: "a-1", NodeGroup: "a", HourlyCost: 2, RemovedBy: plan.PartyTandem, Message: "it is empty"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := tallyOf(planner.DefaultConfig(), c.moments...)
			if diff := cmp.Diff(c.disputed, got.Disagreements, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(plan.Disagreement{}, "Time")); diff != "" {
				t.Errorf("disagreements (-want +got):\n%s", diff)
			}
			if got.RemovalsAgreed != c.agreed || !cmp.Equal(got.Acting.KeptCost, c.keptCost, cmpopts.EquateApprox(0, 1e-9)) {
				t.Errorf("%d agreed and %v spent on kept nodes, want %d and %v", got.RemovalsAgreed, got.Acting.KeptCost, c.agreed, c.keptCost)
			}
		})
	}
}

func TestATallyTakesInReplacements(t *testing.T) {
	config := planner.DefaultConfig()
	config.Shrink.Consolidation.Enabled = true
	with := func(d time.Duration, cheap int) moment {
		return at(d, fixture.Group("dear", "4", "16Gi").Price(3), fixture.Group("cheap", "4", "16Gi").Price(1).Target(cheap),
			fixture.Node("dear-1", "4", "16Gi").In("dear"), fixture.Deployment("web", 1, fixture.Template("3", "1Gi")).PodsOn("dear-1"))
	}
	var kept []moment
	for minute := range 71 {
		kept = append(kept, with(time.Duration(minute)*time.Minute, 0))
	}
	got := tallyOf(config, kept...)
	if got.Tandem != (plan.Totals{RemovedAlone: 1}) || got.Disagreements[0].Node != "dear-1" || !cmp.Equal(got.Acting.KeptCost, 3.0-1, cmpopts.EquateApprox(0, 1e-9)) {
		t.Errorf("for an hour in which the acting autoscaler kept the node, got %+v", got)
	}
	got = tallyOf(config, with(0, 0), with(time.Minute, 1))
	if both := (plan.Totals{Nodes: 1, Hourly: 1}); got.Tandem != both || got.Acting != both {
		t.Errorf("for a replacement that both would make, got %+v", got)
	}
}
