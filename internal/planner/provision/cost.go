package provision

import (
	"cmp"
	"iter"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Where there is no price, size stands in for it at about the hourly rates of the large clouds.
const (
	costPerCore        = 0.032
	costPerGiB         = 0.004
	costPerAccelerator = 0.7
	// spotShare is what a spot machine usually costs, as a share of the same on demand.
	spotShare = 0.4
)

// Costs returns one node's hourly cost for each group, and whether all are real
// prices. A group with no price is costed by size and by whether it is spot,
// at the priced groups' rate if there are any.
func Costs(groups []nodegroups.Group) (costs map[string]float64, priced bool) {
	sizes := make([]float64, len(groups))
	var pricedCost, pricedSize float64
	for i, group := range groups {
		if len(group.Templates) > 0 {
			sizes[i] = SizeCost(capacityOf(group.Templates[0].Node))
			if cluster.IsSpot(group.Templates[0].Node) {
				sizes[i] *= spotShare
			}
		}
		if group.HourlyPrice != nil && sizes[i] > 0 {
			pricedCost, pricedSize = pricedCost+*group.HourlyPrice, pricedSize+sizes[i]
		}
	}
	rate := 1.0
	if pricedCost > 0 {
		rate = pricedCost / pricedSize
	}
	costs, priced = make(map[string]float64, len(groups)), len(groups) > 0
	for i, group := range groups {
		if group.HourlyPrice != nil {
			costs[group.ID] = *group.HourlyPrice
		} else {
			costs[group.ID], priced = RoundCost(sizes[i]*rate), false
		}
	}
	return costs, priced
}

// RoundCost removes the noise of floating-point sums.
func RoundCost(cost float64) float64 { return math.Round(cost*1e6) / 1e6 }

// capacityOf yields a node's resources in the scheduler's units.
func capacityOf(node *corev1.Node) iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) {
		for name := range node.Status.Allocatable {
			if !yield(name, Capacity(node, name)) {
				return
			}
		}
	}
}

// Capacity is a node's amount of a resource in the scheduler's units, or the allocatable amount if none is given.
func Capacity(node *corev1.Node, name corev1.ResourceName) int64 {
	if _, ok := node.Status.Capacity[name]; ok {
		return amountIn(node.Status.Capacity, name)
	}
	return allocatable(node, name)
}

func allocatable(node *corev1.Node, name corev1.ResourceName) int64 {
	return amountIn(node.Status.Allocatable, name)
}

func amountIn(list corev1.ResourceList, name corev1.ResourceName) int64 {
	quantity := list[name]
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// SizeCost is what some resources would cost by the hour, where there is no price.
func SizeCost(amounts iter.Seq2[corev1.ResourceName, int64]) float64 {
	var millicores, bytes int64
	var accelerators float64
	for name, amount := range amounts {
		switch {
		case name == corev1.ResourceCPU:
			millicores = amount
		case name == corev1.ResourceMemory:
			bytes = amount
		case cluster.IsAccelerator(name):
			accelerators += cluster.WholeDevices(name, amount)
		}
	}
	return float64(millicores)/1000*costPerCore + float64(bytes)/(1<<30)*costPerGiB + accelerators*costPerAccelerator
}

// FullestFirst returns the nodes sorted by how full they are.
func FullestFirst(nodes []*simulator.Node) []*simulator.Node {
	sorted := slices.Clone(nodes)
	slices.SortStableFunc(sorted, func(a, b *simulator.Node) int { return cmp.Compare(dominantShare(b), dominantShare(a)) })
	return sorted
}

// dominantShare is how full a node's fuller resource is, of CPU and memory.
func dominantShare(node *simulator.Node) float64 {
	share := func(name corev1.ResourceName) float64 {
		return float64(node.Requested(name)) / float64(max(1, node.Allocatable(name)))
	}
	return max(share(corev1.ResourceCPU), share(corev1.ResourceMemory))
}
