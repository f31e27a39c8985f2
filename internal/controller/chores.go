package controller

import (
	"context"
	"errors"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/deletioncost"
	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/controller/pace"
	"github.com/tandem/tandem/internal/controller/status"
	"github.com/tandem/tandem/internal/controller/taints"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

// chores are the writes that follow every plan. Each has a goroutine that works on
// the newest plan only, so a slow API server costs the loop nothing.
type chores struct {
	loop *loop
	// status is nil if none is published.
	status *status.Writer

	saves    pace.Latest[save]
	statuses pace.Latest[*plan.Plan]
	hints    pace.Latest[hint]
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

func newChores(l *loop) *chores {
	c := &chores{loop: l, saves: pace.NewLatest[save](), statuses: pace.NewLatest[*plan.Plan](), hints: pace.NewLatest[hint]()}
	if l.options.WriteStatus {
		c.status = status.NewWriter(l.Client.CoreV1().ConfigMaps(l.options.Namespace), l.options.StatusConfigMap)
	}
	return c
}

func (c *chores) start(ctx context.Context) {
	l := c.loop
	l.background.Go(func() {
		c.saves.Each(ctx, func(s save) { s.result <- c.writeMemory(ctx, s.memory) })
	})
	l.background.Go(func() {
		soft := taints.Soft{Client: l.Client, MaxCount: l.options.MaxSoftTaints, MaxTime: l.options.MaxSoftTaintTime}
		costs := deletioncost.Writer{Client: l.Client}
		c.hints.Each(ctx, func(h hint) {
			defer l.survive(ctx)
			stop := l.metrics.Time(telemetry.SoftTaint)
			soft.Sync(ctx, h.state, h.plan)
			stop()
			if l.options.Planner.Shrink.SetDeletionCosts {
				costs.Sync(ctx, h.state, h.plan.DeletionCosts)
			}
		})
	})
	if c.status != nil {
		l.background.Go(func() {
			c.check(ctx, "write the status", c.status.Initializing(ctx, l.Now()))
			c.statuses.Each(ctx, func(p *plan.Plan) { c.check(ctx, "write the status", c.status.Running(ctx, p)) })
		})
	}
}

func (c *chores) put(state *cluster.State, p *plan.Plan) {
	c.statuses.Put(p)
	c.hints.Put(hint{state, p})
}

func (c *chores) save(m planner.Memory) <-chan error {
	result := make(chan error, 1)
	c.saves.Put(save{m, result})
	return result
}

// writeMemory logs a failure, and returns it unless no memory is to be kept.
func (c *chores) writeMemory(ctx context.Context, m planner.Memory) error {
	if c.loop.store == nil {
		return nil
	}
	size, err := c.loop.store.Save(ctx, m)
	c.loop.metrics.Memory(err == nil, size)
	if errors.Is(err, memory.ErrNoRights) {
		return nil
	}
	c.check(ctx, "save the memory", err)
	return err
}

func (c *chores) deleteStatus(ctx context.Context) {
	if c.status != nil {
		c.check(ctx, "delete the status", c.status.Delete(ctx))
	}
}

func (c *chores) check(ctx context.Context, chore string, err error) {
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not "+chore)
		c.loop.metrics.Error(telemetry.APIError)
	}
}
