package hpa

import (
	"slices"
	"time"
)

const (
	// maxMarks bounds each list of a History.
	maxMarks = 128
	// longestPolicyPeriod is the most that validation lets a policy look back.
	longestPolicyPeriod = 30 * time.Minute
)

// Histories holds a History for each Autoscaler.Key.
type Histories = map[string]History

// History is what one autoscaler remembers between decisions. The zero value
// is an autoscaler seen for the first time. It is a value: nothing modifies
// its lists. Keep it whole, or as JSON.
type History struct {
	// Seen is the target's replica count when it was last read or written.
	//
	// Deprecated: it is exported only to be saved.
	Seen Mark `json:"seen,omitzero"`
	// Highs are the past proposals that can still be the highest of a stabilisation window, oldest first.
	//
	// Deprecated: it is exported only to be saved.
	Highs []Mark `json:"highs,omitempty"`
	// Lows are those that can still be the lowest.
	//
	// Deprecated: it is exported only to be saved.
	Lows []Mark `json:"lows,omitempty"`
	// Added is the autoscaler's own increases.
	//
	// Deprecated: it is exported only to be saved.
	Added Changes `json:"added,omitzero"`
	// Removed is its own decreases.
	//
	// Deprecated: it is exported only to be saved.
	Removed Changes `json:"removed,omitzero"`
	// Written is its latest write, until someone else overwrites it.
	//
	// Deprecated: it is exported only to be saved.
	Written Mark `json:"written,omitzero"`
	// Overwritten has the latest counts that someone else put in place of its own.
	//
	// Deprecated: it is exported only to be saved.
	Overwritten []Mark `json:"overwritten,omitempty"`
	// InDoubt says that a write of its own may be missing here, as after a crash or a
	// call that failed. The next change of the count is then not blamed on someone else.
	// It is the one field that a caller sets.
	InDoubt bool `json:"inDoubt,omitempty"`
}

// Mark is a number of replicas at a time.
//
// Deprecated: it is exported only to be saved as part of a History.
type Mark struct {
	Replicas  int32 `json:"n"`
	UnixMilli int64 `json:"t"`
}

// Changes are the changes in one direction that scaling policies count.
//
// Deprecated: it is exported only to be saved as part of a History.
type Changes struct {
	// PeriodSeconds is the direction's longest policy period, and zero if it has no policies.
	PeriodSeconds int32  `json:"period,omitempty"`
	Marks         []Mark `json:"marks,omitempty"`
}

func markAt(replicas int32, at time.Time) Mark { return Mark{replicas, at.UnixMilli()} }

func (m Mark) isSet() bool { return m != Mark{} }

func (m Mark) age(now time.Time) time.Duration {
	return time.UnixMilli(now.UnixMilli()).Sub(time.UnixMilli(m.UnixMilli))
}

// Scaled records that the autoscaler's write of a replica count succeeded.
func (h History) Scaled(from, to int32, at time.Time) History {
	switch {
	case to > from:
		h.Added = h.Added.with(to-from, at)
	case to < from:
		h.Removed = h.Removed.with(from-to, at)
	}
	h.Seen = markAt(to, at)
	h.Written = h.Seen
	return h
}

// with overwrites the last change that this direction's policies are done
// with, even though the other direction's may still count it. The stock
// controller does so, and a forecast has to match it.
func (c Changes) with(replicas int32, at time.Time) Changes {
	if c.PeriodSeconds == 0 {
		return c
	}
	marks := slices.Clone(c.Marks)
	for i, m := range slices.Backward(marks) {
		if m.age(at) > seconds(c.PeriodSeconds) {
			marks[i] = markAt(replicas, at)
			return Changes{c.PeriodSeconds, marks}
		}
	}
	if len(marks) >= maxMarks {
		// Dating two changes at the later time only makes policies stricter.
		marks[1] = Mark{replicasOf(float64(marks[0].Replicas) + float64(marks[1].Replicas)), max(marks[0].UnixMilli, marks[1].UnixMilli)}
		marks = marks[1:]
	}
	return Changes{c.PeriodSeconds, append(marks, markAt(replicas, at))}
}

func (c Changes) within(period time.Duration, now time.Time) float64 {
	var sum float64
	for _, m := range c.Marks {
		if m.age(now) < period {
			sum += float64(m.Replicas)
		}
	}
	return sum
}

// under adapts c to the current policies, and empties it once no policy could count it.
func (c Changes) under(r rules, now time.Time) Changes {
	c.PeriodSeconds = 0
	for _, policy := range r.policies {
		c.PeriodSeconds = max(c.PeriodSeconds, policy.PeriodSeconds)
	}
	if c.within(longestPolicyPeriod, now) == 0 {
		c.Marks = nil
	}
	return c
}

// proposed records a proposal, and forgets those older than keep.
func (h History) proposed(replicas int32, now time.Time, keep time.Duration) History {
	h.Highs = withExtreme(h.Highs, markAt(replicas, now), keep, func(old int32) bool { return old > replicas })
	h.Lows = withExtreme(h.Lows, markAt(replicas, now), keep, func(old int32) bool { return old < replicas })
	return h
}

// withExtreme appends latest and keeps only the marks that beat it: no other
// can be the extreme of a window, since every window ends with latest.
func withExtreme(marks []Mark, latest Mark, keep time.Duration, beats func(int32) bool) []Mark {
	var out []Mark
	for _, m := range marks {
		if beats(m.Replicas) && m.age(time.UnixMilli(latest.UnixMilli)) <= keep {
			out = append(out, m)
		}
	}
	if len(out) >= maxMarks {
		out = mergeClosest(out)
	}
	return append(out, latest)
}

// mergeClosest gives the earlier of the two closest marks the later one's
// time, which can only hold replicas steady for a little longer.
func mergeClosest(marks []Mark) []Mark {
	gap := func(i int) int64 { return marks[i].UnixMilli - marks[i-1].UnixMilli }
	closest := 1
	for i := 2; i < len(marks); i++ {
		if gap(i) < gap(closest) {
			closest = i
		}
	}
	marks[closest-1].UnixMilli = marks[closest].UnixMilli
	return slices.Delete(marks, closest, closest+1)
}

// notAfter moves marks from the future to now, so that a clock set back by a
// day does not hold a window open for a day.
func (h History) notAfter(now time.Time) History {
	limit := now.UnixMilli()
	if h.Seen.UnixMilli <= limit {
		return h
	}
	clamp := func(m Mark) Mark { return Mark{m.Replicas, min(m.UnixMilli, limit)} }
	h.Seen, h.Written = clamp(h.Seen), clamp(h.Written)
	h.Highs, h.Lows, h.Overwritten = mapped(h.Highs, clamp), mapped(h.Lows, clamp), mapped(h.Overwritten, clamp)
	h.Added.Marks, h.Removed.Marks = mapped(h.Added.Marks, clamp), mapped(h.Removed.Marks, clamp)
	return h
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
