package hpa_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	featuregatetesting "k8s.io/component-base/featuregate/testing"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/features"

	"github.com/tandem/tandem/hpa"
)

var historyCount = flag.Uint64("histories", 2000, "random histories to compare with the stock controller")

const (
	syncsPerHistory   = 30
	historiesPerBatch = 50
)

// twin is Tandem's side of one world, in one mode.
type twin struct {
	cfg      hpa.Config
	history  hpa.History
	status   hpa.Status
	replicas int32
	// excused is set once a driving twin has met a case in which it differs on purpose.
	excused bool
}

func (tw *twin) sync(w *world, now time.Time) {
	in := w.input(now, tw.status)
	var d hpa.Decision
	d, tw.history = hpa.Decide(in, tw.history, tw.cfg)
	tw.replicas = w.replicas
	if w.writeFails {
		tw.status, _ = d.Outcome(errInjected)
	} else if tw.status, _ = d.Outcome(nil); d.Desired != d.Current {
		tw.replicas, tw.history = d.Desired, tw.history.Scaled(d.Current, d.Desired, now)
	}
	if tw.cfg.Mode == hpa.ModeDrive && (d.Halt == hpa.HaltAnotherWriter || differsOnPurpose(in)) {
		tw.excused = true
	}
}

func differsOnPurpose(in hpa.Input) bool {
	var ready int32
	for _, pod := range in.Target.Pods {
		if c := pod.Status.Conditions; pod.Status.Phase == corev1.PodRunning && len(c) > 0 && c[0].Status == corev1.ConditionTrue {
			ready++
		}
	}
	return slices.ContainsFunc(in.Autoscaler.Spec.Metrics, func(m hpa.MetricSpec) bool {
		if m.Target().Value != nil {
			return ready < in.Target.Replicas
		}
		return (m.Object != nil || m.External != nil) && in.Target.StatusReplicas != in.Target.Replicas
	})
}

func summarize(replicas int32, s hpa.Status) string {
	var b strings.Builder
	fmt.Fprintf(&b, "replicas %d, status %d to %d", replicas, s.CurrentReplicas, s.DesiredReplicas)
	if s.LastScaleTime != nil {
		fmt.Fprintf(&b, " at %d", s.LastScaleTime.Unix())
	}
	for _, c := range s.Conditions {
		b.WriteString(", " + string(c.Type) + "=" + string(c.Status) + " " + c.Reason)
	}
	return b.String()
}

func TestAgreesWithTheStockController(t *testing.T) {
	featuregatetesting.SetFeatureGateDuringTest(t, utilfeature.DefaultFeatureGate, features.StaleControllerConsistencyHPA, false)
	// The default handlers log each injected failure, and sleep by the real clock.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	t.Cleanup(func() { utilruntime.ErrorHandlers = handlers })
	klog.SetLogger(klog.Logger{})
	t.Cleanup(klog.ClearLogger)

	seen := map[string]int{}
	for first := uint64(0); first < *historyCount && !t.Failed(); first += historiesPerBatch {
		synctest.Test(t, func(t *testing.T) { compareBatch(t, first, seen) })
	}
	for _, outcome := range []string{
		"forecast", "drive", "woke", "SucceededGetScale", "ReadyForNewScale", "ScaleUpStabilized", "ScaleDownStabilized",
		"SucceededRescale", "FailedGetScale", "FailedUpdateScale", "ValidMetricFound", "ScalingDisabled", "InvalidSelector",
		"FailedGetResourceMetric", "FailedGetContainerResourceMetric", "FailedGetPodsMetric", "FailedGetObjectMetric",
		"FailedGetExternalMetric", "ScaleUpLimit", "ScaleDownLimit", "TooManyReplicas", "TooFewReplicas", "DesiredWithinRange",
		"ScaledToZero", "NotScaledToZero",
	} {
		if seen[outcome] < 20 && !t.Failed() {
			t.Errorf("only %d syncs covered %s", seen[outcome], outcome)
		}
	}
	t.Logf("compared %d syncs when forecasting and %d when driving", seen["forecast"], seen["drive"])
}

func compareBatch(t *testing.T, firstSeed uint64, seen map[string]int) {
	cfg := hpa.DefaultConfig()
	if firstSeed/historiesPerBatch%2 == 1 {
		cfg.DownscaleStabilization, cfg.CPUInitializationPeriod, cfg.Tolerance = time.Minute, 90*time.Second, 0.05
	}
	driving := cfg
	driving.Mode = hpa.ModeDrive

	now := time.Now()
	worlds, twins := make([]*world, historiesPerBatch), make([][]*twin, historiesPerBatch)
	for i := range worlds {
		worlds[i] = newWorld(firstSeed + uint64(i))
		worlds[i].advance(now)
		status := hpa.FromHPA(worlds[i].native).Status
		twins[i] = []*twin{{cfg: cfg, status: status}, {cfg: driving, status: status}}
	}
	ctx, cancel := context.WithCancel(klog.NewContext(t.Context(), klog.Logger{}))
	defer cancel()

	var controller *stock
	for step := range syncsPerHistory {
		asleep := make([]bool, len(worlds))
		for i, w := range worlds {
			previous := w.pods
			if controller != nil {
				w.advance(now)
			}
			asleep[i] = w.replicas == 0
			for _, tw := range twins[i] {
				tw.sync(w, now)
			}
			// Last, so that the caches' lock orders the reads above before the controller's writes.
			if controller != nil {
				controller.show(t, w, previous)
			}
		}
		if controller == nil {
			controller = startStock(ctx, t, worlds, cfg)
		}
		time.Sleep(time.Until(now))
		synctest.Wait()
		for i, w := range worlds {
			if err := compare(w, twins[i], seen); err != nil {
				t.Fatalf("%s, sync %d: %v\nspec: %s", w.native.Namespace, step, err, w.native.Spec.String())
			}
			if asleep[i] && w.replicas > 0 {
				seen["woke"]++
			}
		}
		now = now.Add(cfg.SyncPeriod)
	}
}

func compare(w *world, twins []*twin, seen map[string]int) error {
	status := hpa.FromHPA(&autoscalingv2.HorizontalPodAutoscaler{Status: w.native.Status}).Status
	for _, c := range status.Conditions {
		seen[c.Reason]++
	}
	want := summarize(w.replicas, status)
	for _, tw := range twins {
		if tw.excused {
			continue
		}
		seen[string(tw.cfg.Mode)]++
		if got := summarize(tw.replicas, tw.status); got != want {
			return fmt.Errorf("in %s mode\n got %s\nwant %s", tw.cfg.Mode, got, want)
		}
		// With no replicas, the stock controller's averages come from a division by zero.
		meaningful := tw.cfg.Mode == hpa.ModeForecast && w.statusReplicas > 0 && !w.readFails
		if meaningful && !equality.Semantic.DeepEqual(tw.status.CurrentMetrics, status.CurrentMetrics) {
			return fmt.Errorf("current metrics\n got %+v\nwant %+v", tw.status.CurrentMetrics, w.native.Status.CurrentMetrics)
		}
	}
	return nil
}
