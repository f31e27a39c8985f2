package hpa

import (
	"fmt"
	"time"
)

// Mode says what Tandem does with HorizontalPodAutoscalers. A pointer to one
// is a flag value.
type Mode string

// The modes. WorkloadAutoscalers are driven in each of them.
const (
	// ModeOff ignores native autoscalers and orders no nodes ahead of pods.
	ModeOff Mode = "off"
	// ModeForecast predicts what the stock controller will do.
	ModeForecast Mode = "forecast"
	// ModeDrive takes the stock controller's place.
	ModeDrive Mode = "drive"
)

// Drives reports whether Tandem writes the replicas of a's target.
func (m Mode) Drives(a *Autoscaler) bool { return m == ModeDrive || !a.Native() }

// Set implements flag.Value.
func (m *Mode) Set(text string) error {
	switch mode := Mode(text); mode {
	case ModeOff, ModeForecast, ModeDrive:
		*m = mode
		return nil
	}
	return fmt.Errorf("%q is not one of off, forecast and drive", text)
}

// String implements flag.Value.
func (m Mode) String() string { return string(m) }

// Type names the flag's value in help text.
func (Mode) Type() string { return "mode" }

// Config holds what the stock controller takes as flags.
type Config struct {
	// Mode is --hpa-mode.
	Mode Mode
	// SyncPeriod is --hpa-sync-period.
	SyncPeriod time.Duration
	// Tolerance is --hpa-tolerance.
	Tolerance float64
	// DownscaleStabilization is --hpa-downscale-stabilization.
	DownscaleStabilization time.Duration
	// CPUInitializationPeriod is --hpa-cpu-initialization-period.
	CPUInitializationPeriod time.Duration
	// InitialReadinessDelay is --hpa-initial-readiness-delay.
	InitialReadinessDelay time.Duration
	// MaxMetricAge is --hpa-max-metric-age: a driven autoscaler disregards
	// older samples. Zero accepts any age.
	MaxMetricAge time.Duration
}

// DefaultConfig has the stock controller's defaults.
func DefaultConfig() Config {
	return Config{
		Mode:                    ModeForecast,
		SyncPeriod:              15 * time.Second,
		Tolerance:               0.1,
		DownscaleStabilization:  5 * time.Minute,
		CPUInitializationPeriod: 5 * time.Minute,
		InitialReadinessDelay:   30 * time.Second,
		MaxMetricAge:            15 * time.Minute,
	}
}

// Period is how often a is evaluated, by Tandem or by the stock controller.
// It is at least a second.
func (c Config) Period(a *Autoscaler) time.Duration {
	if c.Mode.Drives(a) {
		// Decide reports an unusable annotation.
		if period, _ := a.annotatedPeriod(); period > 0 {
			return period
		}
	}
	return max(c.SyncPeriod, time.Second)
}
