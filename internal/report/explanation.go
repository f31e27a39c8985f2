package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
)

func describeExplanation(e *plan.Explanation) document {
	remedies := section{Title: "What would help, the smallest change first", Whole: true}
	for i, remedy := range e.Remedies {
		remedies.Entries = append(remedies.Entries, entry{Badge: fmt.Sprintf("%d.", i+1), Tone: toneAction, Head: remedy})
	}
	sections := []section{remedies, checksSection("Checks", e.Checks)}
	// A pod's own move is its answer.
	if !strings.HasPrefix(e.Subject, "pod/") {
		moves := movesSection(e.Moves)
		// A workload may have thousands.
		moves.Whole = strings.HasPrefix(e.Subject, "node/")
		sections = append(sections, moves)
	}
	failures := func(g plan.GroupVerdict) int {
		return len(slices.DeleteFunc(slices.Clone(g.Checks), func(c plan.CheckResult) bool { return c.Passed }))
	}
	groups := slices.SortedStableFunc(slices.Values(e.Groups), func(a, b plan.GroupVerdict) int { return failures(a) - failures(b) })
	sections = slices.Concat(sections, each(groups, verdictSection), each(groups, templateSection), []section{skippedSection(e.Skipped, false)})
	return document{Title: "Tandem explanation", Answer: e.Answer, Tone: toneAction, Context: e.Subject, Sections: sections}
}

func movesSection(moves []plan.Move) section {
	s := section{Title: "Where its pods would go", Columns: []column{textColumn("Pod"), textColumn("Node")}}
	for _, move := range moves {
		to := cmp.Or(move.Node, "nowhere")
		if move.Surge {
			to += ", ready there before it is evicted"
		}
		s.addRow(move.Pod, to)
	}
	return s
}

// checksSection puts the failures first, and the passes that have nothing to say on one line.
func checksSection(title string, checks []plan.CheckResult) section {
	var failed, passed []entry
	var silent []plan.Check
	for _, c := range checks {
		head := strings.TrimSuffix(string(c.Check)+": "+c.Message, ": ")
		switch {
		case !c.Passed:
			failed = append(failed, entry{Badge: "fail", Tone: toneBad, Head: head})
		case c.Message != "":
			passed = append(passed, entry{Badge: "pass", Tone: toneGood, Head: head})
		default:
			silent = append(silent, c.Check)
		}
	}
	if len(silent) > 0 {
		passed = append(passed, entry{Badge: "pass", Tone: toneGood, Head: list(silent)})
	}
	return section{Title: title, Whole: true, Entries: append(failed, passed...)}
}

func verdictSection(g plan.GroupVerdict) section {
	verdict := "does not fit"
	if g.Fits {
		verdict = "fits"
	}
	return checksSection("On a new node of "+groupInZone(g)+": "+verdict, g.Checks)
}

func templateSection(g plan.GroupVerdict) section {
	s := section{Title: "Template of " + groupInZone(g), Whole: true, Columns: []column{textColumn("Field"), textColumn("Value"), textColumn("From")}}
	for _, v := range g.Template {
		s.addRow(v.Field, v.Value, v.Origin)
	}
	return s
}

func groupInZone(g plan.GroupVerdict) string {
	if g.Zone == "" {
		return g.NodeGroup
	}
	return g.NodeGroup + " in zone " + g.Zone
}
