package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func consolidating(t *testing.T, budgets ...string) *loops {
	l := newLoops(t)
	l.config.Shrink.Consolidation.Enabled, l.config.Shrink.Consolidation.Budgets = true, nil
	for _, text := range budgets {
		budget, err := shrink.ParseDisruptionBudget(text)
		if err != nil {
			t.Fatal(err)
		}
		l.config.Shrink.Consolidation.Budgets = append(l.config.Shrink.Consolidation.Budgets, budget)
	}
	return l
}

// priced is a group of machines with so many cores, and a node of it for each list of its pods' cpu.
func priced(group string, cores int, hourly float64, nodes ...string) fixture.Part {
	return pricedWith(func(fixture.PodBuilder) {}, group, cores, hourly, nodes...)
}

func pricedWith(change func(fixture.PodBuilder), group string, cores int, hourly float64, nodes ...string) fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		fixture.Group(group, fmt.Sprint(cores), "64Gi").Price(hourly).AddTo(s)
		for n, pods := range nodes {
			node := fmt.Sprint(group, "-", n)
			fixture.Node(node, fmt.Sprint(cores), "64Gi").In(group).AddTo(s)
			for i, cpu := range strings.Fields(pods) {
				pod := fixture.Pod(fmt.Sprint(node, "-", i)).Requests(cpu, "").On(node).OwnedBy("ReplicaSet", "app").Label("app", "app")
				change(pod)
				pod.AddTo(s)
			}
		}
	})
}

// swaps writes each replacement as "old+nodes>2 group".
func swaps(p *plan.Plan) (all []string) {
	for _, r := range p.Replacements {
		text := strings.Join(r.Remove, "+") + ">"
		for _, add := range r.Add {
			text += fmt.Sprint(add.Add, " ", add.NodeGroup)
		}
		all = append(all, text)
	}
	return all
}

func TestConsolidationFindsEachShapeOfMove(t *testing.T) {
	type parts = []fixture.Part
	for name, tc := range map[string]struct {
		want  []string
		parts parts
	}{
		"one for one":             {[]string{"big-0>1 small"}, parts{priced("big", 16, 0.86, "500m"), priced("small", 2, 0.11)}},
		"one for many":            {[]string{"big-0>3 small"}, parts{priced("big", 16, 0.86, "3 3 3"), priced("small", 4, 0.2)}},
		"many for one":            {[]string{"small-0+small-1>1 big"}, parts{priced("small", 4, 0.2, "3", "3"), priced("big", 6, 0.3)}},
		"many for many":           {[]string{"a-0+a-1+a-2>2 b"}, parts{priced("a", 4, 0.2, "2 2", "2 2", "2 2"), priced("b", 6, 0.25)}},
		"one for none, when busy": {[]string{"a-0>"}, parts{priced("a", 4, 0.2, "1 1 1", "3", "3", "3")}},
		"a removal that would fill the old node joins in": {[]string{"big-0+big-1>1 small"}, parts{priced("big", 16, 0.86, "1", "1"), priced("small", 2, 0.11)}},
		"a family that is 20% cheaper":                    {[]string{"a-0>1 b"}, parts{priced("a", 4, 0.2, "1 1 1 1"), priced("b", 4, 0.16)}},
		"not one that is 2% cheaper":                      {nil, parts{priced("a", 4, 0.2, "1 1 1 1"), priced("b", 4, 0.196)}},
		"nor a dearer one":                                {nil, parts{priced("a", 4, 0.2, "1"), priced("b", 2, 0.3)}},
	} {
		p := consolidating(t).decide(tc.parts...)
		expect(t, name, swaps(p), tc.want)
		expect(t, name+": orders and removals", len(p.ScaleUps)+len(p.ScaleDowns), 0)
		expect(t, name+", without the flag", swaps(newLoops(t).decide(tc.parts...)), nil)
	}
}

func TestAReplacementSaysWhatItDoesAndWhy(t *testing.T) {
	r := consolidating(t).decide(priced("big", 16, 0.86, "500m"), priced("small", 2, 0.11)).Replacements[0]
	expect(t, "saving, evictions and wait", []any{r.SavingHourly, r.Evictions, r.After}, []any{0.75, 1, plan.Duration(10 * time.Minute)})
	expect(t, "moves", r.Moves, []plan.Move{{Pod: "default/big-0-0", Node: r.NewNodes[0].Name}})
	if !strings.Contains(r.Message, "saves 0.75 of 0.86 an hour") {
		t.Errorf("got the message %q", r.Message)
	}
}

func TestWhatKeepsANodeFromBeingReplaced(t *testing.T) {
	annotated := func(key, value string) func(fixture.PodBuilder) {
		return func(pod fixture.PodBuilder) {
			pod.Annotate(key, value).Status.StartTime = new(fixture.Ago(time.Hour))
		}
	}
	plain := func(fixture.PodBuilder) {}
	for name, tc := range map[string]struct {
		want   plan.Check
		pod    func(fixture.PodBuilder)
		change func(*loops)
	}{
		"not safe to evict":          {want: plan.CheckNotSafeToEvict, pod: annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false")},
		"do not disrupt":             {want: plan.CheckDoNotDisrupt, pod: annotated("karpenter.sh/do-not-disrupt", "true")},
		"do not disrupt yet":         {want: plan.CheckDoNotDisrupt, pod: annotated("karpenter.sh/do-not-disrupt", "2h")},
		"may be disrupted by now":    {pod: annotated("karpenter.sh/do-not-disrupt", "30m")},
		"the cluster's minimum":      {plan.CheckClusterMinimum, plain, func(l *loops) { l.config.Shrink.MinCores = 16 }},
		"dear evictions":             {plan.CheckNotWorthMoving, plain, func(l *loops) { l.config.Shrink.Consolidation.EvictionCost = 10 }},
		"a saving that is too small": {plan.CheckNotWorthMoving, plain, func(l *loops) { l.config.Shrink.Consolidation.MinSaving = 0.5 }},
		"no disruption budget":       {plan.CheckDisruptionBudget, plain, func(l *loops) { *l = *consolidating(t, "nodes=0") }},
	} {
		l := consolidating(t)
		if tc.change != nil {
			tc.change(l)
		}
		p := l.decide(pricedWith(tc.pod, "big", 16, 0.86, "3 3 3"), priced("small", 4, 0.2))
		expect(t, name+": replaced", len(p.Replacements) == 1, tc.want == "")
		expect(t, name, slices.Compact(keptFor(p, "big-0")), slices.DeleteFunc([]plan.Check{tc.want}, func(c plan.Check) bool { return c == "" }))
	}
}

func TestTheLowestActiveDisruptionBudgetBinds(t *testing.T) {
	// An hour before the fixture's time in UTC, so a window of two hours is open and one of one hour has closed.
	opened := fmt.Sprintf("schedule=%d %d * * *", fixture.Now().Minute(), fixture.Now().Hour()-1)
	for want, budgets := range map[int][]string{
		11: nil,
		2:  {"nodes=10%"},
		3:  {"nodes=50%", "nodes=3"},
		0:  {"nodes=3", "nodes=0;" + opened + ";duration=2h"},
		4:  {"nodes=4", "nodes=0;" + opened + ";duration=1h"},
		5:  {"nodes=5", "nodes=0;" + opened + ";duration=2h;timezone=Asia/Tokyo"},
	} {
		p := consolidating(t, budgets...).decide(priced("a", 4, 0.2, slices.Repeat([]string{"4"}, 11)...), priced("b", 4, 0.1))
		expect(t, fmt.Sprint(budgets), len(p.Removals()), want)
	}
	sick := fixture.Node("sick", "4", "64Gi").In("a").UnreadyFor(time.Minute).Annotate("cluster-autoscaler.kubernetes.io/scale-down-disabled", "true")
	expect(t, "less an unready node", len(consolidating(t, "nodes=2").decide(priced("a", 4, 0.2, "4", "4", "4"), sick, priced("b", 4, 0.1)).Removals()), 1)
}

func TestBadDisruptionBudgetsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "10%", "nodes=-1", "nodes=101%", "nodes=1.5", "nodes=1;nodes=2", "nodes=1;reasons=Empty", "nodes=1;duration=1h", "nodes=1;schedule=@daily",
		"nodes=1;timezone=UTC", "schedule=@daily;duration=1h", "nodes=1;schedule=noon;duration=1h", "nodes=1;schedule=@every 1h;duration=1h",
		"nodes=1;schedule=0 0 30 2 *;duration=1h", "nodes=1;schedule=TZ=UTC;duration=1h", "nodes=1;schedule=@daily;duration=1h;timezone=Mars",
	} {
		if _, err := shrink.ParseDisruptionBudget(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func FuzzDisruptionBudget(f *testing.F) {
	f.Add("nodes=10%")
	f.Add("nodes=0;schedule=0 8 * * 1-5;duration=8h;timezone=Europe/Berlin")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := shrink.ParseDisruptionBudget(text); err != nil {
			return
		}
		if p := consolidating(t, text, "nodes=1").decide(priced("a", 4, 0.2, "4", "4"), priced("b", 4, 0.1)); len(p.Removals()) > 1 {
			t.Errorf("it lifts a lower budget: %+v", p.Replacements)
		}
	})
}

func TestPodsReturnToThePreferredGroupAndNeverLeaveIt(t *testing.T) {
	decide := func(parts ...fixture.Part) *plan.Plan {
		l := consolidating(t)
		l.config.Grow.Expanders = []provision.Expander{provision.Priority}
		return l.decide(append(parts, fixture.Edit(func(s *cluster.State) { s.ExpanderPriorities = "10: [reserved]\n1: [cheap]" }))...)
	}
	expect(t, "return", swaps(decide(priced("cheap", 4, 0.1, "3"), priced("reserved", 4, 0.2))), []string{"cheap-0>1 reserved"})
	expect(t, "stay", swaps(decide(priced("cheap", 4, 0.1), priced("reserved", 4, 0.2, "3"))), nil)
	pinned := func(pod fixture.PodBuilder) { pod.Annotate("karpenter.sh/do-not-disrupt", "true") }
	expect(t, "not even for room that is there", decide(pricedWith(pinned, "cheap", 4, 0.1, "1"), priced("reserved", 4, 0.2, "1")).Removals(), nil)
}

func TestAFluctuationMovesNothingAndADeclineDoes(t *testing.T) {
	l := consolidating(t)
	at := func(minute, pods int) int {
		nodes := make([]string, 10)
		for i := range pods {
			nodes[i%10] += " 1"
		}
		return len(l.at(time.Duration(minute) * time.Minute).decide(priced("a", 10, 0.5, nodes...)).Removals())
	}
	expect(t, "at rest, lower, higher, lower", []int{at(0, 98), at(1, 88), at(2, 100), at(3, 82)}, []int{0, 0, 0, 0})
	expect(t, "after a decline", at(4, 70), 3)
	l = consolidating(t)
	expect(t, "a change that hardly shows in the sum", []int{at(0, 91), at(1, 90)}, []int{0, 0})
	l = consolidating(t)
	expect(t, "a dip that lasts", []int{at(0, 98), at(30, 88), at(61, 88)}, []int{0, 0, 1})
}

func TestAFluctuationDrainsNoUnderusedNodeAndAnEmptyOneGoes(t *testing.T) {
	full := strings.Repeat(" 1", 10)
	removals := func(l *loops, minute int, first, last string) int {
		return len(l.at(time.Duration(minute) * time.Minute).decide(priced("a", 10, 0.5, first, full, full, full, full, full, full, full, last)).Removals())
	}
	l := consolidating(t)
	expect(t, "at rest, underused, empty", []int{removals(l, 0, full, full), removals(l, 1, "1 1 1 1 1 1", "1 1"), removals(l, 2, full, "")}, []int{0, 0, 1})
	expect(t, "an hour later", removals(l, 70, "1 1 1 1 1 1", "1 1"), 1)
}

func TestANewNodeDoesNotUpsetAHostSpread(t *testing.T) {
	spread := func(pod fixture.PodBuilder) { pod.Spread(corev1.LabelHostname, "app") }
	p := consolidating(t, "nodes=1").decide(pricedWith(spread, "big", 4, 0.86, "1 1 1", "1 1 1"), priced("small", 3, 0.2))
	expect(t, "replacements", swaps(p), []string{"big-0>1 small"})
	for _, move := range p.Replacements[0].Moves {
		expect(t, move.Pod, move.Node, "small-new-1")
	}
}

func TestConsolidationKeepsToTheSpotShare(t *testing.T) {
	spot := func(nodes ...string) fixture.Part {
		return fixture.Edit(func(s *cluster.State) {
			fixture.Group("spot", "4", "64Gi").Label("eks.amazonaws.com/capacityType", "SPOT").Price(0.05).AddTo(s)
			for n, cpu := range nodes {
				name := fmt.Sprint("spot-", n)
				fixture.Node(name, "4", "64Gi").In("spot").Label("eks.amazonaws.com/capacityType", "SPOT").AddTo(s)
				fixture.Pod(name).Requests(cpu, "").On(name).Annotate("karpenter.sh/do-not-disrupt", "true").AddTo(s)
			}
		})
	}
	removals := func(share float64, parts ...fixture.Part) int {
		l := consolidating(t)
		l.config.Grow.MaxSpotShare = share
		return len(l.decide(parts...).Removals())
	}
	full, movable := priced("a", 4, 0.2, "4", "4", "4", "4"), priced("a", 4, 0.2, "3")
	expect(t, "onto new spot nodes", []int{removals(1, full, spot()), removals(0.5, full, spot()), removals(0, full, spot())}, []int{4, 2, 0})
	expect(t, "onto present ones", []int{removals(1, movable, spot("1")), removals(0.5, movable, spot("1"))}, []int{1, 0})
}

func TestNoNodeIsInTwoStepsWhenTheBudgetAllowsMoreThanOneReplacementHolds(t *testing.T) {
	p := consolidating(t).decide(priced("a", 4, 0.2, slices.Repeat([]string{"1 1"}, 30)...), priced("b", 4, 0.1))
	var gone []string
	for _, removal := range p.Removals() {
		gone = append(gone, removal.Node)
		for _, move := range removal.Moves {
			expect(t, move.Pod+" has a place", move.Node != "", true)
		}
	}
	slices.Sort(gone)
	expect(t, "nodes that go", slices.Compact(slices.Clone(gone)), gone)
	expect(t, "more than one replacement holds", len(gone) > 8, true)
}

func TestNoNodeIsReplacedByItsLikeOnTheSavingOfOthers(t *testing.T) {
	// By size, the three brokers would fit on one node.
	apart := func(pod fixture.PodBuilder) {
		pod.Spec.NodeSelector = map[string]string{"pool": "data"}
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 9092}}
	}
	labelled := fixture.Edit(func(s *cluster.State) {
		for _, group := range s.NodeGroups {
			group.Template.Node.Labels["pool"] = group.ID
		}
		for _, node := range s.Nodes {
			node.Labels["pool"], _, _ = strings.Cut(node.Name, "-")
		}
	})
	p := consolidating(t).decide(pricedWith(apart, "data", 8, 0.5, "2", "2", "2"), priced("big", 12, 2, "7", "7"), priced("small", 14, 0.2), labelled)
	expect(t, "replacements", swaps(p), []string{"big-0+big-1>1 small"})
}

func TestAReplacementsFirstDrainDoesNotCountOnItsLast(t *testing.T) {
	spread := func(pod fixture.PodBuilder) { pod.Spread(corev1.LabelHostname, "app") }
	for atOnce, want := range map[int][]string{1: nil, 2: {"small-0+small-1>"}} {
		l := consolidating(t)
		l.config.Shrink.Consolidation.DrainParallelism = atOnce
		pinned := func(pod fixture.PodBuilder) { spread(pod.Annotate("karpenter.sh/do-not-disrupt", "true")) }
		p := l.decide(pricedWith(pinned, "big", 8, 0.8, "1 1", "1 1"), pricedWith(spread, "small", 1, 0.1, "1", "1"))
		expect(t, fmt.Sprint(atOnce, " at once"), swaps(p), want)
	}
}

func TestAPodThatFitsNowhereIsNoLoad(t *testing.T) {
	l := consolidating(t)
	l.decide(priced("a", 4, 0.1, "4"), pendingPods(1, asking("100", "")))
	expect(t, "the peak", l.memory.Shrink.Load.Peak.CPU, 4000)
}

func TestADeclineIsNeverInTheFuture(t *testing.T) {
	l := consolidating(t)
	l.memory.Shrink.Load.DeclinedAt = fixture.Now().Add(time.Hour)
	l.decide(priced("a", 4, 0.1, "4"))
	expect(t, "when", l.memory.Shrink.Load.DeclinedAt, fixture.Now())
}

func TestOfPodsOfOneSizeTheChoosierGetsTheRoomThatExists(t *testing.T) {
	l := consolidating(t, "nodes=1")
	l.config.Grow.Steer = true
	choosy := func(pod fixture.PodBuilder) {
		if pod.Name == "dear-0-1" {
			pod.Select("disk", "ssd")
		}
	}
	p := l.decide(pricedWith(choosy, "dear", 2, 0.5, "1 1"), priced("cheap", 1, 0.1), fixture.Node("host", "1", "64Gi").Label("disk", "ssd"))
	expect(t, "replacements", swaps(p), []string{"dear-0>1 cheap"})
}

func TestAnUnsteeredMoveLeavesRoomInTheZoneOfAPodsVolume(t *testing.T) {
	pod := func(name, cpu, node string) fixture.PodBuilder {
		return fixture.Pod(name).Requests(cpu, "").On(node).OwnedBy("ReplicaSet", name)
	}
	// The scheduler would send the free pod to the emptier node, which is the only one that the other can use.
	for zone, removals := range map[string]int{"a": 1, "b": 0} {
		l := consolidating(t)
		l.config.Shrink.UtilizationThreshold = 0
		p := l.decide(fixture.Group("g", "4", "16Gi").Zone("a").Price(1), fourCores("g-1", "g").Zone("a"), pod("free", "2", "g-1"), pod("tied", "1", "g-1").Mount("data"),
			fixture.StorageClass("zonal"), fixture.Claim("data", "zonal").BoundIn("a"),
			fixture.Node("empty", "2", "16Gi").Zone("a"), fixture.Node("busy", "8", "16Gi").Zone(zone), pod("other", "5", "busy"))
		expect(t, "removals with the busy node in zone "+zone, len(p.Removals()), removals)
	}
}

func TestAPodWithAGPUIsNotExpectedOnANodeWithout(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	l := consolidating(t)
	pinned := func(pod fixture.PodBuilder) { pod.Annotate("karpenter.sh/do-not-disrupt", "true") }
	p := l.decide(
		fixture.Group("many", "48", "64Gi").Has(gpu, "4").Taint("gpu", "").Price(4), fixture.Group("one", "2", "64Gi").Has(gpu, "1").Taint("gpu", "").Price(0.5),
		fixture.Node("many-0", "48", "64Gi").In("many").Has(gpu, "4").Taint("gpu", ""),
		fixture.Pod("model").Requests("2", "").Request(gpu, "1").Tolerate("gpu").On("many-0").OwnedBy("ReplicaSet", "model"),
		priced("a", 8, 0.4, "1 1 1"), pricedWith(pinned, "b", 8, 0.4, "4"))
	var added []plan.Addition
	for _, r := range p.Replacements {
		added = append(added, r.Add...)
	}
	expect(t, "new nodes", added, []plan.Addition{{NodeGroup: "one", Add: 1}})
	expect(t, "removals", len(p.Removals()), 2)
}

func TestAnUnsteeredMoveCountsOnNoRoomThatASpreadForbids(t *testing.T) {
	spread := func(pod fixture.PodBuilder) {
		if pod.Name == "big-0-0" {
			pod.Label("app", "other")
			return
		}
		if pod.Spread(corev1.LabelHostname, "app"); pod.Spec.NodeName != "big-0" {
			pod.Annotate("karpenter.sh/do-not-disrupt", "true")
		}
	}
	// The small pod would take an empty new node, and the tiny node keeps the spread off the big one that has room.
	for steer, want := range map[bool]string{true: "big-0>2 small", false: "big-0>3 small"} {
		l := consolidating(t, "nodes=1")
		l.config.Grow.Steer = steer
		p := l.decide(pricedWith(spread, "big", 8, 1, "1 2 2", "2 2"), priced("small", 2, 0.1), fixture.Node("tiny", "100m", "1Gi"))
		expect(t, fmt.Sprint("steered: ", steer), swaps(p), []string{want})
	}
}
