package drain

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func annotate[T metav1.Object](key, value string) func(T) {
	return func(object T) { object.SetAnnotations(merged(object.GetAnnotations(), key, value)) }
}

func merged(pairs map[string]string, key, value string) map[string]string {
	if pairs == nil {
		pairs = map[string]string{}
	}
	pairs[key] = value
	return pairs
}

func TestADrainTaintsWaitsEvictsWaitsAndDeletes(t *testing.T) {
	inScene(t, func(s *scene) {
		s.web.StopTime = 20 * time.Second
		s.Config.MaxGraceSeconds = 25
		s.Before = func(call worldtest.Call) {
			if call.Verb == worldtest.Evict && (call.Count != 25 || !s.Node("a-1").Spec.Unschedulable) {
				t.Errorf("%s: want a cordoned node and a grace of 25", call)
			}
			if call.Verb == worldtest.DeleteMachines && len(s.Tenants("a-1")) > 0 {
				t.Error("deleted before the pods had stopped")
			}
		}
		if result := s.remove("a-1"); result.Err != nil || result.Evicted != 3 {
			t.Fatalf("got %+v", result)
		}
		web, agent := s.sentAt(worldtest.Evict, "web"), s.sentAt(worldtest.Evict, "agent")
		if !slices.Equal(web, []time.Duration{5 * time.Second, 5 * time.Second}) || len(agent) != 1 || agent[0] < 25*time.Second {
			t.Errorf("evicted web at %v and the daemon at %v", web, agent)
		}
		if got := s.sentAt(worldtest.DeleteMachines, "a"); len(got) != 1 {
			t.Errorf("deleted at %v", got)
		}
	})
}

func TestAnyChangeAfterThePlanCallsTheRemovalOff(t *testing.T) {
	for because, change := range map[string]func(*scene){
		"landed on the node": func(s *scene) { s.Scale(s.web, 3); s.AddPod(s.web, "a-1") },
		"safe-to-evict": func(s *scene) {
			s.EditPod(s.pods[0], annotate[*corev1.Pod]("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"))
		},
		"scale-down-disabled": func(s *scene) {
			s.EditNode("a-1", annotate[*corev1.Node]("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true"))
		},
		"default/web": func(s *scene) { s.web.MinAvailable = 2 },
		"on-completion": func(s *scene) {
			s.EditPod(s.pods[0], annotate[*corev1.Pod]("cluster-autoscaler.kubernetes.io/safe-to-evict", "on-completion"))
		},
		"taint off":         func(s *scene) { s.EditNode("a-1", func(node *corev1.Node) { node.Spec.Taints = nil }) },
		"below its minimum": func(s *scene) { s.Group("a").Min = 4 },
		"protected":         func(s *scene) { s.Group("a").Machines[0].Protected = true },
		"reading the node":  func(s *scene) { s.meddle(worldtest.ListPods, worldtest.Fate{Err: errors.New("unavailable")}) },
	} {
		t.Run(because, func(t *testing.T) {
			inScene(t, func(s *scene) {
				s.at(4500*time.Millisecond, func() { change(s) })
				s.wantGivenBack(s.remove("a-1"), because)
				if got := s.sentAt(worldtest.Evict, ""); len(got) > 0 {
					t.Errorf("evicted at %v", got)
				}
			})
		})
	}
}

func TestALateChangeStillSavesTheNode(t *testing.T) {
	t.Run("a pod lands at the last moment", func(t *testing.T) {
		inScene(t, func(s *scene) {
			s.Before = func(call worldtest.Call) {
				if call.Verb == worldtest.UpdateNode && time.Since(s.began) > time.Second {
					s.Before = nil
					s.Scale(s.web, 3)
					s.AddPod(s.web, "a-2")
				}
			}
			s.wantGivenBack(s.remove("a-2"), "landed on the node")
		})
	})
	t.Run("the minimum rises during the drain", func(t *testing.T) {
		inScene(t, func(s *scene) {
			s.at(6*time.Second, func() { s.Group("a").Min = 4 })
			s.wantGivenBack(s.remove("a-1"), "below its minimum")
		})
	})
	for fault, conditions := range map[string][]corev1.NodeCondition{
		"its kubelet": {{Type: corev1.NodeReady, Status: corev1.ConditionFalse}},
		"its disk":    {{Type: corev1.NodeReady, Status: corev1.ConditionTrue}, {Type: corev1.NodeDiskPressure, Status: corev1.ConditionTrue}},
	} {
		t.Run("an unready node recovers "+fault, func(t *testing.T) {
			inScene(t, func(s *scene) {
				healthy := s.Node("a-2").Status.Conditions
				s.EditNode("a-2", func(node *corev1.Node) { node.Status.Conditions = conditions })
				s.at(time.Second, func() { s.EditNode("a-2", func(node *corev1.Node) { node.Status.Conditions = healthy }) })
				s.Start(s.ctx, s.state(), []plan.ScaleDown{{Node: "a-2", NodeGroup: "a", Cause: plan.CauseUnready}})
				s.Wait()
				s.wantGivenBack(s.Collect()[0], "ready again")
			})
		})
	}
}

func TestRefusedEvictionsAreRetriedForALimitedTime(t *testing.T) {
	spendBudget := func(s *scene) {
		s.Before = func(call worldtest.Call) {
			if call.Verb == worldtest.Evict {
				s.Before, s.web.MinAvailable = nil, 2
			}
		}
	}
	inScene(t, func(s *scene) {
		spendBudget(s)
		result := s.remove("a-1")
		s.wantGivenBack(result, "disruption budget")
		if tries := len(s.sentAt(worldtest.Evict, s.pods[0])); result.Refused != 2 || tries != 13 || result.Took != 125*time.Second {
			t.Errorf("got %d tries, and %+v", tries, result)
		}
	})
	inScene(t, func(s *scene) {
		spendBudget(s)
		s.at(time.Minute, func() { s.web.MinAvailable = 1 })
		if err := s.remove("a-1").Err; err != nil {
			t.Errorf("once the budget allowed it: %v", err)
		}
	})
}

func TestAPodThatDoesNotStopKeepsItsNode(t *testing.T) {
	inScene(t, func(s *scene) {
		s.web.StopTime, s.Config.MaxGraceSeconds = time.Hour, 30
		s.wantGivenBack(s.remove("a-1"), "to stop")
	})
}

func TestADeadNodeGoesThoughItsPodsCannotStop(t *testing.T) {
	inScene(t, func(s *scene) {
		s.web.StopTime, s.Config.MaxGraceSeconds = time.Hour, 30
		s.EditNode("a-1", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionUnknown })
		if result := s.remove("a-1"); result.Err != nil || result.Took < time.Minute {
			t.Errorf("got %+v, want a deletion once the grace period is over", result)
		}
	})
}

func TestAnOperatorsCordonOutlastsAFailedRemoval(t *testing.T) {
	inScene(t, func(s *scene) {
		s.EditNode("a-2", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		s.meddle(worldtest.DeleteMachines, worldtest.Fate{Lost: true, Err: errors.New("denied")})
		result := s.remove("a-2")
		s.Do(func() {
			if spec := s.Node("a-2").Spec; result.Err == nil || !spec.Unschedulable || len(spec.Taints) > 0 {
				t.Errorf("got error %v and %+v", result.Err, spec)
			}
		})
		s.wantGivenBack(s.remove("a-3"), "denied")
	})
}

func TestDaemonSetPodsAreEvictedByFlagAndAnnotation(t *testing.T) {
	for _, c := range []struct {
		node, annotation    string
		onEmpty, onOccupied bool
		want                int
	}{
		{node: "a-1", onOccupied: true, want: 1},
		{node: "a-1", onEmpty: true},
		{node: "a-1", onOccupied: true, annotation: "false"},
		{node: "a-2", onOccupied: true},
		{node: "a-2", onEmpty: true, want: 1},
		{node: "a-2", annotation: "true", want: 1},
	} {
		inScene(t, func(s *scene) {
			s.Config.EvictDaemonsOnEmpty, s.Config.EvictDaemonsOnOccupied = c.onEmpty, c.onOccupied
			for _, pod := range slices.Clone(s.Pods) {
				s.EditPod(pod.Name, annotate[*corev1.Pod](daemonEvictionAnnotation, c.annotation))
			}
			if err, got := s.remove(c.node).Err, len(s.sentAt(worldtest.Evict, "agent")); err != nil || got != c.want {
				t.Errorf("%+v: got %d evictions and error %v", c, got, err)
			}
		})
	}
}

func TestBandsGoLowestFirstEachWithItsGrace(t *testing.T) {
	inScene(t, func(s *scene) {
		var err error
		if s.Config.Bands, err = ParseBands("1000:20, 10:7"); err != nil {
			t.Fatal(err)
		}
		s.web.StopTime = 6 * time.Second
		s.EditPod(s.pods[0], func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(1000)) })
		if err := s.remove("a-1").Err; err != nil {
			t.Fatal(err)
		}
		s.Do(func() {
			got := s.Sent(worldtest.Evict)
			if len(got) != 3 || got[0].Name != s.pods[1] || got[0].Count != 7 || got[1].Count != 7 ||
				got[2].Name != s.pods[0] || got[2].Count != 20 || got[2].Sent.Sub(got[0].Sent) < s.web.StopTime {
				t.Errorf("got %v", got)
			}
		})
	})
}

func TestBadBandsAreRefused(t *testing.T) {
	for _, text := range []string{"10", "a:1", "1:-1", "1:1,", "1:1,1:2", "4294967296:1", "1:1:1"} {
		if bands, err := ParseBands(text); err == nil {
			t.Errorf("%q: got %v", text, bands)
		}
	}
}

func TestDeletionWaitsOnlyForTheEvictedPodsVolumesAndOnlySoLong(t *testing.T) {
	for name, tc := range map[string]struct {
		claim                 string
		detached, least, most time.Duration
	}{
		"detached":  {"data", time.Minute, time.Minute, 2 * time.Minute},
		"orphaned":  {"data", time.Hour, 2 * time.Minute, 3 * time.Minute},
		"of no pod": {"other", time.Hour, 0, 30 * time.Second},
	} {
		inScene(t, func(s *scene) {
			s.EditPod(s.pods[0], func(pod *corev1.Pod) { fixture.PodBuilder{Pod: pod}.Mount(tc.claim) })
			s.VolumeAttachments = []*storagev1.VolumeAttachment{{
				ObjectMeta: metav1.ObjectMeta{Name: "csi-1"},
				Spec:       storagev1.VolumeAttachmentSpec{NodeName: "a-1", Source: storagev1.VolumeAttachmentSource{PersistentVolumeName: new("disk")}},
			}}
			state := s.state()
			state.PersistentVolumeClaims = []*corev1.PersistentVolumeClaim{{
				ObjectMeta: fixture.Meta("PersistentVolumeClaim", "data"), Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "disk"},
			}}
			s.at(tc.detached, func() { s.VolumeAttachments = nil })
			s.Start(s.ctx, state, s.due("a-1"))
			s.Wait()
			if result := s.Collect()[0]; result.Err != nil || result.Took < tc.least || result.Took > tc.most {
				t.Errorf("%s: got %v after %s", name, result.Err, result.Took)
			}
		})
	}
}

func TestAGraceCapOfZeroIsNoCap(t *testing.T) {
	for _, bands := range [][]Band{nil, {{Priority: 0}}} {
		inScene(t, func(s *scene) {
			s.Config.MaxGraceSeconds, s.Config.Bands, s.web.StopTime = 0, bands, 14*time.Minute
			for _, name := range s.pods {
				s.EditPod(name, func(pod *corev1.Pod) { pod.Spec.TerminationGracePeriodSeconds = new(int64(900)) })
			}
			result := s.remove("a-1")
			s.Do(func() {
				if first := s.Sent(worldtest.Evict)[0]; result.Err != nil || first.Count != 900 || result.Took < s.web.StopTime {
					t.Errorf("bands %v: sent %s, and got %v after %s", bands, first, result.Err, result.Took)
				}
			})
		})
	}
}

func TestPodsUnderABudgetOfOneGoInTurn(t *testing.T) {
	inScene(t, func(s *scene) {
		s.Do(func() {
			s.Scale(s.web, 3)
			s.AddPod(s.web, "a-1")
			s.web.MinAvailable, s.web.StartTime = 2, 90*time.Second
		})
		result := s.remove("a-1")
		if result.Err != nil || result.Took < 2*s.web.StartTime {
			t.Errorf("got %v after %s", result.Err, result.Took)
		}
	})
}

func TestDelayDeletionHoldsUntilLiftedOrTimedOut(t *testing.T) {
	const key = delayDeletionPrefix + "backup"
	for lifted, want := range map[time.Duration]time.Duration{30 * time.Second: 30 * time.Second, time.Hour: 125 * time.Second} {
		inScene(t, func(s *scene) {
			s.EditNode("a-2", annotate[*corev1.Node](key, "yes"))
			s.at(lifted, func() { s.EditNode("a-2", func(node *corev1.Node) { delete(node.Annotations, key) }) })
			if result := s.remove("a-2"); result.Err != nil || result.Took < want || result.Took > want+slowestPoll {
				t.Errorf("lifted after %s: got %+v", lifted, result)
			}
		})
	}
}

func TestAShutdownGivesTheNodeBack(t *testing.T) {
	inScene(t, func(s *scene) {
		s.web.StopTime = time.Minute
		ctx, stop := context.WithTimeout(s.ctx, 10*time.Second)
		defer stop()
		s.Start(ctx, s.state(), s.due("a-1"))
		s.Wait()
		s.wantGivenBack(s.Collect()[0], "context")
	})
}
