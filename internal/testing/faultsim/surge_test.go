package faultsim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const noSurgeLeft invariant = "no surge is left behind"

// surge turns surging on, and adds a Deployment whose budget needs its only pod.
func (s *simulation) surge() {
	s.options.Planner.Shrink.SurgeBeforeEviction, s.options.Drain.SurgeTimeout = true, time.Minute
	only := s.AddWorkloadOf(cluster.KindDeployment, "only", fixture.Deployment("only", 1, fixture.Template("1", "1Gi")).PodsOn(""))
	only.StartTime, only.MinAvailable = s.between(0, 40*time.Second), 1
	s.Step()
}

// leftSurge names a pod that is still out of its ReplicaSet.
func (j *judge) leftSurge() string {
	if i := slices.IndexFunc(j.s.Pods, cluster.IsReleased); i >= 0 {
		return j.s.Pods[i].Name
	}
	return ""
}

func surgeSafeguards() map[string]sabotage {
	return map[string]sabotage{
		"giving back the released pods that a leader finds": {
			breaks:  noSurgeLeft,
			prepare: func(s *simulation) { s.surge(); only([]fault{crashAfter}, nil)(s) },
			distort: func(_ *simulation, state *cluster.State) {
				state.Pods = edited(state.Pods, func(pod *corev1.Pod) { delete(pod.Annotations, cluster.ReleasedAnnotation) })
			},
		},
	}
}
