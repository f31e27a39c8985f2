package transcripts

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tandem/tandem/internal/plan"
)

func clock(t time.Time) string { return t.Format(time.TimeOnly) }

// describe gives a plan's substance. It leaves out wording, and the names of nodes that do not exist.
func describe(p *plan.Plan) []string {
	lines := []string{"at " + clock(p.Time)}
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, w := range p.Workloads {
		add("workload %s: has %d, desired %d, planned %d", w.Name, w.CurrentReplicas, w.DesiredReplicas, w.PlannedReplicas)
	}
	for _, g := range p.NodeGroups {
		add("group %s: target %d, %d ready", g.Name, g.TargetSize, g.Nodes.Ready)
		lines = append(lines, counted(g.Arriving, func(a plan.Arrival) string {
			return fmt.Sprintf("arriving in %s since %s, due by %s", g.Name, clock(a.Since), clock(a.Deadline))
		})...)
		if g.Backoff != nil {
			add("backoff of %s until %s: %s", g.Name, clock(g.Backoff.Until), g.Backoff.Code)
		}
	}
	lines = append(lines, counted(p.Placements, func(placed plan.Placement) string {
		where := placed.Node
		switch {
		case placed.New:
			where = "new nodes of " + placed.NodeGroup
		case placed.Arriving:
			where = "arriving nodes of " + placed.NodeGroup
		}
		return fmt.Sprintf("%s of %s on %s", placed.Origin, placed.Owner, where)
	})...)
	lines = append(lines, counted(p.Unplaced, func(u plan.Unplaced) string {
		return fmt.Sprintf("%s of %s unplaced: %s", u.Origin, u.Owner, checks(u.Reasons))
	})...)
	for _, down := range p.ScaleDowns {
		add("remove %s after %s: %s, %d to evict", down.Node, down.After, down.Cause, len(down.Moves))
	}
	for _, kept := range p.KeptNodes {
		add("keep %s: %s", kept.Node, checks(kept.Reasons))
	}
	return lines
}

// counted gives each distinct description once, with its count.
func counted[T any](items []T, describe func(T) string) (lines []string) {
	counts := map[string]int{}
	for _, item := range items {
		counts[describe(item)]++
	}
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		lines = append(lines, fmt.Sprint(counts[text], " ", text))
	}
	return lines
}

func checks(reasons []plan.Reason) string {
	var names []string
	for _, reason := range reasons {
		names = append(names, string(reason.Check))
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), ", ")
}
