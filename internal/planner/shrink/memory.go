package shrink

import (
	"maps"
	"time"
)

// Memory holds the scale-down timers. Its zero value is valid, and Plan drops
// the entries that have run out. Methods return a changed copy.
type Memory struct {
	// UnneededSince is when each node became removable, without a break since.
	UnneededSince map[string]time.Time `json:"unneededSince,omitempty"`
	// JudgedAt is about when those timers were last confirmed.
	JudgedAt time.Time `json:"judgedAt,omitzero"`
	// FailedAt is when each node's removal last failed.
	FailedAt map[string]time.Time `json:"failedAt,omitempty"`
	// Groups holds what starts each group's cooldowns.
	Groups map[string]Activity `json:"groups,omitempty"`
	// Barred holds, by node, the groups that are not to replace it: those that it has
	// itself replaced, and those whose nodes turned out not to hold its pods.
	Barred map[string]Bar `json:"barred,omitempty"`
	// Backoffs holds, by workload, the replacements that did not turn out as planned.
	Backoffs map[string]Backoff `json:"backoffs,omitempty"`
	Load     Load               `json:"load,omitzero"`
}

// Bar is some groups, and when they were last barred.
type Bar struct {
	Groups []string  `json:"groups"`
	At     time.Time `json:"at"`
}

// Activity is when a group was last acted on.
type Activity struct {
	Added   time.Time `json:"added,omitzero"`
	Removed time.Time `json:"removed,omitzero"`
	Failed  time.Time `json:"failed,omitzero"`
}

// ScaledUp records an order.
func (m Memory) ScaledUp(group string, at time.Time) Memory {
	activity := m.Groups[group]
	activity.Added = at
	m.Groups = with(m.Groups, group, activity)
	return m
}

// NodeRemoved records that the cloud agreed to delete a node.
func (m Memory) NodeRemoved(node, group string, at time.Time) Memory {
	activity := m.Groups[group]
	activity.Removed = at
	m.Groups = with(m.Groups, group, activity)
	m.UnneededSince = without(m.UnneededSince, node)
	return m
}

// RemovalFailed records that a node was given back. Its timer starts again.
func (m Memory) RemovalFailed(node, group string, at time.Time) Memory {
	activity := m.Groups[group]
	activity.Failed = at
	m.Groups = with(m.Groups, group, activity)
	m.UnneededSince = without(m.UnneededSince, node)
	m.FailedAt = with(m.FailedAt, node, at)
	return m
}

// Shifted moves the timers and cooldowns along with a clock that has jumped.
func (m Memory) Shifted(by time.Duration) Memory {
	shift := func(t time.Time) time.Time {
		if t.IsZero() {
			return t
		}
		return t.Add(by)
	}
	next := Memory{JudgedAt: shift(m.JudgedAt), Load: m.Load}
	next.Load.PeakAt, next.Load.DeclinedAt, next.Load.SettledAt = shift(m.Load.PeakAt), shift(m.Load.DeclinedAt), shift(m.Load.SettledAt)
	for node, bar := range m.Barred {
		put(&next.Barred, node, Bar{bar.Groups, shift(bar.At)})
	}
	for key, b := range m.Backoffs {
		put(&next.Backoffs, key, Backoff{b.Failures, shift(b.At)})
	}
	for node, since := range m.UnneededSince {
		put(&next.UnneededSince, node, shift(since))
	}
	for node, at := range m.FailedAt {
		put(&next.FailedAt, node, shift(at))
	}
	for group, a := range m.Groups {
		put(&next.Groups, group, Activity{shift(a.Added), shift(a.Removed), shift(a.Failed)})
	}
	return next
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	changed := make(map[string]V, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

func without[V any](m map[string]V, key string) map[string]V {
	changed := maps.Clone(m)
	delete(changed, key)
	return changed
}
