package grow

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

// Excess is by what a pod misses the kind of node that comes closest to holding it.
type Excess struct {
	// Where names that kind. Asks and Fits are phrases such as "9 cpu and 40Gi memory".
	Where, Asks, Fits string
	ratio             float64
}

// Holds reports whether some room has the cpu and memory that a pod needs. If not, e becomes
// the excess over that room, unless an earlier one came closer.
func (e *Excess) Holds(needs simulator.Resources, where string, free func(corev1.ResourceName) int64) bool {
	var asks, fits []string
	var ratio float64
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if need, room := needs.Get(name), max(0, free(name)); need > room {
			asks, fits = append(asks, simulator.FormatAmount(name, need)+" "+string(name)), append(fits, simulator.FormatAmount(name, room)+" "+string(name))
			ratio = max(ratio, float64(need)/float64(max(1, room)))
		}
	}
	if asks != nil && (e.Where == "" || ratio < e.ratio) {
		*e = Excess{where, strings.Join(asks, " and "), strings.Join(fits, " and "), ratio}
	}
	return asks == nil
}

// OfRecommendation is the finding for a pod that a VPA has sized.
func (e *Excess) OfRecommendation(pod demand.Pod) plan.Finding {
	return plan.Finding{
		Code: plan.VPAExceedsNodes, Severity: plan.SeverityWarning, Object: pod.Namespace + "/" + pod.SizedBy,
		Message: fmt.Sprintf("the recommendation makes a pod of %s; the largest that fits, on %s, has %s", e.Asks, e.Where, e.Fits),
		Remedy:  fmt.Sprintf("set maxAllowed so that the pod stays within %s, or add a group of larger nodes", e.Fits),
	}
}
