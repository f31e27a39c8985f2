package shrink_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// BenchmarkPlan has ten pods on each node, of Deployments with 100 replicas.
func BenchmarkPlan(b *testing.B) {
	for _, load := range []struct {
		name     string
		template fixture.PodBuilder
		spread   bool
	}{
		{name: "Busy", template: fixture.Template("300m", "1Gi")},
		{name: "HalfEmpty", template: fixture.Template("190m", "512Mi")},
		{name: "HalfEmptySpread", template: fixture.Template("190m", "512Mi"), spread: true},
	} {
		for _, nodes := range []int{500, 5000} {
			b.Run(fmt.Sprintf("%s/%dNodes", load.name, nodes), func(b *testing.B) {
				names := make([]string, nodes)
				for i := range names {
					names[i] = fmt.Sprintf("n%05d", i)
				}
				hosts := slices.Repeat(names, 10)
				in := inputOf(b, fixture.State(group().Size(0, nodes),
					fixture.Times(nodes, func(i int) fixture.Part { return member(names[i]).Zone(fmt.Sprint(i % 3)) }),
					fixture.Times(nodes/10, func(i int) fixture.Part {
						name, template := fmt.Sprintf("app%04d", i), fixture.PodBuilder{Pod: load.template.DeepCopy()}
						if load.spread {
							template.Spread(corev1.LabelTopologyZone, name)
						}
						return fixture.Deployment(name, 100, template).PodsOn(hosts[100*i : 100*(i+1)]...)
					})))
				b.ReportAllocs()
				var result shrink.Result
				for b.Loop() {
					result, _ = shrink.Plan(in, shrink.Memory{}, shrink.DefaultConfig())
				}
				b.ReportMetric(float64(len(result.ScaleDowns)), "removals")
			})
		}
	}
}
