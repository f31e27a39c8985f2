package planner

import (
	"fmt"
	"testing"

	"github.com/tandem/tandem/internal/testing/workloadgen"
)

// BenchmarkDecide plans each workload at two sizes, so that growth with size can be read off.
func BenchmarkDecide(b *testing.B) {
	const seed = 101
	type sized func(int) *workloadgen.Workload
	clusterOf := func(nodes int) workloadgen.Size {
		if nodes == workloadgen.Largest().Nodes {
			return workloadgen.Largest()
		}
		return workloadgen.Thousand()
	}
	for _, c := range []struct {
		name  string
		sizes []int
		make  sized
	}{
		{"idle", []int{1000, 5000}, func(n int) *workloadgen.Workload { return workloadgen.Idle(clusterOf(n)) }},
		{"burst", []int{1000, 5000}, func(n int) *workloadgen.Workload { return workloadgen.Burst(seed, clusterOf(n)) }},
		{"spread", []int{1000, 5000}, func(n int) *workloadgen.Workload { return workloadgen.Spread(seed, clusterOf(n)) }},
		{"backlog", []int{4000, 40000}, func(n int) *workloadgen.Workload {
			return workloadgen.Burst(seed, workloadgen.Size{Nodes: 100, Running: 1000, Pending: n})
		}},
		{"half-empty", []int{500, 5000}, func(n int) *workloadgen.Workload {
			return workloadgen.HalfEmpty(workloadgen.Size{Nodes: n, Running: 10 * n})
		}},
		{"distinct", []int{300, 3000}, func(n int) *workloadgen.Workload { return workloadgen.Distinct(seed, n) }},
		{"volumes", []int{500, 5000}, workloadgen.Volumes},
		{"autoscalers", []int{500, 5000}, func(n int) *workloadgen.Workload { return workloadgen.Autoscaled(seed, n) }},
	} {
		for _, size := range c.sizes {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				state, config := c.make(size).State(), DefaultConfig()
				b.ReportAllocs()
				defer reportCPU(b, cpuTime(b))
				for b.Loop() {
					p, _ := Decide(state, Memory{}, config)
					b.ReportMetric(float64(len(p.Unplaced)), "unplaced")
					if p.Cost.LowerBoundHourly > 0 {
						b.ReportMetric(p.Cost.AddedHourly/p.Cost.LowerBoundHourly, "cost/bound")
					}
				}
			})
		}
	}
}
