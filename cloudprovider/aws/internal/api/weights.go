package api

import (
	"fmt"
	"slices"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// Weights say how many capacity units a group's machines count for.
type Weights struct {
	// Unit is the weight of the lightest machine that the group may launch.
	Unit int
	// Weighted is set unless every machine counts as one.
	Weighted bool
	byType   map[string]int
}

// Of is an instance's weight: what AWS reports, else its type's.
func (w Weights) Of(instance asg.Instance) int {
	switch {
	case !w.Weighted:
		return 1
	case instance.Weight > 0:
		return instance.Weight
	case w.byType[instance.Type] > 0:
		return w.byType[instance.Type]
	default:
		return w.Unit
	}
}

// Weights works out a group's weights. It fails if they depend on instance types that could not be read.
func (c *Catalog) Weights(d asg.Definition) (Weights, error) {
	g := d.Group
	w := Weights{Unit: 1, byType: map[string]int{}}
	if g.CapacityType != asg.ByVCPU && g.CapacityType != asg.ByMemory {
		lightest := slices.MinFunc(g.Choices, func(a, b asg.Choice) int { return a.Weight - b.Weight })
		for _, choice := range g.Choices {
			w.byType[choice.InstanceType] = choice.Weight
			w.Weighted = w.Weighted || choice.Weight > 1
		}
		w.Unit = max(lightest.Weight, 1)
		return w, nil
	}
	if len(d.Candidates) == 0 {
		return w, fmt.Errorf("its capacity is counted in %s, and its instance types are unknown", g.CapacityType)
	}
	w.Unit, w.Weighted = d.Unit(), true
	for _, candidate := range d.Candidates {
		w.byType[candidate.Type.Name] = candidate.Weight
	}
	for _, instance := range g.Instances {
		if t, err := c.types.get(instance.Type); err == nil {
			w.byType[t.Name] = weigh(g, asg.Choice{}, t)
		}
	}
	return w, nil
}

func weigh(g asg.Group, choice asg.Choice, t asg.InstanceType) int {
	switch g.CapacityType {
	case asg.ByVCPU:
		return int(t.VCPUs)
	case asg.ByMemory:
		return int(t.MemoryMiB)
	default:
		return max(choice.Weight, 1)
	}
}
