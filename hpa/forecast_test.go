package hpa_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/hpa"
)

const fourAMinute = `behavior: {scaleUp: {policies: [{type: Pods, value: 4, periodSeconds: 60}]}}`

func TestForecastFollowsThePolicyAsFarAsTheMetricsJustify(t *testing.T) {
	d := newScene(t, 4, on(cpuAt60)).using(3000).watch()
	expectEqual(t, "recommended", d.Recommended, 40)
	for lead, want := range map[time.Duration]int32{0: 8, 14 * time.Second: 8, 15 * time.Second: 16, 30 * time.Second: 32, 2 * time.Minute: 40, 1<<63 - 1: 40} {
		expectEqual(t, fmt.Sprint("forecast over ", lead), d.Forecast(lead), want)
	}
}

func TestForecastOfOtherSituations(t *testing.T) {
	const disabled, patient = `behavior: {scaleUp: {selectPolicy: Disabled}}`, `behavior: {scaleUp: {stabilizationWindowSeconds: 120}}`
	const asleep = `conditions: [{type: ScaledToZero, status: "True"}]`
	for name, c := range map[string]struct {
		scene *scene
		want  int32
	}{
		"slow policy":        {newScene(t, 4, on(queueEach30), fourAMinute).totals(1200), 16},
		"capped":             {newScene(t, 4, on(queueEach30), "maxReplicas: 20").totals(1200), 20},
		"growth disabled":    {newScene(t, 4, on(queueEach30), disabled).totals(1200), 4},
		"window ends":        {newScene(t, 4, on(queueEach30), patient).totals(1200), 8},
		"shrinking":          {newScene(t, 10, on(queueEach30), noWindow).totals(30), 10},
		"above the maximum":  {newScene(t, 10, on(queueEach30), "maxReplicas: 5").totals(1200), 10},
		"below the minimum":  {newScene(t, 1, on(queueEach30), "minReplicas: 3").totals(1200), 40},
		"waking":             {newScene(t, 0, on(queueEach30), "minReplicas: 0").withStatus(asleep).totals(1200), 40},
		"metric fails":       {newScene(t, 4, on(queueEach30)).failing(), 4},
		"Value, no compound": {newScene(t, 4, on(queueAt30)).totals(90), 12},
		"pods pending":       {newScene(t, 0, on(cpuAt60)).running(4, 12).using(3000), 40},
	} {
		expectEqual(t, name, c.scene.watch().Forecast(2*time.Minute), c.want)
	}
}

// The forecaster sees only the count and the status, at its own times, from whenever it starts.
func TestForecastInMidRiseMatchesWhatTheControllerThenDoes(t *testing.T) {
	const lead, period = 2 * time.Minute, 15 * time.Second
	for _, behavior := range []string{
		fourAMinute,
		`behavior: {scaleUp: {policies: [{type: Percent, value: 30, periodSeconds: 45}]}}`,
		`behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 15}]}}`,
	} {
		for _, watchEvery := range []int{1, 2, 3} {
			controller := newScene(t, 4, on(queueEach30), behavior).totals(6000)
			forecaster := newScene(t, 4, on(queueEach30), behavior).totals(6000)
			var counts []int32
			forecasts := map[int]int32{}
			for step := range 40 {
				counts = append(counts, controller.sync().Desired)
				if step%watchEvery == 0 {
					forecaster.Now, forecaster.Autoscaler.Status = controller.Now, controller.Autoscaler.Status
					forecasts[step] = forecaster.running(4, counts[step]-4).watch().Forecast(lead)
				}
				controller.after(period)
			}
			for step, forecast := range forecasts {
				if then := step + int(lead/period); then < len(counts) && forecast != counts[then] {
					t.Errorf("%s, watched every %d syncs: forecast %d at sync %d, and the count came to %d", behavior, watchEvery, forecast, step, counts[then])
				}
			}
		}
	}
}

func TestForecastBetweenSyncsKeepsTheControllersPhase(t *testing.T) {
	s := newScene(t, 4, on(queueEach30), fourAMinute).totals(1200)
	s.expect(8)
	d := s.after(7 * time.Second).watch()
	expectEqual(t, "forecast just before the next step", d.Forecast(52*time.Second), 8)
	expectEqual(t, "forecast at the next step", d.Forecast(53*time.Second), 12)
}

func TestScalingByHandUsesUpNoPolicy(t *testing.T) {
	s := newScene(t, 4, on(queueEach30), fourAMinute).totals(120)
	s.watch()
	s.after(15*time.Second).running(20, 0).totals(3000).withStatus("{currentReplicas: 20, desiredReplicas: 20}")
	expectEqual(t, "desired", s.watch().Desired, 24)
}

func TestFirstSightOfARiseDoesNotWaitOutTheWindowAgain(t *testing.T) {
	s := newScene(t, 8, on(queueEach30), `behavior: {scaleUp: {stabilizationWindowSeconds: 600}}`).totals(1200)
	s.withStatus(`conditions: [{type: ScalingLimited, status: "True", reason: ScaleUpLimit}]`)
	expectEqual(t, "forecast", s.watch().Forecast(time.Minute), 40)
}

func TestDecidingAndForecastingModifyNothing(t *testing.T) {
	build := func() *scene {
		s := newScene(t, 4, on(queueOr7), fourAMinute).driven().totals(1200)
		s.sync()
		return s.after(time.Minute)
	}
	s, untouched := build(), build()
	d, _ := hpa.Decide(s.Input, s.history, s.cfg)
	first := d.Forecast(5 * time.Minute)
	d.Outcome(nil)
	expectEqual(t, "second forecast", d.Forecast(5*time.Minute), first)
	if diff := cmp.Diff(untouched.Input, s.Input) + cmp.Diff(untouched.history, s.history); diff != "" {
		t.Error(diff)
	}
}
