package replicas

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/metrics"
)

// repeatWarning is how often a lasting warning is repeated. Repeating it at
// every sync would use up the event budget that the next real news needs.
const repeatWarning = 5 * time.Minute

// memory is what one sync of an autoscaler hands to the next. Nothing that it points to is modified.
type memory struct {
	history hpa.History
	// status is the latest, which the cache may not show yet.
	status *hpa.Status
	// scale is set for a target that the caches do not hold.
	scale    *cluster.Scale
	warned   map[string]time.Time
	strategy hpa.SelectionStrategy
	outlook  *outlook
}

// syncer is one evaluation of one autoscaler.
type syncer struct {
	driver *Driver
	round  *metrics.Round
	in     hpa.Input
	memory memory
}

// run reports whether to try again at the next tick, rather than after a period.
func (s *syncer) run(ctx context.Context) (again bool) {
	if !s.confirmTarget(ctx) {
		return true
	}
	stored := s.in.Autoscaler.Status
	s.recallStatus()
	if s.in.Target.Error == "" {
		s.in.Readings = s.round.Read(ctx, s.in)
	}
	if ctx.Err() != nil {
		return false
	}
	decision, history := hpa.Decide(s.in, s.memory.history, s.driver.options.Config)
	s.memory.history, s.memory.outlook = history, outlookOf(s.in.Autoscaler, decision)

	if s.driver.options.DryRun {
		s.logDryRun(ctx, decision)
		return false
	}
	wroteEarly, err := s.rescale(ctx, decision)
	status, events := decision.Outcome(err)
	status.Conditions = settleZero(status.Conditions, decision, err)
	s.memory.status = &status
	if ctx.Err() != nil {
		return false
	}
	if errors.Is(err, errMoved) && !wroteEarly {
		return true
	}
	if wroteEarly || !equality.Semantic.DeepEqual(status, stored) {
		if err := s.driver.writer.setStatus(ctx, s.in.Autoscaler, status); err != nil {
			events = append(events, hpa.Event{Type: corev1.EventTypeWarning, Reason: "FailedUpdateStatus", Message: err.Error()})
		}
	}
	s.publish(ctx, append(s.strategyChange(), events...))
	return false
}

// confirmTarget reads the scale from the API server where the cache will not
// do. It reports false if the pods have to be selected anew first.
func (s *syncer) confirmTarget(ctx context.Context) bool {
	t := &s.in.Target
	cached := t.Template != nil
	// A count other than the last one known may be the cache lagging behind a write.
	if seen := s.memory.history.Seen; cached && !s.memory.history.InDoubt && (seen == hpa.Mark{} || seen.Replicas == t.Replicas) { //nolint:staticcheck // History has no other way to ask.
		return true
	}
	scale := metrics.ScaleOf(s.driver.deps.API.Scale(ctx, s.in.Autoscaler))
	if scale.Error != "" {
		*t = hpa.Target{Error: scale.Error}
		return true
	}
	t.Replicas, t.StatusReplicas = scale.Replicas, scale.StatusReplicas
	if cached {
		return true
	}
	selectedBy := s.memory.scale
	s.memory.scale = &scale
	return selectedBy != nil && selectedBy.Selector == scale.Selector
}

func (s *syncer) recallStatus() {
	if s.memory.status == nil {
		return
	}
	a := *s.in.Autoscaler
	if s.driver.options.DryRun {
		// The rest is the work of whoever does drive it.
		a.Status.CurrentMetrics = s.memory.status.CurrentMetrics
	} else {
		a.Status = *s.memory.status
	}
	s.in.Autoscaler = &a
}

func (s *syncer) logDryRun(ctx context.Context, d hpa.Decision) {
	status, _ := d.Outcome(nil)
	s.memory.status = &status
	if d.Desired != d.Current {
		klog.FromContext(ctx).Info("Would scale", "autoscaler", s.in.Autoscaler.Key(), "from", d.Current, "to", d.Desired, "why", d.Why)
	}
}

// rescale writes the desired count. On the way to zero it writes the status
// first: a crash between the two must not leave the workload looking paused.
func (s *syncer) rescale(ctx context.Context, d hpa.Decision) (wroteStatus bool, err error) {
	if d.Desired == d.Current {
		return false, nil
	}
	a, w := s.in.Autoscaler, s.driver.writer
	if wroteStatus = d.Desired == 0; wroteStatus {
		status, _ := d.Outcome(nil)
		err = w.setStatus(ctx, a, status)
	}
	if err == nil {
		err = w.setReplicas(ctx, a, d.Current, d.Desired)
	}
	s.driver.telemetry.countWrite(d, err)
	s.memory.history.InDoubt = err != nil && !errors.Is(err, errMoved)
	if err == nil {
		s.memory.history = s.memory.history.Scaled(d.Current, d.Desired, s.in.Now)
		klog.FromContext(ctx).Info("Scaled", "autoscaler", a.Key(), "from", d.Current, "to", d.Desired, "why", d.Why)
	}
	return wroteStatus, err
}

// settleZero keeps ScaledToZero true after a write of zero that failed, since
// it may have gone through all the same, and takes it back once replicas are
// seen to run, so that a later pause is respected.
func settleZero(conditions []autoscalingv2.HorizontalPodAutoscalerCondition, d hpa.Decision, writeErr error) []autoscalingv2.HorizontalPodAutoscalerCondition {
	isZero := func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == autoscalingv2.ScaledToZero
	}
	switch {
	case d.Current == 0:
		return conditions
	case d.Desired == 0 && !errors.Is(writeErr, errMoved):
		written, _ := d.Outcome(nil)
		return append(slices.DeleteFunc(conditions, isZero), written.Conditions[slices.IndexFunc(written.Conditions, isZero)])
	}
	return slices.DeleteFunc(conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return isZero(c) && c.Status == corev1.ConditionTrue
	})
}

func (s *syncer) strategyChange() []hpa.Event {
	before, now := s.memory.strategy, s.in.Autoscaler.Spec.SelectionStrategy
	if now == "" {
		now = hpa.SelectByLabel
	}
	if s.memory.strategy = now; before == "" || before == now {
		return nil
	}
	message := fmt.Sprintf("pods are now selected by %s instead of %s", now, before)
	return []hpa.Event{{Type: corev1.EventTypeNormal, Reason: "StrategyChanged", Message: message}}
}

func (s *syncer) publish(ctx context.Context, events []hpa.Event) {
	a, warned := s.in.Autoscaler, map[string]time.Time{}
	object := &corev1.ObjectReference{APIVersion: a.APIVersion, Kind: a.Kind, Namespace: a.Namespace, Name: a.Name, UID: a.UID}
	for _, event := range events {
		if event.Type == corev1.EventTypeWarning {
			if last, lasting := s.memory.warned[event.Reason]; lasting && s.in.Now.Sub(last).Abs() < repeatWarning {
				warned[event.Reason] = last
				continue
			}
			warned[event.Reason] = s.in.Now
			klog.FromContext(ctx).Info("Autoscaler has a problem", "autoscaler", a.Key(), "reason", event.Reason, "message", event.Message)
		}
		if recorder := s.driver.deps.Events; recorder != nil {
			recorder.Event(object, event.Type, event.Reason, event.Message)
		}
	}
	s.memory.warned = warned
}
