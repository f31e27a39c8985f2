package replay

import (
	"cmp"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// maxSamples is about what a chart can show.
const maxSamples = 720

// census counts the pods, whenever they have changed.
type census struct {
	// pending is over all workloads; the rest is about the one that takes the load.
	pending  int
	own      []*corev1.Pod
	replicas int
	ready    int
	// capacity is the work that the ready pods carry at the metric's target.
	capacity float64
}

func (w *world) takeCensus() {
	alone := with(w.state, func(s *cluster.State) { s.Autoscalers, s.Pods = []*hpa.Autoscaler{w.load.autoscaler}, nil })
	c := census{replicas: int(cluster.NewIndex(alone).Targets()[0].Replicas)}
	for _, pod := range w.state.Pods {
		if w.awaitsNode(pod) {
			c.pending++
		}
		if !w.load.owns(pod) {
			continue
		}
		if c.own = append(c.own, pod); isReady(pod) {
			c.ready++
			c.capacity += w.load.carries(pod)
		}
	}
	w.census = c
}

// score adds up a run, one tick at a time.
type score struct {
	run         plan.ReplayRun
	sampleEvery time.Duration
	// waiting is the present stretch under capacity.
	waiting         time.Duration
	replicas, nodes trend
	// overMax is how long the load called for more than maxReplicas, and peakNeed for how many at most.
	overMax  time.Duration
	peakNeed float64
}

func (w *world) newScore() score {
	return score{
		sampleEvery: (w.options.Duration / maxSamples).Truncate(tick) + tick,
		replicas:    trend{last: w.census.replicas}, nodes: trend{last: w.targetSize()},
	}
}

func (w *world) targetSize() int {
	size := 0
	for _, group := range w.state.NodeGroups {
		size += group.TargetSize
	}
	return size
}

// trend counts the changes of direction in a number.
type trend struct{ last, direction, reversals int }

func (t *trend) observe(value int) {
	if direction := cmp.Compare(value, t.last); direction != 0 {
		if direction == -t.direction {
			t.reversals++
		}
		t.direction = direction
	}
	t.last = value
}

func (w *world) record(elapsed time.Duration) {
	s, run, c := &w.score, &w.score.run, w.census
	w.recordCapacity(elapsed)
	// A machine is paid for from its launch.
	machines := len(w.state.Nodes) + len(w.launches)
	run.NodeHours += float64(machines) * tick.Hours()
	if w.priced() {
		for _, group := range w.state.NodeGroups {
			run.Cost += *group.HourlyPrice * float64(len(group.Members)+w.booting(group.ID)) * tick.Hours()
		}
	}
	run.PendingPodSeconds += float64(c.pending) * tick.Seconds()
	s.replicas.observe(c.replicas)
	s.nodes.observe(w.targetSize())
	run.ReplicaReversals, run.NodeReversals = s.replicas.reversals, s.nodes.reversals
	run.PeakReplicas, run.PeakNodes, run.UnplacedPods = max(run.PeakReplicas, c.replicas), max(run.PeakNodes, machines), c.pending
	last := elapsed+tick >= w.options.Duration
	if last {
		run.NodeHours, run.Cost = math.Round(run.NodeHours*1e4)/1e4, math.Round(run.Cost*1e4)/1e4
	}
	if last || elapsed%s.sampleEvery == 0 {
		run.Samples = append(run.Samples, plan.ReplaySample{
			At: plan.Duration(elapsed), Load: w.load.trace.At(elapsed), Replicas: c.replicas, ReadyReplicas: c.ready,
			PendingPods: c.pending, Nodes: len(w.state.Nodes), ArrivingNodes: len(w.launches),
		})
	}
}

// recordCapacity forgives an overload within the autoscaler's tolerance once
// all its replicas are ready, since it will do no more about that.
func (w *world) recordCapacity(elapsed time.Duration) {
	s, c, a := &w.score, w.census, w.load.autoscaler
	margin := 1 + 1e-9
	if c.ready >= c.replicas {
		tolerance := w.config.Demand.HPA.Tolerance
		if b := a.Spec.Behavior; b != nil && b.ScaleUp != nil && b.ScaleUp.Tolerance != nil {
			tolerance = new(*b.ScaleUp.Tolerance).AsApproximateFloat64()
		}
		// The autoscaler rounds utilization down to a whole percent.
		if target := w.load.spec().Target().AverageUtilization; target != nil {
			tolerance += 1 / float64(*target)
		}
		margin += tolerance
	}
	work := w.load.work(elapsed)
	under, atMax := work > c.capacity*margin, c.ready >= int(a.Spec.MaxReplicas)
	if under {
		s.run.TimeUnderCapacity += plan.Duration(tick)
	}
	if s.waiting += tick; !under || atMax {
		s.waiting = 0
	}
	s.run.TimeUntilReady = max(s.run.TimeUntilReady, plan.Duration(s.waiting))
	if under && atMax {
		s.overMax += tick
		s.peakNeed = max(s.peakNeed, math.Ceil(work/c.capacity*float64(c.ready)))
	}
}
