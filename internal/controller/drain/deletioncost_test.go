package drain

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/worldtest"
)

func TestCostsFollowThePlanAndSpareThoseSetByOthers(t *testing.T) {
	w := worldtest.New()
	web := w.AddWorkload("web", 3)
	first, second, theirs := w.AddPod(web, "a-1"), w.AddPod(web, "a-2"), w.AddPod(web, "a-2")
	w.EditPod(theirs.Name, func(pod *corev1.Pod) { pod.Annotations = map[string]string{corev1.PodDeletionCost: "100"} })
	p := w.NewProcess("tandem")
	writer := DeletionCosts{Client: p.Client()}
	cost := func(pod *corev1.Pod, cost int32) plan.DeletionCost {
		return plan.DeletionCost{Pod: pod.Namespace + "/" + pod.Name, Cost: cost}
	}

	for i, step := range []struct {
		costs  []plan.DeletionCost
		want   []string
		writes int
	}{
		{[]plan.DeletionCost{cost(first, -2), cost(second, -1), cost(theirs, -1)}, []string{"-2", "-1", "100"}, 2},
		{[]plan.DeletionCost{cost(second, -1)}, []string{"", "-1", "100"}, 3},
		{nil, []string{"", "", "100"}, 4},
		{nil, []string{"", "", "100"}, 4},
	} {
		writer.Sync(t.Context(), p.Cached(), step.costs)
		var got []string
		for _, pod := range w.Pods {
			got = append(got, pod.Annotations[corev1.PodDeletionCost])
		}
		if !slices.Equal(got, step.want) || len(w.Writes) != step.writes {
			t.Errorf("step %d: got %q after %d writes, want %q after %d", i, got, len(w.Writes), step.want, step.writes)
		}
	}
}
