package replay

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/world"
)

// scaler stands for whichever controller drives the loaded autoscaler, alike in every run.
type scaler struct {
	*loadModel
	r       *run
	period  time.Duration
	history hpa.History

	// current has the latest status.
	current *hpa.Autoscaler
	// target is the workload as of the last census. Its pods last changed at changedAt.
	target    hpa.Target
	changedAt time.Time
	ready     int
	// capacity is the work that the ready pods carry at the metric's target.
	capacity float64

	// The last sync that was worked out saw synced and syncedWork, and gave decision.
	synced     hpa.Input
	syncedWork float64
	decision   hpa.Decision
	// skippedAt is the last sync since then, and zero if there was none.
	skippedAt time.Time
	// outlook is the count that the metrics asked for in the last loop, where that bears on a plan.
	outlook int32
}

func (r *run) newScaler() *scaler {
	s := &scaler{loadModel: r.load, r: r, period: r.config.Demand.HPA.Period(r.load.autoscaler).Round(tick), current: r.load.autoscaler}
	s.count()
	s.current = s.startingAutoscaler(s.target.Replicas)
	return s
}

// count follows a change in the world.
func (s *scaler) count() {
	state := s.r.State
	state.Autoscalers = []*hpa.Autoscaler{s.current}
	target := cluster.NewIndex(&state).Targets()[0]
	if target.Replicas == s.target.Replicas && slices.Equal(target.Pods, s.target.Pods) {
		return
	}
	s.target, s.changedAt, s.ready, s.capacity = target, s.r.now, 0, 0
	for _, pod := range target.Pods {
		if s.serves(pod) {
			s.ready++
			s.capacity += s.carries(pod)
		}
	}
}

func (s *scaler) serves(pod *corev1.Pod) bool { return world.IsReady(pod) && s.owns(pod) }

// unchanged reports whether the autoscaler would read what it read at its last sync.
// A pod's cpu is distrusted for one window after it turns ready.
func (s *scaler) unchanged() bool {
	return s.work(s.r.elapsed) == s.syncedWork && s.synced.Now.Sub(s.changedAt) >= sampleWindow
}

func (s *scaler) input() hpa.Input {
	in := hpa.Input{Now: s.r.now, Autoscaler: s.current, Target: s.target, Readings: s.synced.Readings}
	if !s.unchanged() {
		in.Readings = s.readings(s.r.elapsed, s.target.Pods)
	}
	return in
}

// sync runs the autoscaler if it is due. Of a row of syncs that would all leave the replicas
// alone, only the first and the last are worked out, since a window looks at no other.
func (s *scaler) sync() {
	r, config := s.r, s.r.config.Demand.HPA
	if r.elapsed%s.period != 0 {
		return
	}
	if d := s.decision; d.Recommended == d.Current && d.Desired == d.Current && s.unchanged() && !r.options.everyLoop {
		s.skippedAt = r.now
		return
	}
	s.catchUp()
	in := s.input()
	d, history := hpa.Decide(in, s.history, config)
	s.synced, s.syncedWork, s.decision, s.history = in, s.work(r.elapsed), d, history
	s.current = world.With(s.current, func(a *hpa.Autoscaler) { a.Status, _ = d.Outcome(nil) })
	if d.Desired != d.Current {
		target := s.current.Spec.ScaleTargetRef
		r.SetReplicas(s.current.Namespace, target.Kind, target.Name, d.Desired)
		s.history = history.Scaled(d.Current, d.Desired, r.now)
	}
}

// catchUp puts the last skipped sync into the history.
func (s *scaler) catchUp() {
	if !s.skippedAt.IsZero() {
		s.synced.Now, s.skippedAt = s.skippedAt, time.Time{}
		_, s.history = hpa.Decide(s.synced, s.history, s.r.config.Demand.HPA)
	}
}

// hasNews reports whether the metrics could make this loop's plan differ from the last one's.
func (s *scaler) hasNews() bool {
	config := s.r.tandem.Planner
	if config.Demand.HPA.Mode == hpa.ModeOff && s.current.Native() {
		return false
	}
	d := s.decision
	if s.work(s.r.elapsed) != s.syncedWork {
		d, _ = hpa.Decide(s.input(), s.history, config.Demand.HPA)
	}
	before := s.outlook
	if s.outlook = d.Recommended; !config.Shrink.SetDeletionCosts {
		s.outlook = max(d.Recommended, s.target.Replicas)
	}
	// While the replicas climb, the forecast moves with the clock. Pods that have just changed may count differently.
	return s.outlook != before || s.outlook > s.target.Replicas || s.synced.Now.Sub(s.changedAt) < sampleWindow && s.work(s.r.elapsed) > s.capacity
}
