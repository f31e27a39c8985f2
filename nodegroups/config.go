package nodegroups

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Config holds the settings that shape an Assessment. A group's
// cloudprovider.Options override some of them.
type Config struct {
	// MaxNodeProvisionTime is how long an ordered node has to register (--max-node-provision-time).
	MaxNodeProvisionTime time.Duration
	// MaxNodeStartupTime is how long a registered node has to become usable (--max-node-startup-time).
	MaxNodeStartupTime time.Duration
	// DefaultBootTime serves until a group's is declared or measured (--default-boot-time).
	DefaultBootTime time.Duration

	// StartupTaints are keys that mean "still booting" (--startup-taint, --ignore-taint).
	StartupTaints []string
	// StartupTaintPrefixes are the same, by prefix (--startup-taint-prefix).
	StartupTaintPrefixes []string
	// StatusTaints are keys that a new node will not carry (--status-taint).
	StatusTaints []string
	// ScaleFromUnschedulable uncordons a cordoned declaration (--scale-from-unschedulable).
	ScaleFromUnschedulable bool
	// TemplateExpiry is how long what was learned outlives a group's last node (--node-info-cache-expire-time).
	TemplateExpiry time.Duration

	// ScaleUpFromZero allows scaling while no node is ready (--scale-up-from-zero).
	ScaleUpFromZero bool
	// MaxUnreadyPercent and OKUnreadyCount must both be exceeded to close the
	// health gate (--max-total-unready-percentage, --ok-total-unready-count).
	MaxUnreadyPercent float64
	OKUnreadyCount    int

	// InitialBackoff doubles with each failure up to MaxBackoff
	// (--initial-node-group-backoff-duration, --max-node-group-backoff-duration).
	InitialBackoff time.Duration
	MaxBackoff     time.Duration
	// BackoffReset is how long failures are remembered (--node-group-backoff-reset-timeout).
	BackoffReset time.Duration

	// ForceDeleteUnregistered and ForceDeleteFailed let repairs go below a group's
	// minimum (--force-delete-unregistered-nodes, --force-delete-failed-nodes).
	ForceDeleteUnregistered bool
	ForceDeleteFailed       bool
}

// DefaultConfig returns Cluster Autoscaler's defaults.
func DefaultConfig() Config {
	return Config{
		MaxNodeProvisionTime: 15 * time.Minute,
		MaxNodeStartupTime:   15 * time.Minute,
		DefaultBootTime:      2 * time.Minute,
		TemplateExpiry:       87600 * time.Hour,
		ScaleUpFromZero:      true,
		MaxUnreadyPercent:    45,
		OKUnreadyCount:       3,
		InitialBackoff:       5 * time.Minute,
		MaxBackoff:           30 * time.Minute,
		BackoffReset:         3 * time.Hour,
	}
}

// IsReady reports whether a node has neither a fault, such as disk pressure, nor a startup taint.
func (c Config) IsReady(node *corev1.Node) bool { return c.taints().Read(node).Ready() }

func (c Config) taints() taintRules {
	return taintRules{Startup: c.StartupTaints, StartupPrefixes: c.StartupTaintPrefixes, Status: c.StatusTaints}
}
