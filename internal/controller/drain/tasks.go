package drain

import (
	"context"
	"slices"
	"time"
)

// task does what can be done now, and says when to call it again. The zero time
// means that it has ended. It must end once ctx has.
type task func(ctx context.Context) time.Time

type inlineTask struct {
	run task
	due time.Time
}

// spawn runs a task beside the loop, or leaves it to Advance.
func (d *Drainer) spawn(ctx context.Context, run task) {
	if d.Inline {
		d.tasks = append(d.tasks, inlineTask{run: run})
		return
	}
	d.workers.Go(func() {
		for due := run(ctx); !due.IsZero(); due = run(ctx) {
			sleep(ctx, time.Until(due))
		}
	})
}

// Advance carries an Inline drainer's work as far as it goes at this moment. It
// returns when there is more to do, or the zero time if nothing is under way.
func (d *Drainer) Advance(ctx context.Context) (next time.Time) {
	for i := range d.tasks {
		t := &d.tasks[i]
		if !t.due.After(d.clock()) || ctx.Err() != nil {
			t.due = t.run(ctx)
		}
		next = earliest(next, t.due)
	}
	d.tasks = slices.DeleteFunc(d.tasks, func(t inlineTask) bool { return t.due.IsZero() })
	return next
}

// clock measures waits. The real one is monotonic, which Now is not.
func (d *Drainer) clock() time.Time {
	if d.Inline {
		return d.Now()
	}
	return time.Now()
}

// parallel is how many of n calls may be made at once. A simulation needs them in order.
func (d *Drainer) parallel(n int) int {
	if d.Inline {
		return 1
	}
	return n
}

// earliest ignores zero times.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// sleep waits for d, and reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
