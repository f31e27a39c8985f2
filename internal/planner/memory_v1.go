package planner

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/planner/operation"
)

// memoryV1 is what format 1 kept of orders outside the groups' accounts. All else reads as format 2.
type memoryV1 struct {
	Groups struct {
		Groups map[string]struct {
			Requests []struct {
				Late      bool     `json:"late"`
				Instances []string `json:"instances"`
				Unfilled  int      `json:"unfilled"`
			} `json:"requests"`
		} `json:"groups"`
	} `json:"groups"`
	Grow struct {
		Layouts  map[string][]layoutV1 `json:"layouts"`
		Covered  map[string]int        `json:"covered"`
		LandedAt time.Time             `json:"landedAt"`
	} `json:"grow"`
}

// layoutV1 is the pods planned for a node, or for several alike that have yet to register.
type layoutV1 struct {
	Node   string         `json:"node"`
	Times  int            `json:"times"`
	Zone   string         `json:"zone"`
	Usable bool           `json:"usable"`
	Pods   map[string]int `json:"pods"`
}

// maxMigratedNodes is as many as a group awaits.
const maxMigratedNodes = 20000

// migrateV1 opens an order for each group's nodes on their way. Format 1 gave orders
// no ID, so they are adopted; their deadlines stay in the groups' accounts.
func migrateV1(data []byte, m Memory) (Memory, error) {
	var old memoryV1
	if err := json.Unmarshal(data, &old); err != nil {
		return Memory{}, err
	}
	groups := slices.Concat(slices.Collect(maps.Keys(old.Groups.Groups)), slices.Collect(maps.Keys(old.Grow.Layouts)))
	slices.Sort(groups)
	var orders []operation.Operation
	kept := map[string]map[string]int{}
	for _, group := range slices.Compact(groups) {
		order := operation.Adopt(group, time.Time{})
		for _, layout := range old.Grow.Layouts[group] {
			if layout.Usable {
				kept[layout.Node] = layout.Pods
				continue
			}
			node := operation.Node{Name: layout.Node, Zone: layout.Zone, Classes: layout.Pods}
			order.Nodes = append(order.Nodes, slices.Repeat([]operation.Node{node}, max(0, min(layout.Times, maxMigratedNodes-len(order.Nodes))))...)
		}
		for _, batch := range old.Groups.Groups[group].Requests {
			if len(order.Nodes) == 0 && !batch.Late && len(batch.Instances)+batch.Unfilled > 0 {
				// The layouts were too large to save. One node is enough to have the group awaited.
				order.Nodes = []operation.Node{{}}
			}
		}
		if len(order.Nodes) > 0 {
			orders = append(orders, order)
		}
	}
	if len(orders) == 0 && len(old.Grow.Covered) > 0 && len(groups) > 0 {
		// The last nodes have landed, and the scheduler is still filling them.
		orders = append(orders, operation.Adopt(groups[0], time.Time{}))
	}
	if len(orders) > 0 {
		// Format 1 counted the pods of all orders together.
		orders[0].Classes, orders[0].LandedAt = old.Grow.Covered, old.Grow.LandedAt
	}
	if len(kept) > 0 {
		m.Grow.Kept = kept
	}
	for _, order := range orders {
		m.Operations = m.Operations.Put(order)
	}
	return m, nil
}
