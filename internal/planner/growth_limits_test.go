package planner

import (
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func planWith(change func(*grow.Config), parts ...fixture.Part) *plan.Plan {
	config := DefaultConfig()
	change(&config.Grow)
	p, _ := Decide(fixture.State(parts...), Memory{}, config)
	return p
}

func TestClusterLimitsCountPresentAndArrivingNodes(t *testing.T) {
	limits := map[string]func(*grow.Config){
		"--max-nodes-total": func(c *grow.Config) { c.MaxNodesTotal = 4 },
		"--cores-total":     func(c *grow.Config) { c.MaxCores = 17 },
		"--memory-total":    func(c *grow.Config) { c.MaxMemoryBytes = 64 << 30 },
		"--gpu-total":       func(c *grow.Config) { c.MaxGPUs = map[string]int64{"t4": 3} },
	}
	for flag, limit := range limits {
		t.Run(flag, func(t *testing.T) {
			p := planWith(limit,
				fixture.Edit(func(s *cluster.State) { s.GPULabel = "accelerator" }),
				fixture.Group("a", "4", "16Gi").Has(gpuResource, "1").Label("accelerator", "t4").Target(1),
				fixture.Node("other", "4", "16Gi"), waiting(10, "web", "4", "1Gi"))
			wantGrowth(t, p, additions{"a": 2}, 6)
			wantRefusal(t, p, "a", plan.CheckClusterLimit, flag)
		})
	}
}

func TestFewLargeNodesWhenTheCountIsCapped(t *testing.T) {
	p := planWith(func(c *grow.Config) { c.MaxNodesTotal = 2 },
		fixture.Group("small", "2", "8Gi").Price(0.05), fixture.Group("large", "8", "32Gi").Price(0.4), waiting(16, "web", "1", "1Gi"))
	wantGrowth(t, p, additions{"large": 2}, 0)
}

func TestHigherPriorityGetsTheLastNodes(t *testing.T) {
	urgent := func(b fixture.PodBuilder) fixture.PodBuilder { return b.Priority(1000) }
	p := firstPlan(fixture.State(fixture.Group("a", "4", "16Gi").Size(0, 2), waiting(8, "batch", "1", "1Gi"), waiting(2, "urgent", "3", "1Gi", urgent)))
	wantGrowth(t, p, additions{"a": 2}, 6)
	for _, unplaced := range p.Unplaced {
		if strings.Contains(unplaced.Pod, "urgent") {
			t.Errorf("%s gave way to pods of a lower priority", unplaced.Pod)
		}
	}
}

func TestGroupsBelowTheirMinimum(t *testing.T) {
	parts := []fixture.Part{fixture.Group("a", "4", "16Gi").Size(3, 10), waiting(4, "web", "1", "1Gi")}
	wantGrowth(t, firstPlan(fixture.State(parts...)), additions{"a": 1}, 0)

	p := planWith(func(c *grow.Config) { c.EnforceMinSize = true }, parts...)
	wantGrowth(t, p, additions{"a": 3}, 0)
	if got := p.ScaleUps[0].ForMinSize; got != 2 {
		t.Errorf("%d nodes are for the minimum size, want 2", got)
	}
}

func TestAGroupThatGrowsAsOne(t *testing.T) {
	slice := fixture.Group("slice", "4", "16Gi").Size(0, 4).With(func(o *nodegroups.Observation) { o.Options.ZeroOrMaxNodeScaling = new(true) })
	wantGrowth(t, firstPlan(fixture.State(slice, waiting(1, "train", "1", "1Gi"))), additions{"slice": 4}, 0)
}

func TestSimilarGroupsAreBalancedOnRequest(t *testing.T) {
	parts := []fixture.Part{
		fixture.Group("a", "4", "16Gi").Zone("a").Target(2), fixture.Group("b", "4", "16Gi").Zone("b"), fixture.Group("c", "4", "16Gi").Zone("c"),
		fixture.Group("other", "4", "16Gi").Zone("c").Label("team", "data"), waiting(9, "web", "4", "1Gi"),
	}
	balance := func(c *grow.Config) { c.Balance.Enabled, c.Balance.IgnoreLabels = true, []string{fixture.GroupLabel} }
	wantGrowth(t, planWith(balance, parts...), additions{"a": 1, "b": 3, "c": 3}, 0)
	wantGrowth(t, firstPlan(fixture.State(parts...)), additions{"a": 7}, 0)
}

func TestExpanders(t *testing.T) {
	tests := map[string]struct {
		chain, priorities string
		want              additions
	}{
		"none is the cheapest":           {want: additions{"spot": 2, "snug": 2}},
		"least-waste":                    {chain: "least-waste", want: additions{"snug": 4}},
		"least-nodes":                    {chain: "least-nodes", want: additions{"huge": 1}},
		"most-pods passes a capped one":  {chain: "most-pods", want: additions{"snug": 4}},
		"price goes on after the cap":    {chain: "price", want: additions{"spot": 2, "snug": 2}},
		"priority":                       {chain: "priority", priorities: "10: [s.*]\n50: [hu]", want: additions{"huge": 1}},
		"priority falls to the next":     {chain: "priority", priorities: "10: [huge]\n50: [spot]", want: additions{"spot": 2, "huge": 1}},
		"a chain breaks priority's ties": {chain: "priority,least-waste", priorities: "10: [spot, snug]", want: additions{"snug": 4}},
		"broken priorities prefer none":  {chain: "priority", priorities: "ten: [huge]", want: additions{"spot": 2, "snug": 2}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			chain, err := provision.ParseExpanders(test.chain)
			if err != nil {
				t.Fatal(err)
			}
			p := planWith(func(c *grow.Config) { c.Expanders = chain },
				fixture.Edit(func(s *cluster.State) { s.ExpanderPriorities = test.priorities }),
				fixture.Group("huge", "32", "128Gi").Price(1.6), fixture.Group("snug", "4", "4Gi").Price(0.15),
				fixture.Group("spot", "4", "16Gi").Price(0.05).Size(0, 2), waiting(16, "web", "1", "1Gi"))
			wantGrowth(t, p, test.want, 0)
			if strings.HasPrefix(name, "broken") {
				wantAdvice(t, p.Findings, plan.PriorityConfigMapInvalid, `"ten"`)
			}
		})
	}
}

func TestRandomExpanderPicksOneGroupAndVaries(t *testing.T) {
	config := DefaultConfig()
	config.Grow.Expanders = []provision.Expander{provision.Random}
	picked := map[string]bool{}
	for second := range 20 {
		state := fixture.State(zonalGroups("4", "a", "b", "c"), waiting(8, "web", "1", "1Gi"))
		state.Now = state.Now.Add(time.Duration(second) * time.Second)
		p, _ := Decide(state, Memory{}, config)
		if len(p.ScaleUps) != 1 {
			t.Fatalf("want one group, got %+v", p.ScaleUps)
		}
		picked[p.ScaleUps[0].NodeGroup] = true
	}
	if len(picked) != 3 {
		t.Errorf("only %v were ever picked", picked)
	}
}

// queueOf scales the Deployment to one replica for each waiting task, up to 100.
func queueOf(deployment string, tasks int64) fixture.Part {
	metric := autoscalingv2.MetricIdentifier{Name: "tasks"}
	native := &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: fixture.Meta("HorizontalPodAutoscaler", deployment),
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment},
			MaxReplicas:    100,
			Metrics: []autoscalingv2.MetricSpec{{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
				Metric: metric, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(1, resource.DecimalSI)},
			}}},
		},
		Status: autoscalingv2.HorizontalPodAutoscalerStatus{
			CurrentReplicas: 1,
			CurrentMetrics: []autoscalingv2.MetricStatus{{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricStatus{
				Metric: metric, Current: autoscalingv2.MetricValueStatus{AverageValue: resource.NewQuantity(tasks, resource.DecimalSI)},
			}}},
		},
	}
	return fixture.Edit(func(state *cluster.State) {
		autoscaler := hpa.FromHPA(native)
		autoscaler.Default()
		state.Autoscalers = append(state.Autoscalers, autoscaler)
	})
}

func TestAForecastAloneBuysNoMoreThanItsCap(t *testing.T) {
	state := fixture.State(
		fixture.Group("a", "2", "16Gi").Target(1), fixture.Node("n", "2", "16Gi").In("a"),
		fixture.Deployment("worker", 1, fixture.Template("2", "1Gi")).PodsOn("n"), queueOf("worker", 30), waiting(5, "web", "2", "1Gi"),
	)
	wantGrowth(t, firstPlan(state), additions{"a": 34}, 0)

	config := DefaultConfig()
	config.Grow.MaxForecastNodes = 10
	p, memory := Decide(state, Memory{}, config)
	wantGrowth(t, p, additions{"a": 15}, 19)
	wantRefusal(t, p, "a", plan.CheckForecastLimit, "10 nodes")
	if got := p.ScaleUps[0].ForForecast; got != 10 {
		t.Errorf("%d nodes are for the forecast, want 10", got)
	}

	p, _ = Decide(state, carryOut(state, p, memory, config), config)
	wantGrowth(t, p, nil, 19)
}

func TestPastTheBudgetThePlannedPartStands(t *testing.T) {
	config := DefaultConfig()
	config.OutOfTime = func() bool { return true }
	p, _ := Decide(fixture.State(fixture.Group("a", "4", "16Gi"), waiting(4, "large", "2", "1Gi"), waiting(3, "small", "1", "1Gi")), Memory{}, config)
	wantGrowth(t, p, additions{"a": 2}, 3)
	wantRefusal(t, p, "", plan.CheckTimeBudget, "before this pod was looked at")
}
