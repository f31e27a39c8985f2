package planner

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/workloadgen"
)

// unevenlyUsed has nodes that are about 70% used, by services that all differ in size.
func unevenlyUsed(size workloadgen.Size) *workloadgen.Workload {
	w, random := workloadgen.Used(size, 0.7), rand.New(rand.NewPCG(101, 0))
	requests := map[string]corev1.ResourceList{}
	for _, set := range w.ReplicaSets {
		list := set.Spec.Template.Spec.Containers[0].Resources.Requests
		cpu, memory := list.Cpu(), list.Memory()
		cpu.SetMilli(int64(float64(cpu.MilliValue()) * (0.6 + 0.8*random.Float64())))
		memory.Set(int64(float64(memory.Value()) * (0.6 + 0.8*random.Float64())))
		list[corev1.ResourceCPU], list[corev1.ResourceMemory], requests[set.Name] = *cpu, *memory, list
	}
	for _, pod := range w.Running {
		pod.Spec.Containers[0].Resources.Requests = requests[pod.OwnerReferences[0].Name]
	}
	return w
}

// BenchmarkConsolidation plans clusters with and without the search: full ones, where it finds
// nothing, and others where it finds as much as the default disruption budget allows.
func BenchmarkConsolidation(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		for _, c := range []struct {
			name string
			make func(workloadgen.Size) *workloadgen.Workload
		}{
			{"full", workloadgen.Idle},
			{"even", func(size workloadgen.Size) *workloadgen.Workload { return workloadgen.Used(size, 0.7) }},
			{"uneven", unevenlyUsed},
		} {
			state := sync.OnceValue(func() *cluster.State { return c.make(workloadgen.Size{Nodes: nodes, Running: 10 * nodes}).State() })
			for _, mode := range []string{"plain", "consolidate", "steered"} {
				b.Run(fmt.Sprint(nodes, "/", c.name, "/", mode), func(b *testing.B) {
					state, config := state(), DefaultConfig()
					config.Shrink.Consolidation.Enabled, config.Grow.Steer = mode != "plain", mode == "steered"
					b.ReportAllocs()
					began := cpuTime(b)
					for b.Loop() {
						p, _ := Decide(state, Memory{}, config)
						b.ReportMetric(float64(len(p.Removals())), "removals")
					}
					reportCPU(b, began)
				})
			}
		}
	}
}
