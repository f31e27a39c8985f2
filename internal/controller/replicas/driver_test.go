package replicas_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/testing/apitest"
)

const (
	period     = 15 * time.Second
	twoPerSync = `behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 15}]}}`
	twoAMinute = `behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 60}]}}`
	sleepy     = `{minReplicas: 0, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}`
)

func TestClimbsAStepEachPeriodAndThenWritesNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		a := r.add("web", 2, 60, twoPerSync)
		r.start(nil)
		r.after(period-time.Second, "web", 4)
		r.expectGauge("recommended_replicas", 6)
		r.after(time.Second, "web", 6)
		r.expectEvents("SuccessfulRescale", "SuccessfulRescale")
		r.expectGauge("rescales_total", 2)
		r.after(period, "web", 6)
		if a.Status.CurrentReplicas != 6 || a.Status.LastScaleTime == nil {
			r.t.Errorf("status is %+v", a.Status)
		}
		r.after(time.Hour, "web", 6)
		r.expectRequests("PATCH", 3)
		r.expectRequests("/scale", 4)
	})
}

func TestDrivesNativeAutoscalersOnlyInDriveMode(t *testing.T) {
	for mode, want := range map[hpa.Mode]int32{hpa.ModeOff: 2, hpa.ModeForecast: 2, hpa.ModeDrive: 4} {
		inRig(t, func(r *rig) {
			r.options.Config.Mode = mode
			a := r.add("native", 2, 40)
			a.APIVersion, a.Kind = "autoscaling/v2", hpa.NativeKind
			r.add("web", 2, 40)
			r.start(nil)
			r.after(0, "web", 4)
			r.after(0, "native", want)
			r.expectRequests("horizontalpodautoscalers/native/status", int(want-2)/2)
		})
	}
}

func TestEachWorkloadHasItsOwnPeriodAndAnEditCountsAtOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("quick", 2, 20).Annotations = map[string]string{hpa.SyncPeriodAnnotation: "2s"}
		web := r.add("web", 2, 20)
		r.start(nil)
		r.load("quick", 40)
		r.load("web", 40)
		r.after(2*time.Second, "quick", 4)
		r.after(0, "web", 2)
		r.edit(func() { web.Generation, web.Spec.SelectionStrategy = 2, hpa.SelectByOwner })
		r.after(time.Second, "web", 4)
		r.expectEvents("SuccessfulRescale", "StrategyChanged", "SuccessfulRescale")
	})
}

func TestHungAdapterStallsNoOtherWorkloadAndNoShutdown(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("stuck", 2, 0)
		r.Hang(metricPath("stuck"))
		r.add("web", 2, 1000, twoPerSync)
		r.start(nil)
		r.after(0, "web", 4)
		r.after(period, "web", 6)
		requests, stopping := len(r.Requests("")), time.Now()
		if r.stop(); time.Since(stopping) != 0 {
			r.t.Errorf("stopping took %s", time.Since(stopping))
		}
		r.after(time.Hour, "web", 6)
		r.expectRequests("", requests)
	})
}

func TestDryRunWritesNothing(t *testing.T) {
	inRig(t, func(r *rig) {
		r.options.DryRun = true
		r.add("web", 2, 1000, twoAMinute)
		r.start(nil)
		r.after(2*period, "web", 2)
		r.expectGauge("desired_replicas", 4)
		r.expectRequests("GET", len(r.Requests("")))
		r.expectEvents()
	})
}

func TestRefusesATargetOfTwoAutoscalersUntilOneIsGone(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("web", 2, 40)
		rival := apitest.Autoscaler(r.t, "web")
		rival.Kind = hpa.NativeKind
		r.autoscalers = append(r.autoscalers, rival)
		r.start(nil)
		r.after(4*period, "web", 2)
		r.expectEvents("AmbiguousTarget")
		r.expectGauge("halted", 1)
		r.edit(func() { r.autoscalers = r.autoscalers[:1] })
		r.after(period, "web", 4)

		r.edit(func() { r.autoscalers = nil })
		r.after(time.Second, "web", 4)
		r.expectGauge("desired_replicas", 0)
		if left := r.driver.Histories(); len(left) > 0 {
			r.t.Errorf("histories of deleted autoscalers: %v", left)
		}
	})
}

func TestDoesNotFightAnotherWriter(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("web", 2, 40)
		r.start(nil)
		for range 20 {
			r.edit(func() { r.replicas["web"] = 2 })
			time.Sleep(period + time.Millisecond)
		}
		r.expectRequests("PUT", 2)
		r.expectEvents("SuccessfulRescale", "ReplicasHaveAnotherWriter", "SuccessfulRescale")
		r.expectGauge("halted", 1)
	})
}

func TestAWriteThatACrashLeftUnrecordedIsNotTakenForAnotherWriter(t *testing.T) {
	inRig(t, func(r *rig) {
		key := r.add("web", 6, 60).Key()
		r.start(hpa.Histories{key: hpa.History{}.Scaled(2, 4, time.Now().Add(-time.Minute))})
		r.after(2*period, "web", 6)
		r.expectEvents()
	})
}

func TestLaggingCacheIsNotTakenForAnotherWriter(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("web", 2, 60, twoPerSync)
		r.frozen = r.cached()
		r.start(nil)
		r.after(3*period, "web", 6)
		r.expectEvents("SuccessfulRescale", "SuccessfulRescale")
	})
}

func TestNeverOverwritesAPauseThatTheCacheHasNotSeen(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("web", 2, 60)
		r.frozen = r.cached()
		r.replicas["web"] = 0
		r.start(nil)
		r.after(2*period, "web", 0)
		r.expectRequests("PUT", 0)
	})
}

func TestRetriesAConflictAtOnceAndARefusalAtTheNextSync(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("web", 2, 1000, twoAMinute)
		codes := []int{http.StatusForbidden, http.StatusConflict, 0}
		r.onWrite = func(string, int32) (code int) {
			code, codes = codes[0], codes[1:]
			return code
		}
		r.start(nil)
		r.after(period-time.Second, "web", 2)
		r.after(2*time.Second, "web", 4)
		r.expectEvents("FailedRescale", "SuccessfulRescale")
	})
}

func TestRestartKeepsWindowsAndPolicies(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("rising", 2, 1000, twoAMinute)
		r.add("falling", 8, 20)
		r.start(nil)
		r.after(3*period, "rising", 4)
		r.stop()
		r.start(r.driver.Histories())
		r.after(period-time.Second, "rising", 4)
		r.after(time.Second, "rising", 6)
		r.after(4*time.Minute, "falling", 8)
		r.after(period, "falling", 2)
	})
}

func TestWakesEvenIfTheAnswerToItsWriteOfZeroWasLost(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("worker", 2, 0, sleepy)
		r.onWrite = func(name string, count int32) int {
			r.replicas[name], r.onWrite = count, nil
			return http.StatusGatewayTimeout
		}
		r.start(nil)
		r.after(0, "worker", 0)
		r.stop()
		r.load("worker", 30)
		r.start(nil)
		r.after(0, "worker", 3)
	})
}

func TestPauseAfterAWakingByHandIsRespected(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("worker", 2, 0, sleepy)
		r.start(nil)
		r.after(0, "worker", 0)
		r.load("worker", 30)
		r.edit(func() { r.replicas["worker"] = 3 })
		r.after(period, "worker", 3)
		r.edit(func() { r.replicas["worker"] = 0 })
		r.after(2*period, "worker", 0)
	})
}

func TestFallbackSurvivesARestartWithoutMemory(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("worker", 2, 0, `metrics: [{type: External, external: {metric: {name: down}, target: {type: AverageValue, averageValue: 10}, fallback: {replicas: 4}}}]`)
		r.start(nil)
		r.after(2*time.Minute, "worker", 2)
		r.stop()
		r.start(nil)
		r.after(59*time.Second, "worker", 2)
		r.after(time.Second, "worker", 4)
		r.expectGauge("active_fallbacks", 1)
		r.expectEvents("FailedGetExternalMetric", "FailedComputeMetricsReplicas", "ExternalMetricFallbackActivated", "SuccessfulRescale")
	})
}

func TestDrivesAnyKindWithAScale(t *testing.T) {
	inRig(t, func(r *rig) {
		r.add("web", 2, 20, "scaleTargetRef: {apiVersion: example.com/v1, kind: Rollout}",
			"metrics: [{type: External, external: {metric: {name: web}, target: {type: Value, value: 10, averageValue: null}}}]")
		r.start(nil)
		r.after(time.Second, "web", 4)
		r.expectRequests("PUT /apis/example.com/v1/namespaces/default/rollouts/web/scale", 1)
	})
}

func TestTheDriverOutlivesAPanic(t *testing.T) {
	t.Run("while it gathers the inputs", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.add("web", 2, 40)
			r.frozen = r.cached()
			r.frozen.Deployments = append(r.frozen.Deployments, nil)
			r.start(nil)
			r.after(0, "web", 2)
			r.edit(func() { r.frozen = nil })
			r.after(period, "web", 4)
		})
	})
	t.Run("in one autoscaler's sync", func(t *testing.T) {
		inRig(t, func(r *rig) {
			r.add("web", 2, 40)
			r.start(nil)
			r.after(0, "web", 4)
			// Every event now panics.
			close(r.events.Events)
			r.load("web", 60)
			r.after(period, "web", 6)
			r.load("web", 80)
			r.after(period, "web", 8)
		})
	})
}
