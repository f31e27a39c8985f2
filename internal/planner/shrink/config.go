package shrink

import "time"

// Config holds the scale-down settings. A group's cloudprovider.Options override
// the thresholds and timers. How many nodes go at once is the controller's business.
type Config struct {
	// Enabled is the master switch (--scale-down-enabled).
	Enabled bool
	// UtilizationThreshold: a node at or below it is a candidate (--scale-down-utilization-threshold).
	UtilizationThreshold float64
	// GPUUtilizationThreshold is the same for GPU nodes (--scale-down-gpu-utilization-threshold).
	GPUUtilizationThreshold float64
	// IgnoreDaemonSets and IgnoreMirrorPods take those pods out of both sides of the
	// utilization (--ignore-daemonsets-utilization, --ignore-mirror-pods-utilization).
	IgnoreDaemonSets bool
	IgnoreMirrorPods bool

	// UnneededTime is how long a ready node must be removable (--scale-down-unneeded-time).
	UnneededTime time.Duration
	// UnreadyEnabled lets unready nodes go, after UnreadyTime
	// (--scale-down-unready-enabled, --scale-down-unready-time).
	UnreadyEnabled bool
	UnreadyTime    time.Duration
	// CandidateTTL lets a node with no timer in Memory resume from its deletion
	// candidate taint, if that is no older than this (--node-deletion-candidate-ttl).
	CandidateTTL time.Duration

	// The cooldowns (--scale-down-delay-after-add, -after-delete, -after-failure).
	DelayAfterAdd     time.Duration
	DelayAfterDelete  time.Duration
	DelayAfterFailure time.Duration
	// CooldownScope says which nodes a cooldown holds (--scale-down-delay-type-local).
	CooldownScope CooldownScope
	// RecheckTimeout is how long a node is left alone after its removal failed
	// (--unremovable-node-recheck-timeout).
	RecheckTimeout time.Duration

	// SkipLocalStorage keeps nodes whose pods have local data (--skip-nodes-with-local-storage).
	SkipLocalStorage bool
	// SkipSystemPods keeps nodes with kube-system pods that have no budget and are younger than
	// SystemPodTimeout (--skip-nodes-with-system-pods, --blocking-system-pod-distruption-timeout).
	SkipSystemPods   bool
	SystemPodTimeout time.Duration
	// SkipCustomControllers keeps nodes with pods of controllers that are not built in
	// (--skip-nodes-with-custom-controller-pods).
	SkipCustomControllers bool
	// MinReplicaCount keeps nodes with pods of smaller ReplicaSets (--min-replica-count).
	MinReplicaCount int

	// The lower bounds of --cores-total, --memory-total and, by GPU type, --gpu-total.
	MinCores       int64
	MinMemoryBytes int64
	MinGPUs        map[string]int64

	// SetDeletionCosts plans pod deletion costs for a coming scale-in (--set-pod-deletion-cost).
	SetDeletionCosts bool
	// SurgeBeforeEviction has a Deployment's new pod ready before its only one is evicted (--surge-before-eviction).
	SurgeBeforeEviction bool

	Consolidation Consolidation
}

// Consolidation holds the settings for removing and replacing nodes whatever their utilization.
type Consolidation struct {
	// Enabled is --consolidate.
	Enabled bool
	// Budgets bound the nodes that are out of service at once, and none is no bound (--disruption-budget).
	Budgets []DisruptionBudget
	// MinSaving is the least share of the old nodes' cost that a move must save (--consolidation-min-saving).
	MinSaving float64
	// EvictionCost is what one eviction is taken to cost, in the prices' currency (--consolidation-eviction-cost).
	EvictionCost float64
	// DrainParallelism follows --max-drain-parallelism, since old nodes are paid for until their turn comes.
	DrainParallelism int
}

// CooldownScope says which nodes wait after a scale-up, a removal or a failure.
type CooldownScope string

// The scopes of a cooldown.
const (
	// CooldownGroup, unless --scale-down-delay-type-local is set to false, holds only
	// the group that acted. One busy group then cannot freeze the whole cluster.
	CooldownGroup CooldownScope = ""
	// CooldownCluster holds every node.
	CooldownCluster CooldownScope = "cluster"
)

// DefaultConfig returns Cluster Autoscaler's defaults, but for CooldownScope.
func DefaultConfig() Config {
	return Config{
		Enabled:                 true,
		UtilizationThreshold:    0.5,
		GPUUtilizationThreshold: 0.5,
		UnneededTime:            10 * time.Minute,
		UnreadyEnabled:          true,
		UnreadyTime:             20 * time.Minute,
		DelayAfterAdd:           10 * time.Minute,
		DelayAfterFailure:       3 * time.Minute,
		RecheckTimeout:          5 * time.Minute,
		SkipLocalStorage:        true,
		SkipSystemPods:          true,
		SystemPodTimeout:        time.Hour,
		Consolidation: Consolidation{
			Budgets: []DisruptionBudget{{text: "nodes=10%", nodes: 10, percent: true}}, MinSaving: 0.05, EvictionCost: 0.001, DrainParallelism: 1,
		},
		SkipCustomControllers: true,
	}
}
