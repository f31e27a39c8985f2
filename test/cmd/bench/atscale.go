package main

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
)

// atScale runs the workloads that share one large cluster. No node boots, so
// the cluster is the same for every run. It has no scheduler: the loader writes
// the verdict on pending pods, and the cores are left to the program.
func (b *bench) atScale(t harness.T) {
	size := workloadgen.Size{Nodes: b.nodes, Running: 10 * b.nodes, Pending: 3 * b.nodes}
	c := harness.Start(t, harness.Options{NoControllerManager: true, NoScheduler: true})
	idle, l := workloadgen.Idle(size), newLoader(t, c)
	t.Logf("loading %d nodes and %d pods", size.Nodes, size.Running)
	l.nodes(idle.Nodes)
	l.replicaSets(idle)
	l.pods(idle.Running)
	c.Within(runLimit, "the pods run", func() error {
		waiting, err := c.Client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Pending"})
		return errors.Join(err, harness.Equal(len(waiting.Items), 0))
	})
	repeat := func(name string, w *workloadgen.Workload, body func(*trial)) {
		b.repeat(t, name, b.only(tandem, clusterAutoscaler), func(r *trial) {
			r.Cluster, r.workload = c.In(r.t), w
			body(r)
		})
	}
	if b.wants("idle") {
		repeat("idle", idle, measureIdle)
	}
	underBurst := func(name string, w *workloadgen.Workload) {
		w.ReplicaSets = w.ReplicaSets[len(idle.ReplicaSets):]
		l.replicaSets(w)
		l.refusedPods(w.Pending)
		// The peer passes over pods that are under two seconds old.
		time.Sleep(3 * time.Second)
		repeat(name, w, b.measureBurst)
		l.remove(w.ReplicaSets)
	}
	if b.wants("burst") {
		underBurst("burst", workloadgen.Burst(b.seed, size))
	}
	if b.wants("spread") {
		underBurst("spread", workloadgen.Spread(b.seed, size))
	}
}

// measureIdle reads the CPU time at the starts of two loops, with the program
// held in its Refresh call. Background work and collection are included.
func measureIdle(r *trial) {
	const warmUp, loops = 2, 10
	r.start(fakecloud.NeverBoots, 0)
	r.cloud.AwaitLoops(warmUp)
	type reading struct {
		used time.Duration
		err  error
	}
	readings := make(chan reading, loops+1)
	r.cloud.Intercept(func(_ context.Context, call fakecloud.Call, proceed func() error) error {
		if call.Method == fakecloud.Refresh && len(readings) < cap(readings) {
			used, err := cpuTime(r.process.PID())
			readings <- reading{used, err}
		}
		return proceed()
	})
	r.Within(runLimit, "the idle loops have run", func() error { return harness.Equal(len(readings), cap(readings)) })
	r.recordPeakMemory()
	r.process.Kill()
	first := <-readings
	var last reading
	for range loops {
		last = <-readings
	}
	harness.Must(r.t, errors.Join(first.err, last.err))
	if writes := r.cloud.Writes(); len(writes) > 0 {
		r.t.Fatalf("the cluster was not idle: %v", writes)
	}
	r.record(measure{"CPU a loop", "%.0f ms"}, (last.used-first.used).Seconds()*1000/loops)
}

func (b *bench) measureBurst(r *trial) {
	r.start(fakecloud.NeverBoots, 0)
	r.Within(runLimit, "the first order comes", func() error { return harness.Equal(len(r.cloud.Orders()) > 0, true) })
	time.Sleep(b.watch)
	r.recordPeakMemory()
	r.process.Kill()
	start, first, later := firstOrderingLoop(r.cloud.Calls(fakecloud.Refresh, fakecloud.IncreaseSize))
	r.record(measure{"loop start to the first loop's last order", "%.2f s"}, first[len(first)-1].At.Sub(start).Seconds())
	r.record(measure{"cost of that loop's orders, over the bound", "%.3f"}, r.costOverBound(ordered(first)))
	r.record(measure{"later orders within " + b.watch.String(), "%.0f"}, float64(len(later)))
}

// firstOrderingLoop splits a log of refreshes and orders at the end of the first loop that ordered.
func firstOrderingLoop(calls []fakecloud.Call) (start time.Time, first, later []fakecloud.Call) {
	isRefresh := func(call fakecloud.Call) bool { return call.Method == fakecloud.Refresh }
	for i, call := range calls {
		switch {
		case !isRefresh(call):
			first = append(first, call)
		case len(first) == 0:
			start = call.At
		default:
			return start, first, slices.DeleteFunc(slices.Clone(calls[i:]), isRefresh)
		}
	}
	return start, first, nil
}

func (r *trial) recordPeakMemory() {
	peak, err := peakMemory(r.process.PID())
	harness.Must(r.t, err)
	r.record(measure{"peak memory", "%.0f MiB"}, float64(peak)/(1<<20))
}
