package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// costs writes amounts as money, or where sizes stand in for prices, as shares of a whole.
type costs struct {
	priced bool
	whole  float64
}

func (c costs) of(amount float64) string {
	if c.priced {
		return hourly(amount)
	}
	return c.share(amount)
}

func (c costs) share(amount float64) string {
	switch share := amount / c.whole; {
	case c.whole <= 0:
		return "-"
	case share > 0 && share < 0.001:
		return "<0.1%"
	case share < 0.1:
		return decimal(100*share, 1) + "%"
	default:
		return percent(share)
	}
}

// columns heads what cells returns.
func (c costs) columns() []column {
	if c.priced {
		return []column{number("An hour"), number("A month"), number("Share")}
	}
	return []column{number("Share")}
}

func (c costs) cells(amount float64) []string {
	if c.priced {
		return []string{money(amount), wholeMoney(amount * HoursInMonth), c.share(amount)}
	}
	return []string{c.share(amount)}
}

func describeSavings(r *plan.SavingsReport, exact bool) document {
	c := costs{r.Priced, r.Current.Hourly}
	answer, tone := savingsAnswer(r, c)
	context := append([]string{words.Count(r.Current.Nodes, "node") + " now", words.Count(len(r.NodeGroups), "node group")}, asOf(r.Time)...)
	return document{
		Title: "Tandem savings", Answer: answer, Tone: tone, Context: strings.Join(context, ", "),
		Sections: []section{
			stagesSection(r, c),
			groupSavingsSection(r),
			blockersSection(r.Blockers, c),
			namespacesSection(r, c),
			unplacedSection(r.Unplaced, exact),
			findingsSection(r.Findings, exact),
			skippedSection(r.Skipped, exact),
		},
		Figures: func() figures { return figures{Summary: savingsCosts(r, c)} },
	}
}

func savingsAnswer(r *plan.SavingsReport, c costs) (string, tone) {
	outcome := func(stage plan.ClusterCost) string {
		saved, nodes := r.Current.Hourly-stage.Hourly, words.Count(stage.Nodes, "node")
		switch {
		case saved > 0 && c.priced:
			return fmt.Sprintf("%s (%s), leaving %s", monthly(saved), c.share(saved), nodes)
		case saved > 0:
			return fmt.Sprintf("about %s of the cost, leaving %s", c.share(saved), nodes)
		}
		return "nothing"
	}
	clauses, tone := []string{"Tandem would save " + outcome(r.Settled)}, toneAction
	switch added := r.Settled.Hourly - r.Current.Hourly; {
	case len(r.NodeGroups) == 0:
		clauses, tone = []string{"the input has no nodes or node groups to price"}, toneWarn
	case added > 0 && r.Current.Hourly > 0:
		clauses[0] = fmt.Sprintf("pods that need a node raise the cost by %s, to %s", c.of(added), words.Count(r.Settled.Nodes, "node"))
	case added > 0:
		clauses[0] = "the pods need " + words.Count(r.Settled.Nodes, "node") + ", and none runs yet"
	case r.Consolidated.Hourly >= r.Current.Hourly:
		clauses, tone = []string{"no node can be removed, or replaced by a cheaper one"}, toneGood
	}
	switch {
	case r.Consolidated.Hourly >= r.Settled.Hourly:
	case r.Consolidated.Hourly < r.Current.Hourly:
		clauses = append(clauses, "with --consolidate it saves "+outcome(r.Consolidated))
	default:
		clauses = append(clauses, "--consolidate takes "+c.of(r.Settled.Hourly-r.Consolidated.Hourly)+" off that")
	}
	wrong, tone := troubles(r.Unplaced, r.Findings, tone)
	return sentence(append(clauses, wrong...)...), tone
}

func stagesSection(r *plan.SavingsReport, c costs) section {
	s := section{Title: "Cost", Whole: true, Columns: slices.Concat([]column{textColumn("Stage"), number("Nodes")}, c.columns(), []column{textColumn("What it is")})}
	if len(r.NodeGroups) == 0 {
		return s
	}
	add := func(stage, nodes string, cost float64, meaning string) {
		s.addRow(slices.Concat([]string{stage, nodes}, c.cells(cost), []string{meaning})...)
	}
	add("Today", words.Whole(r.Current.Nodes), r.Current.Hourly, "the nodes that run now")
	add("Settled", words.Whole(r.Settled.Nodes), r.Settled.Hourly, "once Tandem, under these flags, has nothing more to do")
	add("Consolidated", words.Whole(r.Consolidated.Nodes), r.Consolidated.Hourly, "the same with --consolidate")
	add("Lower bound", "", r.LowerBoundHourly, "no set of these groups' nodes holds the pods for less")
	if !r.Priced {
		s.notef("Not every group has a price, so these are shares, and a group without one is costed by its nodes' size. For amounts, give every price in --price-file.")
	}
	if outside := r.Current.Nodes - sum(r.NodeGroups, func(g plan.GroupSavings) int { return g.Current }); outside > 0 {
		s.notef("%s in no group, and not in the costs.", words.Count(outside, "node")+words.Pick(outside, " is", " are"))
	}
	return s
}

func groupSavingsSection(r *plan.SavingsReport) section {
	s := section{Title: "Nodes by group", Columns: []column{textColumn("Group"), number("Today"), number("Settled"), number("Consolidated")}}
	if r.Priced {
		s.Columns = append(s.Columns, number("Each node"))
	}
	groups := slices.Clone(r.NodeGroups)
	weight := func(g plan.GroupSavings) float64 {
		return g.HourlyCost * float64(max(g.Current, g.Settled, g.Consolidated))
	}
	slices.SortStableFunc(groups, func(a, b plan.GroupSavings) int { return cmp.Compare(weight(b), weight(a)) })
	for _, g := range groups {
		if g.Current+g.Settled+g.Consolidated > 0 {
			s.addRow([]string{g.Name, words.Whole(g.Current), words.Whole(g.Settled), words.Whole(g.Consolidated), hourly(g.HourlyCost)}[:len(s.Columns)]...)
		}
	}
	spot := slices.DeleteFunc(groups, func(g plan.GroupSavings) bool { return !g.Spot })
	now, then := sum(spot, func(g plan.GroupSavings) int { return g.Current }), sum(spot, func(g plan.GroupSavings) int { return g.Consolidated })
	if then > now {
		s.notef("Spot nodes go from %s to %s, and the cloud may take those back; --max-spot-share bounds them.", words.Whole(now), words.Whole(then))
	}
	return s
}

func blockersSection(blockers []plan.Blocker, c costs) section {
	s := section{Title: "Where the rest goes, once consolidated"}
	for _, b := range blockers {
		badge := c.share(b.Hourly)
		if c.priced {
			badge = monthly(b.Hourly)
		}
		s.Entries = append(s.Entries, entry{
			Badge: badge, Tone: toneWarn, Head: fmt.Sprintf("%s: %s, on %s", b.Check, b.Object, words.Count(b.Nodes, "node")),
			Details: []detail{{Text: b.Message, Remedy: b.Remedy}},
		})
	}
	return s
}

func namespacesSection(r *plan.SavingsReport, c costs) section {
	s := section{Title: "Today's cost by namespace", Columns: append([]column{textColumn("Namespace"), number("Pods"), number("CPU"), number("Memory")}, c.columns()...)}
	for _, n := range r.Namespaces {
		s.addRow(append([]string{n.Name, words.Whole(n.Pods), amount("cpu", n.CPU), amount("memory", n.Memory)}, c.cells(n.Hourly)...)...)
	}
	if r.IdleHourly > 0 {
		s.notef("Namespaces pay for what they request. The other %s is room that no pod requests.", c.of(r.IdleHourly))
	}
	return s
}

func savingsCosts(r *plan.SavingsReport, c costs) *costFigure {
	f := &costFigure{Title: "Today, and what it could be", Legend: []key{{"running", "the lower bound"}, {"pending", "above it"}}, InOrder: true}
	for i, cost := range []float64{r.Current.Hourly, r.Settled.Hourly, r.Consolidated.Hourly} {
		needed := min(cost, r.LowerBoundHourly)
		f.Bars = append(f.Bars, costBar{Name: []string{"Today", "Settled", "Consolidated"}[i], Label: c.of(cost), Parts: []float64{needed, cost - needed}})
	}
	return f.scaled()
}
