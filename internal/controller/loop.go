package controller

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

// loop reads and plans, over and over. A leader and a shadow differ only in what they do with the plans.
type loop struct {
	*Controller
	// store is nil if no memory is kept.
	store *memory.Store
	// memory belongs to the loop's goroutine. It is the zero value until recalled.
	memory   planner.Memory
	recalled bool
	// loads is nil unless load is learned.
	loads *loadKeeper
	clock loopClock
	// latest is the last plan. Only a shadow has a tally.
	latest *plan.Plan
	tally  *plan.Tally
	// newNodes signals a node that is held until a plan has seen it. A shadow has none.
	newNodes <-chan struct{}
	// unsteered is set while steering lacks its rights.
	unsteered bool
	// background holds the goroutines that end with the loop's context.
	background sync.WaitGroup
}

// pass is one turn of a loop. It says how soon the next is wanted.
type pass func(context.Context) (Urgency, error)

func (c *Controller) newLoop() *loop {
	l := &loop{Controller: c, clock: loopClock{monotonic: c.Monotonic}}
	if name := c.options.MemoryConfigMap; name != "" {
		l.store = memory.NewStore(c.Client.CoreV1().ConfigMaps(c.options.Namespace), name)
	}
	return l
}

// repeat runs passes until ctx ends. A signal on nudge brings the next one forward.
func (l *loop) repeat(ctx context.Context, nudge <-chan struct{}, once pass) {
	pace := pacer{
		Interval: l.options.ScanInterval, Nudge: nudge, NewNodes: l.newNodes,
		Wake: l.Source.Wake(), Pause: l.options.BatchPause, MaxPause: l.options.MaxBatchPause,
	}
	for pace.Wait(ctx, l.turn(ctx, once)) {
	}
}

func (l *loop) turn(ctx context.Context, once pass) (urgency Urgency) {
	// One object that the planner chokes on must not stop the drains and the replicas too.
	defer l.survive(ctx)
	defer l.metrics.Time(telemetry.Main)()
	l.routes.LoopBegan()

	err := l.recall(ctx)
	if err == nil {
		urgency, err = once(ctx)
		l.publish()
	}
	switch {
	case err == nil:
		l.routes.LoopSucceeded()
		l.metrics.Active(telemetry.MainSuccessful)
	case ctx.Err() == nil:
		klog.FromContext(ctx).Error(err, "A loop failed, and did not act")
		l.metrics.Error(faultOf(err))
		return Prompt
	}
	return urgency
}

// survive, when deferred, logs a panic instead of dying of it.
func (l *loop) survive(ctx context.Context) {
	if cause := recover(); cause != nil {
		klog.FromContext(ctx).Error(fmt.Errorf("panic: %v", cause), "Recovered from a panic; please report it", "stack", string(debug.Stack()))
		l.metrics.Error(telemetry.InternalError)
	}
}

func faultOf(err error) telemetry.Fault {
	if apierrors.ReasonForError(err) != "" {
		return telemetry.APIError
	}
	return telemetry.CloudError
}

// recall loads the memory, once, and then starts the replicas driver from it.
// Nothing is done before: without the memory, an open order would be placed again.
func (l *loop) recall(ctx context.Context) (err error) {
	if l.recalled {
		return nil
	}
	if l.store != nil {
		if l.memory, err = l.store.Load(ctx); err != nil {
			return fmt.Errorf("loading the memory: %w", err)
		}
	}
	l.recalled, l.loads = true, l.newLoadKeeper(ctx)
	if l.Replicas != nil {
		l.Replicas.Restore(l.memory.Autoscalers)
		l.background.Go(func() { l.Replicas.Run(ctx) })
	}
	return nil
}

// takeHistories brings the memory up to date with the driver, which alone knows what it wrote.
func (l *loop) takeHistories() {
	if l.Replicas == nil {
		return
	}
	if driven := l.Replicas.Histories(); len(driven) > 0 {
		merged := make(hpa.Histories, len(l.memory.Autoscalers))
		maps.Copy(merged, l.memory.Autoscalers)
		maps.Copy(merged, driven)
		l.memory.Autoscalers = merged
	}
}

// readTimeout keeps a provider that hangs from stalling the loop until the liveness probe ends it.
const readTimeout = 2 * time.Minute

func (l *loop) read(ctx context.Context) (*cluster.State, error) {
	defer l.metrics.Time(telemetry.ReadState)()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	state, err := l.Source.State(ctx)
	if err != nil {
		return nil, err
	}
	if l.clock.read.IsZero() {
		l.record(planner.Inherited{At: state.Now})
	}
	if jump := l.clock.set(state.Now); jump != 0 {
		klog.FromContext(ctx).Info("The clock jumped; waits and deadlines go by the time that has elapsed", "by", jump.Round(time.Second))
		l.record(planner.ClockJumped{By: jump})
	}
	return state, nil
}

func (l *loop) record(outcome planner.Outcome) {
	l.memory = planner.Record(l.memory, outcome, l.options.Planner)
}

func (l *loop) decide(ctx context.Context, state *cluster.State) *plan.Plan {
	defer l.metrics.Time(telemetry.Decide)()
	l.metrics.Active(telemetry.Autoscaling)
	config := l.budgeted(ctx)
	config.Grow.Steer = config.Grow.Steer && !l.unsteered
	l.takeHistories()
	l.memory.Demand.Loads = l.loads.before(l.memory.Demand.Loads)
	decision, err := l.Expander.Decide(ctx, state, l.memory, config)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Planning without the gRPC expander")
	}
	p := decision.Plan
	l.memory = decision.Memory
	if config.OutOfTime() && ctx.Err() == nil {
		klog.FromContext(ctx).Info("Planning ran out of time; acting on the part that is planned", "planningBudget", l.options.PlanningBudget)
		l.metrics.BudgetExceeded()
	}
	l.loads.after(state, p, l.memory.Demand.Loads)
	l.metrics.Observe(state, p)
	l.latest = p
	return p
}

// budgeted returns the planner's settings, with a budget that starts now.
func (l *loop) budgeted(ctx context.Context) planner.Config {
	config, began, budget := l.options.Planner, time.Now(), l.options.PlanningBudget
	config.OutOfTime = func() bool { return budget > 0 && time.Since(began) > budget || ctx.Err() != nil }
	return config
}
