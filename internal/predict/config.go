// Package predict learns each autoscaled workload's load by the minute, and says how many
// more replicas it will need within a node's boot. It does no I/O and reads no clock.
//
// A prediction is the load now, plus how far the load rose from this time of day on
// earlier days, and from each of the last minutes. Each such rise is a scenario, and room is
// planned for a quantile of them.
package predict

import (
	"cmp"
	"time"
)

// Mode is --predict.
type Mode string

// The modes.
const (
	Off Mode = "off"
	// Report learns and scores.
	Report Mode = "report"
	// On also plans room.
	On Mode = "on"
)

// Config says how load is predicted.
type Config struct {
	Mode Mode
	// Quantile is --predict-quantile: the share of scenarios that there is room for.
	Quantile float64
	// Location is --predict-timezone, whose clocks the load follows. Nil means UTC.
	Location *time.Location
	// Headroom is a fixed share of spare replicas, which a replay compares predictions with.
	Headroom float64
}

// DefaultConfig predicts nothing.
func DefaultConfig() Config { return Config{Mode: Off, Quantile: 0.5} }

// Learns reports whether load is recorded.
func (c Config) Learns() bool { return c.Mode == Report || c.Mode == On }

func (c Config) location() *time.Location { return cmp.Or(c.Location, time.UTC) }

// worth is how many minutes of idle room a minute of waiting is worth: ten at the median.
func (c Config) worth() float64 { return 10 * c.Quantile / (1 - c.Quantile) }
