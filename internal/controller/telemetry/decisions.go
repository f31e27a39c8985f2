package telemetry

import (
	"slices"
	"sync"
	"time"

	"github.com/tandem/tandem/internal/plan"
)

const keptDecisions = 50

// Decisions keeps the latest decisions for the live page. It is safe for concurrent use, and nil keeps none.
type Decisions struct {
	mu     sync.Mutex
	latest []plan.Decision
}

// Add notes a decision. One that repeats takes the place of the earlier, so that it cannot push all others out.
func (d *Decisions) Add(decision plan.Decision) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	decision.Time = time.Now().UTC()
	others := slices.DeleteFunc(d.latest, func(earlier plan.Decision) bool {
		return earlier.Reason == decision.Reason && earlier.Message == decision.Message
	})
	d.latest = slices.Insert(others[:min(len(others), keptDecisions-1)], 0, decision)
}

func (d *Decisions) list() []plan.Decision {
	d.mu.Lock()
	defer d.mu.Unlock()
	return append([]plan.Decision{}, d.latest...)
}
