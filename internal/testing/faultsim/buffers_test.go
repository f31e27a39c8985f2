package faultsim

import (
	"fmt"
	"math/rand/v2"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/worldtest"
	"github.com/tandem/tandem/internal/world"
	"github.com/tandem/tandem/simulator"
)

const bufferKept invariant = "in the end a buffer has its room"

func buffers() feature {
	return feature{name: "a capacity buffer", oneIn: 5, begin: (*simulation).addBuffer, safeguards: map[string]sabotage{
		"planning for a buffer's pods": {
			breaks: bufferKept, prepare: only(nil, nil),
			distort: func(_ *simulation, state *cluster.State) { state.CapacityBuffers = nil },
		},
	}}
}

// addBuffer asks for room for half of the first workload where all pods are alike, and otherwise for pods of a size of their own.
func (s *simulation) addBuffer(dice *rand.Rand) {
	s.options.Planner.Demand.Buffers.Injection, s.IgnoreSoftTaints = true, false
	buffer := fixture.BufferOf(s.Workloads[0].Kind, s.Workloads[0].Name, 50)
	if !s.uniform {
		buffer = fixture.Buffer("spare", 1+dice.Int32N(5), fixture.Template(pick(dice, []string{"500m", "1", "2"}), "1Gi"))
	}
	s.Add(buffer)
	s.note("a buffer has %d pods", len(s.bufferPods(&s.State)))
}

// bufferPods are those that a state's buffer asks room for, if it has one.
func (s *simulation) bufferPods(state *cluster.State) (pods []*corev1.Pod) {
	for _, buffer := range state.CapacityBuffers {
		count, pod := 0, s.NextPod(s.Workloads[0])
		if ref := buffer.Spec.ScalableRef; ref != nil {
			count = (cluster.NewIndex(state).Workload(buffer.Namespace, "apps/v1", ref.Kind, ref.Name).Replicas() + 1) / 2
		} else {
			template := world.Find(state.PodTemplates, buffer.Namespace, buffer.Name)
			count, pod = int(*buffer.Spec.Replicas), &corev1.Pod{ObjectMeta: buffer.ObjectMeta, Spec: template.Template.Spec}
		}
		for i := range count {
			pods = append(pods, world.With(pod, func(p *corev1.Pod) { p.Name, p.UID = fmt.Sprint("spare-", i), types.UID(fmt.Sprint("spare-", i)) }))
		}
	}
	return pods
}

// bufferFits reports whether the open nodes, but for one that may be named, have the buffer's room. Its pods are alike, so first fit is exact.
func (j *judge) bufferFits(without string) bool {
	pods := j.s.bufferPods(&j.s.State)
	if len(pods) == 0 {
		return true
	}
	sim := must(simulator.New(planner.Cluster(&j.s.State, j.s.Pods), nil))
	defer sim.Close()
	pool := sim.NewPool(slices.DeleteFunc(sim.Nodes(), func(node *simulator.Node) bool { return node.Name() == without || !worldtest.IsOpen(node.Object()) }))
	return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pool.Place(pod) == nil })
}

// isLeftOver is false only for the taint of a buffer's nodes, which lasts as long as it has pods.
func (j *judge) isLeftOver(taint corev1.Taint) bool {
	return taint.Key != drain.BufferRoom || len(j.s.bufferPods(&j.s.State)) == 0
}
