package controller

import (
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

// tallyRows bounds each list of a tally. Its totals are not bounded.
const tallyRows = 50

// reading is one loop of a shadow.
type reading struct {
	state *cluster.State
	plan  *plan.Plan
	// memory is what the plan left.
	memory planner.Memory
}

// tally compares a shadow's plans with what the acting autoscaler does. That one is
// seen only through the groups' targets and the nodes' taints, so it may be any program.
type tally struct {
	// replan answers what Tandem would do in another state.
	replan func(*cluster.State, planner.Memory) *plan.Plan

	// closed holds all but the open scale-up.
	closed plan.Tally
	last   reading

	open *scaleUp
	// unanswered counts, by group, nodes that Tandem goes on wanting after their scale-up was closed.
	unanswered map[string]int

	// leaving holds Tandem's view of each node that the acting autoscaler is draining, from before it began.
	leaving map[string]removalView
	// due holds when Tandem would have removed each node that is still there.
	due map[string]overdue
}

// observe takes the next reading, and returns the tally so far.
func (t *tally) observe(now reading) *plan.Tally {
	if t.last.state == nil {
		t.closed = plan.Tally{Since: now.plan.Time, ScaleUps: []plan.ComparedScaleUp{}, Disagreements: []plan.Disagreement{}}
		t.last = now
	}
	t.closed.Priced = now.plan.Cost.Priced
	t.compareOrders(now)
	t.compareRemovals(now)
	t.last = now

	current := t.closed
	if t.open != nil {
		addScaleUp(&current, t.open.compared(now.plan, true))
	}
	return &current
}

// prepend leaves the list as it is, since earlier tallies are still being served.
func prepend[T any](list []T, newest T) []T {
	return slices.Concat([]T{newest}, list[:min(len(list), tallyRows-1)])
}

func elapsed(from, to time.Time) time.Duration { return max(0, to.Sub(from)) }

func hourlyCostOf(p *plan.Plan, group string) float64 {
	if at := slices.IndexFunc(p.NodeGroups, func(g plan.NodeGroup) bool { return g.Name == group }); at >= 0 {
		return p.NodeGroups[at].HourlyCost
	}
	return 0
}
