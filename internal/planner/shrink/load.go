package shrink

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// A load within the share steady of its peak is at it. One that is further off than a fluctuation has really changed.
	steady, fluctuation = 0.02, 0.22
	// fluctuationTime is how long a fluctuation may be taken for one.
	fluctuationTime = time.Hour
	// declinePause is how long a load must stop falling for its decline to be over.
	declinePause = 30 * time.Second
	// packedShare is how full nodes can be expected to get.
	packedShare = 0.9
)

// Amounts are requests or room, in the scheduler's units.
type Amounts struct {
	CPU    int64 `json:"cpu"`
	Memory int64 `json:"memory"`
}

func amountsOf(get func(corev1.ResourceName) int64) Amounts {
	return Amounts{get(corev1.ResourceCPU), get(corev1.ResourceMemory)}
}

func requestsOf(pod *corev1.Pod) Amounts { return amountsOf(simulator.Requests(pod).Get) }

func (a Amounts) plus(b Amounts) Amounts  { return Amounts{a.CPU + b.CPU, a.Memory + b.Memory} }
func (a Amounts) minus(b Amounts) Amounts { return Amounts{a.CPU - b.CPU, a.Memory - b.Memory} }

func (a Amounts) size() float64 {
	return provision.SizeCost(func(yield func(corev1.ResourceName, int64) bool) {
		_ = yield(corev1.ResourceCPU, a.CPU) && yield(corev1.ResourceMemory, a.Memory)
	})
}

// Load is the recent history of what the pods request. Without it, consolidation
// would give up in every dip the nodes that the next rise buys back.
type Load struct {
	// Peak is the highest load since the last decline, and PeakAt about when it was last reached.
	Peak   Amounts   `json:"peak"`
	PeakAt time.Time `json:"peakAt"`
	// DeclinedAt is when a decline last lowered the peak.
	DeclinedAt time.Time `json:"ebbedAt,omitzero"`
	// Settled is the load at which there was last nothing to consolidate.
	Settled   Amounts   `json:"settled,omitzero"`
	SettledAt time.Time `json:"settledAt,omitzero"`
}

func (l Load) observe(load Amounts, now time.Time) Load {
	size, peak := load.size(), l.Peak.size()
	switch {
	case size > peak || now.Sub(l.PeakAt).Abs() > fluctuationTime:
		l.Peak = load
	case size < (1-fluctuation)*peak || size < peak && now.Sub(l.DeclinedAt).Abs() < declinePause:
		l.Peak, l.DeclinedAt, l.SettledAt = load, now, time.Time{}
	}
	if !l.dips(load) {
		l.PeakAt = now.Truncate(judgedAtStep)
	}
	if now.Sub(l.SettledAt).Abs() > fluctuationTime || (1-fluctuation)*size > l.Settled.size() {
		l.Settled, l.SettledAt = Amounts{}, time.Time{}
	}
	return l
}

func (l Load) dips(load Amounts) bool { return load.size() < (1-steady)*l.Peak.size() }

// fluctuates reports whether the load has moved a little since the cluster was found to need no consolidation.
// Any move counts, since services that rise and fall can leave the sum nearly as it was.
func (l Load) fluctuates(load Amounts) bool {
	return !l.SettledAt.IsZero() && (l.dips(load) || load != l.Settled)
}

func (l Load) settle(load Amounts, now time.Time) Load {
	if !l.dips(load) {
		if l.SettledAt.IsZero() {
			l.Settled = load
		}
		l.SettledAt = now.Truncate(judgedAtStep)
	}
	return l
}

// holdsPeak reports whether a change of room in a dip leaves enough for the peak's return.
func (l Load) holdsPeak(load, before, after Amounts) bool {
	enough := func(before, after, peak int64) bool {
		return after >= before || packedShare*float64(after) >= float64(peak)
	}
	return !l.dips(load) || enough(before.CPU, after.CPU, l.Peak.CPU) && enough(before.Memory, after.Memory, l.Peak.Memory)
}
