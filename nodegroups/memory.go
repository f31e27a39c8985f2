package nodegroups

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/nodegroups/internal/learn"
	"github.com/tandem/tandem/nodegroups/internal/ledger"
)

const (
	// staleReadTime is how long after a write a cloud may still answer with older figures.
	staleReadTime = time.Minute
	// unshownOrderTime is how long an order that the cloud has never shown is believed.
	unshownOrderTime = 2 * time.Minute
	// deviceBudget bounds the encoded bytes of resource slices kept for all groups together.
	deviceBudget = 128 << 10
)

// Memory is what is kept about the groups between loops. Its zero value is valid,
// it survives encoding as JSON, and its methods return a changed copy.
type Memory struct {
	// Groups is exported for encoding only.
	//
	// Deprecated: keep a Memory whole, and change it through its methods.
	Groups map[string]groupMemory `json:"groups,omitempty"`
}

type groupMemory struct {
	// MissingSince is set while the provider does not list the group.
	MissingSince time.Time `json:"missingSince,omitzero"`

	Requests []ledger.Batch `json:"requests,omitempty"`
	Floor    expectedTarget `json:"floor,omitzero"`
	// Lowered is how far the target has been lowered since the last assessment.
	Lowered int `json:"lowered,omitempty"`
	// RepairedAt is set while the last repair may not show yet.
	RepairedAt time.Time `json:"repairedAt,omitzero"`
	// Removed holds the nodes that the cloud has agreed to delete.
	Removed map[string]time.Time `json:"removed,omitempty"`

	Failures failures `json:"failures,omitzero"`
	// FailedInstances have been counted as a failure already.
	FailedInstances []string `json:"failedInstances,omitempty"`

	// Young follows each node until its startup deadline.
	Young     map[string]youngNode `json:"young,omitempty"`
	BootTimes []metav1.Duration    `json:"bootTimes,omitempty"`

	Revision string `json:"revision,omitempty"`
	// RevisedAt is when Revision last changed. Older nodes teach nothing.
	RevisedAt time.Time       `json:"revisedAt,omitzero"`
	Picture   *learn.Observed `json:"picture,omitempty"`
	Miss      *learn.Mismatch `json:"miss,omitempty"`
	// Daemons are the DaemonSet pods that admission has changed, as last seen on a member.
	Daemons []*corev1.Pod `json:"daemons,omitempty"`
	// EmptySince is set while no node backs the Picture.
	EmptySince time.Time `json:"emptySince,omitzero"`
	// StartupTaints is set once a node has been seen with one.
	StartupTaints bool `json:"startupTaints,omitempty"`
}

// expectedTarget is the target after the latest order. A lower reading soon after is stale.
type expectedTarget struct {
	Target int       `json:"target"`
	At     time.Time `json:"at"`
	// Shown is set once the cloud has reported the target.
	Shown bool `json:"shown,omitempty"`
}

type youngNode struct {
	// OrderedAt is zero unless the node answered one of Tandem's orders.
	OrderedAt time.Time `json:"orderedAt,omitzero"`
	// ReturnedAt is set if the node is older than its machine's latest launch.
	ReturnedAt time.Time `json:"returnedAt,omitzero"`
	// Stage is empty once the node has been usable.
	Stage Stage `json:"stage,omitempty"`
}

// Ordered records that a group's target was raised by add, from from. It may be
// recorded before the call to the cloud: an order that never shows is dropped.
func (m Memory) Ordered(group string, from, add int, at time.Time) Memory {
	return m.OrderedAs("", group, from, add, at)
}

// OrderedAs is Ordered for an order with an ID, which comes back with each of
// its nodes in Arrival.Order and Group.Newcomers.
func (m Memory) OrderedAs(order, group string, from, add int, at time.Time) Memory {
	return m.change(group, func(g *groupMemory) {
		g.Requests = append(slices.Clip(g.Requests), ledger.Batch{Status: ledger.Status{At: at, Ordered: true, Order: order}, Unfilled: add})
		g.Floor = expectedTarget{Target: from - g.Lowered + add, At: at}
	})
}

// OrderFailed records that the cloud refused an order, and backs the group off.
// If the order went through after all, the next reading brings its nodes back.
func (m Memory) OrderFailed(group string, err error, at time.Time, config Config) Memory {
	return m.change(group, func(g *groupMemory) {
		if !g.Floor.Shown {
			g.dropLatestOrder()
		}
		g.Failures = g.Failures.backOff(causeOf(err), at, config)
	})
}

// dropLatestOrder forgets the latest order, and its requests that have no machine.
func (g *groupMemory) dropLatestOrder() {
	g.Requests = slices.Clone(g.Requests)
	for i, batch := range g.Requests {
		if batch.Ordered && batch.At.Equal(g.Floor.At) {
			g.Requests[i].Unfilled = 0
		}
	}
	g.Floor = expectedTarget{}
}

// Withdrawn records a Repair that was carried out, given its Count and Instances.
func (m Memory) Withdrawn(group string, count int, instances []string, at time.Time) Memory {
	return m.change(group, func(g *groupMemory) {
		g.lower(max(count, len(instances)))
		g.RepairedAt = at
	})
}

// RemovedAt returns when the cloud agreed to delete a node, for as long as that is remembered.
func (m Memory) RemovedAt(group, node string) (at time.Time, removed bool) {
	at, removed = m.Groups[group].Removed[node]
	return at, removed
}

// Removed records that the cloud agreed to delete a node.
func (m Memory) Removed(group, node string, at time.Time) Memory {
	return m.change(group, func(g *groupMemory) {
		if _, again := g.Removed[node]; !again {
			g.lower(1)
			g.Removed = withEntry(g.Removed, node, at)
		}
	})
}

func (g *groupMemory) lower(by int) {
	g.Lowered += by
	g.Floor.Target = max(0, g.Floor.Target-by)
}

func (m Memory) change(group string, change func(*groupMemory)) Memory {
	g := m.Groups[group]
	change(&g)
	return Memory{Groups: withEntry(m.Groups, group, g)}
}

func withEntry[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	changed := make(map[K]V, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// resumed drops what has expired. Times after now are left by a clock that jumped
// back; they become now, so that no wait outlasts its length.
func (g groupMemory) resumed(now time.Time, config Config) groupMemory {
	g.MissingSince, g.Lowered = time.Time{}, 0
	g.RevisedAt = notAfter(g.RevisedAt, now)
	g.EmptySince = notAfter(g.EmptySince, now)
	if g.Floor.At.After(now) {
		g.Floor.At = now
	}
	if g.RepairedAt = notAfter(g.RepairedAt, now); now.Sub(g.RepairedAt) >= staleReadTime {
		g.RepairedAt = time.Time{}
	}
	switch {
	case g.Miss == nil:
	case now.Sub(g.Miss.At).Abs() >= config.BackoffReset:
		g.Miss = nil
	case now.Sub(g.Miss.At).Abs() >= config.MaxBackoff:
		// A cordon shuts out every pod, and may as well have been an operator's.
		g.Miss = new(g.Miss.WithoutCordon())
	}
	if g.Picture != nil && slices.Contains(g.Picture.LocalPods, nil) {
		g.Picture = nil // Only a damaged record has this.
	}
	g.Failures = g.Failures.resumed(now, config)
	return g
}

func notAfter(t, limit time.Time) time.Time {
	if t.After(limit) {
		return limit
	}
	return t
}

// ofMissingGroups keeps, for a while, the groups that the provider no longer
// lists, so that one partial reply does not erase them.
func (m Memory) ofMissingGroups(in Input, config Config) Memory {
	missing := make(map[string]groupMemory, len(in.Observations))
	maps.Copy(missing, m.Groups)
	for _, observation := range in.Observations {
		delete(missing, observation.ID)
	}
	for id, g := range missing {
		if g.MissingSince.IsZero() || g.MissingSince.After(in.Now) {
			g.MissingSince = in.Now
		}
		if missing[id] = g; in.Now.Sub(g.MissingSince) >= config.BackoffReset {
			delete(missing, id)
		}
	}
	return Memory{Groups: missing}
}

// boundDevices forgets the resource slices that exceed the budget. Groups with no
// node come first, since the others learn theirs again in every loop.
func (m Memory) boundDevices() {
	budget := deviceBudget
	ids := slices.Sorted(maps.Keys(m.Groups))
	for _, empty := range []bool{true, false} {
		for _, id := range ids {
			g := m.Groups[id]
			if g.Picture == nil || g.EmptySince.IsZero() == empty {
				continue
			}
			if size := sizeOfPools(g.Picture.Pools); size <= budget {
				budget -= size
				continue
			}
			trimmed := *g.Picture
			trimmed.Pools = nil
			g.Picture = &trimmed
			m.Groups[id] = g
		}
	}
}

func sizeOfPools(pools []learn.Pool) int {
	size := 0
	for _, pool := range pools {
		for i := range pool.Slices {
			size += pool.Slices[i].Size()
		}
	}
	return size
}
