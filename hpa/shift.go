package hpa

import (
	"slices"
	"time"
)

// Shifted moves the history along with a clock that has jumped, so that no
// stabilisation window or policy period ends early or late.
func (h History) Shifted(by time.Duration) History {
	shift := func(m Mark) Mark {
		if m.isSet() {
			m.UnixMilli += by.Milliseconds()
		}
		return m
	}
	h.Seen, h.Written = shift(h.Seen), shift(h.Written)
	h.Highs, h.Lows, h.Overwritten = mapped(h.Highs, shift), mapped(h.Lows, shift), mapped(h.Overwritten, shift)
	h.Added.Marks, h.Removed.Marks = mapped(h.Added.Marks, shift), mapped(h.Removed.Marks, shift)
	return h
}

// Undated returns the history without the times that every evaluation renews. A
// history need not be saved again while this stays the same, if Resumed follows its loading.
func (h History) Undated() History {
	h.Seen.UnixMilli = 0
	return h.withLatestProposalAt(func(int64) int64 { return 0 })
}

// Resumed takes a saved history's latest proposal to have held until now.
func (h History) Resumed(now time.Time) History {
	return h.withLatestProposalAt(func(saved int64) int64 { return max(saved, now.UnixMilli()) })
}

func (h History) withLatestProposalAt(date func(int64) int64) History {
	for _, marks := range []*[]Mark{&h.Highs, &h.Lows} {
		if *marks = slices.Clone(*marks); len(*marks) > 0 {
			latest := &(*marks)[len(*marks)-1]
			latest.UnixMilli = date(latest.UnixMilli)
		}
	}
	return h
}
