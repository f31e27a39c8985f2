// Package telemetry is all that the controller tells its operators: metrics, events and
// the status ConfigMap under Cluster Autoscaler's names, and the routes that it serves.
package telemetry

import (
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/tandem/tandem/internal/plan"
)

const (
	ca     = "cluster_autoscaler_"
	tandem = "tandem_"
)

// Function is a timed part of the loop.
type Function string

// The functions, spelled as Cluster Autoscaler spells them, but for Decide.
const (
	Main           Function = "main"
	MainSuccessful Function = "mainSuccessful"
	Autoscaling    Function = "autoscaling"
	ReadState      Function = "updateClusterState"
	Decide         Function = "decide"
	ScaleUpPhase   Function = "scaleUp"
	ScaleDownPhase Function = "scaleDown"
	NodeDeletion   Function = "scaleDown:nodeDeletion"
	SoftTaint      Function = "scaleDown:softTaintUnneeded"
)

// Fault is the kind of an error, or the reason that a scale-up failed.
type Fault string

// The faults.
const (
	CloudError    Fault = "cloudProviderError"
	APIError      Fault = "apiCallError"
	InternalError Fault = "internalError"
	Timeout       Fault = "timeout"
)

// Metrics is safe for concurrent use.
type Metrics struct {
	plans *planCollector

	activity, pendingDeletions, leading, memoryBytes, memorySaved *prometheus.GaugeVec

	faults, scaledUp, scaledDown, failedScaleUps, failedCreations, evictions *prometheus.CounterVec
	gpuScaledUp, gpuScaledDown, gpuFailedScaleUps, unregisteredRemoved       *prometheus.CounterVec
	orders, repairs, replacements, failedRemovals, budgetExceeded            *prometheus.CounterVec

	unhelpfulOrders, gangsGivenUp, surges *prometheus.CounterVec

	durations *prometheus.HistogramVec
	quantiles *prometheus.SummaryVec
}

// durationBuckets has Cluster Autoscaler's bounds, which queries may name, and finer ones for short times.
func durationBuckets() []float64 {
	bounds := slices.Concat(prometheus.ExponentialBucketsRange(0.1, 1800, 150), prometheus.ExponentialBuckets(0.01, 1.5, 30))
	slices.Sort(bounds)
	return slices.Compact(bounds)
}

// New registers the metrics.
func New(registry prometheus.Registerer, config Config) (*Metrics, error) {
	collected := &collection{}
	auto := promauto.With(collected)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &Metrics{
		plans:            &planCollector{config: config},
		activity:         gauge(ca+"last_activity", "When a part of the loop last ran, in Unix seconds.", "activity"),
		pendingDeletions: gauge(ca+"pending_node_deletions", "Nodes being drained or deleted."),
		leading:          gauge(tandem+"leader", "1 while this replica acts, 0 on a standby or in shadow mode."),
		memoryBytes:      gauge(tandem+"memory_bytes", "Size of the saved memory."),
		memorySaved:      gauge(tandem+"memory_saved", "1 if the latest memory is in its ConfigMap."),

		faults:              counter(ca+"errors_total", "Errors met by the loop.", "type"),
		scaledUp:            counter(ca+"scaled_up_nodes_total", "Nodes ordered.", "gpu_resource_name", "gpu_name", "dra_drivers"),
		scaledDown:          counter(ca+"scaled_down_nodes_total", "Nodes removed.", "reason", "gpu_resource_name", "gpu_name", "dra_drivers"),
		failedScaleUps:      counter(ca+"failed_scale_ups_total", "Failures that put a group in backoff.", "reason", "gpu_resource_name", "gpu_name", "dra_drivers"),
		failedCreations:     counter(ca+"failed_node_creations_total", "Ordered nodes that never came.", "reason"),
		evictions:           counter(ca+"evicted_pods_total", "Pods that a drain tried to evict.", "eviction_result"),
		gpuScaledUp:         counter(ca+"scaled_up_gpu_nodes_total", "GPU nodes ordered.", "gpu_resource_name", "gpu_name"),
		gpuScaledDown:       counter(ca+"scaled_down_gpu_nodes_total", "GPU nodes removed.", "reason", "gpu_resource_name", "gpu_name"),
		gpuFailedScaleUps:   counter(ca+"failed_gpu_scale_ups_total", "Failures that put a GPU group in backoff.", "reason", "gpu_resource_name", "gpu_name"),
		unregisteredRemoved: counter(ca+"old_unregistered_nodes_removed_count", "Machines deleted because they never registered."),
		orders:              counter(tandem+"ordered_nodes_total", "Nodes ordered, by what they are for.", "node_group", "purpose"),
		unhelpfulOrders:     counter(tandem+"unhelpful_orders_total", "Orders whose nodes their pods did not use, and that are not repeated for a while.", "node_group", "cause"),
		gangsGivenUp:        counter(tandem+"gangs_given_up_total", "Gangs and ProvisioningRequests whose ordered nodes were given back.", "kind"),
		repairs:             counter(tandem+"repairs_total", "Attempts to withdraw requests that will not become nodes.", "action", "result"),
		failedRemovals:      counter(tandem+"failed_removals_total", "Node removals that were called off."),
		replacements:        counter(tandem+"replacements_total", "Replacements that ordered nodes, by how they ended.", "result"),
		surges:              counter(tandem+"surges_total", "Pods whose successors were started before their eviction, by how the drain ended.", "result"),
		budgetExceeded:      counter(tandem+"planning_budget_exceeded_total", "Plans cut short by the planning budget."),

		durations: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: ca + "function_duration_seconds", Help: "Time taken by a part of the loop.", Buckets: durationBuckets(),
		}, []string{"function"}),
		quantiles: auto.NewSummaryVec(prometheus.SummaryOpts{
			Name: ca + "function_duration_quantile_seconds", Help: "Time taken by a part of the loop.",
			Objectives: map[float64]float64{0.5: 0.05, 0.9: 0.01, 0.99: 0.001}, MaxAge: time.Hour, AgeBuckets: 2,
		}, []string{"function"}),
	}
	m.startAtZero()
	var errs []error
	for _, collector := range append(collected.collectors, m.plans) {
		errs = append(errs, registry.Register(collector))
	}
	return m, errors.Join(errs...)
}

// collection gathers collectors, so that a clash of names is an error rather than promauto's panic.
type collection struct {
	prometheus.Registerer
	collectors []prometheus.Collector
}

// MustRegister is all that promauto calls.
func (c *collection) MustRegister(collectors ...prometheus.Collector) {
	c.collectors = append(c.collectors, collectors...)
}

// startAtZero makes the series that alerts watch, since rate() misses a series' first step.
func (m *Metrics) startAtZero() {
	m.Leading(false)
	m.PendingDeletions(0)
	m.Evictions(0, 0)
	m.scaledUp.WithLabelValues(Hardware{}.labels()...)
	for _, fault := range []Fault{CloudError, APIError, InternalError} {
		m.faults.WithLabelValues(string(fault))
	}
	for _, fault := range []Fault{CloudError, Timeout} {
		m.failedScaleUps.WithLabelValues(Hardware{}.labels(string(fault))...)
	}
	for _, cause := range []plan.ScaleDownCause{plan.CauseEmpty, plan.CauseUnderutilized, plan.CauseUnready} {
		m.scaledDown.WithLabelValues(Hardware{}.labels(string(cause))...)
	}
	for _, counter := range []*prometheus.CounterVec{m.unregisteredRemoved, m.failedRemovals, m.budgetExceeded} {
		counter.WithLabelValues()
	}
}

// Time marks a function as active, and returns a func that records how long it took.
func (m *Metrics) Time(function Function) (stop func()) {
	m.Active(function)
	began := time.Now()
	return func() { m.Took(function, time.Since(began)) }
}

// Active records that a function ran just now.
func (m *Metrics) Active(function Function) {
	m.activity.WithLabelValues(string(function)).SetToCurrentTime()
}

// Took records a function's duration.
func (m *Metrics) Took(function Function, d time.Duration) {
	m.durations.WithLabelValues(string(function)).Observe(d.Seconds())
	m.quantiles.WithLabelValues(string(function)).Observe(d.Seconds())
}

// Error counts an error.
func (m *Metrics) Error(fault Fault) { m.faults.WithLabelValues(string(fault)).Inc() }

// Leading says whether this replica acts.
func (m *Metrics) Leading(leading bool) { m.leading.WithLabelValues().Set(oneIf(leading)) }

// PendingDeletions sets the number of nodes being removed.
func (m *Metrics) PendingDeletions(nodes int) {
	m.pendingDeletions.WithLabelValues().Set(float64(nodes))
}

// Memory describes the latest attempt to save the memory.
func (m *Metrics) Memory(saved bool, bytes int) {
	m.memorySaved.WithLabelValues().Set(oneIf(saved))
	m.memoryBytes.WithLabelValues().Set(float64(bytes))
}

// BudgetExceeded counts a plan that ran out of time.
func (m *Metrics) BudgetExceeded() { m.budgetExceeded.WithLabelValues().Inc() }

// ScaledUp counts an order that the cloud took.
func (m *Metrics) ScaledUp(order plan.ScaleUp, hardware Hardware) {
	count(m.scaledUp, m.gpuScaledUp, order.Add, hardware)
	for purpose, nodes := range map[string]int{"demand": order.Add - order.ForForecast - order.ForMinSize, "forecast": order.ForForecast, "minSize": order.ForMinSize} {
		m.orders.WithLabelValues(order.NodeGroup, purpose).Add(float64(max(nodes, 0)))
	}
}

// OrderDidNotHelp counts an order that has been banned.
func (m *Metrics) OrderDidNotHelp(group, cause string) {
	m.unhelpfulOrders.WithLabelValues(group, cause).Inc()
}

// ScaleUpFailed counts a failure that put a group in backoff.
func (m *Metrics) ScaleUpFailed(reason Fault, hardware Hardware) {
	count(m.failedScaleUps, m.gpuFailedScaleUps, 1, hardware, string(reason))
}

// ScaledDown counts a removed node.
func (m *Metrics) ScaledDown(cause plan.ScaleDownCause, hardware Hardware) {
	count(m.scaledDown, m.gpuScaledDown, 1, hardware, string(cause))
}

// ReplacementEnded counts a replacement that has finished, or been called off.
func (m *Metrics) ReplacementEnded(ended plan.EndedReplacement) {
	result := "finished"
	if ended.Failure != "" {
		result = "calledOff"
	}
	m.replacements.WithLabelValues(result).Inc()
}

// RemovalFailed counts a removal that was called off.
func (m *Metrics) RemovalFailed() { m.failedRemovals.WithLabelValues().Inc() }

// Evictions counts a drain's pods.
func (m *Metrics) Evictions(succeeded, failed int) {
	m.evictions.WithLabelValues("succeeded").Add(float64(succeeded))
	m.evictions.WithLabelValues("failed").Add(float64(failed))
}

// Surges counts the surging pods of a drain that has ended.
func (m *Metrics) Surges(pods int, err error) {
	m.surges.WithLabelValues(resultOf(err)).Add(float64(pods))
}

func resultOf(err error) string {
	if err != nil {
		return "failed"
	}
	return "succeeded"
}

// Repaired counts an attempt at a repair.
func (m *Metrics) Repaired(repair plan.Repair, err error) {
	if m.repairs.WithLabelValues(string(repair.Action), resultOf(err)).Inc(); err != nil {
		return
	}
	reason := Timeout
	switch repair.Action {
	case plan.RepairDeleteFailed:
		reason = CloudError
	case plan.RepairDeleteUnregistered:
		m.unregisteredRemoved.WithLabelValues().Add(float64(len(repair.Instances)))
	}
	m.failedCreations.WithLabelValues(string(reason)).Add(float64(repair.Count))
}

func count(all, gpuOnly *prometheus.CounterVec, nodes int, hardware Hardware, reason ...string) {
	all.WithLabelValues(hardware.labels(reason...)...).Add(float64(nodes))
	if hardware.gpuResource != "" {
		gpuOnly.WithLabelValues(slices.Concat(reason, []string{hardware.gpuResource, hardware.gpuName})...).Add(float64(nodes))
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
