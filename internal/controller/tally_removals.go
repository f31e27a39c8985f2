package controller

import (
	"maps"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// removalPatience is how long after Tandem's timer the acting autoscaler's may run out, and still agree.
const removalPatience = 2 * time.Minute

// removalView is what a plan makes of removing a node.
type removalView struct {
	group  string
	hourly float64
	// agrees is set if the plan removes the node too, now or once its timer has run out.
	agrees bool
	why    string
}

// overdue is a node that Tandem would have removed.
type overdue struct {
	since    time.Time
	disputed bool
}

func (t *tally) compareRemovals(now reading) {
	leaving, changes := map[string]removalView{}, targetChanges(t.last.state, now.state)
	for _, group := range t.last.state.NodeGroups {
		for _, name := range group.Members {
			view, tainted := t.leaving[name]
			node, present := cluster.Find(now.state.Nodes, "", name)
			draining := present && cluster.HasTaint(node, drain.ToBeDeleted)
			// A node that vanishes untainted, with no fall in the target, was lost and not removed.
			if !draining && (present || !tainted && changes[group.ID] >= 0) {
				continue
			}
			if !tainted {
				view = viewOf(t.last, name, group.ID)
			}
			if draining {
				leaving[name] = view
			} else {
				t.removed(name, view, now.plan.Time)
			}
		}
	}
	// The cloud may stop listing a machine before its Node is deleted.
	for _, name := range slices.Sorted(maps.Keys(t.leaving)) {
		view := t.leaving[name]
		if group, _ := readGroup(t.last.state, view.group); !slices.Contains(group.Members, name) && group.ID != "" {
			t.removed(name, view, now.plan.Time)
		}
	}
	t.leaving = leaving
	t.compareKept(now)
}

// removesFrom says whether a node is leaving the group, which explains a fall in its target.
func (t *tally) removesFrom(group string, now reading) bool {
	was, _ := readGroup(t.last.state, group)
	return slices.ContainsFunc(was.Members, func(name string) bool {
		node, present := cluster.Find(now.state.Nodes, "", name)
		return !present || cluster.HasTaint(node, drain.ToBeDeleted)
	})
}

func viewOf(r reading, node, group string) removalView {
	view := removalView{group: group, hourly: hourlyCostOf(r.plan, group), why: "it is too full to be a candidate"}
	_, view.agrees = removalsOf(r.plan)[node]
	if at := slices.IndexFunc(r.plan.KeptNodes, func(kept plan.KeptNode) bool { return kept.Node == node }); at >= 0 {
		view.why = summarise(r.plan.KeptNodes[at].Reasons)
	}
	// Whoever began a drain before the shadow's first reading has had no opinion from it.
	if object, found := cluster.Find(r.state.Nodes, "", node); found && cluster.HasTaint(object, drain.ToBeDeleted) {
		view.why = ""
	}
	return view
}

func (t *tally) removed(node string, view removalView, at time.Time) {
	switch {
	case view.agrees:
		t.closed.RemovalsAgreed++
	case view.why != "":
		t.closed.Acting.RemovedAlone++
		t.disagree(node, view, plan.PartyActing, at)
	}
}

func (t *tally) disagree(node string, view removalView, by plan.Party, at time.Time) {
	t.closed.Disagreements = prepend(t.closed.Disagreements, plan.Disagreement{
		Time: at, Node: node, NodeGroup: view.group, HourlyCost: view.hourly, RemovedBy: by, Message: view.why,
	})
}

// compareKept charges the acting autoscaler for the nodes that Tandem would have removed by now.
func (t *tally) compareKept(now reading) {
	due, removals := map[string]overdue{}, removalsOf(now.plan)
	for _, name := range slices.Sorted(maps.Keys(removals)) {
		removal := removals[name]
		if removal.after > 0 {
			continue
		}
		node, seen := t.due[name]
		if seen {
			t.closed.Acting.KeptCost += removal.saves * elapsed(t.last.plan.Time, now.plan.Time).Hours()
		} else {
			node.since = now.plan.Time
		}
		if !node.disputed && elapsed(node.since, now.plan.Time) >= removalPatience {
			node.disputed = true
			t.closed.Tandem.RemovedAlone++
			t.disagree(name, removal.removalView, plan.PartyTandem, node.since)
		}
		due[name] = node
	}
	t.due = due
}

type plannedRemoval struct {
	removalView
	after plan.Duration
	// saves is the node's cost, less its share of the nodes that replace it.
	saves float64
}

func removalsOf(p *plan.Plan) map[string]plannedRemoval {
	removals := make(map[string]plannedRemoval, len(p.ScaleDowns))
	for _, down := range p.ScaleDowns {
		why := "it is " + string(down.Cause)
		if moves := len(down.Moves); moves > 0 {
			why += ", and other nodes have room for its " + words.Count(moves, "pod")
		}
		removals[down.Node] = plannedRemoval{removalView{group: down.NodeGroup, hourly: down.HourlyCost, why: why}, down.After, down.HourlyCost}
	}
	for _, r := range p.Replacements {
		for _, down := range r.Drains {
			view := removalView{group: down.NodeGroup, hourly: down.HourlyCost, why: r.Message}
			removals[down.Node] = plannedRemoval{view, r.After, r.SavingHourly / float64(len(r.Drains))}
		}
	}
	return removals
}
