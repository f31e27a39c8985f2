package simulator_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/simulator"
)

func TestAPodWhoseSumOverflowsFitsNowhere(t *testing.T) {
	containers := func(n int, name corev1.ResourceName, amount string) func(string) fixture.PodBuilder {
		return func(pod string) fixture.PodBuilder {
			return fixture.Pod(pod).Request(name, amount).With(func(p *corev1.Pod) { p.Spec.Containers = slices.Repeat(p.Spec.Containers, n) })
		}
	}
	for name, c := range map[string]struct {
		pod  func(string) fixture.PodBuilder
		fits int
	}{
		"ordinary":           {containers(2, corev1.ResourceCPU, "1"), 1},
		"large":              {containers(2, corev1.ResourceMemory, "1Pi"), 1},
		"cpu":                {containers(2, corev1.ResourceCPU, "8Pi"), 0},
		"cpu, in one":        {containers(1, corev1.ResourceCPU, "16Pi"), 0},
		"memory":             {containers(2048, corev1.ResourceMemory, "8Pi"), 0},
		"an extended amount": {containers(2048, "example.com/widget", "8Pi"), 0},
	} {
		for _, overhead := range []corev1.ResourceList{nil, fixture.Resources("1m", "1Mi")} {
			sim, err := simulator.New(clusterOf(fixture.Node("n", "4", "4Pi").Has("example.com/widget", "4")), nil)
			if err != nil {
				t.Fatal(err)
			}
			pod := func(name string) fixture.PodBuilder {
				return c.pod(name).With(func(p *corev1.Pod) { p.Spec.Overhead = overhead })
			}
			if got := countPlaced(sim, 1, pod); got != c.fits {
				t.Errorf("%s, with the overhead %v: %d placed, want %d", name, overhead, got, c.fits)
			}
			sim.Close()
		}
	}
}

func TestANodeWhoseSumOverflowsIsFullUntilThosePodsLeave(t *testing.T) {
	sim, err := simulator.New(clusterOf(fixture.Node("n", "4", "16Gi").Has(corev1.ResourcePods, "5000"), fixture.Times(2048, func(i int) fixture.Part {
		return fixture.Pod(fmt.Sprint("absurd", i)).Requests("0", "8Pi").On("n")
	})), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer sim.Close()
	pod := func(name string) fixture.PodBuilder { return fixture.Pod(name).Requests("0", "8Gi") }
	if got := countPlaced(sim, 3, pod); got != 0 {
		t.Errorf("%d pods are placed on the full node", got)
	}
	for _, absurd := range sim.Node("n").Pods() {
		sim.RemovePod(absurd)
	}
	if got := countPlaced(sim, 3, pod); got != 2 {
		t.Errorf("%d pods are placed on the emptied node, want 2", got)
	}
}
