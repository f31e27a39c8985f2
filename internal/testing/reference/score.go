package reference

import (
	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Scores returns the weighted sum of the Score plugins for each node that takes the pod, by name.
func (w *Scheduler) Scores(pod *corev1.Pod) map[string]int64 {
	w.t.Helper()
	w.snapshot.SharedLister = cache.NewSnapshot(w.pods, w.nodes)
	all, err := w.snapshot.NodeInfos().List()
	if err != nil {
		w.t.Fatal(err)
	}
	state := framework.NewCycleState()
	if _, status, _ := w.framework.RunPreFilterPlugins(w.ctx, state, pod); !status.IsSuccess() {
		return nil
	}
	var feasible []fwk.NodeInfo
	for _, info := range all {
		if w.framework.RunFilterPlugins(w.ctx, state, pod, info).IsSuccess() {
			feasible = append(feasible, info)
		}
	}
	if len(feasible) == 0 {
		return nil
	}
	if status := w.framework.RunPreScorePlugins(w.ctx, state, pod, feasible); !status.IsSuccess() {
		w.t.Fatal(status.AsError())
	}
	scored, status := w.framework.RunScorePlugins(w.ctx, state, pod, feasible)
	if !status.IsSuccess() {
		w.t.Fatal(status.AsError())
	}
	scores := map[string]int64{}
	for _, node := range scored {
		scores[node.Name] = node.TotalScore
	}
	return scores
}
