package demand_test

import (
	"fmt"
	"slices"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func webScaler() fixture.AutoscalerBuilder { return fixture.HPA("Deployment", "web", 1, 100) }

func twoRunning() fixture.DeploymentBuilder { return web(2).PodsOn("a", "a") }

func TestTheSpikeIsPlannedAtItsFoot(t *testing.T) {
	got := collect(t, web(4).PodsOn("a", "a", "a", "a"), webScaler().Queue(10, 400),
		fixture.VPA("Deployment", "web", "750m", "1200000001").Mode(vpav1.UpdateModeInitial))
	expect(t, "pods", tally{"Forecast Deployment/web 750m": 36}, tallyOf(got.Pods))
	expect(t, "rows", []plan.Workload{{
		Namespace: "default", Kind: "Deployment", Name: "web", Autoscaler: "HorizontalPodAutoscaler/web",
		CurrentReplicas: 4, RecommendedReplicas: 40, DesiredReplicas: 8, PlannedReplicas: 40, MinReplicas: 1, MaxReplicas: 100,
		Why: "queue at 100 a pod, target 10", PodRequests: "750m cpu, 1145Mi memory", SizedBy: "web",
	}}, got.Workloads)
	if &got.Pods[0].Spec.Containers[0] != &got.Pods[1].Spec.Containers[0] {
		t.Error("pods of one workload should share their containers")
	}
}

func TestForecastReplicas(t *testing.T) {
	forecast := func(count int) tally { return tally{"Forecast Deployment/web 500m": count} }
	off := func(c *demand.Config) { c.HPA.Mode = hpa.ModeOff }
	custom := func(pods ...fixture.Part) parts {
		scaler := fixture.HPA("Rollout", "r", 1, 100).Queue(1, 5)
		return append(pods, scaler, fixture.Edit(func(s *cluster.State) {
			s.Scales = map[string]cluster.Scale{scaler.Key(): {Replicas: 1, StatusReplicas: 1, Selector: "app=r"}}
		}))
	}
	runScenarios(t, map[string]scenario{
		"only what the policy allows by then": {parts: parts{twoRunning(), webScaler().Queue(1, 90).ScaleUpBy(4, 60)}, want: forecast(12)},
		"counted once": {
			parts: parts{web(4).PodsOn("a", ""), webScaler().Queue(1, 10)},
			want:  tally{"Pending Deployment/web 500m": 1, "Missing Deployment/web 500m": 2, "Forecast Deployment/web 500m": 6},
		},
		"falling load frees nothing": {parts: parts{web(4).PodsOn("a"), webScaler().Queue(10, 1)}, want: missingWeb(3)},
		"up to minReplicas":          {parts: parts{twoRunning(), fixture.HPA("Deployment", "web", 5, 9).Queue(1, 0)}, want: forecast(3)},
		"mode off":                   {parts: parts{twoRunning(), webScaler().Queue(1, 10)}, config: off},
		"mode off, driven":           {parts: parts{twoRunning(), webScaler().Driven().Queue(1, 10)}, config: off},
		"waking from zero": {
			parts: parts{web(0), fixture.HPA("Deployment", "web", 0, 9).Queue(1, 7).With(func(a *hpa.Autoscaler) {
				a.Status.Conditions = []autoscalingv2.HorizontalPodAutoscalerCondition{{Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionTrue}}
			})},
			want: forecast(7),
		},
		"a StatefulSet": {
			parts: parts{fixture.StatefulSet("db", 2, small()).PodsOn("a"), fixture.HPA("StatefulSet", "db", 1, 9).Queue(1, 5)},
			want:  tally{"Missing StatefulSet/db 500m": 1, "Forecast StatefulSet/db 500m": 3},
		},
		"a live pod stands in": {
			parts: custom(fixture.Pod("r-x").Label("app", "r").Requests("2", "").OwnedBy("Rollout", "r").On("a")),
			want:  tally{"Forecast Rollout/r 2": 4},
		},
		"nothing to stand in": {parts: custom(), findings: findings(plan.UnknownPodTemplate)},
	})
}

func TestFindingsAboutAutoscalers(t *testing.T) {
	vpa := func() fixture.VPABuilder { return fixture.VPA("Deployment", "web", "500m", "") }
	steady := func() fixture.AutoscalerBuilder { return webScaler().CPU(60, 60) }
	stranger := fixture.Pod("stranger").Label("app", "web").Requests("500m", "").OwnedBy("Job", "load-test").On("a")
	runScenarios(t, map[string]scenario{
		"all is well":        {parts: parts{twoRunning(), steady()}},
		"both move cpu":      {parts: parts{twoRunning(), steady(), vpa()}, findings: findings(plan.HPAVPAConflict)},
		"the VPA is off":     {parts: parts{twoRunning(), steady(), vpa().Mode(vpav1.UpdateModeOff)}},
		"the VPA has memory": {parts: parts{twoRunning(), steady(), vpa().Policy(vpav1.ContainerResourcePolicy{ControlledResources: &[]corev1.ResourceName{"memory"}})}},
		"based on the template": {
			parts: parts{twoRunning(), steady().Driven().With(func(a *hpa.Autoscaler) { a.Spec.UtilizationBase = hpa.BaseTemplate }), vpa()},
		},
		"no request": {
			parts:    parts{fixture.Deployment("web", 1, fixture.Template("", "")).PodsOn("a"), webScaler().CPU(60, 0).Reads(hpa.Reading{Pods: map[string]hpa.Sample{"web-v1-0": {Milli: 5}}})},
			findings: findings(plan.MissingRequests),
		},
		"no metric":           {parts: parts{twoRunning(), webScaler().Queue(1, 0).Reads(hpa.Reading{Error: "timeout"})}, findings: findings(plan.MetricUnavailable)},
		"no target":           {parts: parts{steady()}, findings: findings(plan.TargetUnavailable)},
		"zero on cpu alone":   {parts: parts{twoRunning(), fixture.HPA("Deployment", "web", 0, 9).CPU(60, 60)}, findings: findings(plan.ScaleToZeroNeedsExternalMetric)},
		"set to zero by hand": {parts: parts{web(0), webScaler().Queue(1, 50)}, findings: findings(plan.PausedAtZero)},
		"a Value target": {
			parts: parts{twoRunning(), webScaler().Queue(30, 30).With(func(a *hpa.Autoscaler) {
				target := &a.Spec.Metrics[0].External.Target
				*target = autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: target.AverageValue}
			})},
			findings: findings(plan.ValueTargetCompounds),
		},
		"a stranger's pod": {parts: parts{twoRunning(), steady(), stranger}, findings: findings(plan.ForeignPodsSelected)},
		"a stranger's pod, left out": {
			parts: parts{twoRunning(), stranger, steady().Driven().With(func(a *hpa.Autoscaler) { a.Spec.SelectionStrategy = hpa.SelectByOwner })},
		},
		"its own ownerless pod": {parts: parts{web(1), steady(), fixture.Pod("x").Label("app", "web").Requests("500m", "").On("a")}},
		"two autoscalers":       {parts: parts{twoRunning(), steady(), steady().Driven()}, findings: findings(plan.ReplicasHaveAnotherWriter)},
	})
}

func TestDemandAtPeak(t *testing.T) {
	state := stateOf(
		twoRunning(), fixture.HPA("Deployment", "web", 1, 20).Queue(1, 2), fixture.VPA("Deployment", "web", "700m", "").Upper("1", "").Mode(vpav1.UpdateModeInitial),
		fixture.StatefulSet("db", 2, small()).PodsOn("a"),
		fixture.DaemonSet("agent", small()).PodsOn("a"),
		fixture.Pod("bare").Requests("2", "").On("a"),
		fixture.Pod("custom").Requests("3", "").OwnedBy("Workflow", "w"),
		fixture.Pod("done").On("a").Phase(corev1.PodSucceeded),
	)
	for sizing, cpu := range map[hpa.Sizing]string{hpa.SizeAtTarget: "700m", hpa.SizeAtUpperBound: "1"} {
		got := demand.NewWorkloads(state, demand.DefaultConfig()).AtLoad(sizing, 0)
		expect(t, "pods", tally{
			"Missing Deployment/web " + cpu: 2, "Forecast Deployment/web " + cpu: 18,
			"Missing StatefulSet/db 500m": 2, "Missing  2": 1, "Missing Workflow/w 3": 1,
		}, tallyOf(got.Pods))
		expect(t, "planned replicas", 20, got.Workloads[0].PlannedReplicas)
		if !slices.Contains(namesOf(got.Pods), "db-0") || len(got.Bound) > 0 {
			t.Errorf("every pod is placed anew, and a StatefulSet's keep their names and so their volumes: %v", namesOf(got.Pods))
		}
	}
}

// BenchmarkCollect has 30 running pods, an HPA and a VPA for each workload, and a tenth of them doubling.
func BenchmarkCollect(b *testing.B) {
	for _, workloads := range []int{500, 5000} {
		state := stateOf(fixture.Times(workloads, func(i int) fixture.Part {
			name, load := fmt.Sprintf("team-%03d/web-%05d", i/50, i), int64(30)
			if i%10 == 0 {
				load = 60
			}
			return fixture.Edit(func(s *cluster.State) {
				fixture.Deployment(name, 30, small()).PodsOn(slices.Repeat([]string{"a"}, 30)...).AddTo(s)
				fixture.HPA("Deployment", name, 1, 100).Queue(1, load).AddTo(s)
				fixture.VPA("Deployment", name, "550m", "").Lower("400m", "").AddTo(s)
			})
		}))
		b.Run(fmt.Sprintf("workloads=%d", workloads), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				demand.NewWorkloads(state, demand.DefaultConfig()).Collect(nil, inTwoMinutes)
			}
		})
	}
}
