package faultsim

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// sabotage defeats one safeguard from outside, by a setting or by withholding what it relies on.
type sabotage struct {
	// breaks is the invariant that the safeguard upholds. The run looks for no other.
	breaks invariant
	// uniform makes every seed one whose pods and nodes are all alike.
	uniform bool
	// feature names the one that the safeguard is part of, if any.
	feature string
	// prepare runs once the world is populated. It may set the weather that the safeguard is for.
	prepare func(*simulation)
	fate    func(*simulation, worldtest.Call, *worldtest.Fate)
	distort func(*simulation, *cluster.State)
}

func (b sabotage) distortion(s *simulation) func(*cluster.State) {
	if b.distort == nil {
		return nil
	}
	return func(state *cluster.State) { b.distort(s, state) }
}

func only(calls, world []fault) func(*simulation) {
	return func(s *simulation) { s.weather.calls, s.weather.world, s.weather.callRate = calls, world, 0.1 }
}

func emptyReplies(verb worldtest.Verb) func(*simulation, worldtest.Call, *worldtest.Fate) {
	return func(_ *simulation, call worldtest.Call, fate *worldtest.Fate) {
		if call.Verb == verb {
			fate.Omit = 1000
		}
	}
}

func loseAnnotation(key string) func(*simulation, worldtest.Call, *worldtest.Fate) {
	return func(s *simulation, call worldtest.Call, _ *worldtest.Fate) {
		if node := s.Node(call.Name); call.Verb == worldtest.GetNode && node != nil && node.Annotations[key] != "" {
			s.EditNode(node.Name, func(node *corev1.Node) { delete(node.Annotations, key) })
		}
	}
}

// edited returns changed copies of cached objects.
func edited[T interface{ DeepCopy() T }](list []T, change func(T)) []T {
	copies := make([]T, len(list))
	for i, object := range list {
		copies[i] = object.DeepCopy()
		change(copies[i])
	}
	return copies
}

func drainSafeguards() map[string]sabotage {
	return map[string]sabotage{
		"reading a node's pods afresh": {breaks: podsEvicted, fate: emptyReplies(worldtest.ListPods)},
		"evicting within the budgets": {
			breaks: budgetsKept, prepare: only(nil, []fault{budgetTighten}), fate: emptyReplies(worldtest.ListPods),
		},
		"waiting for the scheduler to see the taint": {
			breaks: podsEvicted,
			prepare: func(s *simulation) {
				s.options.Drain.DelayAfterTaint, s.options.Drain.MaxDrains, s.SchedulerLag = 0, 3, 5*time.Second
				only([]fault{cloudLate}, nil)(s)
			},
		},
		"keeping a node closed while its deletion is in doubt": {
			breaks: podsEvicted, prepare: only([]fault{cloudLate}, nil), fate: loseAnnotation(deletionRequested),
		},
		"noting whose cordon it is": {
			breaks: cordonsKept, prepare: only([]fault{cloudError}, []fault{cordon}), fate: loseAnnotation("tandem.autoscaling/cordoned"),
		},
		"sweeping up after a crash": {
			breaks: noTaintLeft, prepare: only([]fault{crashBefore}, nil),
			distort: func(_ *simulation, state *cluster.State) {
				state.Nodes = edited(state.Nodes, func(node *corev1.Node) { node.Spec.Taints = nil })
			},
		},
		"finding room for evicted pods first": {
			breaks: nothingFlaps, uniform: true, prepare: only(nil, nil),
			distort: func(_ *simulation, state *cluster.State) {
				if !slices.ContainsFunc(state.Pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" }) {
					state.Pods = edited(state.Pods, func(pod *corev1.Pod) { fixture.PodBuilder{Pod: pod}.Requests("10m", "") })
				}
			},
		},
		"removing what is unneeded": {breaks: noWaste, prepare: func(s *simulation) { s.options.Planner.Shrink.Enabled = false }},
	}
}

func cloudSafeguards() map[string]sabotage {
	misreport := func(change func(*worldtest.Group)) func(*simulation) {
		return func(s *simulation) {
			for _, g := range s.Groups {
				change(g)
			}
		}
	}
	return map[string]sabotage{
		"the minimum size": {breaks: groupsBounded, prepare: misreport(func(g *worldtest.Group) { g.Min = 0 })},
		"the maximum size": {breaks: groupsBounded, prepare: misreport(func(g *worldtest.Group) { g.Max = 100 })},
		"saving an order before it is sent": {
			breaks:  boughtOnce,
			prepare: func(s *simulation) { s.options.MemoryConfigMap = ""; only([]fault{crashAfter}, nil)(s) },
		},
		"telling a hung order from a refused one": {
			breaks: boughtOnce, prepare: only([]fault{cloudLate}, nil),
			fate: func(s *simulation, call worldtest.Call, fate *worldtest.Fate) {
				if call.Verb != worldtest.IncreaseSize || fate.Delay < s.options.CloudTimeout {
					return
				}
				s.later(fate.Delay, func() {
					s.judge.beforeWrite(call)
					for range call.Count {
						s.Group(call.Name).Launch()
					}
				})
				*fate = worldtest.Fate{Lost: true, Err: worldtest.StockOut()}
			},
		},
		"asking the API server whether a machine has registered": {
			breaks: podsEvicted, prepare: only(nil, nil), fate: emptyReplies(worldtest.ListNodes),
			distort: func(s *simulation, state *cluster.State) {
				state.Nodes = slices.DeleteFunc(state.Nodes, func(node *corev1.Node) bool { return node.CreationTimestamp.After(s.calmAt.Add(-stormTime)) })
			},
		},
		"ending a backoff": {
			breaks: podsRun,
			prepare: func(s *simulation) {
				s.options.Planner.Groups.InitialBackoff, s.options.Planner.Groups.MaxBackoff = time.Hour, time.Hour
				only([]fault{cloudError}, nil)(s)
			},
		},
	}
}

func otherSafeguards() map[string]sabotage {
	autoscaled := func(s *simulation) { s.autoscale(s.Workloads[0]); only(nil, []fault{badMetric})(s) }
	withMaximum := func(maximum int32) func(*simulation, *cluster.State) {
		return func(_ *simulation, state *cluster.State) {
			a := *state.Autoscalers[0]
			a.Spec.MaxReplicas, state.Autoscalers[0] = maximum, &a
		}
	}
	return map[string]sabotage{
		"taking the Lease": {breaks: leaderOnly, prepare: func(s *simulation) { s.options.Leader.Enabled = false }},
		"stopping before the Lease runs out": {
			breaks: leaderOnly, prepare: func(s *simulation) {
				s.options.ScanInterval, s.options.WriteStatus = 3*time.Second, true
				only(nil, []fault{leaseCutOff})(s)
			},
			fate: func(s *simulation, call worldtest.Call, _ *worldtest.Fate) {
				if call.Verb == worldtest.GetLease && s.leader() != nil && call.Sent.Before(s.leader().cutOffUntil) {
					s.Lease = s.Lease.DeepCopy()
					s.Lease.Spec.LeaseDurationSeconds = new(int32(0))
				}
			},
		},
		"an autoscaler's maximum": {breaks: replicasBounded, prepare: autoscaled, distort: withMaximum(2 * maxReplicas)},
		"following the metric":    {breaks: metricsObeyed, prepare: autoscaled, distort: withMaximum(minAutoscaled)},
		"a source that hands on no broken object": {
			breaks: noPanic,
			distort: func(s *simulation, state *cluster.State) {
				if s.autoscaled == nil {
					state.Pods = append(state.Pods, nil)
				}
			},
		},
	}
}

func TestDefeatingASafeguardBreaksItsInvariant(t *testing.T) {
	const patience = 300
	for _, safeguards := range []map[string]sabotage{drainSafeguards(), cloudSafeguards(), otherSafeguards(), steeringSafeguards(), featureSafeguards()} {
		for name, sabotage := range safeguards {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				for seed := range uint64(patience) {
					if v := simulate(t, seed, sabotage).violation; v != nil {
						t.Logf("seed %d breaks %q: %.120s", seed, v.invariant, v.detail)
						return
					}
				}
				t.Errorf("%q held for %d seeds", sabotage.breaks, patience)
			})
		}
	}
}
