package report

import (
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// preemptions is the aside for some placements, and empty if none of them evicts a pod.
func preemptions(placements []plan.Placement) string {
	var victims []string
	for _, placement := range placements {
		victims = append(victims, placement.Preempts...)
	}
	if len(victims) == 0 {
		return ""
	}
	return "the scheduler will preempt " + words.Count(len(victims), "pod") + " to make room: " + some(victims)
}
