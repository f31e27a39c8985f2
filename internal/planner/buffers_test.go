package planner_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func buffering(l *loops) *loops {
	l.config.Demand.Buffers = demand.BufferConfig{Controller: true, Injection: true}
	return l
}

func spare(replicas int32, cpu string) fixture.BufferBuilder {
	return fixture.Buffer("spare", replicas, fixture.Template(cpu, "1Gi"))
}

func TestABufferIsSizedAsItsAPISays(t *testing.T) {
	type spec = cluster.CapacityBufferSpec
	limits := func(cpu string) corev1.ResourceList { return fixture.Resources(cpu, "") }
	const invalid = -1
	for name, c := range map[string]struct {
		change func(*spec)
		want   int
	}{
		"a percentage rounds up":          {func(*spec) {}, 3},
		"of nothing it is nothing":        {func(s *spec) { s.ScalableRef.Name = "idle" }, 0},
		"more replicas win":               {func(s *spec) { s.Replicas = new(int32(5)) }, 5},
		"fewer do not":                    {func(s *spec) { s.Replicas = new(int32(1)) }, 3},
		"limits cap it":                   {func(s *spec) { s.Limits = limits("1200m") }, 2},
		"and do not raise it":             {func(s *spec) { s.Limits = limits("100") }, 3},
		"alone they set it":               {func(s *spec) { s.Percentage, s.Limits = nil, fixture.Resources("100", "7Gi") }, 7},
		"a vast one stops at the cap":     {func(s *spec) { s.Percentage, s.Limits = nil, limits("1E") }, 20},
		"a custom resource has its pods":  {func(s *spec) { s.ScalableRef = &cluster.ScalableRef{APIGroup: "example.com", Kind: "Fleet", Name: "f"} }, 1},
		"a limit on nothing requested":    {func(s *spec) { s.Limits = corev1.ResourceList{"example.com/x": limits("1")["cpu"]} }, invalid},
		"no size":                         {func(s *spec) { s.Percentage = nil }, invalid},
		"a negative size":                 {func(s *spec) { s.Replicas = new(int32(-1)) }, invalid},
		"a negative limit":                {func(s *spec) { s.Limits = limits("-1") }, invalid},
		"no shape":                        {func(s *spec) { s.ScalableRef = nil }, invalid},
		"two shapes":                      {func(s *spec) { s.PodTemplateRef = &corev1.LocalObjectReference{Name: "t"} }, invalid},
		"an absent workload":              {func(s *spec) { s.ScalableRef.Name = "absent" }, invalid},
		"a namesake in another API group": {func(s *spec) { s.ScalableRef.APIGroup = "example.com" }, invalid},
		"an absent template": {func(s *spec) {
			*s = spec{PodTemplateRef: &corev1.LocalObjectReference{Name: "t"}, Replicas: new(int32(1))}
		}, invalid},
	} {
		l := buffering(newLoops(t))
		l.config.Demand.MaxFuturePods = 20
		p := l.decide(fixture.Node("n", "64", "256Gi"), fixture.BufferOf("Deployment", "web", 20).With(c.change),
			fixture.Deployment("web", 11, fixture.Template("500m", "1Gi")).PodsOn(slices.Repeat([]string{"n"}, 11)...),
			fixture.Deployment("idle", 0, fixture.Template("500m", "1Gi")), fixture.Pod("of-f").Requests("1", "").On("n").OwnedBy("Fleet", "f"))
		b := p.Buffers[0]
		if want := max(c.want, 0); b.Replicas != want || b.Ready != want || len(p.Placements) != want || b.Invalid != (c.want == invalid) || hasFinding(p, plan.CapacityBufferInvalid) != b.Invalid {
			t.Errorf("%s: got %+v, with %d placements", name, b, len(p.Placements))
		}
	}
}

func TestABufferIsKeptOnlyIfAskedOfTandem(t *testing.T) {
	other := spare(1, "1").With(func(s *cluster.CapacityBufferSpec) { s.ProvisioningStrategy = "buffer.gke.io/standby-capacity" })
	statusOnly := newLoops(t)
	statusOnly.config.Demand.Buffers.Controller = true
	group := fixture.Group("g", "4", "16Gi")
	for i, p := range []*plan.Plan{newLoops(t).decide(group, spare(1, "1")), buffering(newLoops(t)).decide(group, other), statusOnly.decide(group, spare(1, "1"))} {
		if len(p.ScaleUps) > 0 || !hasFinding(p, plan.CapacityBufferIgnored) || len(p.Buffers) != i/2 {
			t.Errorf("%d: got %v, %v and %v", i, p.ScaleUps, p.Buffers, p.Findings)
		}
	}
}

func TestABuffersRoomIsBoughtKeptAndRefilled(t *testing.T) {
	l := buffering(newLoops(t))
	l.config.Grow.MaxForecastNodes, l.config.Grow.Steer = 0, true
	group, buffer := func() fixture.GroupBuilder { return fixture.Group("g", "4", "16Gi") }, spare(2, "2")
	p := l.decide(group(), buffer)
	expect(t, "the order", ordersIn(p), orders{"g": 1})
	expect(t, "reservations", p.Reservations, nil)

	p = l.at(time.Minute).decide(group().Target(1), buffer)
	expect(t, "orders, and pods whose room is coming", []int{len(p.ScaleUps), p.Buffers[0].Coming}, []int{0, 2})

	for _, after := range []time.Duration{2 * time.Minute, time.Hour, 2 * time.Hour} {
		p = l.at(after).decide(group(), fourCores("g-1", "g"), buffer)
		expect(t, "orders, removals, and pods with room", []int{len(p.ScaleUps), len(p.ScaleDowns), p.Buffers[0].Ready}, []int{0, 0, 2})
	}
	expect(t, "why it stays", p.KeptNodes[0].Reasons[0].Check, plan.CheckCapacityBuffer)
	expect(t, "the nodes that pods should avoid", p.BufferNodes, []string{"g-1"})

	p = l.decide(group(), fourCores("g-1", "g"), buffer, pendingPods(1, asking("2", "1Gi")))
	expect(t, "the refill", ordersIn(p), orders{"g": 1})
	expect(t, "the real pod's node", p.Placements[2].Node, "g-1")
}

func TestRealPodsComeBeforeABuffer(t *testing.T) {
	urgent := fixture.Buffer("spare", 1, fixture.Template("3", "1Gi").Priority(1000))
	p := buffering(newLoops(t)).decide(fixture.Group("g", "4", "16Gi").Size(0, 2), fourCores("g-1", "g"), urgent,
		fixture.Pod("low").Requests("3", "").On("g-1").OwnedBy("ReplicaSet", "low"), pendingPods(1, asking("3", "1Gi")))
	if len(p.Unplaced) != 1 || p.Unplaced[0].Origin != plan.OriginBuffer || len(p.Placements) != 1 || !p.Placements[0].New {
		t.Errorf("got %+v and %+v", p.Placements, p.Unplaced)
	}
}

func TestAQuotaCutsABuffer(t *testing.T) {
	quota := fixture.Edit(func(s *cluster.State) {
		s.ResourceQuotas = []*corev1.ResourceQuota{{ObjectMeta: fixture.Meta("ResourceQuota", "team"), Spec: corev1.ResourceQuotaSpec{Hard: fixture.Resources("5", "")}}}
	})
	p := buffering(newLoops(t)).decide(fixture.Group("g", "4", "16Gi"), quota, spare(9, "1"), fixture.Deployment("web", 3, fixture.Template("1", "1Gi")))
	if b := p.Buffers[0]; b.Replicas != 2 || !strings.Contains(b.Quota, "team") || len(p.Placements) != 5 || !hasFinding(p, plan.CapacityBufferLimited) {
		t.Errorf("got %+v, with %d placements", b, len(p.Placements))
	}
}

func TestScaleDownMovesABuffersRoom(t *testing.T) {
	l, group, buffer := buffering(newLoops(t)), fixture.Group("g", "4", "16Gi"), spare(1, "3")
	nodes := fixture.Times(2, func(i int) fixture.Part { return fourCores([]string{"a", "b"}[i], "g") })
	expect(t, "while the other node is full", removedIn(l.decide(group, nodes, filler("a"), buffer)), nil)

	small := fixture.Pod("small").Requests("1", "").On("a").OwnedBy("ReplicaSet", "small")
	p := l.at(time.Minute).decide(group, nodes, small, buffer)
	expect(t, "once it has room", removedIn(p), []string{"b"})
	expect(t, "evictions", p.ScaleDowns[0].Moves, nil)
	expect(t, "the cause", p.ScaleDowns[0].Cause, plan.CauseEmpty)

	p = buffering(newLoops(t)).decide(priced("g", 4, 1, "", "", "", ""), spare(5, "1"))
	expect(t, "of four empty nodes", len(p.ScaleDowns), 2)
}

func TestConsolidationMovesABufferToCheaperNodes(t *testing.T) {
	p := buffering(consolidating(t)).decide(priced("big", 16, 4, ""), priced("small", 4, 0.5), spare(6, "1"))
	expect(t, "replacements", swaps(p), []string{"big-0>2 small"})
	expect(t, "evictions", p.Replacements[0].Evictions+len(p.Replacements[0].Moves), 0)
}

func TestABufferOfAStatefulSetNeedsAttachments(t *testing.T) {
	p := buffering(newLoops(t)).decide(fixture.Group("g", "16", "64Gi").Attach(2), fixture.StorageClass("disk").Default(),
		fixture.StatefulSet("db", 2, fixture.Template("1", "1Gi")).Volume("data", ""), fixture.BufferOf("StatefulSet", "db", 200))
	expect(t, "nodes for six volumes", ordersIn(p), orders{"g": 3})
}

func TestABufferCountsAtThePeakAndIsExplained(t *testing.T) {
	config := buffering(newLoops(t)).config
	state := fixture.State(fixture.Group("g", "4", "16Gi"), fixture.Deployment("web", 2, fixture.Template("1", "1Gi")),
		fixture.HPA("Deployment", "web", 1, 16).Queue(1, 2), fixture.BufferOf("Deployment", "web", 50))
	expect(t, "nodes at the peak", planner.Capacity(state, planner.Memory{}, config, planner.CapacityOptions{}).NodeGroups[0].NodesAtPeak, 6)
	e, err := planner.Explain(state, planner.Memory{}, config, "pod/"+fixture.Namespace+"/capacity-buffer-web-1")
	if err != nil || !strings.Contains(e.Answer, "CapacityBuffer/web") {
		t.Errorf("got %+v and %v", e, err)
	}
}

func TestANodeStaysIfTheSchedulerWouldPutItsPodsIntoABuffersRoom(t *testing.T) {
	pod := func(cpu, node string) fixture.Part {
		return fixture.Pod("on-"+node).Requests(cpu, "").On(node).OwnedBy("ReplicaSet", node)
	}
	// The plan has the buffer on the emptier of the others, and room for the pod on the fuller.
	for cpu, removals := range map[string]int{"2": 0, "1": 1} {
		p := buffering(newLoops(t)).decide(fixture.Group("g", "4", "16Gi"), fourCores("g-1", "g"), pod("1", "g-1"), fixture.Node("full", "4", "16Gi"), pod("3", "full"),
			fixture.Node("roomy", "4", "16Gi"), pod("1500m", "roomy"), spare(1, cpu))
		expect(t, "removals with a buffer of "+cpu, len(p.ScaleDowns), removals)
	}
}

func TestNoNodeIsOrderedForABufferWhileADrainsPodsAreMoving(t *testing.T) {
	for draining, want := range map[bool]orders{true: {}, false: {"g": 1}} {
		l := buffering(newLoops(t))
		if draining {
			l.memory.Operations, _ = l.memory.Operations.Add(operation.Operation{Kind: operation.Drain, Phase: operation.Evicting, Group: "g", Deadline: fixture.Now().Add(time.Hour)})
		}
		p := l.decide(fixture.Group("g", "4", "16Gi"), fourCores("g-1", "g"), pendingPods(1, asking("3", "1Gi")), spare(1, "2"))
		expect(t, "orders", ordersIn(p), want)
	}
}

func TestNoPodIsEvictedWhileABufferMovesToNewNodes(t *testing.T) {
	for moving, target := range map[bool]int{true: 2, false: 1} {
		l, old := buffering(consolidating(t)), fourCores("dear-1", "dear")
		if moving {
			var id operation.ID
			l.memory.Operations, id = l.memory.Operations.Add(operation.Operation{
				Kind: operation.Replace, Phase: operation.Launching, Group: "g", Deadline: fixture.Now().Add(time.Hour),
				Nodes: []operation.Node{{Name: old.Name, UID: old.UID}}, Resize: operation.Resize{Add: 1},
			})
			l.memory.Operations, _ = l.memory.Operations.Add(operation.Operation{Kind: operation.Order, Parent: id, Phase: operation.Launching, Group: "g", Nodes: []operation.Node{{}}})
			l.memory.Groups = l.memory.Groups.OrderedAs("order-2", "g", 1, 1, fixture.Now())
		}
		group := fixture.Group("g", "2", "16Gi").Target(target)
		p := l.decide(group, fixture.Group("dear", "4", "16Gi"), old, spare(1, "2"), fixture.Node("g-1", "2", "16Gi").In("g"),
			fixture.Pod("small").Requests("500m", "").On("g-1").OwnedBy("ReplicaSet", "small"), fixture.Node("host", "1", "16Gi"))
		kept := slices.ContainsFunc(p.KeptNodes, func(n plan.KeptNode) bool { return n.Node == "g-1" })
		expect(t, "whether the pod's node stays", kept, moving)
	}
}

func TestABufferDoesNotHoldAHostSpreadToOnePodANode(t *testing.T) {
	web := fixture.Deployment("web", 1, fixture.Template("500m", "1Gi").Spread(corev1.LabelHostname, "web")).PodsOn("b")
	p := buffering(newLoops(t)).decide(fixture.Group("g", "4", "16Gi"), fourCores("a", "g"), fourCores("b", "g"), fourCores("c", "g"),
		fixture.Pod("small").Requests("1", "").On("a"), spare(1, "3"), web, queueOf(10))
	expect(t, "orders", ordersIn(p), orders{"g": 1})
	expect(t, "unplaced", len(p.Unplaced), 0)
}
