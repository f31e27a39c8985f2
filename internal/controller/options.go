package controller

import (
	"errors"
	"fmt"
	"time"

	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/controller/leader"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/planner"
)

// Options are the controller's settings. Start from DefaultOptions.
type Options struct {
	// Namespace is the home of the Lease and the ConfigMaps (--namespace).
	Namespace string
	// DryRun takes no Lease, writes nothing and logs what would be done (--dry-run).
	DryRun bool

	// ScanInterval is the period of an idle loop (--scan-interval).
	ScanInterval time.Duration
	// BatchPause is how long no new pod must turn up before a woken loop starts (--batch-pause).
	BatchPause time.Duration
	// MaxBatchPause bounds that wait while pods keep coming (--max-batch-pause).
	MaxBatchPause time.Duration
	// PlanningBudget bounds one plan; 0 is no bound (--planning-budget).
	PlanningBudget time.Duration
	// CloudTimeout bounds each call that changes a group (--cloud-timeout).
	CloudTimeout time.Duration

	// SteerInterval is how often new nodes are looked for while any is reserved.
	SteerInterval time.Duration

	// MaxSoftTaints bounds the soft taints changed in a loop; 0 adds none (--max-bulk-soft-taint-count).
	MaxSoftTaints int
	// MaxSoftTaintTime bounds the time spent on them (--max-bulk-soft-taint-time).
	MaxSoftTaintTime time.Duration

	// MemoryConfigMap keeps the memory across restarts; empty keeps none (--memory-config-map-name).
	MemoryConfigMap string
	History         HistoryOptions
	// WriteStatus publishes StatusConfigMap (--write-status-configmap, --status-config-map-name).
	WriteStatus     bool
	StatusConfigMap string
	// RecordDuplicatedEvents lifts the limit of one like event in five minutes (--record-duplicated-events).
	RecordDuplicatedEvents bool
	// PerGroupMetrics adds gauges for each node group (--emit-per-nodegroup-metrics).
	PerGroupMetrics bool

	// Planner's OutOfTime is set by the loop, from PlanningBudget.
	Planner planner.Config
	Drain   drain.Config
	Leader  leader.Config
	Routes  telemetry.RoutesConfig
}

// DefaultOptions returns the flags' defaults.
func DefaultOptions() Options {
	return Options{
		Namespace:        "kube-system",
		ScanInterval:     10 * time.Second,
		BatchPause:       time.Second,
		MaxBatchPause:    10 * time.Second,
		PlanningBudget:   30 * time.Second,
		CloudTimeout:     30 * time.Second,
		SteerInterval:    100 * time.Millisecond,
		MaxSoftTaints:    10,
		MaxSoftTaintTime: 3 * time.Second,
		MemoryConfigMap:  "tandem-memory",
		History:          HistoryOptions{ConfigMap: "tandem-loads"},
		WriteStatus:      true,
		StatusConfigMap:  "cluster-autoscaler-status",
		Planner:          planner.DefaultConfig(),
		Drain:            drain.DefaultConfig(),
		Leader:           leader.DefaultConfig(),
		Routes:           telemetry.DefaultRoutesConfig(),
	}
}

// Validate names every flag whose value the controller cannot work with.
func (o Options) Validate() error {
	var problems []error
	require := func(ok bool, flag, rule string) {
		if !ok {
			problems = append(problems, fmt.Errorf("--%s must %s", flag, rule))
		}
	}
	const positive, notNegative = "be positive", "not be negative"
	require(o.Namespace != "", "namespace", "not be empty")
	require(o.ScanInterval > 0, "scan-interval", positive)
	require(o.BatchPause >= 0, "batch-pause", notNegative)
	require(o.MaxBatchPause >= 0, "max-batch-pause", notNegative)
	require(o.PlanningBudget >= 0, "planning-budget", notNegative)
	require(o.CloudTimeout > 0, "cloud-timeout", positive)
	require(o.MaxSoftTaints >= 0, "max-bulk-soft-taint-count", notNegative)
	require(o.Drain.MaxRemovals >= 0, "max-scale-down-parallelism", notNegative)
	require(o.Drain.MaxDrains >= 0, "max-drain-parallelism", notNegative)
	require(o.Drain.MaxGraceSeconds >= 0, "max-graceful-termination-sec", notNegative)
	require(o.StatusConfigMap != "", "status-config-map-name", "not be empty")
	require(o.MemoryConfigMap != o.StatusConfigMap, "memory-config-map-name", "differ from --status-config-map-name")
	if lease := o.Leader; lease.Enabled {
		require(lease.Name != "", "leader-elect-resource-name", "not be empty")
		require(lease.RetryPeriod > 0, "leader-elect-retry-period", positive)
		require(lease.RenewDeadline > lease.RetryPeriod*6/5, "leader-elect-renew-deadline", "exceed 1.2 times --leader-elect-retry-period")
		// The Lease object holds whole seconds.
		require(lease.LeaseDuration.Truncate(time.Second) > lease.RenewDeadline, "leader-elect-lease-duration", "exceed --leader-elect-renew-deadline, in whole seconds")
	}
	return errors.Join(problems...)
}

func (o Options) telemetry() telemetry.Config {
	grow, shrink := o.Planner.Grow, o.Planner.Shrink
	return telemetry.Config{
		PerGroup: o.PerGroupMetrics, MaxNodes: grow.MaxNodesTotal,
		MinCores: shrink.MinCores, MaxCores: grow.MaxCores, MinMemoryBytes: shrink.MinMemoryBytes, MaxMemoryBytes: grow.MaxMemoryBytes,
	}
}
