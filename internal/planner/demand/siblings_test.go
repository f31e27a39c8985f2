package demand_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// injected changes the pods that are in the State so far, as a webhook would have.
func injected(change func(i int, pod *corev1.Pod)) fixture.Part {
	return fixture.Edit(func(s *cluster.State) {
		for i, pod := range s.Pods {
			s.Pods[i] = pod.DeepCopy()
			change(i, s.Pods[i])
		}
	})
}

func TestPodsThatWillNeverNeedANode(t *testing.T) {
	namespace := func(name string) fixture.Part {
		return fixture.Edit(func(s *cluster.State) {
			s.Namespaces = []*corev1.Namespace{{ObjectMeta: fixture.ClusterMeta("Namespace", name), Status: corev1.NamespaceStatus{Phase: corev1.NamespaceTerminating}}}
		})
	}
	indexed := func(failed string) fixture.Part {
		return fixture.Job("j", 10, small()).With(func(j *batchv1.Job) { j.Spec.Completions, j.Status.FailedIndexes = new(int32(10)), &failed })
	}
	redirected := injected(func(_ int, p *corev1.Pod) { p.Spec.SchedulerName = "other" })
	gated := injected(func(_ int, p *corev1.Pod) { p.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} })
	queued := injected(func(_ int, p *corev1.Pod) { p.Labels["kueue.x-k8s.io/managed"] = "true" })
	runScenarios(t, map[string]scenario{
		"in a terminating namespace":   {parts: parts{web(3).PodsOn("a", ""), fixture.HPA("Deployment", "web", 1, 9).Queue(1, 9), namespace("default")}},
		"beside a terminating one":     {parts: parts{web(3).PodsOn("a"), namespace("other")}, want: missingWeb(2)},
		"failed indexes":               {parts: parts{indexed("1,3-8")}, want: tally{"Missing Job/j 500m": 3}},
		"no failed index":              {parts: parts{indexed("")}, want: tally{"Missing Job/j 500m": 10}},
		"given another scheduler":      {parts: parts{web(3).PodsOn("a"), redirected}},
		"as an older revision's were":  {parts: parts{fixture.Deployment("web", 3, fixture.Template("100m", "")), web(1).ReplicaSet("v1", 1).PodsOn("a"), redirected}},
		"given one that is bypassed":   {parts: parts{web(3).PodsOn("a"), redirected}, config: func(c *demand.Config) { c.BypassedSchedulers = []string{"other"} }, want: missingWeb(2)},
		"given a gate":                 {parts: parts{web(3).PodsOn(""), gated}},
		"given one that Kueue removed": {parts: parts{web(3).PodsOn("a"), queued}},
	})
	peak := demand.NewWorkloads(stateOf(web(3).PodsOn("a"), queued), demand.DefaultConfig()).AtLoad(hpa.SizeAtTarget, 0)
	expect(t, "queued pods at the peak", missingWeb(3), tallyOf(peak.Pods))
}

func TestAFuturePodTakesThePlacementThatItsSiblingsShare(t *testing.T) {
	in := func(key, value string) *corev1.Affinity {
		return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: "In", Values: []string{value}}}}},
		}}}
	}
	for name, c := range map[string]struct {
		key     string
		values  []string
		learned bool
	}{
		"the same for both": {"pool", []string{"spot", "spot"}, true},
		"one each":          {"pool", []string{"spot", "on-demand"}, false},
		"a host":            {corev1.LabelHostname, []string{"a", "a"}, false},
	} {
		next := collect(t, web(3).PodsOn("a", "a"), injected(func(i int, p *corev1.Pod) {
			p.Spec.NodeSelector, p.Spec.Affinity = map[string]string{c.key: c.values[i]}, in(c.key, c.values[i])
		})).Pods[0].Spec
		expect(t, name, []bool{c.learned, c.learned}, []bool{len(next.NodeSelector) > 0, next.Affinity != nil})
	}
}

func TestTerminatingPodsGiveRoomOnlyIfTheyGoBeforeABoot(t *testing.T) {
	for left, want := range map[time.Duration]int{20 * time.Second: 0, 10 * time.Minute: 1, -10 * time.Minute: 1} {
		old := fixture.Pod("old").Requests("3", "").On("n").With(func(p *corev1.Pod) { p.DeletionTimestamp = new(fixture.Ago(-left)) })
		state := fixture.State(fixture.Group("g", "4", "8Gi").Boot(2*time.Minute), fixture.Node("n", "4", "8Gi").In("g"), old, fixture.Pod("new").Requests("3", ""))
		got, _ := planner.Decide(state, planner.Memory{}, planner.DefaultConfig())
		expect(t, "orders, unplaced pods and removals with "+left.String()+" left", []int{want, 0}, []int{len(got.ScaleUps), len(got.Unplaced)})
		if want == 0 && len(got.ScaleDowns) > 0 {
			t.Error("the node that the pod waits for is removed")
		}
	}
}

func TestRoomForAResizeIsGivenUpWithoutProgress(t *testing.T) {
	type look struct {
		after time.Duration
		// grown is how many of the three pods have the new size, and held how many get room.
		grown, held int
	}
	for name, looks := range map[string][]look{
		"no updater":       {{0, 0, 3}, {14 * time.Minute, 0, 3}, {16 * time.Minute, 0, 0}},
		"a slow one":       {{0, 0, 3}, {10 * time.Minute, 1, 2}, {20 * time.Minute, 1, 2}},
		"one that is back": {{0, 0, 3}, {16 * time.Minute, 0, 0}, {17 * time.Minute, 1, 2}},
	} {
		var memory demand.Memory
		for _, l := range looks {
			state := stateOf(web(3).PodsOn("a", "a", "a"), fixture.VPA("Deployment", "web", "1", "").Lower("1", ""), injected(func(i int, p *corev1.Pod) {
				if i < l.grown {
					p.Spec.Containers[0].Resources.Requests = fixture.Resources("1", "")
				}
			}))
			state.Now = state.Now.Add(l.after)
			workloads := demand.NewWorkloads(state, demand.DefaultConfig())
			memory = workloads.Watch(memory)
			got, _ := workloads.Collect(nil, inTwoMinutes)
			expect(t, name+" after "+l.after.String(), l.held, len(got.Pods))
			expect(t, "a finding", l.held == 0, slices.Contains(codesOf(got.Findings), plan.ResizeStalled))
		}
	}
}

func TestAPendingPodThatTheVPAWouldMakeTooLargeGetsItsNode(t *testing.T) {
	for target, want := range map[string]int{"3": 2, "6": 1} {
		state := fixture.State(fixture.Group("g", "4", "8Gi"), web(2).PodsOn("", ""), fixture.VPA("Deployment", "web", target, "").Lower("1", ""))
		got, _ := planner.Decide(state, planner.Memory{}, planner.DefaultConfig())
		if len(got.ScaleUps) != 1 || got.ScaleUps[0].Add != want || len(got.Unplaced) > 0 {
			t.Errorf("at %s cpu: %+v, want %d nodes and no pod left", target, got.ScaleUps, want)
		}
		expect(t, "a warning", target == "6", slices.Contains(codesOf(got.Findings), plan.VPAExceedsNodes))
	}
}

func TestTheUpdaterPassesOverContainersThatItsWebhookDidNotSee(t *testing.T) {
	seen := func(list string) parts {
		return parts{web(2).PodsOn("a", "a"), fixture.VPA("Deployment", "web", "1", "").Lower("1", ""), injected(func(_ int, p *corev1.Pod) {
			p.Annotations = map[string]string{"vpaObservedContainers": strings.ReplaceAll(list, "NAME", p.Spec.Containers[0].Name)}
		})}
	}
	runScenarios(t, map[string]scenario{
		"seen":     {parts: seen("proxy, NAME"), want: tally{"Resized Deployment/web 1": 2}},
		"not seen": {parts: seen("proxy")},
	})
}
