package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/harness"
)

const (
	// shrinkAfter is how long every program must find a node unneeded.
	shrinkAfter = 10 * time.Second
	// fluctuationStep is shorter than that, as a real load's noise is shorter than the default timers.
	fluctuationStep = 5 * time.Second
)

// measureEbb grows as in mixed, cuts the load, waits for rest, and then lets the load wobble.
func (b *bench) measureEbb(r *trial, seed uint64) {
	r.shrinks = true
	b.growUntilBound(r)
	r.workload = workloadgen.Ebbed(seed)
	cut := time.Now()
	for _, set := range r.workload.ReplicaSets {
		r.Scale(set.Name, *set.Spec.Replicas)
	}
	lastChange := r.awaitRest(b.rest)
	evictions := r.evictions()
	r.record(measure{"cost at rest, over the bound", "%.3f"}, r.costOverBound(r.fleet.sizes()))
	r.record(measure{"evictions", "%.0f"}, float64(evictions))
	r.record(measure{"seconds from the cut until the last change", "%.0f"}, lastChange.Sub(cut).Seconds())
	if b.fluctuation == 0 {
		return
	}
	random := rand.New(rand.NewPCG(seed, 2))
	for range b.fluctuation / fluctuationStep {
		for _, set := range r.workload.ReplicaSets {
			r.Scale(set.Name, int32(math.Round(float64(*set.Spec.Replicas)*(0.9+0.2*random.Float64()))))
		}
		time.Sleep(fluctuationStep)
	}
	r.record(measure{"evictions while the load fluctuates by 10%", "%.0f"}, float64(r.evictions()-evictions))
}

func (r *trial) evictions() int {
	return len(r.history.First(func(pod *corev1.Pod) bool { return harness.Evicted(pod) && !isDaemon(pod) }))
}

// awaitRest waits until every pod is bound, and for so long no machine has been ordered, closed to pods or removed.
func (r *trial) awaitRest(quiet time.Duration) (lastChange time.Time) {
	var last string
	r.Within(runLimit, "the cluster is at rest", func() error {
		time.Sleep(time.Second)
		var nodes []string
		for _, node := range r.Nodes() {
			closed := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
			nodes = append(nodes, fmt.Sprint(node.Name, closed))
		}
		if now := fmt.Sprint(nodes, r.fleet.sizes()); now != last {
			last, lastChange = now, time.Now()
		}
		if since := time.Since(lastChange); since < quiet {
			return fmt.Errorf("a node changed %s ago", since)
		}
		return harness.Equal(r.CountPods(workloadPods, harness.Bound), len(r.workload.Pending))
	})
	return lastChange
}
