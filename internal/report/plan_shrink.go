package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func scaleDownsSection(p *plan.Plan) section {
	s := section{
		Title:   "Nodes to remove",
		Columns: []column{textColumn("Group"), number("Remove"), textColumn("When"), number("Cost"), number("Evictions"), textColumn("Nodes")},
	}
	type key struct {
		group string
		cause plan.ScaleDownCause
		due   bool
	}
	for _, downs := range largestFirst(groupBy(p.ScaleDowns, func(d plan.ScaleDown) key { return key{d.NodeGroup, d.Cause, d.After <= 0} })) {
		s.addRow(downs[0].NodeGroup, "-"+words.Whole(len(downs)), when(downs),
			"-"+hourly(sum(downs, func(d plan.ScaleDown) float64 { return d.HourlyCost })),
			words.Whole(sum(downs, func(d plan.ScaleDown) int { return len(d.Moves) })),
			string(downs[0].Cause)+": "+some(each(downs, func(d plan.ScaleDown) string { return d.Node })))
	}
	if len(p.ScaleDowns) > 0 && p.Cost.Priced {
		s.notef("Saves %s, about %s.", hourly(p.Cost.RemovedHourly), monthly(p.Cost.RemovedHourly))
	}
	if len(p.ScaleDowns) > 0 && p.Health.ScaleDownCooldown {
		s.notef("A cooldown holds removals back; the times allow for it.")
	}
	waiting := slices.DeleteFunc(slices.Clone(p.ScaleDowns), func(d plan.ScaleDown) bool { return d.WaitsFor == "" })
	if len(waiting) > 0 {
		s.notef("Not by the clock alone: %s.", some(each(waiting, func(d plan.ScaleDown) string { return d.Node + " waits for " + d.WaitsFor })))
	}
	if len(p.DeletionCosts) > 0 {
		nodes := groupBy(p.DeletionCosts, func(c plan.DeletionCost) string { return c.Node })
		s.notef("Deletion costs on %s steer the coming scale-in off %s.", words.Count(len(p.DeletionCosts), "pod"), words.Count(len(nodes), "node"))
	}
	return s.withoutCostUnless(p.Cost.Priced)
}

func when(downs []plan.ScaleDown) string {
	waits := each(downs, func(d plan.ScaleDown) plan.Duration { return d.After })
	first, last := slices.Min(waits), slices.Max(waits)
	switch {
	case last <= 0:
		return "now"
	case span(first) == span(last):
		return "in " + span(first)
	}
	return "in " + span(first) + " to " + span(last)
}

func keptNodesSection(p *plan.Plan, exact bool) section {
	s := section{Title: "Underused nodes that stay"}
	reasons := func(k plan.KeptNode) []plan.Reason { return k.Reasons }
	for _, nodes := range groupByReasons(p.KeptNodes, reasons, exact) {
		head := fmt.Sprintf("%s (%s)", some(each(nodes, func(k plan.KeptNode) string { return k.Node })), keptFacts(nodes, p.Cost.Priced))
		if !sameReasons(nodes, reasons) {
			head += "; for example the first"
		}
		s.Entries = append(s.Entries, entry{Badge: words.Count(len(nodes), "node"), Head: head, Details: blockerDetails(nodes[0].Reasons, exact)})
	}
	return s
}

func keptFacts(nodes []plan.KeptNode, priced bool) string {
	used := each(nodes, func(k plan.KeptNode) float64 { return k.Utilization })
	facts := percent(slices.Min(used))
	if most := percent(slices.Max(used)); most != facts {
		facts += " to " + most
	}
	facts += " used"
	if priced {
		facts += ", " + hourly(sum(nodes, func(k plan.KeptNode) float64 { return k.HourlyCost }))
	}
	return facts
}

// blockerDetails tells each kind of blocker once, so that thirty pods with one
// problem do not hide a different one.
func blockerDetails(reasons []plan.Reason, exact bool) []detail {
	var details []detail
	for _, alike := range groupBy(reasons, func(r plan.Reason) plan.Check { return r.Check }) {
		told := len(alike)
		if !exact && told > 2 {
			told = 1
		}
		for _, r := range alike[:told] {
			details = append(details, detail{Label: string(r.Check), Text: cmp.Or(r.Message, "blocks removal"), Remedy: r.Remedy})
		}
		if rest := len(alike) - told; rest > 0 {
			details[len(details)-1].Text += fmt.Sprintf(" (and %s more like it)", words.Whole(rest))
		}
	}
	return details
}
