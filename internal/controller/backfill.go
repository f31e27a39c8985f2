package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/source/metrics"
)

// backfillRetry is how long a workload waits after its query has failed, or has found nothing.
const backfillRetry = time.Hour

// backfiller fetches the past of one workload at a time from Prometheus.
type backfiller struct {
	*Controller
	work latest[backfillWork]
	// asked is when each autoscaler's past was last asked for.
	asked map[string]time.Time

	mu    sync.Mutex
	pasts predict.History
}

type backfillWork struct {
	state   *cluster.State
	history predict.History
	// lead is the longest boot time.
	lead time.Duration
}

func newBackfiller(c *Controller) *backfiller {
	return &backfiller{Controller: c, work: newLatest[backfillWork](), asked: map[string]time.Time{}, pasts: predict.History{}}
}

func (b *backfiller) request(state *cluster.State, p *plan.Plan, history predict.History) {
	if b == nil {
		return
	}
	work := backfillWork{state: state, history: history}
	for _, group := range p.NodeGroups {
		work.lead = max(work.lead, time.Duration(group.BootTime))
	}
	b.work.Put(work)
}

func (b *backfiller) run(ctx context.Context) {
	b.work.Each(ctx, func(work backfillWork) { b.fill(ctx, work) })
}

func (b *backfiller) fill(ctx context.Context, work backfillWork) {
	server := metrics.Prometheus{URL: b.options.History.PrometheusURL, TokenFile: b.options.History.PrometheusTokenFile}
	config, asked := b.options.Planner.Demand, b.asked
	maps.DeleteFunc(asked, func(_ string, at time.Time) bool { return time.Since(at) >= backfillRetry })
	for _, a := range work.state.Autoscalers {
		series := work.history[a.Key()]
		if _, waits := asked[a.Key()]; waits || series == nil || series.Filled || series.Metric == "" || ctx.Err() != nil {
			continue
		}
		asked[a.Key()] = time.Now()
		log, end := klog.FromContext(ctx).WithValues("autoscaler", a.Key()), series.Open.Minute.Time()
		totals, err := server.Totals(ctx, a, series.Metric, end.Add(-predict.Past), end)
		if err != nil {
			log.Error(err, "Could not fill a workload's past from Prometheus", "retryIn", backfillRetry)
			continue
		}
		autoscaler := predict.Autoscaler{Max: a.Spec.MaxReplicas, Tolerance: predict.Tolerance(a, config.HPA)}
		past := series.Backfill(totals, autoscaler, work.lead, config.Predict)
		log.Info("Filled a workload's past from Prometheus", "history", past.Span())
		b.mu.Lock()
		b.pasts[a.Key()] = past
		b.mu.Unlock()
	}
}

// merge returns the history with the pasts that have been fetched since the last call.
func (b *backfiller) merge(history predict.History) predict.History {
	if b == nil {
		return history
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.pasts) > 0 {
		history = maps.Clone(history)
	}
	for key, past := range b.pasts {
		if series := history[key]; series != nil {
			history[key] = series.Merge(past)
		}
	}
	clear(b.pasts)
	return history
}
