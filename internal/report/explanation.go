package report

import (
	"cmp"
	"fmt"

	"github.com/tandem/tandem/internal/plan"
)

func describeExplanation(e *plan.Explanation) document {
	remedies := section{Title: "What would help, the smallest change first", Whole: true}
	for i, remedy := range e.Remedies {
		remedies.Entries = append(remedies.Entries, entry{Badge: fmt.Sprintf("%d.", i+1), Tone: toneAction, Head: remedy})
	}
	moves := section{Title: "Where its pods would go", Whole: true, Columns: []column{words("Pod"), words("Node")}}
	for _, move := range e.Moves {
		moves.addRow(move.Pod, cmp.Or(move.Node, "nowhere"))
	}
	sections := []section{remedies, {Title: "Checks", Whole: true, Entries: each(e.Checks, checkEntry)}, moves}
	for _, g := range e.Groups {
		sections = append(sections, verdictSections(g)...)
	}
	return document{Title: "Tandem explanation", Answer: e.Answer, Tone: toneAction, Context: e.Subject, Sections: sections}
}

func checkEntry(c plan.CheckResult) entry {
	e := entry{Badge: "fail", Tone: toneBad, Head: string(c.Check)}
	if c.Passed {
		e.Badge, e.Tone = "pass", toneGood
	}
	if c.Message != "" {
		e.Head += ": " + c.Message
	}
	return e
}

func verdictSections(g plan.GroupVerdict) []section {
	name := g.NodeGroup
	if g.Zone != "" {
		name += " in zone " + g.Zone
	}
	verdict := "does not fit"
	if g.Fits {
		verdict = "fits"
	}
	template := section{Title: "Template of " + name, Whole: true, Columns: []column{words("Field"), words("Value"), words("From")}}
	for _, v := range g.Template {
		template.addRow(v.Field, v.Value, v.Origin)
	}
	return []section{{Title: "On a new node of " + name + ": " + verdict, Whole: true, Entries: each(g.Checks, checkEntry)}, template}
}
