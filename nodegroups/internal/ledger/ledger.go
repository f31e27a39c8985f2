// Package ledger accounts for the part of a group's target that has no Node yet.
//
// The cloud's figures decide how many nodes are on their way; the ledger adds how
// long each has been waited for, and which order asked for it. A request is opened by an order, or adopted when
// the target outruns the nodes (a restart, a lost machine, another writer). It is
// tied to an instance once the cloud lists one, and closed when a Node registers
// or the target falls. One that misses its deadline stays, marked late, until a
// repair has taken it out of the target.
package ledger

import (
	"slices"
	"time"
)

// Batch is the stored form of requests that were opened together.
type Batch struct {
	Status
	Instances []string `json:"instances,omitempty"`
	// Unfilled counts the requests that have no instance.
	Unfilled int `json:"unfilled,omitempty"`
}

// Status is all that is known of a request but its instance.
type Status struct {
	At time.Time `json:"at"`
	// Ordered is set if Tandem placed the order, so that At is its true start.
	Ordered bool `json:"ordered,omitempty"`
	// Order is the order's ID, if it has one.
	Order string `json:"order,omitempty"`
	// LaunchedAt is when the cloud was first seen to have a machine for the request.
	LaunchedAt time.Time `json:"launchedAt,omitzero"`
	Late       bool      `json:"late,omitempty"`
}

func (s Status) equal(o Status) bool {
	return s.At.Equal(o.At) && s.LaunchedAt.Equal(o.LaunchedAt) && s.Ordered == o.Ordered && s.Order == o.Order && s.Late == o.Late
}

// Request is one awaited node.
type Request struct {
	Status
	Instance string
}

// Ledger holds the open requests, oldest first.
type Ledger []Request

// Open unpacks stored batches, up to limit requests. Times after now, left by a
// clock that jumped back, become now.
func Open(batches []Batch, now time.Time, limit int) Ledger {
	var l Ledger
	for _, b := range batches {
		request := Request{Status: b.Status}
		if request.LaunchedAt.After(now) {
			request.LaunchedAt = now
		}
		if request.At.After(now) {
			request.At = now
		}
		for _, id := range b.Instances {
			request.Instance = id
			l = append(l, request)
		}
		request.Instance = ""
		for range min(b.Unfilled, limit-len(l)) {
			l = append(l, request)
		}
	}
	return l
}

// Batches packs the ledger for storage.
func (l Ledger) Batches() []Batch {
	var batches []Batch
	for _, r := range l {
		i := slices.IndexFunc(batches, func(b Batch) bool { return b.equal(r.Status) })
		if i < 0 {
			i = len(batches)
			batches = append(batches, Batch{Status: r.Status})
		}
		if r.Instance == "" {
			batches[i].Unfilled++
		} else {
			batches[i].Instances = append(batches[i].Instances, r.Instance)
		}
	}
	return batches
}

// Release unties the requests whose instance is no longer expected to register.
// They keep their age, so a cloud that replaces machines for ever still runs out of time.
func (l Ledger) Release(expected func(instance string) bool) {
	for i := range l {
		if l[i].Instance != "" && !expected(l[i].Instance) {
			l[i].Instance = ""
		}
	}
}

// Close removes the request that a new Node answers: its instance's, or else the
// oldest unfilled one that was opened by the given time.
func (l *Ledger) Close(instance string, openedBy time.Time) (Request, bool) {
	i := slices.IndexFunc(*l, func(r Request) bool { return instance != "" && r.Instance == instance })
	if i < 0 {
		i = slices.IndexFunc(*l, func(r Request) bool { return r.Instance == "" && !r.At.After(openedBy) })
	}
	if i < 0 {
		return Request{}, false
	}
	closed := (*l)[i]
	*l = slices.Delete(*l, i, i+1)
	return closed, true
}

// Tie gives each of the unregistered instances the newest unfilled request: an older
// one may be stuck or never have reached the cloud, and would cut the machine's time
// short. One that nobody was still waiting for gets a new request, and so a full deadline.
func (l *Ledger) Tie(instances []string, now time.Time, patience time.Duration) {
	tied := make(map[string]bool, len(*l))
	for _, r := range *l {
		tied[r.Instance] = true
	}
	next := len(*l) - 1
	for _, id := range instances {
		if tied[id] {
			continue
		}
		tied[id] = true
		for next >= 0 && ((*l)[next].Instance != "" || (*l)[next].Late) {
			next--
		}
		if next < 0 {
			*l = append(*l, Request{Status{At: now, LaunchedAt: now}, id})
			continue
		}
		r := &(*l)[next]
		// Once the patience is spent, a replacement buys no more time.
		if r.Instance = id; r.LaunchedAt.IsZero() || now.Sub(r.At) < patience {
			r.LaunchedAt = now
		}
	}
}

// Count returns how many requests match.
func (l Ledger) Count(match func(Request) bool) int {
	n := 0
	for _, r := range l {
		if match(r) {
			n++
		}
	}
	return n
}

// Unfilled reports whether the request has no instance.
func (r Request) Unfilled() bool { return r.Instance == "" }

// SetUnfilled adopts or drops unfilled requests until there are n. Late ones are
// dropped first, then the oldest, which errs towards waiting longer.
func (l *Ledger) SetUnfilled(n int, now time.Time) {
	excess := l.Count(Request.Unfilled) - n
	for ; excess < 0; excess++ {
		*l = append(*l, Request{Status: Status{At: now}})
	}
	for _, late := range []bool{true, false} {
		*l = slices.DeleteFunc(*l, func(r Request) bool {
			drop := excess > 0 && r.Unfilled() && r.Late == late
			if drop {
				excess--
			}
			return drop
		})
	}
}

// GiveUp marks the matching requests late, and returns how many were not yet.
func (l Ledger) GiveUp(match func(Request) bool) int {
	n := 0
	for i := range l {
		if !l[i].Late && match(l[i]) {
			l[i].Late = true
			n++
		}
	}
	return n
}
