package demand

import (
	"time"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/predict"
)

// Config says which pods count as demand.
type Config struct {
	// HPA has --hpa-mode and the other settings of the autoscalers.
	HPA hpa.Config
	// ExpendableCutoff is --expendable-pods-priority-cutoff: pods of a lower
	// priority neither trigger growth nor hold room.
	ExpendableCutoff int
	// NewPodScaleUpDelay is --new-pod-scale-up-delay: younger pods do not count.
	NewPodScaleUpDelay time.Duration
	// BypassedSchedulers is --bypassed-scheduler-names: their pods count before
	// they have a verdict, as the default scheduler's always do.
	BypassedSchedulers []string
	// Profiles are the scheduler names of --scheduler-config-file, which are simulated as the default scheduler is.
	Profiles []string
	// AllowedSchedulers is --allowed-scheduler-names: if there are any, only
	// their pods trigger growth. Other schedulers' running pods still hold room.
	AllowedSchedulers []string
	// MaxFuturePods is --max-future-pods: how many pods that do not exist yet one
	// plan considers. Beyond it, namespaces and their workloads get equal shares.
	MaxFuturePods int
	Buffers       BufferConfig
	// Predict has --predict and its settings.
	Predict predict.Config
	// TrustMetrics takes a rise to last without waiting to see, as a what-if means it.
	TrustMetrics bool
}

// DefaultConfig has Cluster Autoscaler's defaults.
func DefaultConfig() Config {
	return Config{HPA: hpa.DefaultConfig(), Predict: predict.DefaultConfig(), ExpendableCutoff: -10, MaxFuturePods: 50_000}
}
