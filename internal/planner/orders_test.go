package planner

import (
	"fmt"
	"testing"
	"time"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/nodegroups"
)

func TestAnOrderedPlanStandsWithMemoryAndWithout(t *testing.T) {
	size := workloadgen.Size{Nodes: 20, Running: 200, Pending: 400}
	for seed := range uint64(4) {
		for name, workload := range map[string]*workloadgen.Workload{"mixed": workloadgen.Mixed(seed), "spread": workloadgen.Spread(seed, size)} {
			t.Run(fmt.Sprint(name, "/seed=", seed), func(t *testing.T) {
				state, config := workload.State(), DefaultConfig()
				p, memory := Decide(state, Memory{}, config)
				if len(p.ScaleUps) == 0 {
					t.Fatal("nothing was ordered")
				}
				memory = carryOut(state, p, memory, config)
				for range 2 {
					state.Now = state.Now.Add(10 * time.Second)
					p, memory = Decide(state, memory, config)
					wantGrowth(t, p, nil, 0)
				}
				wantGrowth(t, firstPlan(state), nil, 0)
			})
		}
	}
}

func TestLeftoversWaitUntilTheOrderHasLanded(t *testing.T) {
	config, group := DefaultConfig(), func() fixture.GroupBuilder { return fixture.Group("a", "4", "16Gi") }
	state := fixture.State(group(), waiting(3, "large", "3", "1Gi"), waiting(3, "small", "1", "1Gi"))
	p, memory := Decide(state, Memory{}, config)
	wantGrowth(t, p, additions{"a": 3}, 0)
	memory = carryOut(state, p, memory, config)

	// The first node comes up alone, and the scheduler gives it all the small pods.
	onFirst := func(b fixture.PodBuilder) fixture.PodBuilder { return b.On("first") }
	state = fixture.State(group().Target(3), fixture.Node("first", "4", "16Gi").In("a").Age(-time.Minute),
		waiting(3, "large", "3", "1Gi"), waiting(3, "small", "1", "1Gi", onFirst))
	state.Now = state.Now.Add(time.Minute)
	p, memory = Decide(state, memory, config)
	wantGrowth(t, p, nil, 1)
	wantRefusal(t, p, "", plan.CheckSettling, "still joining")

	state.Now = state.Now.Add(30 * time.Second)
	p, _ = Decide(state, memory, config)
	wantGrowth(t, p, additions{"a": 1}, 0)
}

func acrossZones(zones ...string) func(*nodegroups.Observation) {
	return func(o *nodegroups.Observation) {
		for _, zone := range zones {
			o.Template.Zones = append(o.Template.Zones, cloudprovider.Zone{Name: zone, Labels: map[string]string{byZone: zone}})
		}
	}
}

func TestAPodThatNeedsOneZone(t *testing.T) {
	wide := func() fixture.GroupBuilder {
		return fixture.Group("wide", "4", "16Gi").Price(0.1).With(acrossZones("a", "b", "c"))
	}
	pod := waiting(1, "db", "1", "1Gi", selecting(byZone, "c"))

	t.Run("prefers a group in that zone alone", func(t *testing.T) {
		wantGrowth(t, firstPlan(fixture.State(wide(), fixture.Group("narrow", "4", "16Gi").Price(0.2).Zone("c"), pod)), additions{"narrow": 1}, 0)
	})

	t.Run("tries a wide group a few times", func(t *testing.T) {
		config, memory := DefaultConfig(), Memory{}
		for landed := range 4 {
			state := fixture.State(wide().Target(landed), pod, fixture.Times(landed, func(i int) fixture.Part {
				return fixture.Node(fmt.Sprint("wrong-", i), "4", "16Gi").In("wide").Zone("a")
			}))
			state.Now = state.Now.Add(time.Duration(landed) * 3 * time.Minute)
			var p *plan.Plan
			if p, memory = Decide(state, memory, config); landed == 3 {
				wantGrowth(t, p, nil, 1)
				wantRefusal(t, p, "wide", plan.CheckZoneAttempts, "3 orders")
				return
			}
			wantGrowth(t, p, additions{"wide": 1}, 0)
			wantAdvice(t, p.Findings, plan.ZoneNotGuaranteed, "default/db-000")

			memory = carryOut(state, p, memory, config)
			p, memory = Decide(state, memory, config)
			wantGrowth(t, p, nil, 0)
		}
	})
}
