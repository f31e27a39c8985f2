package main

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/optimize/convex/lp"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/workloadgen"
)

// amounts is cores, GiB and pods.
type amounts [3]float64

type offer struct {
	room  amounts
	price float64
}

// lowerBound is the least that the pending pods could cost if nodes were sold by
// the fraction. It shares no code with Tandem's own bound. It solves:
//
//	minimise  Σ price[g]·nodes[g]
//	so that   Σ over g of placed[s,g] = pods[s]                      for each shape s
//	and       Σ over s of placed[s,g]·size[s] ≤ nodes[g]·room[g]     for each group g and resource
func lowerBound(w *workloadgen.Workload) (float64, error) {
	offers := offersOf(w)
	shapes, counts := shapesOf(w.Pending)
	const resources = len(amounts{})
	rows := len(shapes) + len(offers)*resources
	var columns [][]float64
	var costs []float64
	addColumn := func(cost float64) []float64 {
		columns, costs = append(columns, make([]float64, rows)), append(costs, cost)
		return columns[len(columns)-1]
	}
	for g, o := range offers {
		firstRow := len(shapes) + g*resources
		nodes := addColumn(o.price)
		for r := range resources {
			nodes[firstRow+r] = -1
			addColumn(0)[firstRow+r] = 1 // The slack that makes ≤ an equation.
		}
		for s, size := range shapes {
			if !fits(size, o.room) {
				continue
			}
			placed := addColumn(0)
			placed[s] = 1
			for r := range resources {
				placed[firstRow+r] = size[r] / o.room[r]
			}
		}
	}
	constraints := mat.NewDense(len(columns), rows, slices.Concat(columns...)).T()
	// A sliver of free room, different in each row, spares the solver the ties that
	// trip it. It can only lower the bound.
	limits := counts
	for row := len(shapes); row < rows; row++ {
		limits = append(limits, 1e-7*math.Sqrt(float64(row)))
	}
	bound, _, err := lp.Simplex(costs, constraints, limits, 1e-10, nil)
	if err != nil {
		return 0, fmt.Errorf("solving for the lower bound: %w", err)
	}
	return bound, nil
}

// offersOf lists the kinds of node that can be ordered, less their DaemonSet pods.
func offersOf(w *workloadgen.Workload) []offer {
	members := map[string]int{}
	for _, node := range w.Nodes {
		members[node.Labels[workloadgen.GroupLabel]]++
	}
	var offers []offer
	for _, g := range w.Groups {
		o := offer{amountsOf(g.Spec.Template.Allocatable), *g.Spec.HourlyPrice}
		for _, set := range w.DaemonSets {
			for r, amount := range sizeOf(&set.Spec.Template.Spec) {
				o.room[r] -= amount
			}
		}
		if members[g.Name] < g.Spec.MaxSize && !slices.Contains(offers, o) {
			offers = append(offers, o)
		}
	}
	return offers
}

func shapesOf(pods []*corev1.Pod) (shapes []amounts, counts []float64) {
	for _, pod := range pods {
		size := sizeOf(&pod.Spec)
		if s := slices.Index(shapes, size); s >= 0 {
			counts[s]++
		} else {
			shapes, counts = append(shapes, size), append(counts, 1)
		}
	}
	return shapes, counts
}

// sizeOf relies on generated pods having one container.
func sizeOf(pod *corev1.PodSpec) amounts {
	size := amountsOf(pod.Containers[0].Resources.Requests)
	return amounts{size[0], size[1], 1}
}

func amountsOf(list corev1.ResourceList) amounts {
	return amounts{float64(list.Cpu().MilliValue()) / 1000, float64(list.Memory().Value()) / (1 << 30), float64(list.Pods().Value())}
}

func fits(size, room amounts) bool {
	return size[0] <= room[0] && size[1] <= room[1] && size[2] <= room[2]
}
