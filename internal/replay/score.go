package replay

import (
	"cmp"
	"math"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/predict"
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
	r.census = c
	for _, s := range r.scalers {
		s.count()
	}
}

// score adds up a run, one tick at a time.
type score struct {
	run   plan.ReplayRun
	nodes trend
}

// tally adds up one workload's part.
type tally struct {
	plan.ReplayWorkload
	replicas trend
	// waiting is the present stretch under capacity.
	waiting time.Duration
	// overMax is how long the load called for more than maxReplicas, and peakNeed for how many at most.
	overMax  time.Duration
	peakNeed float64
}

// startScore forgets all that came before, but for the samples.
func (r *run) startScore() {
	r.takeCensus()
	r.score, r.Evictions = score{run: plan.ReplayRun{Samples: r.score.run.Samples}, nodes: trend{last: r.census.targetSize}}, 0
	for _, s := range r.scalers {
		s.tally = tally{replicas: trend{last: int(s.target.Replicas)}}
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
	run, c := &r.score.run, r.census
	now := plan.ReplaySample{At: plan.Duration(r.elapsed), PendingPods: c.pending, PredictedPods: r.predicted, Nodes: len(r.Nodes), ArrivingNodes: c.booting}
	var under, saturated bool
	for _, s := range r.scalers {
		u, sat := s.record()
		under, saturated = under || u, saturated || sat
		now.Load, now.Replicas, now.ReadyReplicas = now.Load+s.load, now.Replicas+int(s.target.Replicas), now.ReadyReplicas+s.ready
	}
	if under {
		run.TimeUnderCapacity += plan.Duration(tick)
	}
	if saturated {
		run.TimeSaturated += plan.Duration(tick)
	}
	machines := now.Nodes + c.booting
	run.NodeHours += float64(machines) * tick.Hours()
	run.Cost += c.hourly * tick.Hours()
	run.PendingPodSeconds += float64(c.pending) * tick.Seconds()
	run.PredictedPodSeconds += float64(r.predicted) * tick.Seconds()
	r.score.nodes.observe(c.targetSize)
	run.PeakReplicas, run.PeakNodes = max(run.PeakReplicas, now.Replicas), max(run.PeakNodes, machines)
	if every := (r.options.Duration / maxSamples).Truncate(tick) + tick; r.elapsed%every == 0 || r.elapsed+tick >= r.options.Duration {
		run.Samples = append(run.Samples, now)
	}
}

func (r *run) result() plan.ReplayRun {
	run := r.score.run
	run.NodeHours, run.Cost = math.Round(run.NodeHours*1e4)/1e4, math.Round(run.Cost*1e4)/1e4
	run.Evictions, run.NodeReversals, run.UnplacedPods = r.Evictions, r.score.nodes.reversals, r.census.pending
	for _, s := range r.scalers {
		run.TimeUntilReady = max(run.TimeUntilReady, s.tally.TimeUntilReady)
		run.ReplicaReversals += s.tally.replicas.reversals
		if s.tally.Workload = s.object(); len(r.scalers) > 1 {
			run.Workloads = append(run.Workloads, s.tally.ReplayWorkload)
		}
	}
	return run
}

// record does not count an overload within the autoscaler's tolerance once
// all its replicas are ready, since it will do no more about that.
func (s *scaler) record() (under, saturated bool) {
	const exact = 1 + 1e-9
	t, a, margin := &s.tally, s.current, exact
	if s.ready >= int(s.target.Replicas) {
		margin += predict.Tolerance(a, s.r.tandem.Planner.Demand.HPA)
		// The autoscaler rounds utilization down to a whole percent.
		if target := a.Spec.Metrics[s.metric].Target().AverageUtilization; target != nil {
			margin += 1 / float64(*target)
		}
	}
	under, saturated = s.work() > s.capacity*margin, s.Capacity > 0 && s.load > s.saturation*exact
	atMax := s.ready >= int(a.Spec.MaxReplicas)
	if under {
		t.TimeUnderCapacity += plan.Duration(tick)
	}
	if saturated {
		t.TimeSaturated += plan.Duration(tick)
	}
	if t.waiting += tick; !under || atMax {
		t.waiting = 0
	}
	if under && atMax {
		t.overMax += tick
		t.peakNeed = max(t.peakNeed, math.Ceil(s.work()/s.capacity*float64(s.ready)))
	}
	t.replicas.observe(int(s.target.Replicas))
	t.TimeUntilReady, t.PeakReplicas = max(t.TimeUntilReady, plan.Duration(t.waiting)), max(t.PeakReplicas, int(s.target.Replicas))
	return under, saturated
}
