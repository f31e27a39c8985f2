package workloadgen

import (
	"strings"
	"testing"
)

func TestSeedDecidesTheWorkload(t *testing.T) {
	text := func(seed uint64) string {
		var out strings.Builder
		if err := Mixed(seed).WriteJSON(&out); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	first, again, other := text(1), text(1), text(2)
	if first != again {
		t.Error("one seed gave two workloads")
	}
	if first == other {
		t.Error("two seeds gave one workload")
	}
}

func TestBurstHasItsSizeAndNoRoom(t *testing.T) {
	size := Size{Nodes: 100, Running: 3000, Pending: 300}
	w := Spread(1, size)
	if got := (Size{len(w.Nodes), len(w.Running), len(w.Pending)}); got != size {
		t.Fatalf("size is %+v, want %+v", got, size)
	}
	free := map[string]int64{}
	for _, node := range w.Nodes {
		free[node.Name] = node.Status.Allocatable.Cpu().MilliValue()
	}
	for _, pod := range w.Running {
		free[pod.Spec.NodeName] -= pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
	}
	for node, milliCPU := range free {
		if milliCPU < 0 || milliCPU >= 100 {
			t.Fatalf("%s has %dm free, want less than the smallest pending pod needs", node, milliCPU)
		}
	}
	for _, group := range w.State().NodeGroups {
		if group.TargetSize != 0 && group.TargetSize != group.MaxSize {
			t.Errorf("%s has %d of %d nodes, want it empty or at its maximum", group.ID, group.TargetSize, group.MaxSize)
		}
	}
}
