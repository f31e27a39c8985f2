package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

// fromZero runs the workloads in which nodes boot and the real scheduler binds the pods.
func (b *bench) fromZero(t harness.T) {
	c := harness.Start(t, harness.Options{NoControllerManager: true})
	if b.wants("mixed") {
		var names []string
		for seed := b.seed; seed < b.seed+uint64(b.seeds); seed++ {
			name := fmt.Sprint("mixed, seed ", seed)
			names = append(names, name)
			b.repeat(t, c, name, workloadgen.Mixed(seed), func(r *trial) {
				b.growUntilBound(r)
				orders := r.cloud.Orders()
				firstRound := slices.DeleteFunc(slices.Clone(orders), func(o fakecloud.Call) bool { return o.At.Sub(orders[0].At) >= b.boot })
				r.record(measure{"cost of the first round, over the bound", "%.3f"}, r.costOverBound(firstRound))
				r.record(measure{"cost when all pods are bound, over the bound", "%.3f"}, r.costOverBound(orders))
			})
		}
		b.table.addMeans("mixed, mean of the seeds", names)
	}
	if b.wants("volumes") {
		b.repeat(t, c, "volumes", workloadgen.Volumes(100), func(r *trial) {
			b.growUntilBound(r)
			r.record(measure{"nodes", "%.0f"}, float64(r.cloud.Target(r.workload.Groups[0].Name)))
		})
	}
}

func (b *bench) growUntilBound(r *trial) {
	const notDaemons = "app!=agent"
	l := newLoader(r.t, r.Cluster)
	r.Clear()
	l.owners(r.workload)
	l.pods(r.workload.Pending)
	r.AwaitUnschedulablePods(notDaemons, len(r.workload.Pending))
	r.start(fakecloud.InStock, b.boot)
	r.Within(runLimit, "every pod is bound", func() error {
		return harness.Equal(r.CountPods(notDaemons, harness.Bound), len(r.workload.Pending))
	})
	r.process.Kill()
	r.record(measure{"rounds of orders", "%.1f"}, float64(rounds(r.cloud.Orders(), b.boot)))
}

// rounds counts the boot times that pods had to sit through: an order starts a
// new round if the last round's first nodes were already up.
func rounds(orders []fakecloud.Call, boot time.Duration) int {
	var count int
	var up time.Time
	for _, order := range orders {
		if !order.At.Before(up) {
			count++
			up = order.At.Add(boot)
		}
	}
	return count
}
