package planner

import (
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/gang"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Config holds the settings of each phase of a plan.
type Config struct {
	Groups nodegroups.Config
	Demand demand.Config
	Grow   grow.Config
	Gangs  gang.Config
	Shrink shrink.Config
	// Scheduler is nil for the default profile (--scheduler-config-file).
	Scheduler *simulator.Profile
	// OutOfTime, if set, says when to stop and return what is planned so far.
	// It is the only way that a clock can enter a plan.
	OutOfTime func() bool
}

// DefaultConfig returns the settings that apply when no flag is given.
func DefaultConfig() Config {
	return Config{Groups: nodegroups.DefaultConfig(), Demand: demand.DefaultConfig(), Grow: grow.DefaultConfig(), Gangs: gang.DefaultConfig(), Shrink: shrink.DefaultConfig()}
}
