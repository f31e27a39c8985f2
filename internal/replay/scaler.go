package replay

import (
	"cmp"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/predict"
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
	// capacity is the work that the ready pods carry at the metric's target, and saturation the load that is all they can take.
	capacity, saturation float64
	// load is the trace's at this moment.
	load  float64
	tally tally

	// The last sync that was worked out saw synced and syncedWork, and gave decision.
	synced     hpa.Input
	syncedWork float64
	decision   hpa.Decision
	// skippedAt is the last sync since then, and zero if there was none.
	skippedAt time.Time
	// outlook is the count that the metrics asked for in the last loop, where that bears on a plan.
	outlook int32
	// plannedWork is the work in the last loop, for a controller that learns from every change of it.
	plannedWork float64
}

// newScaler gives the autoscaler no past. One that may rest at zero and starts there is taken to have gone there itself.
func (r *run) newScaler(load *loadModel) (*scaler, error) {
	a, err := r.variant.autoscalerOf(load)
	if err != nil {
		return nil, err
	}
	s := &scaler{loadModel: load, r: r, period: max(r.tandem.Planner.Demand.HPA.Period(a).Round(tick), tick), current: a}
	s.count()
	if a.Status = (hpa.Status{}); s.target.Replicas == 0 && a.MinReplicas() == 0 {
		a.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionTrue}}
	}
	return s, nil
}

// count follows a change in the world.
func (s *scaler) count() {
	state := s.r.State
	state.Autoscalers = []*hpa.Autoscaler{s.current}
	target := cluster.NewIndex(&state).Targets()[0]
	if target.Replicas == s.target.Replicas && slices.Equal(target.Pods, s.target.Pods) {
		return
	}
	s.target, s.changedAt, s.ready, s.capacity, s.saturation = target, s.r.now, 0, 0, 0
	for _, pod := range target.Pods {
		if s.serves(pod) {
			s.ready++
			s.capacity += cmp.Or(predict.Unit(s.current, s.current.Spec.Metrics[s.metric], target.Template, &pod.Spec)/s.atTarget, 1)
			s.saturation += s.saturatesAt(pod)
		}
	}
}

// work is the load in replicas of the size and the target at the start.
func (s *scaler) work() float64 { return s.load / s.PerReplica }

func (s *scaler) serves(pod *corev1.Pod) bool { return world.IsReady(pod) && s.owns(pod) }

// unchanged reports whether the autoscaler would read what it read at its last sync.
// A pod's cpu is distrusted for one window after it turns ready.
func (s *scaler) unchanged() bool {
	return s.work() == s.syncedWork && s.synced.Now.Sub(s.changedAt) >= sampleWindow
}

func (s *scaler) input() hpa.Input {
	in := hpa.Input{Now: s.r.now, Autoscaler: s.current, Target: s.target, Readings: s.synced.Readings}
	if !s.unchanged() {
		in.Readings = s.readings(s.work(), s.target.Pods)
	}
	return in
}

// sync runs the autoscaler if it is due. Of a row of syncs that would all leave the replicas
// alone, only the first and the last are worked out, since a window looks at no other.
func (s *scaler) sync() {
	r, config := s.r, s.r.tandem.Planner.Demand.HPA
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
	s.synced, s.syncedWork, s.decision, s.history = in, s.work(), d, history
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
		_, s.history = hpa.Decide(s.synced, s.history, s.r.tandem.Planner.Demand.HPA)
	}
}

// hasNews reports whether the metrics could make this loop's plan differ from the last one's.
func (s *scaler) hasNews() bool {
	config := s.r.tandem.Planner
	if config.Demand.HPA.Mode == hpa.ModeOff && s.current.Native() {
		return false
	}
	if config.Demand.Predict.Learns() {
		news := s.plannedWork != s.work() || s.decision.Recommended > s.target.Replicas
		s.plannedWork = s.work()
		return news
	}
	d := s.decision
	if s.work() != s.syncedWork {
		d, _ = hpa.Decide(s.input(), s.history, config.Demand.HPA)
	}
	before := s.outlook
	if s.outlook = d.Recommended; !config.Shrink.SetDeletionCosts {
		s.outlook = max(d.Recommended, s.target.Replicas)
	}
	// While the replicas rise, the forecast moves with the clock. Pods that have just changed may count differently.
	return s.outlook != before || s.outlook > s.target.Replicas || s.synced.Now.Sub(s.changedAt) < sampleWindow && s.work() > s.capacity
}
