package replay_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	storagev1 "k8s.io/api/storage/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/replay"
	"github.com/tandem/tandem/internal/replay/trace"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const (
	boot     = 2 * time.Minute
	podStart = 10 * time.Second
)

// shop has four 1-cpu replicas and two groups of 4-cpu nodes, of which "a" is the cheaper.
func shop(with ...fixture.Part) *cluster.State {
	return fixture.State(append([]fixture.Part{
		fixture.Group("a", "4", "16Gi").Zone("a").Price(1).Boot(boot),
		fixture.Group("b", "4", "16Gi").Zone("b").Price(2).Boot(boot),
		fixture.Deployment("web", 4, fixture.Template("1", "1Gi")),
	}, with...)...)
}

// queueScaler wants one replica for each unit of load.
func queueScaler() fixture.AutoscalerBuilder {
	return fixture.HPA("Deployment", "web", 1, 60).Queue(1, 0)
}

// steps holds each load for a number of minutes: steps(4, 1, 40, 9) is 4 for one minute, then 40 for nine.
func steps(loadsAndMinutes ...float64) *trace.Trace {
	load := &trace.Trace{}
	for pair := range slices.Chunk(loadsAndMinutes, 2) {
		load.Samples = append(load.Samples, trace.Sample{At: load.Duration, Load: pair[0]})
		load.Duration += time.Duration(pair[1] * float64(time.Minute))
	}
	return load
}

func one(load *trace.Trace, perReplica float64) []replay.Load {
	return []replay.Load{{Trace: load, PerReplica: perReplica}}
}

func scripted(t *testing.T, events ...string) replay.Options {
	t.Helper()
	options := replay.DefaultOptions()
	for _, text := range events {
		event, err := replay.ParseEvent(text)
		if err != nil {
			t.Fatal(err)
		}
		options.Events = append(options.Events, event)
	}
	return options
}

func play(t *testing.T, state *cluster.State, load *trace.Trace, events ...string) *plan.ReplayReport {
	t.Helper()
	report, err := replay.Run(t.Context(), state, one(load, 0), scripted(t, events...), controller.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func figures(run plan.ReplayRun) plan.ReplayRun {
	run.Samples = nil
	return run
}

func last(run plan.ReplayRun) plan.ReplaySample { return run.Samples[len(run.Samples)-1] }

func between(t *testing.T, what string, got plan.Duration, least, most time.Duration) {
	t.Helper()
	if time.Duration(got) < least || time.Duration(got) > most {
		t.Errorf("%s is %s, want %s to %s", what, got, least, most)
	}
}

func TestASteadyLoadCostsItsNodesAndNothingElse(t *testing.T) {
	report := play(t, shop(queueScaler()), steps(4, 30))
	want := plan.ReplayRun{NodeHours: 0.5, Cost: 0.5, PeakReplicas: 4, PeakNodes: 1}
	for _, run := range []plan.ReplayRun{report.WithForecast, report.WithoutForecast} {
		if diff := cmp.Diff(want, figures(run)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestTheForecastTakesABootOffTheClimb(t *testing.T) {
	// Four pods every 30s reach 40 with the ninth step, after four minutes.
	const climb = 4 * time.Minute
	for name, scaler := range map[string]fixture.AutoscalerBuilder{"forecast": queueScaler(), "driven": queueScaler().Driven()} {
		report := play(t, shop(scaler.ScaleUpBy(4, 30)), steps(4, 1, 40, 9))
		with, without := report.WithForecast, report.WithoutForecast
		between(t, name+": time until ready", with.TimeUntilReady, climb+podStart, climb*115/100)
		between(t, name+": time until ready without the forecast", without.TimeUntilReady, climb+boot+podStart, climb+boot+time.Minute)
		if with.PendingPodSeconds >= without.PendingPodSeconds || with.PeakNodes != 10 || without.PeakNodes != 10 || last(with).ReadyReplicas != 40 {
			t.Errorf("%s:\nwith    %+v\nwithout %+v", name, figures(with), figures(without))
		}
	}
}

func TestReplicasAndNodesFollowTheLoadDownToZeroAndBack(t *testing.T) {
	state := shop(fixture.HPA("Deployment", "web", 0, 60).Queue(1, 0))
	run := play(t, state, steps(12, 5, 0, 25, 3, 5)).WithForecast
	idle := slices.ContainsFunc(run.Samples, func(s plan.ReplaySample) bool { return s.Replicas == 0 && s.Nodes == 0 })
	if end := last(run); !idle || end.ReadyReplicas != 3 || end.Nodes != 1 || run.ReplicaReversals != 2 || run.NodeReversals != 2 {
		t.Errorf("reached zero: %t; ends at %+v with %+v", idle, end, figures(run))
	}
}

func TestALostNodeIsReplacedOnce(t *testing.T) {
	// Six minutes of "a" at 1, and six more of whichever group replaces it.
	for events, cost := range map[string]float64{
		"6m,fail-node=a":                       0.2,
		"6m,fail-node=a 1m,stock-out=a,for=1m": 0.2,
		"6m,fail-node=a 1m,stock-out=a":        0.3,
		"6m,fail-zone=a":                       0.3,
	} {
		run := play(t, shop(queueScaler()), steps(4, 12), strings.Fields(events)...).WithForecast
		between(t, events, run.TimeUnderCapacity, boot+podStart, boot+podStart+5*time.Second)
		if math.Abs(run.Cost-cost) > 0.005 || run.Evictions != 0 || run.PeakNodes != 1 {
			t.Errorf("%s: %+v", events, figures(run))
		}
	}
}

func TestAGroupOutOfStockGivesWayToTheNext(t *testing.T) {
	run := play(t, shop(queueScaler()), steps(4, 6, 8, 6), "1m,stock-out=a").WithForecast
	between(t, "time under capacity", run.TimeUnderCapacity, boot+podStart, boot+podStart+20*time.Second)
	// 12 minutes of "a" at 1, and nearly 6 of "b" at 2.
	if run.Cost < 0.39 || run.Cost > 0.4 {
		t.Errorf("the cost is %g", run.Cost)
	}
}

func TestVolumesKeepTheirPodsInALostZone(t *testing.T) {
	state := shop(queueScaler(), fixture.StorageClass("standard").Default(),
		fixture.StatefulSet("db", 2, fixture.Template("1", "1Gi")).Volume("data", ""))
	report := play(t, state, steps(4, 6), "1m,fail-zone=a")
	// The set starts its pods in order, so only the first is waiting.
	if run := report.WithForecast; last(run).ReadyReplicas != 4 || run.UnplacedPods != 1 {
		t.Errorf("ends at %+v with %+v", last(run), figures(run))
	}
	if diff := cmp.Diff([]plan.ReplayEvent{{At: plan.Duration(time.Minute), Message: "zone a fails, until the end"}}, report.Events); diff != "" {
		t.Error(diff)
	}
}

func TestARequestAloneMovesReplicasUnlessTheBaseIsTheTemplate(t *testing.T) {
	for _, event := range []string{"1m,vpa=web,cpu=500m", "1m,vpa=web,cpu=usage"} {
		for _, base := range []hpa.UtilizationBase{hpa.BasePod, hpa.BaseTemplate} {
			scaler := fixture.HPA("Deployment", "web", 1, 60).Driven().CPU(60, 60).With(func(a *hpa.Autoscaler) { a.Spec.UtilizationBase = base })
			report := play(t, shop(scaler, fixture.VPA("Deployment", "web", "1", "1Gi")), steps(100, 15), event)
			run := report.WithForecast
			moved := slices.ContainsFunc(run.Samples, func(s plan.ReplaySample) bool { return s.Replicas != 4 })
			warned := slices.ContainsFunc(report.Findings, func(f plan.Finding) bool { return f.Code == plan.HPAVPAConflict })
			if want := base == hpa.BasePod; moved != want || warned != want || want && last(run).Replicas < 8 || run.Evictions < 4 {
				t.Errorf("%s under %s: moved %t, warned %t, ends at %+v with %+v", event, base, moved, warned, last(run), figures(run))
			}
		}
	}
}

func TestResizesInPlaceEvictOnlyWhatDoesNotFit(t *testing.T) {
	for event, evictions := range map[string]int{"1m,vpa=web,memory=3Gi": 0, "1m,vpa=web,memory=5Gi": 1} {
		vpa := fixture.VPA("Deployment", "web", "1", "1Gi").Mode(vpav1.UpdateModeInPlaceOrRecreate)
		if run := play(t, shop(queueScaler(), vpa), steps(4, 6), event).WithForecast; run.Evictions != evictions || last(run).ReadyReplicas != 4 {
			t.Errorf("%s: ends at %+v with %+v", event, last(run), figures(run))
		}
	}
}

func TestALoadBeyondMaxReplicasIsAFinding(t *testing.T) {
	report := play(t, shop(fixture.HPA("Deployment", "web", 1, 4).Queue(1, 0)), steps(4, 1, 9, 2))
	at := slices.IndexFunc(report.Findings, func(f plan.Finding) bool { return f.Code == plan.MaxReplicasTooSmall })
	if at < 0 || !strings.Contains(report.Findings[at].Remedy, "to 9") || report.WithForecast.TimeUnderCapacity != plan.Duration(2*time.Minute) {
		t.Errorf("got %+v and %+v", report.Findings, figures(report.WithForecast))
	}
}

func TestAReplayIsRepeatableAndLeavesItsInputAlone(t *testing.T) {
	state := shop(queueScaler(), fixture.VPA("Deployment", "web", "1", "1Gi"),
		fixture.Node("a-1", "4", "16Gi").In("a").Zone("a"), fixture.DaemonSet("agent", fixture.Template("100m", "")).PodsOn("a-1"),
		fixture.Deployment("web", 4, fixture.Template("1", "1Gi")).PodsOn("a-1", "a-1", ""))
	encode := func(value any) string {
		data, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	run := func() string {
		return encode(play(t, state, steps(4, 1, 20, 5, 2, 20), "3m,vpa=web,cpu=2", "4m,fail-node=a-1"))
	}
	if before, first := encode(state), run(); run() != first || encode(state) != before {
		t.Error("two runs differ, or the state was modified")
	}
}

func TestWhatCannotBeReplayedSaysWhy(t *testing.T) {
	other := []fixture.Part{queueScaler(), fixture.HPA("Deployment", "other", 1, 2).Queue(1, 0)}
	for message, tc := range map[string]struct {
		parts  []fixture.Part
		events []string
	}{
		"no HorizontalPodAutoscaler":               {},
		"the input has default/other, default/web": {parts: other},
		"Deployment other was not found":           {parts: other[1:]},
		"no node or node group":                    {other[:1], []string{"1m,fail-node=x"}},
		`zones are ["a" "b"]`:                      {other[:1], []string{"1m,fail-zone=x"}},
		"no VerticalPodAutoscaler":                 {other[:1], []string{"1m,vpa=web,cpu=1"}},
		"the replay ends at 5m0s":                  {other[:1], []string{"1h,stock-out=a"}},
	} {
		_, err := replay.Run(t.Context(), shop(tc.parts...), one(steps(4, 5), 0), scripted(t, tc.events...), controller.DefaultOptions())
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got %v, want %q", err, message)
		}
	}
	for _, text := range []string{"", "soon,fail-node=a", "1m", "1m,explode=a", "1m,fail-node=a,for=1m", "1m,vpa=web", "1m,vpa=web,cpu=-1", "1m,stock-out=a,for=0s"} {
		if _, err := replay.ParseEvent(text); err == nil {
			t.Errorf("the event %q was accepted", text)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := replay.Run(ctx, shop(queueScaler()), one(steps(4, 5), 0), replay.DefaultOptions(), controller.DefaultOptions()); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted replay gave %v", err)
	}
}

func TestAPublicRequestLogReplays(t *testing.T) {
	folder := os.Getenv("TANDEM_TEST_DATA")
	if folder == "" {
		t.Skip("TANDEM_TEST_DATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(folder, "llm-requests.csv"))
	if err != nil {
		t.Fatal(err)
	}
	load, err := trace.Read(strings.NewReader(string(data)), trace.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(load.Reading, "19366 events over 58m22s, as events a second") {
		t.Errorf("read as %q", load.Reading)
	}
	options := replay.DefaultOptions()
	report, err := replay.Run(t.Context(), shop(queueScaler()), one(load, 0.25), options, controller.DefaultOptions())
	if err != nil {
		t.Fatal(err)
	}
	for _, run := range []plan.ReplayRun{report.WithForecast, report.WithoutForecast} {
		// The mean rate of 5.5 a second needs 22 replicas, four to a node.
		if run.PeakReplicas < 22 || run.NodeHours < 5 || run.Cost != run.NodeHours || run.PendingPodSeconds == 0 || run.UnplacedPods > 0 {
			t.Errorf("got %+v", figures(run))
		}
	}
}

// day is a made-up day by the minute: a smooth tide that peaks at the given load, with noise.
func day(seed uint64, peak, noise float64) *trace.Trace {
	random, load := rand.New(rand.NewPCG(seed, 0)), &trace.Trace{Duration: 24 * time.Hour}
	for at := time.Duration(0); at < load.Duration; at += time.Minute {
		tide := 0.6 - 0.4*math.Cos(2*math.Pi*at.Hours()/24)
		load.Samples = append(load.Samples, trace.Sample{At: at, Load: peak * tide * max(0, 1+noise*random.NormFloat64())})
	}
	return load
}

func TestSkippingLoopsChangesNothing(t *testing.T) {
	load := day(1, 30, 0.12)
	for name, scaler := range map[string]fixture.AutoscalerBuilder{
		"a queue": queueScaler().ScaleUpBy(2, 60), "cpu": fixture.HPA("Deployment", "web", 1, 60).CPU(60, 60),
	} {
		options := scripted(t, "40m,fail-node=a", "1h,stock-out=a,for=30m")
		options.Duration, options.PodStopTime = 3*time.Hour, 20*time.Second
		tandem := controller.DefaultOptions()
		tandem.Planner.Shrink.SetDeletionCosts = name == "cpu"
		quick, err := replay.Run(t.Context(), shop(scaler), one(load, 0.3), options, tandem)
		slow, slowErr := replay.Run(t.Context(), shop(scaler), one(load, 0.3), replay.WithEveryLoop(options), tandem)
		if err := errors.Join(err, slowErr); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff([]plan.ReplayRun{slow.WithForecast, slow.WithoutForecast}, []plan.ReplayRun{quick.WithForecast, quick.WithoutForecast}); diff != "" {
			t.Errorf("%s: %.2000s", name, diff)
		}
		if quick.WithForecast.NodeReversals < 2 {
			t.Errorf("%s: too little happened: %+v", name, figures(quick.WithForecast))
		}
	}
}

func TestClaimsOfAnImmediateClassAreBound(t *testing.T) {
	class := fixture.StorageClass("standard").Default()
	class.VolumeBindingMode = new(storagev1.VolumeBindingImmediate)
	run := play(t, shop(queueScaler(), class, fixture.StatefulSet("db", 2, fixture.Template("1", "1Gi")).Volume("data", "")), steps(4, 5)).WithForecast
	if run.UnplacedPods != 0 || run.PendingPodSeconds != 0 {
		t.Errorf("got %+v", figures(run))
	}
}

func TestADrainWaitsForPodsToStop(t *testing.T) {
	state := shop(queueScaler(), fixture.Node("a-1", "4", "16Gi").In("a").Zone("a"), fixture.Node("a-2", "4", "16Gi").In("a").Zone("a"),
		fixture.Deployment("web", 2, fixture.Template("1", "1Gi")).PodsOn("a-1", "a-2"))
	var cost []float64
	for _, stop := range []time.Duration{0, 25 * time.Second} {
		options := replay.DefaultOptions()
		options.PodStopTime = stop
		report, err := replay.Run(t.Context(), state, one(steps(2, 15), 0), options, controller.DefaultOptions())
		if err != nil || report.WithForecast.Evictions != 1 {
			t.Fatalf("got %+v and error %v", report, err)
		}
		cost = append(cost, report.WithForecast.Cost)
	}
	between(t, "the node's longer life", plan.Duration((cost[1]-cost[0])*float64(time.Hour)), 20*time.Second, 30*time.Second)
}

// BenchmarkADay plays a day that peaks at 150 replicas, with the forecast and without.
func BenchmarkADay(b *testing.B) {
	state, options := shop(fixture.HPA("Deployment", "web", 1, 300).CPU(60, 60)), replay.DefaultOptions()
	for b.Loop() {
		if _, err := replay.Run(b.Context(), state, one(day(1, 150, 0.03), 1), options, controller.DefaultOptions()); err != nil {
			b.Fatal(err)
		}
	}
}
