package controller

import (
	"cmp"
	"context"
	"time"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/cloud"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/controller/steer"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

// shutdownGrace bounds the tidying after SIGTERM, within a pod's default 30 seconds.
const shutdownGrace = 15 * time.Second

// term is the loop of a leader.
type term struct {
	*loop
	// leading ends when the right to write does.
	leading   context.Context
	cloud     *cloud.Cloud
	drainer   *drain.Drainer
	events    *telemetry.Events
	writers   *writers
	announcer *announcer
	steerer   *steer.Steerer
	// state is the latest that was read.
	state *cluster.State
	// hiddenFor runs while the cloud says nothing of a group with open orders,
	// and unsavedFor while orders cannot be saved before they are sent.
	hiddenFor, unsavedFor stopwatch
}

// lead acts until ctx or leading ends, and in the first case then tidies up.
func (c *Controller) lead(ctx, leading context.Context) {
	klog.FromContext(ctx).Info("Leading")
	c.metrics.Leading(true)
	defer c.metrics.Leading(false)

	leading, expire := context.WithCancel(leading)
	defer expire()
	working, stop := context.WithCancel(leading)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		stop()
		select {
		case <-leading.Done():
		case <-time.After(shutdownGrace):
		}
		expire()
	})()

	t := c.newTerm(leading)
	t.writers.start(working)
	t.background.Go(func() {
		t.steerer.Run(working, func() bool {
			defer t.survive(working)
			return t.steerer.Advance(working)
		})
	})
	t.repeat(working, t.drainer.Done(), t.once)
	t.drainer.Wait()
	t.background.Wait()
	if leading.Err() == nil {
		t.handOver(leading)
	}
}

func (c *Controller) newTerm(leading context.Context) *term {
	o := c.options
	t := &term{loop: c.newLoop(), leading: leading, cloud: cloud.New(c.Provider, o.CloudTimeout)}
	t.events = c.newEvents(leading)
	t.drainer = drain.New(drain.Setup{
		Config: o.Drain, Planner: o.Planner,
		Client: c.Client, Cloud: t.cloud, Events: t.events, Now: c.Now, Term: leading,
	})
	t.steerer = steer.New(steer.Setup{
		Client: c.Client, PodClient: cmp.Or(c.SteerClient, c.Client),
		Cached: c.Source.Cached, Metrics: c.steering, Monotonic: c.Monotonic, Interval: o.SteerInterval,
	})
	t.newNodes = t.steerer.NewNodes()
	t.writers = newWriters(t.loop)
	t.announcer = &announcer{events: t.events, metrics: c.metrics}
	return t
}

// once is one pass. Orders go first, and whatever can be slow runs beside the loop.
func (t *term) once(ctx context.Context) (Urgency, error) {
	defer func() {
		if t.hasActed() {
			t.save()
		}
	}()
	t.collectRemovals()
	began := t.Monotonic()
	state, err := t.read(ctx)
	if err == nil {
		err = t.awaitHiddenOrders(state)
	}
	if err != nil {
		return Idle, err
	}
	t.state = t.drainer.Overlay(state)
	t.confirmOrders(ctx, t.clock.at(began))

	before := t.memory.Operations
	t.unsteered = t.steerer.Suspended()
	p := t.decide(ctx, t.state)
	if err := ctx.Err(); err != nil {
		return Idle, err
	}
	urgency := t.order(ctx, p)
	t.steer(p)
	t.announceBans()
	t.announceReturns(ctx, before, p)
	urgency = max(urgency, t.repair(ctx, p.Repairs))
	t.remove(ctx, p.Removals())
	urgency = max(urgency, t.steeringUrgency())
	t.announcer.announce(ctx, t.state, p)
	// A soft taint on a node whose removal has just begun would only conflict with the hard one.
	t.writers.put(t.drainer.Overlay(t.state), p)
	return urgency, nil
}

// hasActed reports whether the leader has read the cloud or has autoscalers' histories. Until
// then it saves no memory, which is the sign that a migration waits for.
func (t *term) hasActed() bool {
	t.takeHistories()
	return t.state != nil || len(t.memory.Autoscalers) > 0
}

// save hands the memory to its writer. The channel tells how that went.
func (t *term) save() <-chan error {
	t.takeHistories()
	return t.writers.save(t.memory)
}

func (t *term) remove(ctx context.Context, downs []plan.ScaleDown) {
	defer t.metrics.Time(telemetry.ScaleDownPhase)()
	t.memory.Operations = t.drainer.Step(ctx, t.state, downs, t.memory.Operations)
	empty, occupied := t.drainer.Pending()
	t.metrics.PendingDeletions(empty + occupied)
}

func (t *term) collectRemovals() {
	for _, result := range t.drainer.Collect() {
		t.metrics.Evictions(result.Evicted, result.Refused)
		t.metrics.Surges(result.Surged, result.Err)
		if result.Err != nil {
			t.record(planner.RemovalFailed{Node: result.Node, Group: result.NodeGroup, At: t.clock.now()})
			t.metrics.RemovalFailed()
			continue
		}
		t.record(planner.NodeRemoved{Node: result.Node, Group: result.NodeGroup, At: t.clock.now()})
		t.metrics.ScaledDown(result.Cause, telemetry.NodeHardware(t.state, result.Object))
		t.metrics.Took(telemetry.NodeDeletion, result.Took)
	}
}

// handOver leaves the successor everything, once all else has stopped.
func (t *term) handOver(ctx context.Context) {
	t.steerer.EndAll(ctx)
	// A drain that the shutdown cut short is not the node's fault, so it starts no cooldown.
	for _, result := range t.drainer.Collect() {
		if result.Err == nil {
			t.record(planner.NodeRemoved{Node: result.Node, Group: result.NodeGroup, At: t.clock.now()})
		}
	}
	if t.recalled && t.hasActed() {
		_ = t.writers.writeMemory(ctx, t.memory) // It has logged any failure.
		t.loads.save(ctx, t.memory.Demand.Loads)
	}
	t.writers.deleteStatus(ctx)
	t.events.Flush(ctx)
}
