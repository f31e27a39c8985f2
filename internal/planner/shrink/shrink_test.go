package shrink_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func devicesInUse(node string, used, total int) fixture.Part {
	slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{Driver: "d", NodeName: &node, Pool: resourcev1.ResourcePool{Name: node}}}
	claim := &resourcev1.ResourceClaim{Status: resourcev1.ResourceClaimStatus{Allocation: &resourcev1.AllocationResult{}}}
	for i := range total {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{Name: fmt.Sprint(i)})
		if results := &claim.Status.Allocation.Devices.Results; i < used {
			*results = append(*results, resourcev1.DeviceRequestAllocationResult{Driver: "d", Pool: node, Device: fmt.Sprint(i)})
		}
	}
	return fixture.Edit(func(s *cluster.State) {
		s.ResourceSlices, s.ResourceClaims = append(s.ResourceSlices, slice), append(s.ResourceClaims, claim)
	})
}

func TestUtilization(t *testing.T) {
	const gpu, busy = "nvidia.com/gpu", -1
	daemon := func(cpu string) fixture.Part { return app("d", cpu, "n").OwnedBy("DaemonSet", "d") }
	options := func(o cloudprovider.Options) fixture.Part {
		return group().With(func(g *nodegroups.Observation) { g.Options = o })
	}
	overdue := app("p", "4", "n").With(func(p *corev1.Pod) { p.DeletionTimestamp = new(fixture.Ago(time.Hour)) })
	for name, tc := range map[string]struct {
		want  float64
		parts parts
	}{
		"at the threshold":           {0.5, parts{group(), member("n"), app("p", "2", "n")}},
		"above it":                   {busy, parts{group(), member("n"), app("p", "2001m", "n")}},
		"by memory":                  {busy, parts{group(), member("n"), app("p", "1", "n").Requests("1", "9Gi")}},
		"the group's own threshold":  {0.75, parts{options(cloudprovider.Options{ScaleDownUtilizationThreshold: new(0.8)}), member("n"), app("p", "3", "n")}},
		"an empty node must pass":    {busy, parts{group(), member("n"), daemon("3")}},
		"ignored DaemonSets":         {0.25, parts{options(cloudprovider.Options{IgnoreDaemonSetsUtilization: new(true)}), member("n"), daemon("2"), app("p", "500m", "n")}},
		"a GPU node with idle GPUs":  {0, parts{group(), member("n").Has(gpu, "1"), app("p", "4", "n")}},
		"a GPU node with idle cpu":   {busy, parts{group(), member("n").Has(gpu, "1"), app("p", "0", "n").Request(gpu, "1")}},
		"few devices in use":         {0.25, parts{group(), member("n"), devicesInUse("n", 1, 4)}},
		"many devices in use":        {busy, parts{group(), member("n"), devicesInUse("n", 3, 4)}},
		"pods that will never leave": {0, parts{group(), member("n"), overdue}},
	} {
		o, got := newWorld(t).plan(append(tc.parts, refuge())...), float64(busy)
		if len(o.ScaleDowns) > 0 {
			got = o.ScaleDowns[0].Utilization
		}
		equal(t, name, []float64{got, float64(len(o.KeptNodes))}, []float64{tc.want, 0})
	}
}

func TestCauses(t *testing.T) {
	o := newWorld(t).plan(group(), refuge(), member("a"), member("b"), app("p", "1", "b"), member("c").UnreadyFor(time.Hour), member("d").Age(time.Minute).UnreadyFor(0))
	equal(t, "scale-downs", o.ScaleDowns, []plan.ScaleDown{
		{Node: "a", NodeGroup: "g", After: plan.Duration(10 * time.Minute), Cause: plan.CauseEmpty, Moves: []plan.Move{}},
		{Node: "b", NodeGroup: "g", After: plan.Duration(10 * time.Minute), Cause: plan.CauseUnderutilized, Utilization: 0.25, Moves: []plan.Move{{Pod: "default/p", Node: "refuge"}}},
		{Node: "c", NodeGroup: "g", After: plan.Duration(20 * time.Minute), Cause: plan.CauseUnready, Moves: []plan.Move{}},
	})
}

func TestWhatKeepsANode(t *testing.T) {
	observed := func(change func(*nodegroups.Observation)) fixture.Part { return group().With(change) }
	protected := observed(func(g *nodegroups.Observation) {
		g.Instances, g.InstancesListed = []cloudprovider.Instance{{ID: "fixture://n", Protected: true}}, true
	})
	nominated := fixture.Pod("p").Requests("1", "").With(func(p *corev1.Pod) { p.Status.NominatedNodeName = "n" })
	web := fixture.Deployment("web", 2, fixture.Template("1", ""))
	small := func() fixture.DeploymentBuilder {
		return fixture.Deployment("web", 1, fixture.Template("100m", "")).PodsOn("n")
	}
	none := func(*shrink.Config) {}
	for name, tc := range map[string]struct {
		want   plan.Check
		config func(*shrink.Config)
		parts  parts
	}{
		"annotation":       {plan.CheckScaleDownDisabled, none, parts{group(), member("n").Annotate(annotation+"scale-down-disabled", "true")}},
		"protection":       {plan.CheckScaleInProtection, none, parts{protected, member("n")}},
		"unreadable group": {plan.CheckNodeGroup, none, parts{observed(func(g *nodegroups.Observation) { g.ReadError = "throttled" }), member("n")}},
		"unready":          {plan.CheckUnready, func(c *shrink.Config) { c.UnreadyEnabled = false }, parts{group(), member("n").UnreadyFor(time.Hour)}},
		"minimum size":     {plan.CheckMinSize, none, parts{group().Size(1, 5), member("n")}},
		"a node on its way is not counted towards the minimum": {plan.CheckMinSize, none, parts{group().Size(1, 5).Target(2), member("n")}},
		"nor is one being drained":                             {plan.CheckMinSize, none, parts{group().Size(1, 5), member("n"), member("x").Taint(nodegroups.TaintToBeDeleted, "")}},
		"minimum cores":                                        {plan.CheckClusterMinimum, func(c *shrink.Config) { c.MinCores = 65 }, parts{group(), member("n"), refuge()}},
		"minimum memory":                                       {plan.CheckClusterMinimum, func(c *shrink.Config) { c.MinMemoryBytes = 1 }, parts{group(), member("n")}},
		"minimum GPUs": {plan.CheckClusterMinimum, func(c *shrink.Config) { c.MinGPUs = map[string]int64{"t4": 1} },
			parts{group(), member("n").Has("nvidia.com/gpu", "1").Label("gpu", "t4"), fixture.Edit(func(s *cluster.State) { s.GPULabel = "gpu" })}},
		"a pending pod":                          {plan.CheckAwaitedPods, none, parts{group(), member("n"), fixture.Pod("p").Requests("1", "")}},
		"a nominated pod":                        {plan.CheckAwaitedPods, none, parts{group(), member("n"), nominated}},
		"a rollout":                              {plan.CheckRollout, none, parts{group(), member("n"), refuge(), web, web.ReplicaSet("old", 1).PodsOn("n"), web.ReplicaSet("new", 1).PodsOn("refuge")}},
		"room only on a node that is on its way": {plan.CheckNoPlaceToMove, none, parts{group().Target(2), member("n"), app("p", "1", "n")}},
		"room only on an unready node":           {plan.CheckNoPlaceToMove, none, parts{group(), member("n"), app("p", "1", "n"), refuge().UnreadyFor(time.Hour)}},
		"a volume in another zone": {plan.CheckNoPlaceToMove, none,
			parts{group(), member("n").Zone("a"), refuge().Zone("b"), app("p", "1", "n").Mount("data"), fixture.StorageClass("disk"), fixture.Claim("data", "disk").BoundIn("a")}},
		"a pod that would come back larger": {plan.CheckNoPlaceToMove, none,
			parts{group(), member("n"), fixture.Node("x", "1", "16Gi"), small(), fixture.VPA("Deployment", "web", "2", "1Gi").Mode(vpav1.UpdateModeInitial)}},
	} {
		w := newWorld(t)
		tc.config(&w.config)
		o := w.plan(tc.parts...)
		equal(t, name, o.kept("n"), checks{tc.want})
		equal(t, name+": removals", o.removed(), nil)
	}
}

func TestNothingGoesWhenSwitchedOffOrUnhealthy(t *testing.T) {
	w := newWorld(t)
	equal(t, "unhealthy", w.plan(group(), fixture.Times(4, func(i int) fixture.Part { return member(fmt.Sprint(i)).UnreadyFor(time.Hour) })).removed(), nil)
	w.config.Enabled = false
	equal(t, "switched off", w.plan(group(), member("n")).removed(), nil)
}

func nodesWithAPod(n int, cpu string) fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		for i := range n {
			member(fmt.Sprint("n", i)).AddTo(s)
			app(fmt.Sprint("p", i), cpu, fmt.Sprint("n", i)).AddTo(s)
		}
	})
}

func TestRemovalsShareTheRoom(t *testing.T) {
	o := newWorld(t).plan(group(), nodesWithAPod(8, "1"))
	equal(t, "removed", o.removed(), []string{"n0", "n1", "n2", "n3", "n4", "n5"})
	equal(t, "the hosts", append(o.kept("n6"), o.kept("n7")...), checks{plan.CheckNoPlaceToMove, plan.CheckNoPlaceToMove})
	equal(t, "down to the minimum", len(newWorld(t).plan(group().Size(5, 10), nodesWithAPod(8, "1")).removed()), 3)
}

func TestPodsFollowWhenTheirHostGoesToo(t *testing.T) {
	o := newWorld(t).plan(group(), member("a"), app("pa", "100m", "a"), member("b").Label("only", "b"), app("pb", "200m", "b").Select("only", "b"), member("c"), app("pc", "300m", "c"))
	equal(t, "removed", o.removed(), []string{"a", "c"})
	equal(t, "moves", append(o.ScaleDowns[0].Moves, o.ScaleDowns[1].Moves...), []plan.Move{{Pod: "default/pa", Node: "b"}, {Pod: "default/pc", Node: "b"}})
}

func follows(app, topologyKey string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
			TopologyKey: topologyKey, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		}}}}
	}
}

func TestPodIsNotStrandedByALaterRemoval(t *testing.T) {
	// The client can move only within zone a, and the database only out of it.
	o := newWorld(t).plan(group(), fixture.Node("small", "1", "1Gi").Zone("a").Label("client", "ok"), fixture.Node("large", "8", "1Gi").Zone("b"),
		member("first").Zone("a"), app("client", "100m", "first").Select("client", "ok").With(follows("db", corev1.LabelTopologyZone)),
		member("second").Zone("a"), app("db", "2", "second").Label("app", "db"))
	equal(t, "removed", o.removed(), []string{"second"})
	equal(t, "kept", o.kept("first"), checks{plan.CheckNoPlaceToMove})
}

func zoned(counts ...int) fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		for zone, n := range counts {
			for i := range n {
				member(fmt.Sprintf("%c%d", 'a'+zone, i)).Zone(string(rune('a' + zone))).AddTo(s)
			}
		}
	})
}

func TestFullestZoneGivesFirst(t *testing.T) {
	equal(t, "one", newWorld(t).plan(group().Size(6, 10), zoned(2, 3, 2)).removed(), []string{"b0"})
	equal(t, "several", newWorld(t).plan(group().Size(3, 10), zoned(2, 4, 2)).removed(), []string{"a0", "b0", "b1", "b2", "c0"})

	var oneZoneGroups parts
	for _, zone := range []string{"a", "b"} {
		oneZoneGroups = append(oneZoneGroups, fixture.Group(zone, "4", "16Gi").Zone(zone),
			member(zone+"0").In(zone).Zone(zone), app(zone+"0", "2", zone+"0"), member(zone+"1").In(zone).Zone(zone), app(zone+"1", "2", zone+"1"))
	}
	equal(t, "across one-zone groups", newWorld(t).plan(oneZoneGroups...).removed(), []string{"a0", "b0"})
}

func TestNoRemovalSetsOffTheCloudsRebalancing(t *testing.T) {
	rebalancing := func() fixture.Part {
		return group().With(func(g *nodegroups.Observation) {
			g.Notices = []cloudprovider.Notice{{Code: "Rebalancing", LevelsZones: true}}
		})
	}
	busy := parts{zoned(2, 2), app("p0", "4", "a0"), app("p1", "4", "a1")}
	o := newWorld(t).plan(append(busy, rebalancing())...)
	equal(t, "removed", o.removed(), []string{"b0"})
	equal(t, "kept", o.kept("b1"), checks{plan.CheckZoneBalance})
	equal(t, "without rebalancing", newWorld(t).plan(append(busy, group())...).removed(), []string{"b0", "b1"})
	equal(t, "once the fuller zone has given", newWorld(t).plan(rebalancing(), refuge(), zoned(2, 1), app("p0", "1", "a0"), app("p1", "1", "a1")).removed(), []string{"a0", "a1", "b0"})

	w := newWorld(t)
	w.config.UnneededTime = 0
	drainingFirst := parts{rebalancing(), refuge(), app("p0", "1", "a0"), app("p1", "4", "a1"), app("p2", "4", "a2"), app("p3", "4", "b1"), zoned(3, 2)}
	equal(t, "an empty node follows the fuller zone's drain", w.plan(drainingFirst...).after(), waits{"a0": 0, "b0": 30 * time.Second})
}

func TestZeroOrMaxGroupGoesWholeOrNotAtAll(t *testing.T) {
	whole := func() fixture.Part {
		return group().With(func(g *nodegroups.Observation) { g.Options.ZeroOrMaxNodeScaling = new(true) })
	}
	equal(t, "all idle", newWorld(t).plan(whole(), refuge(), nodesWithAPod(3, "1")).removed(), []string{"n0", "n1", "n2"})
	equal(t, "room for some", newWorld(t).plan(whole(), fixture.Node("x", "2", "1Gi"), nodesWithAPod(3, "1")).removed(), nil)
	o := newWorld(t).plan(whole(), refuge(), nodesWithAPod(3, "1"), app("big", "3", "n0"))
	equal(t, "one busy", append(o.kept("n1"), o.kept("n2")...), checks{plan.CheckZeroOrMax, plan.CheckZeroOrMax})
}

func TestOutOfTimeStillRemovesEmptyNodes(t *testing.T) {
	w := newWorld(t)
	w.edit = func(in *shrink.Input) { in.OutOfTime = func() bool { return true } }
	o := w.plan(group(), refuge(), member("empty"), nodesWithAPod(1, "1"))
	equal(t, "removed", o.removed(), []string{"empty"})
	equal(t, "kept", o.kept("n0"), checks{plan.CheckTimeBudget})
}

func TestExplain(t *testing.T) {
	in := inputOf(t, fixture.State(group(), member("idle"), app("small", "1", "idle"), member("busy"), app("big", "3500m", "busy"), fixture.Node("x", "2", "1Gi")))
	explain := func(node string) shrink.Verdict {
		return shrink.Explain(in, shrink.Memory{}, shrink.DefaultConfig(), node)
	}
	failures := func(v shrink.Verdict) (failed checks) {
		for _, c := range v.Checks {
			if !c.Passed {
				failed = append(failed, c.Check)
			}
		}
		return failed
	}
	idle, busy := explain("idle"), explain("busy")
	equal(t, "answer", idle.Answer, "node idle is underutilized, and can go in 10m0s")
	equal(t, "moves", append(idle.Moves, busy.Moves...), []plan.Move{{Pod: "default/small", Node: "x"}, {Pod: "default/big"}})
	equal(t, "failed checks", [][]plan.Check{failures(idle), failures(busy), failures(explain("x"))},
		[][]plan.Check{nil, {plan.CheckUtilization, plan.CheckNoPlaceToMove}, {plan.CheckNodeGroup}})
	equal(t, "answer", busy.Answer, "node busy is not planned for removal: 87.5% of its cpu is requested, and the threshold is 50% (and 1 more reason)")
	equal(t, "checks", len(busy.Checks), len(idle.Checks))
}

// chosenOn counts the pods that each node would lose, in the order that the ReplicaSet would take them.
func chosenOn(costs []plan.DeletionCost) []string {
	counts := map[string]int{}
	for _, c := range costs {
		counts[fmt.Sprint(100+c.Cost, " ", c.Node)]++
	}
	var lines []string
	for key, n := range counts {
		lines = append(lines, fmt.Sprint(key, ":", n))
	}
	slices.Sort(lines)
	for i, line := range lines {
		_, lines[i], _ = strings.Cut(line, " ")
	}
	return lines
}

func TestDeletionCosts(t *testing.T) {
	scaleIn := func(template fixture.PodBuilder, to int64, nodes ...string) fixture.Part {
		return fixture.Edit(func(s *cluster.State) {
			fixture.Deployment("web", int32(4*len(nodes)), template).PodsOn(slices.Repeat(nodes, 4)...).AddTo(s)
			fixture.HPA("Deployment", "web", 1, 100).Queue(1, to).AddTo(s)
		})
	}
	plain, spread := fixture.Template("900m", ""), fixture.Template("900m", "").Spread(corev1.LabelTopologyZone, "web")
	for name, tc := range map[string]struct {
		want  []string
		parts parts
	}{
		"whole nodes first": {[]string{"a0:4", "a1:4", "a2:2"}, parts{group(), zoned(5), scaleIn(plain, 10, "a0", "a1", "a2", "a3", "a4")}},
		"no scale-in":       {nil, parts{group(), zoned(2), scaleIn(plain, 8, "a0", "a1")}},
		"not a node that must stay": {[]string{"a1:4"},
			parts{group(), zoned(2), scaleIn(plain, 4, "a0", "a1"), fixture.Pod("bare").On("a0")}},
		"each zone keeps its share": {[]string{"a0:4", "b0:4", "c0:4"},
			parts{group(), zoned(2, 2, 2), scaleIn(spread, 12, "a0", "a1", "b0", "b1", "c0", "c1")}},
	} {
		w := newWorld(t)
		equal(t, name+", by default", len(w.plan(tc.parts...).DeletionCosts), 0)
		w.config.SetDeletionCosts = true
		equal(t, name, chosenOn(w.plan(tc.parts...).DeletionCosts), tc.want)
	}
}
