package drain

import "time"

// Config says how nodes are emptied and deleted.
type Config struct {
	// MaxRemovals bounds the nodes being removed at once (--max-scale-down-parallelism).
	MaxRemovals int
	// MaxDrains bounds those of them that have pods to evict (--max-drain-parallelism).
	MaxDrains int
	// Cordon marks a node unschedulable along with the taint (--cordon-node-before-terminating).
	Cordon bool
	// DelayAfterTaint lets the scheduler see the taint before the node is read
	// again (--node-delete-delay-after-taint).
	DelayAfterTaint time.Duration

	// SurgeTimeout is how long a surging pod's successor has to become available (--surge-timeout).
	SurgeTimeout time.Duration
	// MaxEvictionTime is how long a refused eviction is retried (--max-pod-eviction-time).
	MaxEvictionTime time.Duration
	// MaxGraceSeconds caps a pod's grace period, and 0 is no cap (--max-graceful-termination-sec).
	MaxGraceSeconds int
	// Bands replace MaxGraceSeconds, and order the evictions (--drain-priority-config; see ParseBands).
	Bands []Band
	// EvictDaemonsOnEmpty and EvictDaemonsOnOccupied say when DaemonSet pods are evicted
	// (--daemonset-eviction-for-empty-nodes, --daemonset-eviction-for-occupied-nodes).
	EvictDaemonsOnEmpty    bool
	EvictDaemonsOnOccupied bool

	// DetachTimeout is how long evicted pods' volumes have to detach; 0 does not wait (--volume-detach-timeout).
	DetachTimeout time.Duration
	// DeletionDelayTimeout caps the hold of a delay-deletion annotation (--node-deletion-delay-timeout).
	DeletionDelayTimeout time.Duration
}

// DefaultConfig returns Cluster Autoscaler's defaults.
func DefaultConfig() Config {
	return Config{
		MaxRemovals:            10,
		MaxDrains:              1,
		Cordon:                 true,
		DelayAfterTaint:        5 * time.Second,
		SurgeTimeout:           5 * time.Minute,
		MaxEvictionTime:        2 * time.Minute,
		MaxGraceSeconds:        600,
		EvictDaemonsOnOccupied: true,
		DetachTimeout:          2 * time.Minute,
		DeletionDelayTimeout:   2 * time.Minute,
	}
}
