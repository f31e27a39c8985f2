// Package replay plays a load trace against a cluster on a virtual clock. The real
// controller acts on a simulated world, and the replay adds the load and keeps the score.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/replay/trace"
)

// Options say how a trace is played. Each comment names the flag, as errors do.
type Options struct {
	// TraceName is for the report.
	TraceName string
	// Workload is --workload, [NAMESPACE/]NAME of the autoscaler or its target
	// that takes the load. It may be empty if there is only one.
	Workload string
	// Metric is --metric, the one that follows the load. Empty means the first.
	Metric string
	// LoadPerReplica is --load-per-replica: the load that puts one replica at the
	// metric's target. Zero leaves it to the input.
	LoadPerReplica float64
	// Duration is --duration. Zero means the trace's.
	Duration time.Duration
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
	case !(o.LoadPerReplica >= 0) || o.LoadPerReplica > 1e18:
		return fmt.Errorf("--load-per-replica is %g; it must be a positive number", o.LoadPerReplica)
	case o.Duration < 0 || o.Duration > trace.MaxDuration:
		return fmt.Errorf("--duration is %s; it must be between 0 and %s", o.Duration, trace.MaxDuration)
	case o.PodStartTime < 0:
		return fmt.Errorf("--pod-start-time is %s; it must not be negative", o.PodStartTime)
	case o.PodStopTime < 0:
		return fmt.Errorf("--pod-stop-time is %s; it must not be negative", o.PodStopTime)
	}
	return nil
}

// Run plays the trace twice, with the forecast and without. It does not modify the state.
func Run(ctx context.Context, state *cluster.State, load *trace.Trace, options Options, tandem controller.Options) (*plan.ReplayReport, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	options.Duration = max(cmp.Or(options.Duration, load.Duration).Round(tick), tick)
	options.Events = slices.SortedStableFunc(slices.Values(options.Events), func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	if mode := &tandem.Planner.Demand.HPA.Mode; *mode == hpa.ModeOff {
		*mode = hpa.ModeForecast
	}
	s, err := newSetting(state, load, options, tandem.Planner)
	if err != nil {
		return nil, err
	}
	reactive := tandem
	reactive.Planner.Demand.HPA.Mode = hpa.ModeOff
	with, without := s.newRun(tandem), s.newRun(reactive)
	group, ctx := errgroup.WithContext(klog.NewContext(ctx, logr.Discard()))
	for _, r := range []*run{with, without} {
		group.Go(func() error { return r.play(ctx) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return &plan.ReplayReport{
		APIVersion: plan.APIVersion, Kind: plan.KindReplayReport,
		Trace: options.TraceName, Workload: s.load.object(), Duration: plan.Duration(options.Duration), Priced: s.priced(),
		WithForecast: with.score.run, WithoutForecast: without.score.run,
		Events: with.played, Findings: with.finalFindings(),
	}, nil
}

// finalFindings has the first of each finding that any plan raised, and the replay's own.
func (r *run) finalFindings() []plan.Finding {
	findings := []plan.Finding{r.load.assumption()}
	if over := r.score.overMax; over > 0 {
		findings = append(findings, plan.Finding{
			Code: plan.MaxReplicasTooSmall, Severity: plan.SeverityWarning, Object: r.load.object(),
			Message: fmt.Sprintf("for %s the load called for more than maxReplicas, %d", over, r.load.autoscaler.Spec.MaxReplicas),
			Remedy:  fmt.Sprintf("raise maxReplicas to %.0f, or check --load-per-replica", r.score.peakNeed),
		})
	}
	for _, finding := range r.findings {
		findings = append(findings, finding)
	}
	slices.SortFunc(findings, func(a, b plan.Finding) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Object, b.Object))
	})
	return findings
}
