// Package replay plays a load trace against a cluster on a virtual clock. The real
// controller acts on a simulated world, and the replay adds the load and keeps the score.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/replay/trace"
)

// Options say how a trace is played. Each comment names the flag, as errors do.
type Options struct {
	// Duration is --duration. Zero means the longest trace's.
	Duration time.Duration
	// ScoreFrom is --score-from.
	ScoreFrom time.Duration
	// Headroom is --headroom. Zero means one that costs about as much as the predictions, if there are any.
	Headroom float64
	// Variants are from --vary.
	Variants []Variant
	// PodStartTime is --pod-start-time, from bound to ready, and PodStopTime
	// --pod-stop-time, from deleted to gone.
	PodStartTime, PodStopTime time.Duration
	// Events are the --event flags.
	Events []Event

	// everyLoop skips nothing, so that a test can show that skipping changes nothing.
	everyLoop bool
}

// DefaultOptions play the whole trace.
func DefaultOptions() Options {
	return Options{PodStartTime: 10 * time.Second}
}

// Validate checks what needs no input.
func (o Options) Validate() error {
	switch {
	case o.ScoreFrom < 0:
		return fmt.Errorf("--score-from is %s; it must not be negative", o.ScoreFrom)
	case o.Duration < 0 || o.Duration > trace.MaxDuration:
		return fmt.Errorf("--duration is %s; it must be between 0 and %s", o.Duration, trace.MaxDuration)
	case o.PodStartTime < 0:
		return fmt.Errorf("--pod-start-time is %s; it must not be negative", o.PodStartTime)
	case o.PodStopTime < 0:
		return fmt.Errorf("--pod-stop-time is %s; it must not be negative", o.PodStopTime)
	}
	return nil
}

// Run plays the loads with the forecast and without, and in each variant. It does not modify the state.
func Run(ctx context.Context, state *cluster.State, loads []Load, options Options, tandem controller.Options) (*plan.ReplayReport, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	longest := slices.MaxFunc(loads, func(a, b Load) int { return cmp.Compare(a.Trace.Duration, b.Trace.Duration) })
	options.Duration, options.ScoreFrom = max(cmp.Or(options.Duration, longest.Trace.Duration).Round(tick), tick), options.ScoreFrom.Round(tick)
	if options.ScoreFrom >= options.Duration {
		return nil, fmt.Errorf("--score-from is %s, and the replay ends at %s", options.ScoreFrom, options.Duration)
	}
	options.Events = slices.SortedStableFunc(slices.Values(options.Events), func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	if mode := &tandem.Planner.Demand.HPA.Mode; *mode == hpa.ModeOff {
		// The run to compare with has the forecast off already.
		*mode, options.Variants = hpa.ModeForecast, slices.Clone(options.Variants)
		for i, variant := range options.Variants {
			if variant.Setting != "hpa-mode" {
				options.Variants[i].tandem.Planner.Demand.HPA.Mode = hpa.ModeForecast
			}
		}
	}
	s, err := newSetting(state, loads, options, tandem.Planner)
	if err != nil {
		return nil, err
	}
	reactive := withHeadroom(tandem, 0)
	reactive.Planner.Demand.HPA.Mode = hpa.ModeOff
	runs, err := s.playAll(ctx, append([]Variant{{tandem: tandem}, {tandem: reactive}}, options.Variants...)...)
	if err != nil {
		return nil, err
	}
	report := s.report(runs[0], runs[1], runs[2:])
	report.Skipped = unplayed(state)
	if share := s.headroom(report); share > 0 {
		if runs, err = s.playAll(ctx, Variant{tandem: withHeadroom(tandem, share)}); err != nil {
			return nil, err
		}
		report.WithHeadroom = &plan.ReplayHeadroom{Share: share, Run: runs[0].result()}
	}
	return report, nil
}

// unplayed adds to the kinds that were not read those whose Jobs the world never starts.
func unplayed(state *cluster.State) []plan.SkippedKind {
	skipped := append(slices.Clone(state.Skipped),
		plan.SkippedKind{APIVersion: "batch/v1", Kind: cluster.KindCronJob, Count: len(state.CronJobs)},
		plan.SkippedKind{APIVersion: "keda.sh/v1alpha1", Kind: cluster.KindScaledJob, Count: len(state.ScaledJobs)})
	slices.SortFunc(skipped, func(a, b plan.SkippedKind) int {
		return cmp.Or(cmp.Compare(a.APIVersion, b.APIVersion), cmp.Compare(a.Kind, b.Kind))
	})
	return slices.DeleteFunc(skipped, func(kind plan.SkippedKind) bool { return kind.Count == 0 })
}

func (s *setting) playAll(ctx context.Context, variants ...Variant) ([]*run, error) {
	runs := make([]*run, len(variants))
	group, ctx := errgroup.WithContext(klog.NewContext(ctx, logr.Discard()))
	for i, variant := range variants {
		runs[i] = s.newRun(variant)
		group.Go(func() error { return runs[i].play(ctx) })
	}
	return runs, group.Wait()
}

// headroom is the share of spare replicas to compare with, or zero.
func (s *setting) headroom(report *plan.ReplayReport) float64 {
	with, without := report.WithForecast, report.WithoutForecast
	if s.options.Headroom > 0 || s.config.Demand.Predict.Mode != predict.On || without.NodeHours == 0 {
		return s.options.Headroom
	}
	extra := with.NodeHours/without.NodeHours - 1
	if without.Cost > 0 {
		extra = with.Cost/without.Cost - 1
	}
	// About a third of the spare replicas fit in room that is there anyway.
	return min(max(math.Ceil(100*1.5*extra), 1), 100) / 100
}

func (s *setting) report(with, without *run, varied []*run) *plan.ReplayReport {
	report := &plan.ReplayReport{
		APIVersion: plan.APIVersion, Kind: plan.KindReplayReport,
		Duration: plan.Duration(s.options.Duration), ScoreFrom: plan.Duration(s.options.ScoreFrom), Priced: s.priced(),
		WithForecast: with.result(), WithoutForecast: without.result(), Variants: []plan.ReplayVariant{},
		Predictions: with.last.Plan.Predictions, Events: with.played, Findings: with.finalFindings(),
	}
	var traces, workloads []string
	for _, load := range s.loads {
		traces, workloads = append(traces, load.Name), append(workloads, load.object())
		report.CapacityKnown = report.CapacityKnown || load.Capacity > 0
	}
	report.Trace, report.Workload = strings.Join(traces, ", "), strings.Join(workloads, ", ")
	for _, r := range varied {
		report.Variants = append(report.Variants, plan.ReplayVariant{Setting: r.variant.Setting, Value: r.variant.Value, Run: r.result()})
	}
	return report
}

// finalFindings has the first of each finding that any plan raised, and the replay's own.
func (r *run) finalFindings() []plan.Finding {
	var findings []plan.Finding
	for _, s := range r.scalers {
		findings = append(findings, s.assumption())
		if over := s.tally.overMax; over > 0 {
			findings = append(findings, plan.Finding{
				Code: plan.MaxReplicasTooSmall, Severity: plan.SeverityWarning, Object: s.object(),
				Message: fmt.Sprintf("for %s the load called for more than maxReplicas, %d", over, s.current.Spec.MaxReplicas),
				Remedy:  fmt.Sprintf("raise maxReplicas to %.0f, or check --load-per-replica", s.tally.peakNeed),
			})
		}
	}
	for _, finding := range r.findings {
		findings = append(findings, finding)
	}
	slices.SortFunc(findings, func(a, b plan.Finding) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Object, b.Object))
	})
	return findings
}
