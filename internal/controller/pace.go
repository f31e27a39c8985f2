package controller

import (
	"context"
	"time"
)

// Urgency is how soon a loop asks to be followed by another.
type Urgency int

// The urgencies, least first.
const (
	// Idle waits for the scan interval.
	Idle Urgency = iota
	// Soon follows an order, whose launch errors show within moments.
	Soon
	// Prompt follows a failure, so that the next group is tried.
	Prompt
)

const (
	soonDelay   = 2 * time.Second
	promptDelay = 100 * time.Millisecond
)

// pacer waits between loops.
type pacer struct {
	Interval time.Duration
	// After a signal on Wake, the loop starts once there has been none for Pause,
	// and after MaxPause at the latest.
	Wake            <-chan struct{}
	Pause, MaxPause time.Duration
	// Nudge and NewNodes start a loop without batching.
	Nudge, NewNodes <-chan struct{}

	// hurried is the last Prompt delay. It doubles, so that a lasting failure does not spin.
	hurried time.Duration
}

// Wait returns true when the next loop is due, and false if ctx ends first.
func (p *pacer) Wait(ctx context.Context, urgency Urgency) bool {
	timer := time.NewTimer(p.delay(urgency))
	defer timer.Stop()
	if p.batchIfWoken(ctx) {
		return ctx.Err() == nil
	}
	select {
	case <-ctx.Done():
	case <-p.Wake:
		p.batch(ctx)
	case <-p.Nudge:
		// Removals that began together end together.
		select {
		case <-ctx.Done():
		case <-time.After(promptDelay):
		}
		p.batchIfWoken(ctx)
	case <-p.NewNodes:
	case <-timer.C:
		p.batchIfWoken(ctx)
	}
	return ctx.Err() == nil
}

func (p *pacer) delay(urgency Urgency) time.Duration {
	switch urgency {
	case Prompt:
		p.hurried = min(max(2*p.hurried, promptDelay), p.Interval)
		return p.hurried
	case Soon:
		return min(soonDelay, p.Interval)
	default:
		p.hurried = 0
		return p.Interval
	}
}

// batchIfWoken keeps a loop that is due anyway from cutting a burst in two.
func (p *pacer) batchIfWoken(ctx context.Context) bool {
	select {
	case <-p.Wake:
		p.batch(ctx)
		return true
	default:
		return false
	}
}

func (p *pacer) batch(ctx context.Context) {
	quiet, limit := time.NewTimer(p.Pause), time.NewTimer(max(p.MaxPause, p.Pause))
	defer quiet.Stop()
	defer limit.Stop()
	for {
		select {
		case <-p.Wake:
			quiet.Reset(p.Pause)
		case <-p.NewNodes:
			// A held node cannot wait for the end of a burst.
			return
		case <-quiet.C:
			return
		case <-limit.C:
			return
		case <-ctx.Done():
			return
		}
	}
}

// latest hands values from one goroutine to a slower one, which sees only the newest.
type latest[T any] chan T

// newLatest returns an empty latest.
func newLatest[T any]() latest[T] { return make(latest[T], 1) }

// Put replaces the waiting value, if there is one. It never blocks.
func (l latest[T]) Put(value T) {
	select {
	case <-l:
	default:
	}
	l <- value
}

// Each calls handle with every value that it finds waiting, until ctx ends.
func (l latest[T]) Each(ctx context.Context, handle func(T)) {
	for ctx.Err() == nil {
		select {
		case value := <-l:
			handle(value)
		case <-ctx.Done():
		}
	}
}
