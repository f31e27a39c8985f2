package planner

import (
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// boundProblem is the cluster's pods and kinds of node, by their amounts, selectors and taints alone.
type boundProblem struct {
	packing.Problem
	resources []corev1.ResourceName
	// nodes has one for each bin.
	nodes []*corev1.Node
}

// lowerBound is a cost that no set of the groups' nodes can hold the pods for. Every rule that it leaves out could only make them costlier.
func (t *step) lowerBound() float64 {
	p := boundProblem{resources: []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}}
	for _, node := range t.state.Nodes {
		if gpu := cluster.AcceleratorOf(node); gpu != "" && !slices.Contains(p.resources, gpu) {
			p.resources = append(p.resources, gpu)
		}
	}
	for _, group := range t.provisioner.Groups {
		for _, offer := range group.Offers {
			t.provisioner.WithNode(offer, func(node *simulator.Node) { p.addBin(node.Object(), group.Cost, p.amounts(node.Free)) })
		}
	}
	var spare [][]int64
	var pods []*corev1.Pod
	seen := map[string]bool{}
	for _, node := range t.sim.Nodes() {
		room := p.amounts(node.Allocatable)
		for _, pod := range node.Pods() {
			if !t.workloads.TiedToNode(pod) {
				pods = append(pods, pod)
				continue
			}
			for k, need := range p.amounts(simulator.Requests(pod).Get) {
				room[k] -= need
			}
		}
		// A member may have more room than its group's next node would.
		group := t.assessment.GroupOf(node.Name())
		if key := fmt.Sprint(group, cluster.ZoneOf(node.Object()), room); group == "" {
			spare = append(spare, room)
		} else if !seen[key] {
			seen[key] = true
			p.addBin(node.Object(), t.costs[group], room)
		}
	}
	p.addItems(pods, t.sim.Classify(pods))
	return math.Floor(provision.RoundCost(packing.LowerBound(p.Problem, spare))*1e4) / 1e4
}

func (p *boundProblem) amounts(of func(corev1.ResourceName) int64) []int64 {
	amounts := make([]int64, len(p.resources))
	for k, name := range p.resources {
		amounts[k] = max(0, of(name))
	}
	return amounts
}

func (p *boundProblem) addBin(node *corev1.Node, cost float64, room []int64) {
	p.Bins, p.nodes = append(p.Bins, packing.Bin{Cost: cost, Room: room}), append(p.nodes, node)
}

// addItems makes one item of the pods that need the same and may run on the same nodes.
func (p *boundProblem) addItems(pods []*corev1.Pod, classes []*simulator.Class) {
	byClass, byKey := map[*simulator.Class]int{}, map[string]int{}
	for i, pod := range pods {
		at, known := byClass[classes[i]]
		if !known {
			item := packing.Item{Need: p.amounts(classes[i].Needs().Get), Limit: make([]int, len(p.Bins))}
			key := fmt.Append(nil, item.Need)
			for bin, node := range p.nodes {
				if key = append(key, 0); simulator.Selects(pod, node) {
					item.Limit[bin], key[len(key)-1] = packing.Unlimited, 1
				}
			}
			if at, known = byKey[string(key)]; !known {
				at, p.Items = len(p.Items), append(p.Items, item)
				byKey[string(key)] = at
			}
			byClass[classes[i]] = at
		}
		p.Items[at].Count++
	}
}
