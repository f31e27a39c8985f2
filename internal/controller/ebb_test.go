package controller

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/nodegroups"
)

// ebb plays the benchmark of that name on the simulated world, a second at a time.
type ebb struct {
	*world.World
	tb       testing.TB
	now      time.Time
	stepper  *Stepper
	nextLoop time.Time
	// plannedAt is the revision that the last turn saw.
	last      Turn
	plannedAt int
}

func (e *ebb) Start(context.Context) error { return nil }
func (e *ebb) Wake() <-chan struct{}       { return nil }
func (e *ebb) Cached() *cluster.State      { return e.Objects() }

func (e *ebb) State(context.Context) (*cluster.State, error) {
	state := e.Objects()
	state.NodeGroups = e.Observe()
	return state, nil
}

func newEbb(tb testing.TB, seed uint64, options Options) *ebb {
	state := workloadgen.Mixed(seed).State()
	state.Pods, state.DaemonSets[0].Spec.Template.Spec.Tolerations = nil, []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	e := &ebb{tb: tb, now: state.Now}
	e.World = world.New(state, world.Settings{
		Name: "ebb", Clock: func() time.Time { return e.now }, Admission: options.Planner.Demand, JoinTime: 3 * time.Second,
		PodTimes: func(*corev1.Pod) (start, stop time.Duration) { return time.Second, time.Second },
	})
	for _, g := range state.NodeGroups {
		e.PutGroup(&world.Group{
			Name: g.ID, Max: g.MaxSize, Price: *g.HourlyPrice, BootTime: 6 * time.Second, Declared: g.Template,
			Templates: []nodegroups.Template{{Machine: nodegroups.Machine{Node: g.Template.Node}, Zone: cluster.ZoneOf(g.Template.Node)}},
		})
	}
	var err error
	e.stepper, err = NewStepper(tb.Context(), options, Dependencies{
		Client: world.NewClient(e.World, e.Direct), Provider: world.NewProvider(e.World, e.Direct), Source: e, Now: e.Clock,
	})
	e.check(err)
	return e
}

func (e *ebb) check(err error) {
	if err != nil {
		e.tb.Fatal(err)
	}
}

func (e *ebb) tick() {
	e.now = e.now.Add(time.Second)
	newDemand, err := e.Step()
	e.check(err)
	if newDemand || !e.now.Before(e.nextLoop) && (e.Revision != e.plannedAt || !e.now.Before(e.last.RestsUntil)) {
		e.plannedAt = e.Revision
		e.last, err = e.stepper.Step(e.tb.Context())
		e.check(err)
		e.nextLoop = e.now.Add(e.last.Next)
	}
	if e.stepper.Advance(e.tb.Context()) {
		e.nextLoop, e.last.RestsUntil = e.now, e.now
	}
}

// rest goes on until nothing has changed for so long.
func (e *ebb) rest(quiet time.Duration) {
	for began, changed := e.now, e.now; e.now.Sub(changed) < quiet; {
		before := e.Revision
		if e.tick(); e.Revision != before {
			changed = e.now
		}
		if e.now.Sub(began) > 50*quiet {
			e.tb.Fatalf("no rest after %s, and %d evictions", e.now.Sub(began), e.Evictions)
		}
	}
}

func (e *ebb) scale(to *workloadgen.Workload, share func() float64) {
	for _, set := range to.ReplicaSets {
		e.SetReplicas(set.Namespace, cluster.KindReplicaSet, set.Name, int32(math.Round(share()*float64(*set.Spec.Replicas))))
	}
}

func (e *ebb) overBound(of *workloadgen.Workload) (cost float64) {
	for _, g := range e.Groups {
		cost += g.Price * float64(g.Target())
	}
	p, _ := planner.Decide(of.State(), planner.Memory{}, planner.DefaultConfig())
	return cost / p.Cost.LowerBoundHourly
}

// ebbOptions are those of the benchmark, with fewer loops.
func ebbOptions(steer bool) Options {
	o := DefaultOptions()
	shrink := &o.Planner.Shrink
	shrink.Consolidation.Enabled, shrink.Consolidation.Budgets, shrink.Consolidation.DrainParallelism = true, nil, 10
	shrink.UnneededTime, shrink.DelayAfterAdd = 10*time.Second, 10*time.Second
	o.Planner.Grow.Steer, o.Drain.MaxDrains, o.ScanInterval = steer, 10, 5*time.Second
	return o
}

// playEbb returns the cost at rest over the bound, and the evictions until then.
func playEbb(tb testing.TB, seed uint64, options Options) (e *ebb, cost float64, evictions int) {
	e, ebbed := newEbb(tb, seed, options), workloadgen.Ebbed(seed)
	for e.tick(); len(e.PodsWhere(e.AwaitsNode)) > 0; {
		e.tick()
	}
	e.scale(ebbed, func() float64 { return 1 })
	e.rest(time.Minute + options.Planner.Shrink.UnneededTime)
	return e, e.overBound(ebbed), e.Evictions
}

func TestAfterADeclineTheClusterRestsNearTheBoundAndAFluctuationMovesNothing(t *testing.T) {
	for seed := range uint64(2) {
		e, cost, evictions := playEbb(t, seed, ebbOptions(true))
		ebbed, random := workloadgen.Ebbed(seed), rand.New(rand.NewPCG(seed, 2))
		if cost > 1.1 || evictions > len(ebbed.Pending) {
			t.Errorf("seed %d rests at %.3f of the bound, after %d evictions of %d pods", seed, cost, evictions, len(ebbed.Pending))
		}
		for second := range 120 {
			if second%5 == 0 {
				e.scale(ebbed, func() float64 { return 0.9 + 0.2*random.Float64() })
			}
			e.tick()
		}
		if e.Evictions > evictions {
			t.Errorf("seed %d: the fluctuation caused %d evictions", seed, e.Evictions-evictions)
		}
	}
}

// BenchmarkEbb reports the means of some seeds. It is the quick way to judge a change to the search.
func BenchmarkEbb(b *testing.B) {
	const seeds = 12
	for _, steer := range []bool{true, false} {
		b.Run(fmt.Sprint("steer=", steer), func(b *testing.B) {
			for b.Loop() {
				var costs, evictions float64
				for seed := range uint64(seeds) {
					_, cost, evicted := playEbb(b, seed, ebbOptions(steer))
					costs, evictions = costs+cost, evictions+float64(evicted)
				}
				b.ReportMetric(costs/seeds, "cost/bound")
				b.ReportMetric(evictions/seeds, "evictions")
			}
		})
	}
}
