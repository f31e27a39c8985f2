package replay

import (
	"cmp"
	"math"
	"time"

	"github.com/tandem/tandem/internal/plan"
)

// maxSamples is about what a chart can show.
const maxSamples = 720

// census counts pods and machines, whenever they have changed.
type census struct {
	pending, booting, targetSize int
	// hourly is the price of the machines, each of which is paid for from its launch.
	hourly float64
}

func (r *run) takeCensus() {
	var c census
	for _, pod := range r.Pods {
		if r.AwaitsNode(pod) {
			c.pending++
		}
	}
	for _, g := range r.Groups {
		for _, m := range g.Machines {
			if m.Booting() {
				c.booting++
			}
			if m.Booting() || m.Registered {
				c.targetSize++
				c.hourly += g.Price
			}
		}
	}
	if !r.priced() {
		c.hourly = 0
	}
	if r.census = c; r.scaler != nil {
		r.scaler.count()
	}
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

func (r *run) newScore() score {
	return score{
		sampleEvery: (r.options.Duration / maxSamples).Truncate(tick) + tick,
		replicas:    trend{last: int(r.scaler.target.Replicas)}, nodes: trend{last: r.census.targetSize},
	}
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

func (r *run) record() {
	s, run, c, elapsed := &r.score, &r.score.run, r.census, r.elapsed
	replicas, machines := int(r.scaler.target.Replicas), len(r.Nodes)+c.booting
	r.recordCapacity()
	run.NodeHours += float64(machines) * tick.Hours()
	run.Cost += c.hourly * tick.Hours()
	run.PendingPodSeconds += float64(c.pending) * tick.Seconds()
	run.Evictions = r.Evictions
	s.replicas.observe(replicas)
	s.nodes.observe(c.targetSize)
	run.ReplicaReversals, run.NodeReversals = s.replicas.reversals, s.nodes.reversals
	run.PeakReplicas, run.PeakNodes, run.UnplacedPods = max(run.PeakReplicas, replicas), max(run.PeakNodes, machines), c.pending
	last := elapsed+tick >= r.options.Duration
	if last {
		run.NodeHours, run.Cost = math.Round(run.NodeHours*1e4)/1e4, math.Round(run.Cost*1e4)/1e4
	}
	if last || elapsed%s.sampleEvery == 0 {
		run.Samples = append(run.Samples, plan.ReplaySample{
			At: plan.Duration(elapsed), Load: r.load.trace.At(elapsed), Replicas: replicas, ReadyReplicas: r.scaler.ready,
			PendingPods: c.pending, Nodes: len(r.Nodes), ArrivingNodes: c.booting,
		})
	}
}

// recordCapacity forgives an overload within the autoscaler's tolerance once
// all its replicas are ready, since it will do no more about that.
func (r *run) recordCapacity() {
	s, c, a := &r.score, r.scaler, r.load.autoscaler
	margin := 1 + 1e-9
	if c.ready >= int(c.target.Replicas) {
		tolerance := r.config.Demand.HPA.Tolerance
		if b := a.Spec.Behavior; b != nil && b.ScaleUp != nil && b.ScaleUp.Tolerance != nil {
			tolerance = new(*b.ScaleUp.Tolerance).AsApproximateFloat64()
		}
		// The autoscaler rounds utilization down to a whole percent.
		if target := r.load.spec().Target().AverageUtilization; target != nil {
			tolerance += 1 / float64(*target)
		}
		margin += tolerance
	}
	work := r.load.work(r.elapsed)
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
