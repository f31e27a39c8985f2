package hpa

import "time"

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
