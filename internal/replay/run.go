package replay

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/world"
)

const (
	tick = time.Second
	// longestWarmUp ends the wait for an input that never comes to rest.
	longestWarmUp = time.Hour
	// updaterPeriod is how often the VPA's recommender and updater run.
	updaterPeriod = time.Minute
)

// run is one playing of the trace: a world, the autoscalers in it, and Tandem's controller on it.
type run struct {
	*setting
	*world.World
	variant Variant
	tandem  controller.Options
	now     time.Time
	// elapsed is the time in the trace.
	elapsed time.Duration

	stepper *controller.Stepper
	// last is the latest turn that was not skipped, and plannedAt the world's revision that it saw.
	last      controller.Turn
	plannedAt int
	nextLoop  time.Time
	// steppedAt is the world's revision after its last step, and nextChange when it next changes by itself.
	steppedAt  int
	nextChange time.Time

	// scalers is empty during the warm-up.
	scalers []*scaler
	// followers are the events whose VPA follows usage, and outages those that are yet to end.
	followers, outages []Event

	// predicted counts the pods that the last plan has room for, although nothing asks for them.
	predicted int
	census    census
	score     score
	played    []plan.ReplayEvent
	findings  map[findingKey]plan.Finding
}

type findingKey struct {
	code   plan.FindingCode
	object string
}

func (s *setting) newRun(variant Variant) *run {
	r := &run{setting: s, variant: variant, tandem: variant.tandem, now: s.start.Add(-longestWarmUp), played: []plan.ReplayEvent{}, findings: map[findingKey]plan.Finding{}}
	r.World = s.newWorld(variant, func() time.Time { return r.now })
	return r
}

func (r *run) play(ctx context.Context) error {
	if err := r.warmUp(ctx); err != nil {
		return err
	}
	for _, load := range r.loads {
		s, err := r.newScaler(load)
		if err != nil {
			return err
		}
		r.scalers = append(r.scalers, s)
	}
	if err := r.startController(ctx, r.tandem); err != nil {
		return err
	}
	for ; r.elapsed < r.options.Duration; r.elapsed, r.now = r.elapsed+tick, r.now.Add(tick) {
		if r.elapsed == r.options.ScoreFrom {
			r.startScore()
		}
		for _, s := range r.scalers {
			s.load = s.Trace.At(r.elapsed)
		}
		r.playEvents()
		if r.elapsed%updaterPeriod == 0 {
			r.followUsage()
			if err := r.resizePods(); err != nil {
				return err
			}
		}
		if err := r.stepWorld(); err != nil {
			return err
		}
		for _, s := range r.scalers {
			s.sync()
		}
		if err := r.stepController(ctx); err != nil {
			return err
		}
		r.record()
	}
	return nil
}

// warmUp gives the input's own pods their nodes, unscored and with replicas held,
// so that manifests alone start as a running cluster.
func (r *run) warmUp(ctx context.Context) error {
	growOnly := r.tandem
	growOnly.Planner.Shrink.Enabled = false
	if err := r.startController(ctx, growOnly); err != nil {
		return err
	}
	for began := r.now; r.now.Sub(began) < longestWarmUp; r.now = r.now.Add(tick) {
		planned := r.last.Plan
		if err := r.stepController(ctx); err != nil {
			return err
		}
		hopeless := r.last.Plan != planned && len(r.last.Plan.ScaleUps) == 0 && r.now.Sub(began) >= r.tandem.Planner.Demand.NewPodScaleUpDelay
		if r.nextChange.IsZero() && (r.census.pending == 0 || hopeless) {
			break
		}
	}
	r.now = r.start
	// This ends the start-up of the pods, during which an autoscaler distrusts their cpu.
	for _, pod := range r.PodsWhere(world.IsReady) {
		r.PutPod(world.With(pod, func(p *corev1.Pod) { p.Status = world.LongReady(p.Status, r.now) }))
	}
	return nil
}

func (r *run) startController(ctx context.Context, options controller.Options) (err error) {
	r.last, r.nextLoop = controller.Turn{}, r.now
	r.stepper, err = controller.NewStepper(ctx, options, controller.Dependencies{
		Client: world.NewClient(r.World, r.Direct), Provider: world.NewProvider(r.World, r.Direct),
		Requests: world.NewRequests(r.World, r.Direct),
		Source:   surroundings{r}, Replicas: surroundings{r}, Now: r.Clock,
	})
	return err
}

func (r *run) stepWorld() error {
	if r.Revision == r.steppedAt && (r.nextChange.IsZero() || r.now.Before(r.nextChange)) {
		return nil
	}
	newDemand, err := r.Step()
	r.steppedAt, r.nextChange = r.Revision, r.NextChange()
	r.takeCensus()
	if newDemand {
		r.nextLoop = world.Earliest(r.nextLoop, r.now.Add(r.tandem.BatchPause))
	}
	return err
}

// stepController runs the loop if it is due, and then the work beside it.
func (r *run) stepController(ctx context.Context) error {
	if err := r.stepWorld(); err != nil {
		return err
	}
	if !r.now.Before(r.nextLoop) {
		if err := r.loop(ctx); err != nil {
			return err
		}
	}
	if ended := r.stepper.Advance(ctx); ended {
		r.nextLoop, r.last.RestsUntil = world.Earliest(r.nextLoop, r.now.Add(tick)), r.now
	}
	return r.stepWorld()
}

func (r *run) loop(ctx context.Context) (err error) {
	news := false
	for _, s := range r.scalers {
		news = s.hasNews() || news
	}
	if !news && !r.options.everyLoop && r.Revision == r.plannedAt && r.now.Before(r.last.RestsUntil) {
		r.nextLoop = r.now.Add(r.last.Next)
		return ctx.Err()
	}
	r.plannedAt = r.Revision
	if r.last, err = r.stepper.Step(ctx); err != nil {
		return err
	}
	r.nextLoop, r.predicted = r.now.Add(r.last.Next), 0
	for _, prediction := range r.last.Plan.Predictions {
		r.predicted += prediction.Pods
	}
	if r.tandem.Planner.Demand.NewPodScaleUpDelay > 0 && r.census.pending > 0 {
		// No plan shows the pods that are too young to count.
		r.last.RestsUntil = r.now
	}
	for _, finding := range r.last.Plan.Findings {
		// The metrics are the replay's own, and missing only while no pod is ready.
		if key := (findingKey{finding.Code, finding.Object}); r.findings[key].Code == "" && finding.Code != plan.MetricUnavailable {
			r.findings[key] = finding
		}
	}
	return nil
}

// surroundings are the controller's Source and Replicas in a run.
type surroundings struct{ r *run }

func (surroundings) Start(context.Context) error { return nil }
func (surroundings) Wake() <-chan struct{}       { return nil }
func (surroundings) Restore(hpa.Histories)       {}
func (surroundings) Run(context.Context)         {}

func (s surroundings) Cached() *cluster.State { return s.r.Objects() }

func (s surroundings) State(context.Context) (*cluster.State, error) {
	state := s.r.Objects()
	state.NodeGroups = s.r.Observe()
	state.Readings = make(map[string]hpa.Readings, len(s.r.scalers))
	for _, scaler := range s.r.scalers {
		world.Put(&state.Autoscalers, scaler.current)
		state.Readings[scaler.current.Key()] = scaler.input().Readings
	}
	return state, nil
}

// Histories gives the planner the autoscalers' own past, which it would have followed in the loops that are skipped.
func (s surroundings) Histories() hpa.Histories {
	histories := hpa.Histories{}
	for _, scaler := range s.r.scalers {
		histories[scaler.current.Key()] = scaler.history
	}
	return histories
}

func (s *setting) newWorld(variant Variant, clock func() time.Time) *world.World {
	podStart := ptr.Deref(variant.podStartTime, s.options.PodStartTime)
	w := world.New(s.initial, world.Settings{
		Name: revision, Clock: clock, Admission: s.config.Demand, Scheduler: s.config.Scheduler,
		PodTimes: func(pod *corev1.Pod) (start, stop time.Duration) {
			return podStart, min(s.options.PodStopTime, time.Duration(world.GraceOf(pod))*time.Second)
		},
	})
	if s.config.Grow.Steer {
		// Nothing else depends on the moment between a node's registration and its readiness.
		w.JoinTime = 5 * time.Second
	}
	for _, seen := range s.initial.NodeGroups {
		assessed := s.groups.Group(seen.ID)
		g := &world.Group{
			Name: seen.ID, Min: seen.MinSize, Max: seen.MaxSize, Price: -1, BootTime: assessed.BootTime,
			Declared: seen.Template, Templates: assessed.Templates, Options: seen.Options, Notices: seen.Notices,
		}
		if variant.bootTime > 0 {
			g.BootTime, g.Options.BootTime = variant.bootTime, &metav1.Duration{Duration: variant.bootTime}
		}
		if seen.HourlyPrice != nil {
			g.Price = *seen.HourlyPrice
		}
		w.PutGroup(g, slices.DeleteFunc(slices.Clone(seen.Members), func(name string) bool { return w.Node(name) == nil })...)
		for range seen.TargetSize - g.Target() {
			g.Launch()
		}
		// A node that is still arriving boots anew.
		for _, arrival := range assessed.Arriving {
			if node := w.Node(arrival.Node.Name); node != nil {
				w.LoseNode(node)
			}
		}
	}
	createUnbornPods(w)
	return w
}
