package grow

import (
	"maps"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/planner/operation"
)

// Memory is what growth keeps between loops, beside the open orders. Its zero value is valid.
type Memory struct {
	// Kept counts, by node and class, the pods that have their place on a node of
	// no order, and that the scheduler will not bind at once.
	Kept map[string]map[string]int `json:"kept,omitempty"`
	// FailureBaseline is each group's count of failures when pods last had nothing to wait for.
	FailureBaseline map[string]int `json:"forgiven,omitempty"`
	// ZoneAttempts counts, by pod, the orders that could not guarantee its zone.
	ZoneAttempts map[string]Attempts `json:"zoneAttempts,omitempty"`
	// Bans are the orders that did not help, and Unused the nodes that may come to prove one, by name.
	Bans   []Ban             `json:"bans,omitempty"`
	Unused map[string]Unused `json:"unused,omitempty"`
}

// Attempts counts orders, and says when the last was made.
type Attempts struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// Ordered records that the cloud took an order.
func (m Memory) Ordered(order operation.Operation, at time.Time) Memory {
	m.ZoneAttempts = maps.Clone(m.ZoneAttempts)
	for _, pod := range order.Pods {
		key := pod.Namespace + "/" + pod.Name
		put(&m.ZoneAttempts, key, Attempts{Count: m.ZoneAttempts[key].Count + 1, Last: at})
	}
	return m
}

// Shifted moves the waits along with a clock that has jumped.
func (m Memory) Shifted(by time.Duration) Memory {
	m.ZoneAttempts = maps.Clone(m.ZoneAttempts)
	for pod, attempts := range m.ZoneAttempts {
		m.ZoneAttempts[pod] = Attempts{Count: attempts.Count, Last: attempts.Last.Add(by)}
	}
	m.Bans = slices.Clone(m.Bans)
	for i, ban := range m.Bans {
		m.Bans[i].Since, m.Bans[i].Until = ban.Since.Add(by), ban.Until.Add(by)
	}
	return m
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
