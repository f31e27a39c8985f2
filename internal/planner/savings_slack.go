package planner

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/simulator"
)

// lopsided is how much fuller one resource must be than the other to be the cause of the slack.
const lopsided = 0.2

// slack is some nodes of a group that have room which no pod requests, though no rule keeps them.
type slack struct {
	nodes []*simulator.Node
	// held is what each workload's pods on them cost.
	held map[types.NamespacedName]float64
}

// workloadCost is a pod's workload, or a bare pod, and what the pod costs.
type workloadCost struct {
	name types.NamespacedName
	cost float64
}

func (t *step) workloadCostOf(pod *corev1.Pod, cost float64) workloadCost {
	name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
	if wl := t.workloads.ControllerOf(pod); wl != nil {
		name.Name = wl.Top().Name
	}
	return workloadCost{name, cost}
}

// slacks holds them by their cause and group.
type slacks map[blockerKey]*slack

func (all slacks) add(key blockerKey, node *simulator.Node, workloadCosts []workloadCost) {
	if all[key] == nil {
		all[key] = &slack{held: map[types.NamespacedName]float64{}}
	}
	s := all[key]
	s.nodes = append(s.nodes, node)
	for _, t := range workloadCosts {
		s.held[t.name] += t.cost
	}
}

// largest is empty if no workload runs on the nodes.
func (s *slack) largest() (name string) {
	most := -1.0
	for workload, cost := range s.held {
		if cost > most || cost == most && workload.String() < name {
			name, most = workload.String(), cost
		}
	}
	return name
}

func (s *slack) requested(name corev1.ResourceName) float64 {
	var requested, allocatable float64
	for _, node := range s.nodes {
		requested, allocatable = requested+float64(node.Requested(name)), allocatable+float64(node.Allocatable(name))
	}
	return requested / max(1, allocatable)
}

// describe gives the message and the remedy.
func (s *slack) describe(check plan.Check) (message, remedy string) {
	workloadCost := s.largest()
	if check == plan.CheckIdleGPU {
		if workloadCost == "" {
			return "some of its GPUs are not requested", "add a group with fewer GPUs to a node"
		}
		return workloadCost + " runs there and requests no GPU", "let " + workloadCost + " run on other nodes, and keep such pods off these with a taint"
	}
	cpu, memory := s.requested(corev1.ResourceCPU), s.requested(corev1.ResourceMemory)
	message = fmt.Sprintf("%.0f%% of the cpu and %.0f%% of the memory are requested", 100*cpu, 100*memory)
	if workloadCost != "" {
		message += ", the most by " + workloadCost
	}
	switch {
	case max(cpu, memory) < 0.5:
		remedy = "add a group of smaller nodes that " + cmp.Or(workloadCost, "its pods") + " may use, or loosen the selectors, spread and affinity rules"
	case cpu > memory+lopsided:
		remedy = "cpu runs out first, so add a group with less memory to a core"
	case memory > cpu+lopsided:
		remedy = "memory runs out first, so add a group with more memory to a core"
	default:
		remedy = "the gaps are too small or too scattered to empty a node; a group of another size may fit the pods better"
	}
	return message, remedy
}
