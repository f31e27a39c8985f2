package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// describeLive is the plan's report, with what is going on put first.
func describeLive(r *plan.LiveReport, exact bool) document {
	doc, now := describePlan(r.Plan, exact), r.Plan.Time
	doc.Title = "Tandem, live"
	first := []section{operationsSection(r.Operations, now), decisionsSection(r.Decisions)}
	if t := r.Shadow; t != nil {
		doc.Title, doc.Context = "Tandem, as a shadow", doc.Context+". Tandem would now: "+doc.Answer
		doc.Answer, doc.Tone = tallyAnswer(t)
		first = append([]section{tallySection(t, now), comparedScaleUpsSection(t), disagreementsSection(t)}, first...)
	}
	doc.Sections = slices.Concat(first, doc.Sections)
	return doc
}

func clockTime(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05") }

func operationsSection(operations []plan.Operation, now time.Time) section {
	s := section{Title: "Open operations", Columns: []column{
		textColumn("Operation"), textColumn("For"), textColumn("Phase"), textColumn("Group"), textColumn("Began"), textColumn("Deadline"), textColumn("Nodes"),
	}}
	relative := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return fromNow(t, now)
	}
	for _, o := range operations {
		var nodes []string
		if len(o.Nodes) > 0 {
			nodes = append(nodes, some(o.Nodes))
		}
		if o.Awaited > 0 {
			nodes = append(nodes, words.Whole(o.Awaited)+" yet to register")
		}
		began := "now"
		if now.Sub(o.Began) >= time.Second {
			began = relative(o.Began)
		}
		s.Rows = append(s.Rows, row{Cells: []string{o.ID, o.Purpose, o.Phase, o.NodeGroup, began, relative(o.Deadline), strings.Join(nodes, "; ")}, Aside: o.Message})
	}
	return s
}

func decisionsSection(decisions []plan.Decision) section {
	s := section{Title: "Last decisions"}
	for _, d := range decisions {
		e := entry{Badge: clockTime(d.Time), Tone: toneAction, Head: d.Message}
		if d.Warning {
			e.Tone = toneWarn
		}
		s.Entries = append(s.Entries, e)
	}
	return s
}

func tallyAnswer(t *plan.Tally) (string, tone) {
	var clauses []string
	switch gap := t.Acting.Hourly - t.Tandem.Hourly; {
	case len(t.ScaleUps) == 0:
		clauses = append(clauses, "no nodes have been needed yet")
	case !t.Priced:
		clauses = append(clauses, fmt.Sprintf("Tandem would have ordered %s where the acting autoscaler ordered %s", words.Count(t.Tandem.Nodes, "node"), words.Whole(t.Acting.Nodes)))
	case gap > 0:
		clauses = append(clauses, "Tandem's orders would have cost "+hourly(gap)+" less than the acting autoscaler's")
	case gap < 0:
		clauses = append(clauses, "Tandem's orders would have cost "+hourly(-gap)+" more than the acting autoscaler's")
	default:
		clauses = append(clauses, "Tandem's orders would have cost the same as the acting autoscaler's")
	}
	if disputed := t.Tandem.RemovedAlone + t.Acting.RemovedAlone; disputed > 0 {
		clauses = append(clauses, "they disagree on "+words.Count(disputed, "removal"))
	}
	return sentence(clauses...), toneAction
}

func tallySection(t *plan.Tally, now time.Time) section {
	s := section{Title: "Beside the acting autoscaler", Whole: true, Columns: []column{textColumn("Measure"), number("Tandem"), number("Acting autoscaler")}}
	add := func(measure string, value func(plan.Totals) string) {
		s.addRow(measure, value(t.Tandem), value(t.Acting))
	}
	add("Nodes ordered", func(p plan.Totals) string { return words.Whole(p.Nodes) })
	if t.Priced {
		add("What they cost", func(p plan.Totals) string { return hourly(p.Hourly) })
	}
	add("Times it ordered first", func(p plan.Totals) string {
		if p.Earlier == 0 {
			return "0"
		}
		return fmt.Sprintf("%s, by %s on average", words.Whole(p.Earlier), span(p.Lead/plan.Duration(p.Earlier)))
	})
	add("Times only it ordered", func(p plan.Totals) string { return words.Whole(p.Alone) })
	add("Nodes that only it would remove", func(p plan.Totals) string { return words.Whole(p.RemovedAlone) })
	s.notef("Counted for the last %s. Both agreed on %s.", span(max(0, now.Sub(t.Since))), words.Count(t.RemovalsAgreed, "removal"))
	if t.Priced && t.Acting.KeptCost > 0 {
		s.notef("Nodes have cost %s after Tandem would have removed them.", money(t.Acting.KeptCost))
	}
	return s
}

func comparedScaleUpsSection(t *plan.Tally) section {
	s := section{Title: "Scale-ups compared", Columns: []column{textColumn("When"), textColumn("Tandem"), textColumn("Acting autoscaler"), textColumn("First")}}
	orders := func(all []plan.GroupOrder) string {
		if len(all) == 0 {
			return "nothing"
		}
		var parts []string
		cost := 0.0
		for _, order := range all {
			parts, cost = append(parts, words.Whole(order.Add)+" of "+order.NodeGroup), cost+order.HourlyCost
		}
		if t.Priced {
			return some(parts) + ", " + hourly(cost)
		}
		return some(parts)
	}
	for _, c := range t.ScaleUps {
		first := map[plan.Party]string{plan.PartyTandem: "Tandem", plan.PartyActing: "the acting autoscaler", plan.PartyBoth: "both within one loop"}[c.First]
		if c.Lead > 0 {
			first += ", by " + span(c.Lead)
		}
		if c.Open {
			first += " (still open)"
		}
		s.addRow(clockTime(c.Time), orders(c.Tandem), orders(c.Acting), first)
	}
	return s
}

func disagreementsSection(t *plan.Tally) section {
	s := section{Title: "Removals on which they disagree"}
	for _, d := range t.Disagreements {
		node := d.Node + " of " + d.NodeGroup
		if t.Priced {
			node += " (" + hourly(d.HourlyCost) + ")"
		}
		head := "Tandem would remove " + node + ", which the acting autoscaler keeps"
		if d.RemovedBy == plan.PartyActing {
			head = "The acting autoscaler removed " + node + ", which Tandem would keep"
		}
		s.Entries = append(s.Entries, entry{Badge: clockTime(d.Time), Tone: toneWarn, Head: head, Details: []detail{{Label: "Tandem's reason", Text: d.Message}}})
	}
	return s
}
