package controller

import (
	"context"
	"slices"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
)

// longestRest bounds the lateness of a wait that no plan or operation shows.
const longestRest = 10 * time.Minute

// Stepper is a leader whose caller keeps the time. It runs the same loop as Run,
// with nothing beside it: no Lease, saved memory, status or events.
type Stepper struct {
	term *term
	pace pacer
	// drainsDue is zero while no drain is under way.
	drainsDue time.Time
	// steering is set while nodes are reserved.
	steering bool
}

// Turn is what one loop came to.
type Turn struct {
	Plan *plan.Plan
	// Next is the wait until the next loop, if nothing wakes it sooner.
	Next time.Duration
	// Until RestsUntil, further loops would do nothing unless the cluster, the cloud or a metric changed.
	RestsUntil time.Time
}

// NewStepper returns a Stepper on the clock deps.Now. It may act until ctx ends.
func NewStepper(ctx context.Context, options Options, deps Dependencies) (*Stepper, error) {
	options.MemoryConfigMap, options.WriteStatus, options.Routes.Address, options.Leader.Enabled = "", false, "", false
	options.History = HistoryOptions{}
	// What it does must not depend on the speed of the machine.
	options.PlanningBudget, options.MaxSoftTaintTime, options.CloudTimeout = 0, time.Hour, time.Hour
	deps.Events, deps.Monotonic = &telemetry.Events{}, deps.Now
	c, err := New(options, deps)
	if err != nil {
		return nil, err
	}
	s := &Stepper{term: c.newTerm(ctx), pace: pacer{Interval: options.ScanInterval}}
	s.term.drainer.Inline, s.term.steerer.Inline, s.term.steerer.Interval = true, true, time.Second
	return s, s.term.recall(ctx)
}

// Step runs one loop. Call Advance after it.
func (s *Stepper) Step(ctx context.Context) (Turn, error) {
	t := s.term
	urgency, err := t.once(ctx)
	if err != nil {
		return Turn{}, err
	}
	latest := <-t.writers.hints
	t.writers.writeHints(ctx, latest)
	t.writers.answerRequests(ctx, latest)
	s.drainsDue, s.steering = t.Now(), s.steering || len(latest.plan.Reservations) > 0
	turn := Turn{Plan: latest.plan, Next: s.pace.delay(urgency)}
	if urgency == Idle {
		turn.RestsUntil = restsUntil(latest.plan, t.memory.Operations)
	}
	// Predictions and schedules go by the minute.
	scheduled := func(a *hpa.Autoscaler) bool { return a.Annotations[demand.ScheduleAnnotation] != "" }
	if next := t.Now().Truncate(time.Minute).Add(time.Minute); next.Before(turn.RestsUntil) &&
		(t.options.Planner.Demand.Predict.Learns() || slices.ContainsFunc(t.state.Autoscalers, scheduled)) {
		turn.RestsUntil = next
	}
	return turn, nil
}

// Advance does the work beside the loop that is due. It reports whether that calls
// for a loop, as the end of a removal or a new reserved node does.
func (s *Stepper) Advance(ctx context.Context) (loopDue bool) {
	if s.steering {
		s.steering = s.term.steerer.Advance(ctx)
	}
	if !s.drainsDue.IsZero() && !s.term.Now().Before(s.drainsDue) {
		s.drainsDue = s.term.drainer.Advance(ctx)
	}
	select {
	case <-s.term.newNodes:
		return true
	case <-s.term.drainer.Done():
		return true
	default:
		return false
	}
}

// restsUntil is when the first of a plan's waits ends. Whatever else goes by the clock allows no rest.
func restsUntil(p *plan.Plan, operations operation.Set) time.Time {
	rest := longestRest
	wait := func(until time.Time) { rest = min(rest, until.Sub(p.Time)) }
	for _, r := range p.Replacements {
		rest = min(rest, time.Duration(r.After))
	}
	for _, down := range p.ScaleDowns {
		rest = min(rest, time.Duration(down.After))
	}
	for _, group := range p.NodeGroups {
		for _, arrival := range group.Arriving {
			wait(arrival.Deadline)
		}
		if group.Backoff != nil {
			wait(group.Backoff.Until)
		}
	}
	for _, gang := range p.Gangs {
		if !gang.Until.IsZero() {
			wait(gang.Until)
		}
	}
	for _, kept := range p.KeptNodes {
		if slices.ContainsFunc(kept.Reasons, func(r plan.Reason) bool { return r.Check == plan.CheckRecentFailure }) {
			rest = 0
		}
	}
	for _, o := range operations.Open {
		booting := o.Kind == operation.Order && o.Phase == operation.Launching &&
			!slices.ContainsFunc(o.Nodes, func(node operation.Node) bool { return node.Name != "" })
		if !booting {
			rest = 0
		}
	}
	return p.Time.Add(rest)
}
