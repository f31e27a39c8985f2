package drain

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func TestParallelismIsBoundedAndEmptyNodesGoFirst(t *testing.T) {
	for _, c := range []struct {
		removals, drains int
		want             []string
	}{
		{10, 1, []string{"a-1", "a-3", "a-4"}},
		{10, 2, []string{"a-1", "a-2", "a-3", "a-4"}},
		{2, 2, []string{"a-3", "a-4"}},
	} {
		inScene(t, func(s *scene) {
			s.EditPod(s.pods[1], func(pod *corev1.Pod) { pod.Spec.NodeName = "a-2" })
			s.Config.MaxRemovals, s.Config.MaxDrains = c.removals, c.drains
			stale, downs := s.state(), s.due("a-1", "a-2", "a-3", "a-4")
			s.Start(s.ctx, stale, downs)
			s.Start(s.ctx, stale, downs)

			var got []string
			for i, node := range s.Overlay(stale).Nodes {
				if cluster.HasTaint(node, ToBeDeleted) && !cluster.HasTaint(stale.Nodes[i], ToBeDeleted) {
					got = append(got, node.Name)
				}
			}
			s.Wait()
			if results := s.Collect(); !slices.Equal(got, c.want) || len(results) != len(c.want) {
				t.Errorf("%+v: began %v, and got %d results", c, got, len(results))
			}
		})
	}
}

func TestANodeWaitsForItsTimer(t *testing.T) {
	inScene(t, func(s *scene) {
		downs := s.due("a-2")
		downs[0].After = 1
		if due := Due(s.state(), downs); len(due) > 0 {
			t.Errorf("got %v", due)
		}
	})
}

func TestAZeroOrMaxGroupGoesInOneCallOrNotAtAll(t *testing.T) {
	inScene(t, func(s *scene) {
		s.Do(func() { s.Scale(s.web, 0) })
		time.Sleep(10 * time.Second)
		state := s.state()
		state.NodeGroups[0].Options.ZeroOrMaxNodeScaling = new(true)
		if due := Due(state, s.due("a-1", "a-2", "a-3")); len(due) > 0 {
			t.Errorf("part of the group is due: %v", due)
		}
		lingering := *state
		lingering.Nodes = append(state.Nodes[:3:3], state.Nodes[3].DeepCopy())
		addTaint(lingering.Nodes[3], ToBeDeleted, time.Now())
		if due := Due(&lingering, s.due("a-1", "a-2", "a-3")); len(due) != 1 {
			t.Errorf("a member that is already going holds back the rest: %v", due)
		}
		s.Start(s.ctx, state, s.due("a-1", "a-2", "a-3", "a-4"))
		s.Wait()
		s.Do(func() {
			if got := s.Sent(worldtest.DeleteMachines); len(got) != 1 || len(got[0].Machines) != 4 {
				t.Errorf("got %v", got)
			}
		})
	})
}

func TestASuccessorCleansUpAfterACrash(t *testing.T) {
	inScene(t, func(s *scene) {
		s.EditNode("a-2", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		s.EditNode("a-3", func(node *corev1.Node) {
			node.Spec.Unschedulable = addTaint(node, ToBeDeleted, time.Now())
		})
		s.at(time.Second, func() { s.process.Dead = true })
		s.Start(s.ctx, s.state(), s.due("a-1", "a-2"))
		s.Wait()
		s.wantOpen("a-1", false)

		s.Do(func() { s.process.Dead = false })
		s.restart()
		s.sweepFor(time.Second)
		s.wantOpen("a-1", true)
		s.wantOpen("a-3", true)
		s.Do(func() {
			if spec := s.Node("a-2").Spec; !spec.Unschedulable || len(spec.Taints) > 0 {
				t.Errorf("the operator's node has %+v", spec)
			}
		})
	})
}

func TestANodeThatMayBeGoingTakesNoPods(t *testing.T) {
	for name, fate := range map[string]worldtest.Fate{
		"the call lands late":                {Delay: 50 * time.Second},
		"the call works but reports failure": {Err: errors.New("internal error")},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, func(s *scene) {
				s.meddle(worldtest.DeleteMachines, fate)
				s.remove("a-2")
				s.restart()
				s.sweepFor(10 * time.Minute)
				if got := s.sentAt(worldtest.UpdateNode, "a-2"); len(got) != 2 {
					t.Errorf("updated the node at %v, want only the taint and the annotation", got)
				}
			})
		})
	}
}

func TestANodeThatOutlivesALostDeletionIsGivenBack(t *testing.T) {
	inScene(t, func(s *scene) {
		s.meddle(worldtest.DeleteMachines, worldtest.Fate{Lost: true, Silent: true})
		result := s.remove("a-2")
		s.sweepFor(survivalTime)
		s.wantOpen("a-2", false)
		s.sweepFor(time.Minute)
		s.wantGivenBack(result, "may still carry it out")
	})
}

func TestAnInlineDrainMovesOnlyWhenAdvanced(t *testing.T) {
	inScene(t, func(s *scene) {
		s.Inline, s.web.StopTime = true, 20*time.Second
		s.Start(s.ctx, s.state(), s.due("a-1"))
		time.Sleep(time.Minute)
		s.wantOpen("a-1", true)
		for due := s.Advance(s.ctx); !due.IsZero(); due = s.Advance(s.ctx) {
			time.Sleep(time.Until(due))
		}
		if got := s.sentAt(worldtest.Evict, "web"); !slices.Equal(got, []time.Duration{65 * time.Second, 65 * time.Second}) {
			t.Errorf("evicted at %v", got)
		}
		if results := s.Collect(); len(results) != 1 || results[0].Err != nil {
			t.Errorf("got %+v", results)
		}
	})
}

func TestASuccessorGoesOnWithADrainOnlyIfNothingHasChanged(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*scene)
		goesOn bool
	}{
		"as it was left":      {func(*scene) {}, true},
		"after its deadline":  {func(*scene) { time.Sleep(time.Hour) }, false},
		"with a new pod":      {func(s *scene) { s.Do(func() { s.Scale(s.web, 3); s.AddPod(s.web, "a-1") }) }, false},
		"with scale-down off": {func(s *scene) { s.Planner.Shrink.Enabled = false }, false},
	} {
		t.Run(name, func(t *testing.T) {
			inScene(t, func(s *scene) {
				s.Inline, s.web.StopTime = true, time.Minute
				saved := s.Drainer.Step(s.ctx, s.state(), s.due("a-1"), operation.Set{})
				time.Sleep(time.Until(s.Advance(s.ctx)))
				s.Advance(s.ctx)
				saved = s.Drainer.Step(s.ctx, s.state(), nil, saved)
				if got := saved.Of(operation.Drain, operation.Evicting); len(got) != 1 || len(got[0].Pods) != 2 || got[0].Nodes[0].Name != "a-1" {
					t.Fatalf("saved %+v", saved)
				}

				s.restart()
				tc.change(s)
				s.Drainer.Step(s.ctx, s.state(), nil, saved)
				s.Wait()
				if results := s.Collect(); tc.goesOn != (len(results) == 1 && results[0].Err == nil) {
					t.Errorf("got %+v", results)
				}
				if !tc.goesOn {
					s.wantOpen("a-1", true)
				}
				if left := s.Drainer.Step(s.ctx, s.state(), nil, saved); len(left.Open) > 0 {
					t.Errorf("still open: %+v", left)
				}
			})
		})
	}
}
