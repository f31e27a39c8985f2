package controller

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
)

// replacing has a full node of group "dear", which one of "a" replaces. The order goes out
// after a minute, the new node is ready after two, and the pods take 20 seconds to stop.
func replacing(t *testing.T, body func(*stage)) {
	for name, steer := range map[string]bool{"steered": true, "unsteered": false} {
		t.Run(name, func(t *testing.T) {
			steered(t, func(s *stage) {
				s.options.Planner.Grow.Steer, s.options.SteerInterval = steer, time.Second
				shrink := &s.options.Planner.Shrink
				shrink.Consolidation.Enabled, shrink.UnneededTime, shrink.DelayAfterAdd = true, 55*time.Second, time.Minute
				s.Do(func() { s.AddGroup("dear", 1).Price, s.web.StopTime = 2, 20*time.Second })
				s.scale(4)
				time.Sleep(2 * worldtest.StepTime)
				body(s)
			})
		})
	}
}

// wantOnly checks that the pods run on the one node that is left, and that it is open.
func (s *stage) wantOnly(node string, evictions int) {
	s.t.Helper()
	s.Do(func() {
		if len(s.Nodes) != 1 || s.Node(node) == nil || len(s.Node(node).Spec.Taints) > 0 || s.Node(node).Spec.Unschedulable {
			s.t.Errorf("want only an open %s, got %v", node, s.Nodes)
		}
		if running := len(s.Running(s.web)); running != 4 || s.Evictions != evictions {
			s.t.Errorf("%d pods run after %d evictions, want 4 after %d", running, s.Evictions, evictions)
		}
	})
}

func TestAReplacementLaunchesBeforeItDrains(t *testing.T) {
	replacing(t, func(s *stage) {
		s.Do(func() {
			s.Before = func(call worldtest.Call) {
				if node := s.Node("a-1"); call.Verb == worldtest.Evict && (node == nil || node.Status.Conditions[0].Status != corev1.ConditionTrue) {
					s.t.Errorf("%s, before the new node is ready", call)
				}
			}
		})
		s.start()
		time.Sleep(10 * time.Minute)
		s.wantResizes("a+1", "dear-1")
		s.wantOnly("a-1", 4)
		s.wantEvents("Consolidating", "Consolidated")
	})
}

func TestANewLeaderFinishesAReplacement(t *testing.T) {
	for phase, reached := range map[string]func(*stage) bool{
		"ordered":    func(s *stage) bool { return s.Group("a").Target() > 0 },
		"registered": func(s *stage) bool { return s.Node("a-1") != nil },
		"tainted":    func(s *stage) bool { return !world.IsOpen(s.Node("dear-1")) },
		"evicted":    func(s *stage) bool { return s.Evictions > 0 },
		"deleted":    func(s *stage) bool { return s.Group("dear").Target() == 0 },
	} {
		t.Run(phase, func(t *testing.T) {
			replacing(t, func(s *stage) {
				r, there := s.start(), false
				for i := 0; !there && i < 300; i++ {
					time.Sleep(time.Second)
					s.Do(func() { there = reached(s) })
				}
				s.kill(r)
				s.start()
				time.Sleep(10 * time.Minute)
				s.wantResizes("a+1", "dear-1")
				s.wantOnly("a-1", 4)
				s.wantEvents("Consolidated")
			})
		})
	}
}

func TestAReplacementThatFailsGivesTheOldNodeBack(t *testing.T) {
	for name, stock := range map[string]world.Stock{"refused": world.RefusesOrders, "failed": world.FailsLaunches, "timed out": world.NeverRegisters} {
		t.Run(name, func(t *testing.T) {
			replacing(t, func(s *stage) {
				s.options.Planner.Groups.MaxNodeProvisionTime = 3 * time.Minute
				s.Do(func() { s.Group("a").Stock = stock })
				s.start()
				time.Sleep(5 * time.Minute)
				s.wantOnly("dear-1", 0)
				s.wantEvents("ConsolidationFailed")

				s.Do(func() { s.Group("a").Stock = world.InStock })
				time.Sleep(15 * time.Minute)
				s.Do(func() {
					if len(s.Nodes) != 1 || s.Group("a").Target() != 1 || len(s.Running(s.web)) != 4 {
						s.t.Errorf("with stock again, the nodes are %v", s.Nodes)
					}
				})
			})
		})
	}
}

func TestABlockerThatAppearsDuringTheBootCallsAReplacementOff(t *testing.T) {
	replacing(t, func(s *stage) {
		s.start()
		time.Sleep(90 * time.Second)
		s.Do(func() {
			s.EditPod(s.Running(s.web)[0].Name, func(pod *corev1.Pod) {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "karpenter.sh/do-not-disrupt", "true")
			})
		})
		time.Sleep(10 * time.Minute)
		s.wantResizes("a+1", "a-1")
		s.wantOnly("dear-1", 0)
		s.Do(func() {
			if !slices.ContainsFunc(s.Events, func(e *corev1.Event) bool {
				return e.Reason == "ConsolidationFailed" && strings.Contains(e.Message, "do-not-disrupt")
			}) {
				s.t.Error("no event says why")
			}
		})
	})
}

func TestABudgetThatCanAllowNoEvictionCallsAReplacementOff(t *testing.T) {
	replacing(t, func(s *stage) {
		s.start()
		time.Sleep(90 * time.Second)
		s.Do(func() { s.web.MinAvailable = 4 })
		time.Sleep(10 * time.Minute)
		s.wantResizes("a+1", "a-1")
		s.wantOnly("dear-1", 0)
	})
}

func TestThePodsOfSeveralOldNodesAreEvictedOnce(t *testing.T) {
	replacing(t, func(s *stage) {
		s.options.Planner.Shrink.Consolidation.Budgets, s.options.Planner.Shrink.UtilizationThreshold = nil, 0
		s.Do(func() {
			for range 2 {
				s.Register(s.Group("dear").Launch(), time.Now().Add(-time.Hour))
			}
		})
		s.scale(9)
		time.Sleep(2 * worldtest.StepTime)
		s.start()
		time.Sleep(20 * time.Minute)
		s.Do(func() {
			if s.Group("dear").Target() > 0 || s.Group("a").Target() != 3 || s.Evictions != 9 {
				s.t.Errorf("%d evictions of 9 pods led to %v", s.Evictions, s.Sent(worldtest.IncreaseSize, worldtest.DeleteMachines))
			}
		})
	})
}
