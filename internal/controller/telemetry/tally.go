package telemetry

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tandem/tandem/internal/plan"
)

// TallyGauges shows the tally that was last stored, which nobody modifies afterwards.
type TallyGauges struct{ atomic.Pointer[plan.Tally] }

// Describe sends nothing, since the series depend on the tally.
func (*TallyGauges) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (t *TallyGauges) Collect(out chan<- prometheus.Metric) {
	if latest := t.Load(); latest != nil {
		gauges(out).tally(latest)
	}
}

// tally's sums are gauges, because an open scale-up can still lower them.
func (g gauges) tally(t *plan.Tally) {
	each := func(name, help string, value func(plan.Totals) float64) {
		by(g, tandem+"shadow_"+name, help, "autoscaler", map[plan.Party]float64{plan.PartyTandem: value(t.Tandem), plan.PartyActing: value(t.Acting)})
	}
	each("ordered_nodes", "Nodes ordered since the shadow started.", func(s plan.Totals) float64 { return float64(s.Nodes) })
	each("earlier_scale_ups", "Scale-ups in which it ordered first.", func(s plan.Totals) float64 { return float64(s.Earlier) })
	each("lead_seconds", "By how much it was first, summed.", func(s plan.Totals) float64 { return time.Duration(s.Lead).Seconds() })
	each("lone_scale_ups", "Scale-ups in which only it ordered.", func(s plan.Totals) float64 { return float64(s.Alone) })
	each("lone_removals", "Nodes that only it removed, or would have.", func(s plan.Totals) float64 { return float64(s.RemovedAlone) })
	g.one(tandem+"shadow_agreed_removals", "Nodes that went, and that Tandem would have removed too.", float64(t.RemovalsAgreed))
	if t.Priced {
		each("ordered_hourly_cost", "Hourly cost of the nodes ordered since the shadow started.", func(s plan.Totals) float64 { return s.Hourly })
		g.one(tandem+"shadow_kept_cost", "What nodes have cost after Tandem would have removed them.", t.Acting.KeptCost)
	}
}
