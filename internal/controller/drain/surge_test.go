package drain

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

// withOnlyPod adds a Deployment whose one pod is on a-2, under a budget that needs it.
func withOnlyPod(s *scene, startTime time.Duration) (api *worldtest.Workload, pod *corev1.Pod) {
	s.Planner.Shrink.SurgeBeforeEviction = true
	s.Do(func() {
		api = s.AddWorkloadOf(cluster.KindDeployment, "api", fixture.Deployment("api", 1, fixture.Template("1", "1Gi")).PodsOn("a-2"))
		api.MinAvailable, api.StartTime, pod = 1, startTime, s.Running(api)[0]
	})
	return api, pod
}

func (s *scene) wantOnlyPod(api *worldtest.Workload, pod *corev1.Pod) {
	s.t.Helper()
	time.Sleep(time.Minute)
	s.Do(func() {
		pods := s.PodsWhere(func(pod *corev1.Pod) bool { return s.WorkloadOf(pod) == api })
		if len(pods) != 1 || pods[0].UID != pod.UID || len(pods[0].OwnerReferences) != 1 || !s.Manages(pods[0]) || len(pods[0].Labels) != len(pod.Labels) {
			s.t.Errorf("want only pod %s, as it was, and got %v", pod.Name, pods)
		}
	})
}

func TestASurgeEvictsOnlyOnceTheSuccessorIsReady(t *testing.T) {
	inScene(t, func(s *scene) {
		api, pod := withOnlyPod(s, 90*time.Second)
		s.Before = func(call worldtest.Call) {
			if call.Verb == worldtest.Evict && call.Name == pod.Name && len(s.Running(api)) != 2 {
				t.Errorf("%s, with %d pods ready", call, len(s.Running(api)))
			}
		}
		if result := s.remove("a-2"); result.Err != nil || result.Surged != 1 {
			t.Fatalf("got %+v", result)
		}
		s.Do(func() {
			if running := s.Running(api); len(running) != 1 || running[0].UID == pod.UID || s.ReplicasOf(api) != 1 {
				t.Errorf("want one new pod and one replica, and got %v", running)
			}
		})
	})
}

func TestACanaryUnderTheSameSelectorIsNoSuccessor(t *testing.T) {
	inScene(t, func(s *scene) {
		s.Planner.Shrink.SurgeBeforeEviction = true
		s.Do(func() {
			for name, node := range map[string]string{"api": "a-2", "api-canary": "a-1"} {
				deployment := fixture.Deployment(name, 1, fixture.Template("100m", "1Gi").Label("tier", "api"))
				deployment.Spec.Selector.MatchLabels = map[string]string{"tier": "api"}
				s.AddWorkloadOf(cluster.KindDeployment, name, deployment.PodsOn(node)).StartTime = time.Hour
			}
		})
		s.wantGivenBack(s.remove("a-2"), "waiting for the successor")
	})
}

func TestASuccessorThatNeverGetsReadyLeavesThePodAsItWas(t *testing.T) {
	inScene(t, func(s *scene) {
		api, pod := withOnlyPod(s, time.Hour)
		s.wantGivenBack(s.remove("a-2"), "waiting for the successor")
		s.wantOnlyPod(api, pod)
	})
}

func TestWithoutTheRightToPatchPodsTheNodeStays(t *testing.T) {
	inScene(t, func(s *scene) {
		api, pod := withOnlyPod(s, 0)
		s.meddle(worldtest.PatchPod, worldtest.Fate{Lost: true, Err: apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, pod.Name, errors.New("no"))})
		result := s.remove("a-2")
		if s.wantGivenBack(result, "forbidden"); result.Took > time.Minute {
			t.Errorf("it went on asking for %s", result.Took)
		}
		s.wantOnlyPod(api, pod)
	})
}

func TestANewLeaderGivesBackThePodOfASurgeThatNobodyGoesOnWith(t *testing.T) {
	inScene(t, func(s *scene) {
		api, pod := withOnlyPod(s, time.Hour)
		life, crash := context.WithCancel(s.ctx)
		s.Term = life
		s.Start(life, s.state(), s.due("a-2"))
		time.Sleep(time.Minute)
		crash()
		s.Wait()
		s.Do(func() {
			if !cluster.IsReleased(s.Pod(pod.Name)) {
				t.Error("the crash left no surge behind")
			}
		})
		s.restart()
		s.sweepFor(time.Minute)
		s.wantOpen("a-2", true)
		s.wantOnlyPod(api, pod)
	})
}

func TestAPodServesOnWhileARolloutThatOvertookItsSurgeIsUnready(t *testing.T) {
	inScene(t, func(s *scene) {
		api, pod := withOnlyPod(s, 10*time.Minute)
		s.at(time.Minute, func() {
			s.SetReplicas(fixture.Namespace, cluster.KindReplicaSet, "api-v1", 0)
			s.Add(fixture.Deployment("api", 1, fixture.Template("1", "1Gi")).ReplicaSet("v2", 1))
		})
		s.wantGivenBack(s.remove("a-2"), "waiting for the successor")
		for _, wantOld := range []bool{true, false} {
			s.sweepFor(4 * time.Minute)
			s.Do(func() {
				if running := s.Running(api); len(running) != 1 || (running[0].UID == pod.UID) != wantOld {
					t.Errorf("after %s, want the old pod to serve=%t, and got %v", time.Since(s.began), wantOld, running)
				}
			})
		}
	})
}
