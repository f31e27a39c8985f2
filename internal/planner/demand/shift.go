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
	m.Climbs = maps.Clone(m.Climbs)
	for key, climb := range m.Climbs {
		climb.Since = climb.Since.Add(by)
		m.Climbs[key] = climb
	}
	return m
}
