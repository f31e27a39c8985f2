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

const evictionAfterSurge = "evictions after a surge"

// longestSurge allows for the surge's timeout, the eviction's, and a change of leader.
const longestSurge = 4 * time.Minute

func surges() feature {
	return feature{
		name: "surges", oneIn: 4,
		begin: func(s *simulation, dice *rand.Rand) {
			s.options.Planner.Shrink.SurgeBeforeEviction, s.options.Drain.SurgeTimeout = true, time.Minute
			single := s.AddWorkloadOf(cluster.KindDeployment, "only", fixture.Deployment("only", 1, fixture.Template("1", "1Gi")).PodsOn(""))
			single.StartTime, single.MinAvailable = between(dice, 0, 40*time.Second), 1
			s.onStep = append(s.onStep, s.followSurges())
			s.onWrite = append(s.onWrite, func(call worldtest.Call) {
				if pod := s.Pod(call.Name); call.Verb == worldtest.Evict && pod != nil && cluster.IsReleased(pod) && world.IsReady(pod) {
					s.counts[evictionAfterSurge]++
				}
			})
		},
		safeguards: map[string]sabotage{
			"giving back the released pods that a leader finds": {
				breaks: noSurgeLeft,
				// With no memory, the next leader has no drain to go on with.
				prepare: func(s *simulation) { s.options.MemoryConfigMap = ""; only(nil, nil)(s) },
				fate: func(s *simulation, call worldtest.Call, _ *worldtest.Fate) {
					if call.Verb == worldtest.PatchPod && !s.options.Planner.Grow.Steer {
						s.crash(call.Process)
					}
				},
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
