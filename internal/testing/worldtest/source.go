package worldtest

import (
	"context"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
)

// Start makes a Process the controller's Source. Its caches are always full.
func (p *Process) Start(context.Context) error { return nil }

// Wake signals new pods that found no node.
func (p *Process) Wake() <-chan struct{} { return p.wake }

// Freeze makes the process's caches show the world as it is now, for a while.
func (p *Process) Freeze(d time.Duration) {
	p.frozen, p.frozenUntil = p.world.objects(), time.Now().Add(d)
}

// Cached returns what the caches show.
func (p *Process) Cached() (shown *cluster.State) {
	p.world.Do(func() { shown = p.show(p.cached()) })
	return shown
}

func (p *Process) cached() *cluster.State {
	if time.Now().Before(p.frozenUntil) {
		return p.frozen
	}
	return p.world.objects()
}

func (p *Process) show(facts *cluster.State) *cluster.State {
	shown := new(*facts)
	shown.Now = time.Now().Add(p.Skew)
	if p.Distort != nil {
		shown.Nodes, shown.Autoscalers = slices.Clone(shown.Nodes), slices.Clone(shown.Autoscalers)
		p.Distort(shown)
	}
	return shown
}

func (w *World) objects() *cluster.State {
	w.syncBudgets()
	return w.Objects()
}

// State adds the cloud to the cached objects, read as a live source reads it.
func (p *Process) State(ctx context.Context) (*cluster.State, error) {
	var state *cluster.State
	p.world.Do(func() {
		p.Facts = p.cached()
		state = p.show(p.Facts)
	})
	if err := p.readCloud(ctx, state); err != nil {
		return nil, err
	}
	state.Now = p.Now()
	return state, nil
}
