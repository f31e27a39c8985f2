package worldtest

import (
	"context"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// Start makes a Process the controller's Source. Its caches are always full.
func (p *Process) Start(context.Context) error { return nil }

// Wake signals new pods that found no node.
func (p *Process) Wake() <-chan struct{} { return p.wake }

// Freeze makes the process's caches show the world as it is now, for a while.
func (p *Process) Freeze(d time.Duration) {
	p.frozen, p.frozenAt, p.frozenUntil = p.world.objects(), time.Now(), time.Now().Add(d)
}

// Cached returns what the caches show.
func (p *Process) Cached() *cluster.State {
	p.world.mu.Lock()
	defer p.world.mu.Unlock()
	state := p.frozen
	if !time.Now().Before(p.frozenUntil) {
		state = p.world.objects()
	}
	shown := *state
	shown.Now = time.Now().Add(p.Skew)
	if p.Distort != nil {
		p.Distort(&shown)
	}
	return &shown
}

func (w *World) objects() *cluster.State {
	state := &cluster.State{
		Nodes: slices.Clone(w.Nodes), Pods: slices.Clone(w.Pods), PodDisruptionBudgets: w.budgets(),
		VolumeAttachments: slices.Clone(w.Attachments), Autoscalers: slices.Clone(w.Autoscalers),
	}
	for _, workload := range w.Workloads {
		fixture.Insert(&state.ReplicaSets, workload.ReplicaSet)
	}
	if w.DaemonSet != nil {
		fixture.Insert(&state.DaemonSets, w.DaemonSet)
	}
	return state
}

// State adds the cloud to the cached objects, read as a live source reads it.
func (p *Process) State(ctx context.Context) (*cluster.State, error) {
	p.world.Do(func() {
		if p.FactsAt = time.Now(); p.FactsAt.Before(p.frozenUntil) {
			p.FactsAt = p.frozenAt
		}
	})
	state := p.Cached()
	if err := p.readCloud(ctx, state); err != nil {
		return nil, err
	}
	state.Now = p.Now()
	return state, nil
}
