package nodegroups_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func BenchmarkAssess(b *testing.B) {
	for _, nodes := range []int{1000, 5000} {
		b.Run(fmt.Sprint(nodes, "Nodes"), func(b *testing.B) {
			name := func(i int) string { return fmt.Sprintf("n%05d", i) }
			in := inputOf(fixture.State(
				fixture.Times(10, func(i int) fixture.Part { return fixture.Group(fmt.Sprint("g", i), "4", "16Gi") }),
				fixture.Times(nodes, func(i int) fixture.Part { return member(name(i)).In(fmt.Sprint("g", i%10)).Zone(fmt.Sprint(i % 3)) }),
				fixture.Times(nodes, func(i int) fixture.Part { return fixture.CSINode(name(i), 25) }),
				fixture.Times(10*nodes, func(i int) fixture.Part {
					pod := fixture.Pod(fmt.Sprintf("p%06d", i)).On(name(i / 10))
					if i%10 == 0 {
						return pod.OwnedBy("DaemonSet", "logs")
					}
					return pod.OwnedBy("ReplicaSet", "web")
				})))
			in.DaemonPods = []*corev1.Pod{daemon("logs").Obj()}
			b.ReportAllocs()
			var memory nodegroups.Memory
			for b.Loop() {
				_, memory = nodegroups.Assess(in, memory, nodegroups.DefaultConfig())
			}
		})
	}
}
