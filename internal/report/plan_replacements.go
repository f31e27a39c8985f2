package report

import (
	"cmp"
	"fmt"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// replacementsInFull is how many replacements have their reasons told, unless the report is exact.
const replacementsInFull = 5

func replacementsSection(p *plan.Plan, exact bool) section {
	s := section{
		Title:   "Nodes to replace",
		Columns: []column{textColumn("Remove"), textColumn("Add"), textColumn("When"), number("Cost"), number("Evictions")},
	}
	for i, r := range p.Replacements {
		add := some(each(r.Add, func(a plan.Addition) string { return words.Whole(a.Add) + " of " + a.NodeGroup }))
		timing := when([]plan.ScaleDown{{After: r.After}})
		if r.Operation != "" {
			add = "ordered"
		}
		if r.WaitsFor != "" {
			timing = "waits for " + r.WaitsFor
		}
		s.addRow(some(r.Remove), cmp.Or(add, "nothing"), timing, costChange(r.SavingHourly), words.Whole(r.Evictions))
		if exact || i < replacementsInFull {
			s.notef("%s: %s.", some(r.Remove), r.Message)
		}
	}
	if saving := replacementSaving(p); saving > 0 && p.Cost.Priced {
		s.notef("Saves %s, about %s.", hourly(saving), monthly(saving))
	}
	return s.withoutCostUnless(p.Cost.Priced)
}

func costChange(saving float64) string {
	if saving < 0 {
		return "+" + hourly(-saving)
	}
	return "-" + hourly(saving)
}

func replacementSaving(p *plan.Plan) float64 {
	return sum(p.Replacements, func(r plan.Replacement) float64 { return r.SavingHourly })
}

func replacementClause(p *plan.Plan) string {
	if len(p.Replacements) == 0 {
		return ""
	}
	clause := "consolidate " + words.Count(sum(p.Replacements, func(r plan.Replacement) int { return len(r.Remove) }), "node")
	if added := sum(p.Replacements, func(r plan.Replacement) int { return len(r.NewNodes) }); added > 0 {
		clause += " with " + words.Count(added, "new one")
	}
	if p.Cost.Priced {
		clause += fmt.Sprintf(" (%s)", costChange(replacementSaving(p)))
	}
	return clause
}
