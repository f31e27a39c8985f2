package asg

import (
	"maps"
	"slices"
	"time"
)

// StaleFor is how long after a change a reading may still show the group without it.
const StaleFor = time.Minute

// Ledger remembers recent writes to a group, so that a reading which predates
// them is not believed. Its zero value is empty.
type Ledger struct {
	// replaced holds the desired capacities that writes replaced, and when.
	replaced map[int]time.Time
	written  int
	// terminations holds the instances whose termination was requested.
	terminations map[string]termination
}

type termination struct {
	at        time.Time
	confirmed bool
}

// Resized notes that a write moved the desired capacity.
func (l *Ledger) Resized(from, to int, now time.Time) {
	if l.replaced == nil {
		l.replaced = map[int]time.Time{}
	}
	l.replaced[from], l.written = now, to
}

// Terminated notes a request to terminate. It is unconfirmed if no answer came.
func (l *Ledger) Terminated(id string, confirmed bool, now time.Time) {
	if l.terminations == nil {
		l.terminations = map[string]termination{}
	}
	l.terminations[id] = termination{at: now, confirmed: confirmed}
}

// Requested reports whether the instance's termination was lately requested, answered or not.
func (l *Ledger) Requested(id string) bool {
	_, ok := l.terminations[id]
	return ok
}

// Correct returns the reading with the writes that it does not show yet.
func (l *Ledger) Correct(g Group, now time.Time) Group {
	maps.DeleteFunc(l.replaced, func(_ int, at time.Time) bool { return now.Sub(at) > StaleFor })
	maps.DeleteFunc(l.terminations, func(_ string, t termination) bool { return now.Sub(t.at) > StaleFor })

	if _, stale := l.replaced[g.Desired]; stale {
		g.Desired = l.written
	} else if len(l.replaced) > 0 {
		// Either the write shows, or someone else has made a later one.
		l.written = g.Desired
	}
	g.Instances = slices.Clone(g.Instances)
	for i, instance := range g.Instances {
		if l.terminations[instance.ID].confirmed {
			g.Instances[i].Phase = Leaving
		}
	}
	return g
}
