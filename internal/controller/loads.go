package controller

import (
	"context"
	"maps"
	"time"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/predict"
)

const (
	// The load history is saved soon after a start and then rarely, since it is large. A crash loses the time since.
	firstLoadsSave, loadsSavePeriod = 30 * time.Second, 10 * time.Minute
	loadsRetry                      = 10 * time.Second
)

// HistoryOptions say where the load history is kept, and where its past comes from.
type HistoryOptions struct {
	// ConfigMap is --predict-config-map-name.
	ConfigMap string
	// PrometheusURL and PrometheusTokenFile are --predict-prometheus-url and --predict-prometheus-token-file.
	PrometheusURL, PrometheusTokenFile string
}

// loadKeeper reads, saves and backfills the load history beside the loop, which never waits for it.
type loadKeeper struct {
	*Controller
	store memory.Loads
	// stored delivers the saved history, once. Nothing is saved before, or it would be lost.
	stored   chan predict.History
	restored bool
	saves    latest[predict.History]
	saveAt   time.Time
	// backfill is nil without a Prometheus.
	backfill *backfiller
}

// newLoadKeeper returns nil unless load is learned. Its goroutines end with ctx.
func (l *loop) newLoadKeeper(ctx context.Context) *loadKeeper {
	o := l.options.History
	if !l.options.Planner.Demand.Predict.Learns() {
		return nil
	}
	k := &loadKeeper{Controller: l.Controller, restored: o.ConfigMap == "", stored: make(chan predict.History, 1), saves: newLatest[predict.History]()}
	if o.ConfigMap != "" {
		k.store = memory.Loads{ConfigMaps: l.Client.CoreV1().ConfigMaps(l.options.Namespace), Prefix: o.ConfigMap}
		l.background.Go(func() {
			k.load(ctx)
			k.saves.Each(ctx, func(h predict.History) { k.save(ctx, h) })
		})
	}
	if o.PrometheusURL != "" {
		k.backfill = newBackfiller(l.Controller)
		l.background.Go(func() { k.backfill.run(ctx) })
	}
	return k
}

func (k *loadKeeper) load(ctx context.Context) {
	for ctx.Err() == nil {
		history, mayPass, err := k.store.Load(ctx)
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Could not read all of the load history", "willRetry", mayPass)
		}
		if !mayPass {
			k.stored <- history
			return
		}
		select {
		case <-ctx.Done():
		case <-time.After(loadsRetry):
		}
	}
}

func (k *loadKeeper) save(ctx context.Context, history predict.History) {
	if k == nil || !k.restored || k.store.Prefix == "" || k.options.DryRun {
		return
	}
	size, coarsened, err := k.store.Save(ctx, history)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Could not save all of the load history")
		k.metrics.Error(telemetry.APIError)
	}
	k.metrics.LoadHistory(size, coarsened)
}

// before returns the history to plan with: the loop's own, and what has arrived since the last plan.
func (k *loadKeeper) before(history predict.History) predict.History {
	if k == nil {
		return history
	}
	select {
	case stored := <-k.stored:
		// A saved series is worth more than the moments that this process has seen.
		merged := predict.History{}
		maps.Copy(merged, history)
		maps.Copy(merged, stored)
		history, k.restored, k.saveAt = merged, true, k.Monotonic().Add(firstLoadsSave)
	default:
	}
	return k.backfill.merge(history)
}

// after hands a plan's history to the work beside the loop.
func (k *loadKeeper) after(state *cluster.State, p *plan.Plan, history predict.History) {
	if k == nil || !k.restored {
		return
	}
	k.backfill.request(state, p, history)
	if now := k.Monotonic(); !now.Before(k.saveAt) {
		k.saveAt = now.Add(loadsSavePeriod)
		k.saves.Put(history)
	}
}
