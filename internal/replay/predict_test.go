package replay_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/replay"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func run(t *testing.T, state *cluster.State, loads []replay.Load, options replay.Options, tandem controller.Options) *plan.ReplayReport {
	t.Helper()
	report, err := replay.Run(t.Context(), state, loads, options, tandem)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func variants(t *testing.T, text string) []replay.Variant {
	t.Helper()
	list, err := replay.ParseVariants(text, controller.DefaultOptions(), nil)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestADailyRushIsLearnedAndBeatsHeadroom(t *testing.T) {
	var days []float64
	for range 4 {
		days = append(days, 8, 60, 24, 60, 8, 22*60)
	}
	options, tandem := replay.DefaultOptions(), controller.DefaultOptions()
	options.ScoreFrom, options.Duration, tandem.Planner.Demand.Predict.Mode = 72*time.Hour, 76*time.Hour, predict.On
	report := run(t, shop(queueScaler()), one(steps(days...), 1), options, tandem)
	with, without, fixed := report.WithForecast, report.WithoutForecast, report.WithHeadroom.Run
	if with.PendingPodSeconds > without.PendingPodSeconds/4 || with.PendingPodSeconds >= fixed.PendingPodSeconds ||
		with.Cost > 1.03*without.Cost || with.Cost > fixed.Cost || with.PeakReplicas != 24 || with.PredictedPodSeconds == 0 {
		t.Errorf("\nwith     %+v\nwithout  %+v\nheadroom %+v", figures(with), figures(without), figures(fixed))
	}
	// Sixteen pods wait for a boot, once in what is scored.
	between(t, "the wait of a pod without predictions", plan.Duration(without.PendingPodSeconds/16*float64(time.Second)), boot, boot+15*time.Second)
	if score := report.Predictions[0].Score; !score.Wins || score.SavedPodSeconds == 0 {
		t.Errorf("the score is %+v", score)
	}
}

func TestAScheduleFollowsTheTracesOwnClock(t *testing.T) {
	scaler := queueScaler().With(func(a *hpa.Autoscaler) {
		a.Annotations = map[string]string{demand.ScheduleAnnotation: `[{"cron": "0 8 * * 5", "duration": "10m", "replicas": 16}]`}
	})
	for day, waits := range map[int]bool{5: false, 6: true} {
		load := steps(4, 30, 16, 10)
		load.Start = time.Date(2021, time.November, day, 7, 30, 0, 0, time.UTC)
		if got := play(t, shop(scaler), load).WithForecast; (got.PendingPodSeconds > 0) != waits {
			t.Errorf("on a %s: %+v", load.Start.Weekday(), figures(got))
		}
	}
}

func TestASpikeBuysNoMoreThanItsPods(t *testing.T) {
	report := play(t, shop(queueScaler().ScaleUpBy(4, 30)), steps(4, 2, 40, 0.5, 4, 20))
	if with, without := report.WithForecast, report.WithoutForecast; with.PeakNodes != 2 || with.Cost > 1.01*without.Cost {
		t.Errorf("\nwith    %+v\nwithout %+v", figures(with), figures(without))
	}
}

func TestALowerTargetCostsMoreAndSaturatesLess(t *testing.T) {
	options := replay.DefaultOptions()
	options.Variants = variants(t, "target=40%,80")
	loads := []replay.Load{{Trace: steps(160, 20, 320, 20), Capacity: 10}}
	options.ScoreFrom = 15 * time.Minute
	report := run(t, shop(fixture.HPA("Deployment", "web", 1, 100).CPU(60, 60)), loads, options, controller.DefaultOptions())
	low, high := report.Variants[0].Run, report.Variants[1].Run
	if low.PeakReplicas != 80 || high.PeakReplicas != 40 || low.Cost < 1.8*high.Cost || low.TimeSaturated != 0 {
		t.Errorf("\n40%% %+v\n80%% %+v", figures(low), figures(high))
	}
	between(t, "time saturated at 80%", high.TimeSaturated, boot, boot+time.Minute)
}

func TestASaturatedPodUsesItsLimit(t *testing.T) {
	state := shop(fixture.HPA("Deployment", "web", 1, 100).CPU(50, 50))
	state.Deployments[0].Spec.Template.Spec.Containers[0].Resources.Limits = fixture.Resources("2", "")
	// At its target a pod uses a quarter of its limit.
	report := run(t, state, []replay.Load{{Trace: steps(100, 10), Capacity: 40}}, replay.DefaultOptions(), controller.DefaultOptions())
	if got := last(report.WithForecast).Replicas; got != 10 {
		t.Errorf("got %d replicas", got)
	}
}

func TestEachWorkloadTakesItsOwnTrace(t *testing.T) {
	state := shop(queueScaler(), fixture.Deployment("api", 4, fixture.Template("1", "1Gi")), fixture.HPA("Deployment", "api", 1, 60).Queue(1, 0))
	loads := []replay.Load{{Trace: steps(4, 5), Workload: "web"}, {Trace: steps(8, 2, 24, 8), Workload: "default/api", PerReplica: 2}}
	report := run(t, state, loads, replay.DefaultOptions(), controller.DefaultOptions())
	web, api := report.WithForecast.Workloads[0], report.WithForecast.Workloads[1]
	if report.Workload != "default/web, default/api" || web.PeakReplicas != 4 || web.TimeUnderCapacity != 0 || api.PeakReplicas != 12 || last(report.WithForecast).Nodes != 4 {
		t.Errorf("got %+v", figures(report.WithForecast))
	}
	between(t, "api's time under capacity", api.TimeUnderCapacity, boot, boot+time.Minute)
}

func TestWhatCannotBeComparedSaysWhy(t *testing.T) {
	noFlag := func(string, string) (controller.Options, error) {
		return controller.Options{}, errors.New("no such flag")
	}
	for text, message := range map[string]string{
		"target": "a setting and up to 8 values", "size=1": "size=1: no such flag", "boot-time=1m,0s": "positive duration", "headroom=200%": "share",
		"target=half": "such as 60%", "min-replicas=99": "min-replicas=99", "max-replicas=x": "whole number",
	} {
		options := replay.DefaultOptions()
		var err error
		if options.Variants, err = replay.ParseVariants(text, controller.DefaultOptions(), noFlag); err == nil {
			_, err = replay.Run(t.Context(), shop(fixture.HPA("Deployment", "web", 1, 9).CPU(60, 60)), one(steps(4, 1), 0), options, controller.DefaultOptions())
		}
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("%s: got %v, want %q", text, err, message)
		}
	}
	for message, c := range map[string]struct {
		loads     []replay.Load
		scoreFrom time.Duration
	}{
		"give only one":       {loads: []replay.Load{{Trace: steps(4, 1), PerReplica: 1, Capacity: 2}}},
		"is given two traces": {loads: append(one(steps(4, 1), 0), one(steps(4, 1), 0)...)},
		"ends at 1m0s":        {one(steps(4, 1), 0), time.Minute},
	} {
		_, err := replay.Run(t.Context(), shop(fixture.HPA("Deployment", "web", 1, 9).CPU(60, 60)), c.loads, replay.Options{ScoreFrom: c.scoreFrom}, controller.DefaultOptions())
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
}

// BenchmarkAPredictedDay is BenchmarkADay with --predict=on, which plans every minute and adds the run with headroom.
func BenchmarkAPredictedDay(b *testing.B) {
	state, tandem := shop(fixture.HPA("Deployment", "web", 1, 300).CPU(60, 60)), controller.DefaultOptions()
	tandem.Planner.Demand.Predict.Mode = predict.On
	for b.Loop() {
		if _, err := replay.Run(b.Context(), state, one(day(1, 150, 0.03), 1), replay.DefaultOptions(), tandem); err != nil {
			b.Fatal(err)
		}
	}
}
