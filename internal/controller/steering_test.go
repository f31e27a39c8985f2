package controller

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
)

// steered has nodes that are not ready for the last 20 seconds of a minute's boot.
func steered(t *testing.T, body func(*stage)) {
	onStage(t, func(s *stage) {
		s.options.Planner.Grow.Steer = true
		s.Do(func() { s.JoinTime, s.Group("a").BootTime = 20*time.Second, time.Minute })
		body(s)
	})
}

func (s *stage) wantReserved(want int) {
	s.t.Helper()
	s.Do(func() {
		reserved := slices.DeleteFunc(slices.Clone(s.Nodes), func(node *corev1.Node) bool {
			return !node.Spec.Unschedulable && !slices.ContainsFunc(node.Spec.Taints, cluster.IsReservedTaint)
		})
		if len(reserved) != want {
			s.t.Errorf("at %s, %d nodes are reserved, want %d", time.Now().Format(time.TimeOnly), len(reserved), want)
		}
	})
}

func (s *stage) pending() (count int) {
	s.Do(func() { count = len(s.PodsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })) })
	return count
}

func TestSteeredPodsLandWhereTheyWerePlanned(t *testing.T) {
	for _, steer := range []bool{true, false} {
		steered(t, func(s *stage) {
			s.options.Planner.Grow.Steer = steer
			s.Do(func() {
				// The small pods come first in the scheduler's queue.
				for i := range 4 {
					s.Add(fixture.Pod(fmt.Sprint("a-small-", i)).Requests("1", "1Gi"))
				}
				s.Add(fixture.Pod("b-large").Requests("4", "1Gi"))
			})
			s.start()
			time.Sleep(65 * time.Second)
			if left := s.pending(); (left == 0) != steer {
				t.Errorf("with steering %t, %d pods are left over", steer, left)
			}
			s.wantReserved(0)
		})
	}
}

func TestADaemonSetStartsOnAReservedNode(t *testing.T) {
	steered(t, func(s *stage) {
		s.Do(func() { s.Add(fixture.DaemonSet("plugin", fixture.Template("1", "1Gi"))) })
		s.scale(3)
		s.start()
		time.Sleep(50 * time.Second)
		s.wantReserved(1)
		time.Sleep(15 * time.Second)
		s.wantReserved(0)
		s.wantResizes("a+1")
		s.Do(func() {
			if bound := s.PodsWhere(func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }); len(bound) != 4 {
				t.Errorf("%d pods are bound", len(bound))
			}
		})
	})
}

func TestReservationsFailOpen(t *testing.T) {
	for name, c := range map[string]struct {
		strike func(*stage, *running)
		within time.Duration
	}{
		"on SIGTERM":        {strike: func(_ *stage, r *running) { _ = r.stop() }},
		"for a new leader":  {strike: func(s *stage, r *running) { s.kill(r); s.start() }, within: 30 * time.Second},
		"once turned off":   {strike: func(s *stage, r *running) { s.kill(r); s.options.Planner.Grow.Steer = false; s.start() }, within: 30 * time.Second},
		"when the pods go":  {strike: func(s *stage, _ *running) { s.scale(0) }, within: 3 * time.Second},
		"while loops fail":  {strike: func(s *stage, _ *running) { s.meddle(worldtest.ListGroups, worldtest.Fate{Err: errors.New("down")}) }, within: 5 * time.Minute},
		"at their deadline": {strike: func(*stage, *running) {}, within: 5 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			steered(t, func(s *stage) {
				// The node registers after 40 seconds, and then takes an hour.
				s.Do(func() { s.Group("a").BootTime, s.JoinTime = time.Hour, time.Hour-40*time.Second })
				s.scale(4)
				r := s.start()
				time.Sleep(45 * time.Second)
				s.wantReserved(1)
				c.strike(s, r)
				time.Sleep(c.within)
				s.wantReserved(0)
			})
		})
	}
}

func TestWithoutTheRightToPatchPodsNoNodeIsReserved(t *testing.T) {
	steered(t, func(s *stage) {
		s.meddle(world.PatchPod, worldtest.Fate{Lost: true, Err: apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no"))})
		s.scale(4)
		time.Sleep(2 * time.Second)
		s.start()
		time.Sleep(65 * time.Second)
		if patches, updates := s.sent(world.PatchPod), s.sent(worldtest.UpdateNode); len(patches) != 1 || len(updates) > 0 || s.pending() > 0 {
			t.Errorf("patches %v, updates %v, and %d pending pods", patches, updates, s.pending())
		}
		if strings.Count(s.logged(), "Running without steering") != 1 {
			t.Error("the log does not say so once")
		}
	})
}

func TestAnOrderNamesItsWorkloadsItsPriceAndWhyItsGroup(t *testing.T) {
	onStage(t, func(s *stage) {
		s.Do(func() {
			s.Group("a").Stock = worldtest.RefusesOrders
			s.AddGroup("b", 0).Price = 2
			s.Autoscalers = fixture.State(fixture.HPA("ReplicaSet", "web", 1, 10)).Autoscalers
		})
		s.scale(8)
		s.start()
		time.Sleep(5 * time.Second)
		s.Do(func() {
			for kind, want := range map[string]string{
				"ConfigMap":               "raised group b from 0 to 2 nodes, for default/ReplicaSet/web (8 pods), at $4 an hour. Why this group: no other group that takes orders",
				"HorizontalPodAutoscaler": "ordered 2 nodes of group b, at $4 an hour, with room for 8 pods of ReplicaSet/web",
			} {
				if !slices.ContainsFunc(s.Events, func(e *corev1.Event) bool { return e.InvolvedObject.Kind == kind && strings.Contains(e.Message, want) }) {
					t.Errorf("no event on a %s says %q", kind, want)
				}
			}
		})
		if !strings.Contains(s.logged(), "passing over a (Backoff)") {
			t.Error("the log does not name the cheaper group")
		}
	})
}
