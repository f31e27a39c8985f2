package replicas

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tandem/tandem/hpa"
)

// outlook is the part of an autoscaler's latest decision that is exported.
type outlook struct {
	kind, namespace, name         string
	current, recommended, desired int32
	halt                          hpa.Halt
	failing, fallingBack          int
	age                           time.Duration
}

func outlookOf(a *hpa.Autoscaler, d hpa.Decision) *outlook {
	o := &outlook{
		kind: a.Kind, namespace: a.Namespace, name: a.Name,
		current: d.Current, recommended: d.Recommended, desired: d.Desired, halt: d.Halt,
	}
	for _, m := range d.Metrics {
		o.age = max(o.age, m.Age)
		if m.Err != nil {
			o.failing++
		}
		if m.Fallback {
			o.fallingBack++
		}
	}
	return o
}

type gauge struct {
	desc  *prometheus.Desc
	value func(outlook) float64
}

// telemetry is a collector, so that a deleted autoscaler's series go with it.
type telemetry struct {
	latest func() []outlook
	gauges []gauge
	halted *prometheus.Desc
	writes *prometheus.CounterVec
}

func newTelemetry(latest func() []outlook) *telemetry {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc("tandem_autoscaler_"+name, help, append([]string{"kind", "namespace", "name"}, labels...), nil)
	}
	return &telemetry{
		latest: latest,
		gauges: []gauge{
			{describe("current_replicas", "Replicas of the target at the last decision."), func(o outlook) float64 { return float64(o.current) }},
			{describe("recommended_replicas", "Replicas that the metrics ask for, within min and max."), func(o outlook) float64 { return float64(o.recommended) }},
			{describe("desired_replicas", "Replicas to set, after windows and policies."), func(o outlook) float64 { return float64(o.desired) }},
			{describe("metric_age_seconds", "Age of the oldest sample behind the last decision."), func(o outlook) float64 { return o.age.Seconds() }},
			{describe("failing_metrics", "Metrics that had no value at the last decision."), func(o outlook) float64 { return float64(o.failing) }},
			{describe("active_fallbacks", "External metrics whose fallback is in force."), func(o outlook) float64 { return float64(o.fallingBack) }},
		},
		halted: describe("halted", "1 while the autoscaler leaves its target alone, with the reason.", "reason"),
		writes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tandem_autoscaler_rescales_total", Help: "Attempts to write a target's replicas.",
		}, []string{"direction", "result"}),
	}
}

func (t *telemetry) countWrite(d hpa.Decision, err error) {
	direction, result := "up", "success"
	if d.Desired < d.Current {
		direction = "down"
	}
	if err != nil {
		result = "error"
	}
	t.writes.WithLabelValues(direction, result).Inc()
}

// Describe implements prometheus.Collector.
func (t *telemetry) Describe(out chan<- *prometheus.Desc) {
	for _, g := range t.gauges {
		out <- g.desc
	}
	out <- t.halted
	t.writes.Describe(out)
}

// Collect implements prometheus.Collector.
func (t *telemetry) Collect(out chan<- prometheus.Metric) {
	for _, o := range t.latest() {
		for _, g := range t.gauges {
			out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, g.value(o), o.kind, o.namespace, o.name)
		}
		if o.halt != "" {
			out <- prometheus.MustNewConstMetric(t.halted, prometheus.GaugeValue, 1, o.kind, o.namespace, o.name, string(o.halt))
		}
	}
	t.writes.Collect(out)
}
