package main

import (
	"math"
	"net"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider/declared"
	"github.com/tandem/tandem/internal/testing/workloadgen"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/kubelet"
)

func TestLowerBound(t *testing.T) {
	group := func(cpu, memory string, price float64) *declared.NodeGroup {
		return &declared.NodeGroup{Spec: declared.Spec{MaxSize: 100, HourlyPrice: &price, Template: &kubelet.Shape{Allocatable: kubelet.Resources(cpu, memory)}}}
	}
	pods := func(count int, cpu, memory string) []*corev1.Pod {
		return slices.Repeat([]*corev1.Pod{harness.Pod("app", cpu, memory)}, count)
	}
	groups := []*declared.NodeGroup{group("4", "16Gi", 1), group("8", "64Gi", 3)}
	for name, test := range map[string]struct {
		pending []*corev1.Pod
		want    float64
	}{
		"FractionsOfNodesCount":       {pods(6, "1", "1Gi"), 1.5},
		"ScarcestResourceDecides":     {pods(8, "100m", "8Gi"), 3},
		"OppositeShapesShareANode":    {append(pods(1, "3", "2Gi"), pods(1, "1", "14Gi")...), 1},
		"PodsNeedANodeLargeEnoughFor": {pods(4, "6", "1Gi"), 9},
	} {
		got, err := lowerBound(&workloadgen.Workload{Groups: groups, Pending: test.pending})
		if err != nil || math.Abs(got-test.want) > 1e-4 {
			t.Errorf("%s: got %v, %v; want %v", name, got, err, test.want)
		}
	}
}

func TestLowerBoundSolvesGeneratedWorkloads(t *testing.T) {
	workloads := []*workloadgen.Workload{workloadgen.Burst(101, workloadgen.Size{Pending: 3000})}
	for seed := range uint64(30) {
		workloads = append(workloads, workloadgen.Mixed(101+seed), workloadgen.Ebbed(101+seed))
	}
	for i, w := range workloads {
		var cores float64
		for _, pod := range w.Pending {
			cores += sizeOf(&pod.Spec)[0]
		}
		const cheapestCore = 0.0425
		if bound, err := lowerBound(w); err != nil || bound < cores*cheapestCore {
			t.Errorf("workload %d: got %v, %v; its cores alone cost %v", i, bound, err, cores*cheapestCore)
		}
	}
}

func TestOrdersAreSplitIntoLoopsAndRounds(t *testing.T) {
	at := func(second int64, method fakecloud.Method) fakecloud.Call {
		return fakecloud.Call{At: time.Unix(second, 0), Method: method}
	}
	const refresh, order = fakecloud.Refresh, fakecloud.IncreaseSize
	start, first, later := firstOrderingLoop([]fakecloud.Call{at(0, refresh), at(1, refresh), at(2, order), at(3, order), at(4, refresh), at(8, order)})
	if start.Unix() != 1 || len(first) != 2 || len(later) != 1 {
		t.Errorf("got start %d, %v, then %v; want start 1, two orders, then one", start.Unix(), first, later)
	}
	if got := rounds(append(first, later...), 5*time.Second); got != 2 {
		t.Errorf("got %d rounds, want 2", got)
	}
}

func TestKarpenterIsRefusedWhereItCouldBeReached(t *testing.T) {
	loopback, down := net.Interface{Name: "lo", Flags: net.FlagUp | net.FlagLoopback}, net.Interface{Name: "sit0"}
	if err := requireOnlyLoopback([]net.Interface{loopback, down}); err != nil {
		t.Error(err)
	}
	if requireOnlyLoopback([]net.Interface{loopback, {Name: "eth0", Flags: net.FlagUp}}) == nil {
		t.Error("an interface that is up was let pass")
	}
}
