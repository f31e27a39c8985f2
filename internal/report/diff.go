package report

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func describeDiff(r *plan.DiffReport, exact bool) document {
	c := costs{r.Priced, r.Before.SettledHourly}
	answer, tone := diffAnswer(r, c)
	context := append([]string{words.Count(len(r.Workloads), "workload") + " changed"}, asOf(r.Time)...)
	unplaced := unplacedSection(r.Unplaced, exact)
	unplaced.Title = "Pods that the change leaves without a node"
	return document{
		Title: "Tandem cost of a change", Answer: answer, Tone: tone, Context: strings.Join(context, ", "),
		Sections: []section{
			diffCostSection(r, c), workloadChangesSection(r.Workloads, c), unplaced, findingsSection(r.Findings, exact), skippedSection(r.Skipped, exact),
		},
		Figures: func() figures { return figures{Summary: diffCosts(r, c)} },
	}
}

func diffAnswer(r *plan.DiffReport, c costs) (string, tone) {
	verb := func(before, after float64, write func(float64) string) string {
		word, by := "adds ", math.Abs(after-before)
		if after < before {
			word = "saves "
		}
		switch {
		case c.priced:
			return word + write(by)
		case before > 0:
			return word + "about " + costs{whole: before}.share(by)
		}
		return "needs its first nodes"
	}
	before, after := r.Before, r.After
	clauses, tone := []string{"this change costs nothing"}, toneGood
	switch peakMoves := after.PeakHourly != before.PeakHourly; {
	case after.SettledHourly != before.SettledHourly:
		clauses[0] = "this change " + verb(before.SettledHourly, after.SettledHourly, func(by float64) string { return monthly(by) + " (" + hourly(by) + ")" })
		if peakMoves {
			clauses = append(clauses, "at peak it "+verb(before.PeakHourly, after.PeakHourly, hourly))
		}
	case peakMoves:
		clauses[0] = "at peak this change " + verb(before.PeakHourly, after.PeakHourly, hourly) + ", and at today's load nothing"
	case len(r.Unplaced) > 0:
		clauses[0] = "this change adds no nodes"
	case sum(r.Workloads, requestsAdded) > 0:
		clauses[0] = "this change fits in room that is paid for anyway"
	}
	if after.SettledHourly > before.SettledHourly || after.PeakHourly > before.PeakHourly {
		tone = toneAction
	}
	if hasFinding(r.Findings, plan.NoNodeGroups) {
		clauses, tone = []string{"the base has no nodes or node groups to price the change with"}, toneWarn
	}
	wrong, tone := troubles(r.Unplaced, r.Findings, tone)
	return sentence(append(clauses, wrong...)...), tone
}

func requestsAdded(w plan.WorkloadChange) float64 {
	return w.After.RequestsHourly - w.Before.RequestsHourly
}

// signed writes a difference, and nothing for none.
func signed(by float64, write func(float64) string) string {
	switch {
	case by > 0:
		return "+" + write(by)
	case by < 0:
		return "-" + write(-by)
	}
	return ""
}

// fromTo writes "3 → 5", or one value if nothing changes.
func fromTo(before, after string) string {
	if before == after {
		return after
	}
	return before + " → " + after
}

func diffCostSection(r *plan.DiffReport, c costs) section {
	s := section{Title: "Cost", Whole: true, Columns: []column{textColumn("When"), number("Nodes"), number("Before"), number("After"), number("Change")}}
	add := func(when string, nodesBefore, nodesAfter int, before, after float64) {
		s.addRow(when, fromTo(words.Whole(nodesBefore), words.Whole(nodesAfter)), c.of(before), c.of(after), signed(after-before, c.of))
	}
	add("Settled, at today's load", r.Before.SettledNodes, r.After.SettledNodes, r.Before.SettledHourly, r.After.SettledHourly)
	add("At peak", r.Before.PeakNodes, r.After.PeakNodes, r.Before.PeakHourly, r.After.PeakHourly)
	s.notef("At peak, every autoscaler is at its maximum and every CronJob runs.")
	if len(r.NodeGroups) > 0 {
		s.notef("Settled nodes by group: %s.", some(each(r.NodeGroups, func(g plan.GroupChange) string {
			return g.Name + " " + fromTo(words.Whole(g.Before), words.Whole(g.After))
		})))
	}
	if !r.Priced {
		s.notef("Not every group has a price, so costs are shares of the settled cost before, by the nodes' size.")
	}
	return s
}

func workloadChangesSection(changes []plan.WorkloadChange, c costs) section {
	s := section{Title: "Workloads", Columns: []column{
		textColumn("Workload"), number("Replicas"), number("At peak"), number("CPU"), number("Memory"), number("Worth"), textColumn("Each pod"),
	}}
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b plan.WorkloadChange) int {
		return cmp.Compare(math.Abs(requestsAdded(b)), math.Abs(requestsAdded(a)))
	})
	for _, w := range changes {
		before, after := w.Before, w.After
		s.addRow(ownerName(w.Namespace, w.Kind, w.Name),
			fromTo(words.Whole(before.Replicas), words.Whole(after.Replicas)), fromTo(words.Whole(before.PeakReplicas), words.Whole(after.PeakReplicas)),
			fromTo(amount("cpu", before.CPU), amount("cpu", after.CPU)), fromTo(amount("memory", before.Memory), amount("memory", after.Memory)),
			signed(requestsAdded(w), c.of), fromTo(cmp.Or(before.PodRequests, after.PodRequests), cmp.Or(after.PodRequests, before.PodRequests)))
	}
	if len(changes) > 0 {
		s.notef("Worth prices the change in requests at the nodes' average rate. The bill moves by whole nodes.")
	}
	return s
}

func diffCosts(r *plan.DiffReport, c costs) *costFigure {
	f := &costFigure{Title: "Before and after", Legend: []key{{"running", "stays"}, {"leaving", "saved"}, {"pending", "added"}}, InOrder: true}
	add := func(name string, before, after float64) {
		f.Bars = append(f.Bars, costBar{
			Name: name, Label: fromTo(c.of(before), c.of(after)), Parts: []float64{min(before, after), max(0, before-after), max(0, after-before)},
		})
	}
	add("Settled", r.Before.SettledHourly, r.After.SettledHourly)
	add("At peak", r.Before.PeakHourly, r.After.PeakHourly)
	return f.scaled()
}
