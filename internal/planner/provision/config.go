package provision

import (
	"fmt"
	"slices"
	"strings"
)

// Config holds the settings that shape the choice of nodes.
type Config struct {
	// Expanders narrow the choice of group, in order (--expander). Among the groups
	// that they leave, or all if there are none, the cheapest mix is chosen.
	Expanders []Expander

	// MaxNodesPerScaleUp caps one order, and 0 is no cap (--max-nodes-per-scaleup).
	MaxNodesPerScaleUp int
	// MaxForecastNodes caps the nodes that hold only forecast pods (--max-forecast-nodes).
	MaxForecastNodes int

	Balance Balance
}

// Balance says which groups are similar, and whether to split growth among them.
type Balance struct {
	// Enabled is --balance-similar-node-groups.
	Enabled bool
	// BySize takes groups of one size and cost as similar, whatever their labels.
	BySize bool
	// IgnoreLabels are left out of the comparison (--balancing-ignore-label).
	IgnoreLabels []string
	// OnlyLabels, if any, are all that is compared (--balancing-label).
	OnlyLabels []string
	// The slack in memory capacity, allocatable and free resources (--memory-difference-ratio,
	// --max-allocatable-difference-ratio, --max-free-difference-ratio).
	MemoryRatio      float64
	AllocatableRatio float64
	FreeRatio        float64
}

// DefaultConfig returns Cluster Autoscaler's defaults, with no expander.
func DefaultConfig() Config {
	return Config{
		MaxNodesPerScaleUp: 1000,
		MaxForecastNodes:   100,
		Balance:            Balance{MemoryRatio: 0.015, AllocatableRatio: 0.05, FreeRatio: 0.05},
	}
}

// Expander is one of Cluster Autoscaler's ways to choose a group.
type Expander string

// The expanders.
const (
	LeastWaste Expander = "least-waste"
	MostPods   Expander = "most-pods"
	LeastNodes Expander = "least-nodes"
	Priority   Expander = "priority"
	Price      Expander = "price"
	Random     Expander = "random"
	GRPC       Expander = "grpc"
)

// ParseExpanders reads the value of --expander.
func ParseExpanders(text string) ([]Expander, error) {
	if text == "" {
		return nil, nil
	}
	var chain []Expander
	for name := range strings.SplitSeq(text, ",") {
		expander := Expander(strings.TrimSpace(name))
		switch {
		case !slices.Contains([]Expander{LeastWaste, MostPods, LeastNodes, Priority, Price, Random, GRPC}, expander):
			return nil, fmt.Errorf("unknown expander %q; choose from least-waste, most-pods, least-nodes, priority, price, random and grpc", name)
		case slices.Contains(chain, expander):
			return nil, fmt.Errorf("expander %s is named twice", expander)
		case slices.Contains(chain, Random):
			return nil, fmt.Errorf("expander %s follows random, which leaves it nothing to choose from", expander)
		}
		chain = append(chain, expander)
	}
	return chain, nil
}
