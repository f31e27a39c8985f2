package demand

import (
	"maps"
	"time"
)

// Shifted moves the waits along with a clock that has jumped.
func (m Memory) Shifted(by time.Duration) Memory {
	m.Shortfalls = maps.Clone(m.Shortfalls)
	for key, shortfall := range m.Shortfalls {
		shortfall.Since = shortfall.Since.Add(by)
		m.Shortfalls[key] = shortfall
	}
	m.Resizes = maps.Clone(m.Resizes)
	for key, backlog := range m.Resizes {
		backlog.Since = backlog.Since.Add(by)
		m.Resizes[key] = backlog
	}
	m.Rises = maps.Clone(m.Rises)
	for key, rise := range m.Rises {
		rise.Since = rise.Since.Add(by)
		m.Rises[key] = rise
	}
	return m
}
