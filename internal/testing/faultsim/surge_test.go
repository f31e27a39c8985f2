package faultsim

import (
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
)

const noSurgeLeft invariant = "no surge is left behind"

// longestSurge allows for the surge's timeout, the eviction's, and a change of leader.
const longestSurge = 4 * time.Minute

func surges() feature {
	return feature{
		name: "surges", oneIn: 4,
		begin: func(s *simulation, dice *rand.Rand) {
			s.options.Planner.Shrink.SurgeBeforeEviction, s.options.Drain.SurgeTimeout = true, time.Minute
			only := s.AddWorkloadOf(cluster.KindDeployment, "only", fixture.Deployment("only", 1, fixture.Template("1", "1Gi")).PodsOn(""))
			only.StartTime, only.MinAvailable = between(dice, 0, 40*time.Second), 1
			s.onStep = append(s.onStep, s.followSurges())
			s.onWrite = append(s.onWrite, func(call worldtest.Call) {
				if pod := s.Pod(call.Name); call.Verb == worldtest.Evict && pod != nil && cluster.IsReleased(pod) && world.IsReady(pod) {
					s.counts["evictions after a surge"]++
				}
			})
		},
		safeguards: map[string]sabotage{
			"giving back the released pods that a leader finds": {
				breaks: noSurgeLeft, prepare: only([]fault{crashAfter}, nil),
				distort: func(_ *simulation, state *cluster.State) {
					state.Pods = edited(state.Pods, func(pod *corev1.Pod) { delete(pod.Annotations, cluster.ReleasedAnnotation) })
				},
			},
		},
	}
}

// followSurges times each pod's release, from the end of the storm at the earliest.
func (s *simulation) followSurges() func() {
	since := map[types.UID]time.Time{}
	return func() {
		released := map[types.UID]time.Time{}
		for _, pod := range s.PodsWhere(cluster.IsReleased) {
			began, known := since[pod.UID]
			if !known || s.stormy() {
				began = time.Now()
			}
			if released[pod.UID] = began; time.Since(began) > longestSurge {
				s.judge.fail(noSurgeLeft, "pod %s", pod.Name)
			}
		}
		since = released
	}
}
