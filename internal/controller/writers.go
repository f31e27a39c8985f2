package controller

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

// writers make the writes that follow every plan. Each has a goroutine that works on
// the newest plan only, so a slow API server costs the loop nothing.
type writers struct {
	loop *loop
	// status is nil if none is published.
	status *telemetry.StatusWriter
	costs  drain.DeletionCosts

	saves    latest[save]
	answers  latest[hint]
	statuses latest[*plan.Plan]
	hints    latest[hint]
	customs  latest[hint]
}

type save struct {
	memory planner.Memory
	result chan error
}

// hint is a plan whose soft taints and deletion costs are to be written.
type hint struct {
	state *cluster.State
	plan  *plan.Plan
}

func newWriters(l *loop) *writers {
	w := &writers{loop: l, saves: newLatest[save](), statuses: newLatest[*plan.Plan](), hints: newLatest[hint](), customs: newLatest[hint]()}
	w.costs.Client, w.answers = l.Client, newLatest[hint]()
	if l.options.WriteStatus {
		w.status = telemetry.NewStatusWriter(l.Client.CoreV1().ConfigMaps(l.options.Namespace), l.options.StatusConfigMap)
	}
	return w
}

func (w *writers) start(ctx context.Context) {
	l := w.loop
	l.background.Go(func() {
		w.saves.Each(ctx, func(s save) { s.result <- w.writeMemory(ctx, s.memory) })
	})
	l.background.Go(func() { w.hints.Each(ctx, func(h hint) { w.writeHints(ctx, h) }) })
	l.background.Go(func() { w.answers.Each(ctx, func(h hint) { w.answerRequests(ctx, h) }) })
	if l.Dynamic != nil {
		l.background.Go(func() { w.customs.Each(ctx, func(h hint) { w.writeCustomStatuses(ctx, h) }) })
	}
	if w.status != nil {
		l.background.Go(func() {
			w.check(ctx, "write the status", w.status.Initializing(ctx, l.Now()))
			w.statuses.Each(ctx, func(p *plan.Plan) { w.check(ctx, "write the status", w.status.Running(ctx, p)) })
		})
	}
}

func (w *writers) writeHints(ctx context.Context, h hint) {
	l := w.loop
	defer l.survive(ctx)
	stop := l.metrics.Time(telemetry.SoftTaint)
	drain.SoftTaints{Client: l.Client, MaxCount: l.options.MaxSoftTaints, MaxTime: l.options.MaxSoftTaintTime}.Sync(ctx, h.state, h.plan)
	stop()
	if l.options.Planner.Shrink.SetDeletionCosts {
		w.costs.Sync(ctx, h.state, h.plan.DeletionCosts)
	}
}

func (w *writers) put(state *cluster.State, p *plan.Plan) {
	w.statuses.Put(p)
	w.answers.Put(hint{state, p})
	w.hints.Put(hint{state, p})
	w.customs.Put(hint{state, p})
}

func (w *writers) save(m planner.Memory) <-chan error {
	result := make(chan error, 1)
	w.saves.Put(save{m, result})
	return result
}

// writeMemory logs a failure, and returns it unless no memory is to be kept.
func (w *writers) writeMemory(ctx context.Context, m planner.Memory) error {
	if w.loop.store == nil {
		return nil
	}
	size, err := w.loop.store.Save(ctx, m)
	w.loop.metrics.Memory(err == nil, size)
	if errors.Is(err, memory.ErrNoRights) {
		return nil
	}
	w.check(ctx, "save the memory", err)
	return err
}

func (w *writers) deleteStatus(ctx context.Context) {
	if w.status != nil {
		w.check(ctx, "delete the status", w.status.Delete(ctx))
	}
}

func (w *writers) check(ctx context.Context, what string, err error) {
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not "+what)
		w.loop.metrics.Error(telemetry.APIError)
	}
}
