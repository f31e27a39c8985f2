package routes

import "time"

// Config says what is served, and where.
type Config struct {
	// Address serves /metrics and /health-check; empty serves nothing (--address).
	Address string
	// Profiling adds /debug/pprof to Address (--profiling).
	Profiling bool
	// PlanAddress serves the latest plan at /plan. Empty is off, and an address
	// with no host listens on loopback (--plan-address).
	PlanAddress string

	// The health check fails after MaxInactivity with no loop (--max-inactivity),
	// MaxFailingTime with no successful one (--max-failing-time), or MaxStartupTime
	// with no first success (--max-startup-time).
	MaxInactivity  time.Duration
	MaxFailingTime time.Duration
	MaxStartupTime time.Duration
}

// DefaultConfig returns Cluster Autoscaler's defaults.
func DefaultConfig() Config {
	return Config{
		Address:        ":8085",
		MaxInactivity:  10 * time.Minute,
		MaxFailingTime: 15 * time.Minute,
		MaxStartupTime: 20 * time.Minute,
	}
}
