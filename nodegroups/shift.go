package nodegroups

import (
	"maps"
	"slices"
	"time"
)

// Shifted moves every wait and deadline along with a clock that has jumped. Otherwise a
// jump forward would make booting machines overdue, and have them deleted and bought again.
func (m Memory) Shifted(by time.Duration) Memory {
	shift := func(t *time.Time) {
		if !t.IsZero() {
			*t = t.Add(by)
		}
	}
	groups := maps.Clone(m.Groups)
	for id, g := range groups {
		for _, t := range []*time.Time{&g.MissingSince, &g.Floor.At, &g.RepairedAt, &g.EmptySince, &g.Failures.Last, &g.Failures.Backoff.Until} {
			shift(t)
		}
		g.Requests, g.Removed, g.Young = slices.Clone(g.Requests), maps.Clone(g.Removed), maps.Clone(g.Young)
		for i := range g.Requests {
			shift(&g.Requests[i].At)
			shift(&g.Requests[i].LaunchedAt)
		}
		if g.Miss != nil {
			g.Miss = new(*g.Miss)
			shift(&g.Miss.At)
		}
		for name, at := range g.Removed {
			g.Removed[name] = at.Add(by)
		}
		for name, node := range g.Young {
			shift(&node.OrderedAt)
			shift(&node.ReturnedAt)
			g.Young[name] = node
		}
		groups[id] = g
	}
	return Memory{Groups: groups}
}

// Inherited gives the orders that the cloud has yet to show at least another minute,
// since the clock of the process that placed them may have been wrong.
func (m Memory) Inherited(now time.Time) Memory {
	groups, since := maps.Clone(m.Groups), now.Add(staleReadTime-unshownOrderTime)
	for id, g := range groups {
		if g.Floor.At.IsZero() || g.Floor.Shown || g.Floor.At.After(since) {
			continue
		}
		g.Requests = slices.Clone(g.Requests)
		for i, batch := range g.Requests {
			if batch.Ordered && batch.At.Equal(g.Floor.At) {
				g.Requests[i].At = since
			}
		}
		g.Floor.At = since
		groups[id] = g
	}
	return Memory{Groups: groups}
}
