package hpa_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/hpa"
)

func TestUtilizationIsUsageOverRequests(t *testing.T) {
	d := newScene(t, 3, on(cpuAt60)).using(400, 300, 500).expect(4)
	expectEqual(t, "why", d.Why, "cpu at 80% of request, target 60%")
	for request, want := range map[string]int32{"100m": 80, "500m": 16} {
		status, _ := newScene(t, 1, on(cpuAt60)).resized(request).using(80).watch().Outcome(nil)
		expectEqual(t, "80m of "+request, *status.CurrentMetrics[0].Resource.Current.AverageUtilization, want)
	}
}

func TestLargestProposalWins(t *testing.T) {
	newScene(t, 4, on(queueEach30, queueEach30, queueEach30)).totals(120, 90, 240).expect(8)
}

func TestFailedMetricAllowsGrowthButNoShrinking(t *testing.T) {
	s := newScene(t, 4, on(queueEach30, cpuAt60), noWindow)
	s.totals(30).expectHalt(hpa.HaltNoMetrics)
	s.expectCondition(autoscalingv2.ScalingActive, "False FailedGetResourceMetric")
	s.totals(180).expect(6)
}

func TestToleranceIsInclusiveAndPerDirection(t *testing.T) {
	newScene(t, 10, on(cpuAt60)).using(315).expect(10)
	newScene(t, 10, on(queueEach30)).totals(330).expect(10)
	newScene(t, 100, on(queueEach30)).totals(3210).expect(100)
	const eager = `behavior: {scaleUp: {tolerance: 0.05}, scaleDown: {stabilizationWindowSeconds: 0}}`
	newScene(t, 100, on(queueEach30), eager).totals(3210).expect(107)
	newScene(t, 100, on(queueEach30), eager).totals(2790).expect(100)
}

func TestScaleDownWaitsForTheHighestProposalInTheWindow(t *testing.T) {
	s := newScene(t, 10, on(queueEach30), `behavior: {scaleDown: {stabilizationWindowSeconds: 300}}`)
	for _, proposal := range []int64{10, 6, 5, 4, 4} {
		s.totals(30 * proposal).expect(10)
		s.after(time.Minute)
	}
	s.expectCondition(autoscalingv2.AbleToScale, "True ScaleDownStabilized")
	d := s.expect(6)
	expectEqual(t, "why", d.Why, "queue at 12 a pod, target 30; held by the scale-down window")
}

func TestPoliciesLimitEachStep(t *testing.T) {
	const both = `[{type: Pods, value: 2, periodSeconds: 60}, {type: Percent, value: 50, periodSeconds: 60}]`
	for rules, want := range map[string]int32{
		"selectPolicy: Max, policies: " + both:                      5,
		"selectPolicy: Min, policies: " + both:                      8,
		"selectPolicy: Disabled":                                    10,
		"policies: [{type: Percent, value: 25, periodSeconds: 60}]": 7,
		"policies: [{type: Percent, value: 90, periodSeconds: 60}]": 0,
	} {
		behavior := fmt.Sprintf("behavior: {scaleDown: {stabilizationWindowSeconds: 0, %s}}", rules)
		newScene(t, 10, on(queueEach30), "minReplicas: 0", behavior).totals(0).expect(want)
	}
	newScene(t, 100, on(queueEach30), `behavior: {scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 60}]}}`).totals(6000).expect(111)
	newScene(t, 1, on(queueEach30)).totals(6000).expect(4)
	newScene(t, 1, on(queueEach30), `behavior: {}`).totals(6000).expect(5)
}

func TestOnlyASuccessfulWriteUsesUpAPolicy(t *testing.T) {
	s := newScene(t, 4, on(queueEach30), `behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}}`).totals(600)
	status, events := s.watch().Outcome(errors.New("forbidden"))
	s.Autoscaler.Status = status
	s.expectCondition(autoscalingv2.AbleToScale, "False FailedUpdateScale")
	expectEqual(t, "event", events[0], hpa.Event{Type: "Warning", Reason: "FailedRescale", Message: "could not set 6 replicas: forbidden"})
	s.after(15 * time.Second).expect(6)
	s.after(59 * time.Second).expect(6)
	s.after(time.Second).expect(8)
}

func TestChangedRequestMovesReplicasOnlyUnderThePodBase(t *testing.T) {
	for base, want := range map[string]int32{"Pod": 4, "Template": 8} {
		s := newScene(t, 4, on(cpuAt60), noWindow, "utilizationBase: "+base).driven()
		s.Target.Template.Spec = requesting("250m")
		s.resized("250m").using(200).expect(6)
		s.after(time.Minute).resized("500m").using(200).expect(want)
	}
	for base, want := range map[string]int32{"Pod": 8, "Template": 4} {
		newScene(t, 4, on(cpuAt60), "utilizationBase: "+base).driven().resized("250m").using(300).expect(want)
	}
}

func TestTemplateBaseCountsInjectedSidecarsAndLimits(t *testing.T) {
	s := newScene(t, 1, on(cpuAt60), "utilizationBase: Template").driven().resized("2")
	resources := &s.Target.Template.Spec.Containers[0].Resources
	resources.Limits, resources.Requests = resources.Requests, nil
	proxy := requesting("100m").Containers[0]
	proxy.Name = "proxy"
	s.Target.Pods[0].Spec.Containers = append(s.Target.Pods[0].Spec.Containers, proxy)
	expectEqual(t, "why", s.using(360).expect(1).Why, "cpu at 60% of request, target 60%")

	s.Target.Template = nil
	s.expectHalt(hpa.HaltNoMetrics)
}

func TestMissingRequestIsNamed(t *testing.T) {
	s := newScene(t, 2, on(cpuAt60)).using(900)
	s.Target.Pods[1].Spec.Containers[0].Resources.Requests = nil
	d := s.expectHalt(hpa.HaltNoMetrics)
	if !errors.Is(d.Metrics[0].Err, hpa.ErrMissingRequest) {
		t.Errorf("error is %v", d.Metrics[0].Err)
	}
	expectEqual(t, "why", d.Why, "cpu is unavailable: missing request for cpu in container app")
}

func TestQueueWorkerSleepsAndWakes(t *testing.T) {
	s := newScene(t, 2, on(queueAt30), "minReplicas: 0", "maxReplicas: 10").totals(0)
	s.expect(2)
	s.after(5 * time.Minute).expect(2)
	s.after(15 * time.Second).expect(0)
	s.expectCondition(autoscalingv2.ScaledToZero, "True ScaledToZero")

	s.after(time.Minute).totals(90).expect(3)
	s.expectCondition(autoscalingv2.ScaledToZero, "False NotScaledToZero")
	expectEqual(t, "recommended", s.after(15*time.Second).expect(6).Recommended, 9)
}

func TestWorkloadThatSomeoneSetToZeroStaysPaused(t *testing.T) {
	s := newScene(t, 2, on(queueEach30), "minReplicas: 0").driven().totals(90)
	s.expect(3)
	d := s.after(time.Minute).running(0, 0).expectHalt(hpa.HaltPaused)
	s.expectCondition(autoscalingv2.ScalingActive, "False ScalingDisabled")
	expectEqual(t, "forecast", d.Forecast(time.Hour), 0)
}

func TestHistoryAloneRemembersScalingToZero(t *testing.T) {
	s := newScene(t, 2, on(queueEach30), "minReplicas: 0", noWindow).driven().totals(0)
	s.expect(0)
	s.withStatus("{}").after(time.Minute).totals(60).expect(2)
}

func TestWorkloadThatCouldNotWakeKeepsOneReplica(t *testing.T) {
	newScene(t, 3, on(cpuAt60), "minReplicas: 0", noWindow).using(0).expect(1)
}

func TestRolloutSurgeRatchetsOnlyTheStockController(t *testing.T) {
	surging := func() *scene {
		s := newScene(t, 11, on(queueEach30)).totals(300)
		s.Target.Replicas = 10
		return s
	}
	surging().expect(11)
	surging().driven().expect(10)
	// The surge must not hide a real rise either.
	surging().driven().totals(360).expect(12)
}

func TestValueTargetFallsWithPendingPodsOnlyUnderTheStockController(t *testing.T) {
	for _, c := range []struct {
		ready, pending int32
		queue          int64
		stock, driven  int32
	}{{0, 6, 900, 0, 6}, {1, 5, 90, 3, 6}, {0, 6, 15, 0, 3}, {0, 6, 0, 0, 0}, {3, 3, 90, 9, 9}} {
		waiting := func() *scene {
			return newScene(t, 0, on(queueAt30), "minReplicas: 0", noWindow).running(c.ready, c.pending).totals(c.queue)
		}
		waiting().expect(c.stock)
		waiting().driven().expect(c.driven)
	}
}

func TestOwnerSelectionLeavesOutOtherPods(t *testing.T) {
	for strategy, want := range map[string]int32{"LabelSelector": 6, "OwnerReference": 3} {
		s := newScene(t, 4, on(cpuAt60), "selectionStrategy: "+strategy).driven().using(300, 300, 300, 900)
		s.Target.Replicas, s.Target.Foreign = 3, s.Target.Pods[3:]
		s.expect(want)
	}
}

func TestFallbackStartsAfterItsDurationWhateverThePeriod(t *testing.T) {
	for _, period := range []time.Duration{15 * time.Second, 30 * time.Second} {
		s := newScene(t, 4, on(queueOr7)).driven().failing()
		for range 180 * time.Second / period {
			s.expectHalt(hpa.HaltNoMetrics)
			// Each sync follows a restart.
			s.after(period).history = hpa.History{}
		}
		s.expect(7)
		s.after(period).expect(7)
		s.expectCondition(hpa.ExternalMetricFallbackActive, "True FallbackActive")
		expectEqual(t, "status", s.Autoscaler.Status.CurrentMetrics[0].External.FallbackStatus, hpa.FallbackActive)
		others := slices.DeleteFunc(slices.Clone(s.events), func(reason string) bool { return reason == "ExternalMetricFallbackActivated" })
		expectEqual(t, "activation events", len(s.events)-len(others), 1)

		s.after(period).totals(240).expect(8)
		s.expectCondition(hpa.ExternalMetricFallbackActive, "False NoFallbackActive")
		s.after(period).failing().expectHalt(hpa.HaltNoMetrics)
	}
}

func TestFallbackIsOneProposalAmongOthers(t *testing.T) {
	const longFailed = `currentMetrics: [{type: External, external: {metric: {name: queue}, current: {}, firstFailureTime: "2026-03-02T11:00:00Z"}}]`
	newScene(t, 4, on(queueOr7), "maxReplicas: 5").driven().withStatus(longFailed).failing().expect(5)

	s := newScene(t, 4, on(queueOr7, cpuAt60)).driven().withStatus(longFailed).using(600)
	s.Readings = hpa.Readings{{Error: "adapter is down"}, s.Readings[0]}
	s.expect(8)

	// A sync that reads no metrics does not restart the clock.
	s = newScene(t, 9, on(queueOr7), "maxReplicas: 8", noWindow).driven().withStatus(longFailed).failing()
	s.expect(8)
	s.after(15 * time.Second).expect(7)

	// A pause does, since nobody knows whether the metric failed throughout.
	s = newScene(t, 0, on(queueOr7)).driven().withStatus(longFailed).failing()
	s.expectHalt(hpa.HaltPaused)
	s.after(time.Hour).running(4, 0).expectHalt(hpa.HaltNoMetrics)
}

func TestSharedTargetsAndPodsStopScaling(t *testing.T) {
	s := newScene(t, 300, on(queueEach30)).driven().totals(900)
	s.Target.Rivals = []string{"HorizontalPodAutoscaler/web"}
	expectEqual(t, "why", s.expectHalt(hpa.HaltRival).Why, "the workload is also the target of HorizontalPodAutoscaler/web")

	s = newScene(t, 4, on(queueEach30)).totals(900)
	s.Target.Rivals = []string{"WorkloadAutoscaler/web"}
	expectEqual(t, "what the stock controller does all the same", s.watch().Desired, 8)
	s.Target.Overlaps = []string{"HorizontalPodAutoscaler/canary"}
	s.expectHalt(hpa.HaltRival)
	s.expectCondition(autoscalingv2.ScalingActive, "False AmbiguousSelector")
}

func TestInsistentWriterIsReportedAndLeftAlone(t *testing.T) {
	s := newScene(t, 4, on(queueEach30)).driven().totals(240)
	s.expect(8)
	s.after(15*time.Second).running(4, 0).expect(8)
	if !slices.Contains(s.events, "ReplicasHaveAnotherWriter") {
		t.Errorf("events after one overwrite: %v", s.events)
	}
	s.after(15*time.Second).running(4, 0).expectHalt(hpa.HaltAnotherWriter)
	s.after(9 * time.Minute).expectHalt(hpa.HaltAnotherWriter)
	s.after(time.Minute).expect(8)
	s.after(15*time.Second).running(4, 0).expectHalt(hpa.HaltAnotherWriter)
}

func TestOwnWriteLostInACrashIsNotTakenForAnotherWriter(t *testing.T) {
	s := newScene(t, 4, on(queueEach30), `behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}}`).driven().totals(900)
	s.expect(6)
	saved := s.history
	s.after(time.Minute).expect(8)
	s.history = saved
	s.after(15 * time.Second).expect(8)
	if slices.Contains(s.events, "ReplicasHaveAnotherWriter") {
		t.Errorf("events: %v", s.events)
	}
}

func TestUnbelievableValuesMoveNothing(t *testing.T) {
	for _, text := range []string{"-1", "-9223372036854775808m", "9223372036854775807m", "1e30"} {
		s := newScene(t, 4, on(queueEach30), noWindow).driven()
		s.Readings = hpa.Readings{{Total: new(hpa.Sample{Milli: 5000}.Add(resource.MustParse(text)))}}
		s.expectHalt(hpa.HaltNoMetrics)
	}
	newScene(t, 4, on(cpuAt60), noWindow).driven().using(300, 300, 300, -900).expect(4)
}

func TestHugeValuesSaturate(t *testing.T) {
	const unlimited = `behavior: {scaleUp: {policies: [{type: Percent, value: 2147483647, periodSeconds: 15}]}}`
	const highest = "maxReplicas: 2147483647"
	expectEqual(t, "desired by usage", newScene(t, 200, on(cpuAt60), unlimited, highest).using(math.MaxInt64-1).watch().Desired, math.MaxInt32)
	expectEqual(t, "desired by a total", newScene(t, 200, on(queueAt30), unlimited, highest).totals(1e15).watch().Desired, math.MaxInt32)
}

func TestStaleSamplesAreDisregardedWhenDriving(t *testing.T) {
	aged := func(age time.Duration) *scene {
		s := newScene(t, 4, on(queueEach30)).totals(240)
		s.Readings[0].Total.At = s.Now.Add(-age)
		return s
	}
	d := aged(3 * time.Minute).driven().expect(8)
	expectEqual(t, "why", d.Why, "queue at 60 a pod, target 30, measured 3 minutes ago")
	aged(16 * time.Minute).driven().expectHalt(hpa.HaltNoMetrics)
	aged(16 * time.Minute).expect(8)
}

func TestClockSetBackHoldsAWindowNoLongerThanItsLength(t *testing.T) {
	s := newScene(t, 8, on(queueEach30)).driven().totals(240)
	s.expect(8)
	s.after(-24 * time.Hour).totals(60).expect(8)
	s.after(301 * time.Second).expect(2)
}

func TestHistoryStaysBoundedAndStillHolds(t *testing.T) {
	s := newScene(t, 0, on(queueEach30), "maxReplicas: 5000", `behavior: {scaleDown: {stabilizationWindowSeconds: 3600}}`).driven()
	s.Target.Replicas, s.Target.StatusReplicas = 4000, 4000
	for i := range int64(1000) {
		s.totals(30 * (3000 - i)).expect(4000)
		s.after(time.Second)
	}
	if n := len(s.history.Highs) + len(s.history.Lows); n > 130 {
		t.Errorf("history has %d marks", n)
	}
}

func TestSyncPeriodAnnotation(t *testing.T) {
	for text, want := range map[string]time.Duration{"5s": 5 * time.Second, "5": 0, "500ms": 0, "1.5s": 0, "-3s": 0, "2h": 0} {
		s := newScene(t, 1, on(queueEach30)).totals(30)
		s.Autoscaler.Annotations = map[string]string{hpa.SyncPeriodAnnotation: text}
		expectEqual(t, "the stock controller's period", s.cfg.Period(s.Autoscaler), 15*time.Second)
		s.driven().expect(1)
		expectEqual(t, "warning about "+text, strings.Contains(fmt.Sprint(s.events), "InvalidSyncPeriod"), want == 0)
		if want == 0 {
			want = 15 * time.Second
		}
		expectEqual(t, "period for "+text, s.cfg.Period(s.Autoscaler), want)
	}
}

func TestPodsWrittenByHandRunIfTheyHaveANode(t *testing.T) {
	s := newScene(t, 3, on(cpuAt60)).using(400)
	for _, pod := range s.Target.Pods {
		pod.Spec.NodeName, pod.Status = "node-1", corev1.PodStatus{}
	}
	s.expect(4)
}
