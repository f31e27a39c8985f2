package worldtest

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source"
)

// Fate is what becomes of a call. The zero value is prompt success.
type Fate struct {
	// Delay passes before the call takes effect, which it does even if the caller has left.
	Delay time.Duration
	// Lost calls have no effect.
	Lost bool
	// Err replaces the answer, and with Silent no answer comes.
	Err    error
	Silent bool
	// Omit leaves so many items off the end of a list.
	Omit int
}

// Process is one replica's view of the world: its clients, its provider and its caches.
type Process struct {
	Name string
	// Dead processes reach nothing.
	Dead bool
	// Distort, if set, changes what the caches show.
	Distort func(*cluster.State)
	// Skew is how far the process's wall clock is off.
	Skew time.Duration
	// Facts are the objects of its latest State, undistorted and dated by the true clock.
	Facts *cluster.State

	world       *World
	wake        chan struct{}
	readCloud   func(context.Context, *cluster.State) error
	frozen      *cluster.State
	frozenUntil time.Time
}

// NewProcess adds a process.
func (w *World) NewProcess(name string) *Process {
	p := &Process{Name: name, world: w, wake: make(chan struct{}, 1)}
	p.readCloud = source.CloudReader(source.Options{Provider: p.Provider()})
	w.processes = append(w.processes, p)
	return p
}

// Now is the process's wall clock.
func (p *Process) Now() (now time.Time) {
	p.world.Do(func() { now = time.Now().Add(p.Skew) })
	return now
}

var errDead = errors.New("the process is dead")

// link carries the process's calls, each to the fate that Meddle decides.
func (p *Process) link(ctx context.Context, call Call, effect func(omit int) error) error {
	// Like client-go, and unlike some providers.
	if err := ctx.Err(); err != nil && !call.Verb.IsCloud() {
		return err
	}
	call.Process, call.Sent = p.Name, time.Now()
	fate, alive := p.admit(call)
	if !alive {
		return errDead
	}

	answered := make(chan error, 1)
	time.AfterFunc(fate.Delay, func() {
		var err error
		p.world.Do(func() {
			if fate.Lost {
				return
			}
			if p.world.Before != nil && call.Verb.IsWrite() {
				p.world.Before(call)
			}
			p.world.syncBudgets()
			err = effect(fate.Omit)
		})
		if !fate.Silent {
			answered <- cmp.Or(fate.Err, err)
		}
	})
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Process) admit(call Call) (fate Fate, alive bool) {
	w := p.world
	w.Do(func() {
		if alive = !p.Dead; alive && call.Verb.IsWrite() {
			w.Writes = append(w.Writes, call)
		}
		if alive && w.Meddle != nil {
			fate = w.Meddle(call)
		}
	})
	return fate, alive
}
