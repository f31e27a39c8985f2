package grow

import (
	"maps"
	"time"
)

// Memory keeps a plan standing between loops. Its zero value is valid.
type Memory struct {
	// Layouts says, by group, which pods its nodes were ordered or are kept for.
	Layouts map[string][]Layout `json:"layouts,omitempty"`
	// Covered is how many pods of each class the last plan had a place for, while nodes were on their way.
	Covered map[string]int `json:"covered,omitempty"`
	// LandedAt is when a node that was ordered last became usable.
	LandedAt time.Time `json:"landedAt,omitzero"`
	// Forgiven is each group's count of failures when pods last had nothing to wait for.
	Forgiven map[string]int `json:"forgiven,omitempty"`
	// Gambles names, by group, the pods for which the last plan hoped for a zone.
	Gambles map[string][]string `json:"gambles,omitempty"`
	// ZoneAttempts counts the orders made on such a hope, by pod.
	ZoneAttempts map[string]Attempts `json:"zoneAttempts,omitempty"`
}

// Layout is the pods planned for a node, or for several alike.
type Layout struct {
	// Node is empty until the node registers.
	Node string `json:"node,omitempty"`
	// Times is how many nodes the layout stands for.
	Times  int    `json:"times"`
	Zone   string `json:"zone,omitempty"`
	Usable bool   `json:"usable,omitempty"`
	// Pods counts by class fingerprint.
	Pods map[string]int `json:"pods,omitempty"`
}

// Attempts counts orders, and says when the last was made.
type Attempts struct {
	Count int       `json:"count"`
	Last  time.Time `json:"last"`
}

// Ordered records that the last plan's order for a group was carried out.
func (m Memory) Ordered(group string, at time.Time) Memory {
	if len(m.Gambles[group]) == 0 {
		return m
	}
	attempts := map[string]Attempts{}
	maps.Copy(attempts, m.ZoneAttempts)
	for _, pod := range m.Gambles[group] {
		attempts[pod] = Attempts{Count: attempts[pod].Count + 1, Last: at}
	}
	m.ZoneAttempts = attempts
	return m
}

// Unmet records that nodes which a plan counted on will not come.
func (m Memory) Unmet() Memory {
	m.Covered = nil
	return m
}
