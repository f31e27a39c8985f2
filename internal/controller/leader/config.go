package leader

import "time"

// Config names the Lease and sets its timing.
type Config struct {
	// Enabled holds the Lease while acting (--leader-elect).
	Enabled bool
	// Name is the Lease's (--leader-elect-resource-name).
	Name string
	// Identity names this process as the holder. Empty means the hostname, with a
	// random suffix outside a pod.
	Identity string
	// LeaseDuration is how long others wait for a silent holder (--leader-elect-lease-duration).
	LeaseDuration time.Duration
	// RenewDeadline is how long the holder acts on one renewal (--leader-elect-renew-deadline).
	RenewDeadline time.Duration
	// RetryPeriod is the pause between attempts to take or renew (--leader-elect-retry-period).
	RetryPeriod time.Duration
}

// DefaultConfig returns Cluster Autoscaler's Lease, so that the two never act at once.
func DefaultConfig() Config {
	return Config{
		Enabled:       true,
		Name:          "cluster-autoscaler",
		LeaseDuration: 15 * time.Second,
		RenewDeadline: 10 * time.Second,
		RetryPeriod:   2 * time.Second,
	}
}
