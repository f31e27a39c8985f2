package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func describeCapacity(r *plan.CapacityReport, exact bool) document {
	answer, tone := capacityAnswer(r)
	now := r.NodesInNoGroup + sum(r.NodeGroups, func(g plan.GroupCapacity) int { return g.NodesNow })
	context := append([]string{words.Count(now, "node") + " now", words.Count(len(r.NodeGroups), "node group")}, asOf(r.Time)...)
	return document{
		Title: "Tandem capacity report", Answer: answer, Tone: tone, Context: strings.Join(context, ", "),
		Sections: []section{
			groupSizesSection(r),
			zonesSection(r),
			unplacedSection(r.Unplaced, exact),
			findingsSection(r.Findings, exact),
			resourcesSection(r.NodeGroups),
			peakWorkloadsSection(r.Workloads),
			skippedSection(r.Skipped, exact),
		},
		Figures: func() figures { return figures{Costs: capacityCosts(r), Fill: capacityFill(r)} },
	}
}

func capacityAnswer(r *plan.CapacityReport) (string, tone) {
	size := func(nodes string, cost float64) string {
		if r.Cost.Priced {
			return nodes + " (" + hourly(cost) + ")"
		}
		return nodes
	}
	peak := sum(r.NodeGroups, func(g plan.GroupCapacity) int { return g.NodesAtPeak })
	survive := sum(r.NodeGroups, func(g plan.GroupCapacity) int { return g.NodesToSurvive })
	subject, tone := "the peak", toneGood
	if r.Load > 0 {
		subject = decimal(r.Load, 2) + " times today's load"
	}
	needs, spared := subject+" needs "+size(words.Count(peak, "node"), r.Cost.AtPeakHourly), size(words.Whole(survive), r.Cost.ToSurviveHourly)
	clauses := []string{fmt.Sprintf("%s, and %s to survive losing %s", needs, spared, lossName(r.Survive))}
	switch falls := hasFinding(r.Findings, plan.CannotSurvive); {
	case len(r.NodeGroups) == 0:
		clauses[0], tone = fmt.Sprintf("no node groups are known, so %s is only tried on today's %s", subject, words.Count(r.NodesInNoGroup, "node")), toneWarn
		if falls {
			clauses = append(clauses, "they are too few to survive losing "+lossName(r.Survive))
		}
	case falls:
		clauses[0], tone = fmt.Sprintf("%s, and even with %s some pods do not survive losing %s", needs, spared, lossName(r.Survive)), toneBad
	case r.Survive == "spot" && r.WorstLoss == "":
		clauses[0] = needs + ", and none is a spot node"
	}
	if n := len(slices.DeleteFunc(slices.Clone(r.Findings), func(f plan.Finding) bool { return f.Code != plan.VolumeInLostZone })); n > 0 {
		clauses = append(clauses, words.Count(n, "workload")+words.Pick(n, " has", " have")+" volumes that are lost with their zone")
	}
	if short := len(slices.DeleteFunc(slices.Clone(r.NodeGroups), func(g plan.GroupCapacity) bool { return shortfall(g) <= 0 })); short > 0 {
		clauses, tone = append(clauses, "maxSize is too small in "+words.Count(short, "group")), toneBad
	}
	wrong, tone := troubles(r.Unplaced, r.Findings, tone)
	return sentence(append(clauses, wrong...)...), tone
}

func lossName(survive string) string {
	switch survive {
	case "", "node", "1":
		return "a node"
	case "zone":
		return "a zone"
	case "spot":
		return "every spot node"
	}
	return survive + " nodes"
}

func shortfall(g plan.GroupCapacity) int { return max(g.NodesAtPeak, g.NodesToSurvive) - g.MaxSize }

func groupSizesSection(r *plan.CapacityReport) section {
	s := section{Title: "Nodes needed", Columns: []column{
		textColumn("Group"), number("Now"), number("At peak"), number("To survive"), number("Max"), number("Cost"), textColumn("Binds first"),
	}}
	groups := slices.Clone(r.NodeGroups)
	slices.SortStableFunc(groups, func(a, b plan.GroupCapacity) int {
		return cmp.Or(cmp.Compare(max(shortfall(b), 0), max(shortfall(a), 0)), cmp.Compare(b.NodesToSurvive, a.NodesToSurvive))
	})
	for _, g := range groups {
		line := row{Cells: []string{
			g.Name, words.Whole(g.NodesNow), words.Whole(g.NodesAtPeak), words.Whole(g.NodesToSurvive), words.Whole(g.MaxSize),
			hourly(g.HourlyCost * float64(g.NodesToSurvive)), resourceName(g.BindsFirst),
		}}
		if short := shortfall(g); short > 0 {
			line.Aside = "maxSize is " + words.Count(short, "node") + " too small"
		}
		s.Rows = append(s.Rows, line)
	}
	if r.WorstLoss != "" && len(groups) > 0 {
		s.notef("Worst loss: %s.", r.WorstLoss)
	}
	if c := r.Cost; c.Priced && len(groups) > 0 {
		s.notef("Costs %s now, %s at peak and %s with the spare nodes (about %s).",
			hourly(c.NowHourly), hourly(c.AtPeakHourly), hourly(c.ToSurviveHourly), monthly(c.ToSurviveHourly))
	}
	return s.withoutCostUnless(r.Cost.Priced)
}

// zonesSection has nothing to add for a cluster in one zone.
func zonesSection(r *plan.CapacityReport) section {
	s := section{Title: "Nodes by zone", Columns: []column{textColumn("Zone"), number("Now"), number("At peak"), number("To survive")}}
	if len(r.Zones) < 2 {
		return s
	}
	for _, z := range r.Zones {
		s.addRow(cmp.Or(z.Name, "no zone named"), words.Whole(z.NodesNow), words.Whole(z.NodesAtPeak), words.Whole(z.NodesToSurvive))
	}
	if r.NodesInNoGroup > 0 {
		s.notef("These include the %s in no group.", words.Count(r.NodesInNoGroup, "node"))
	}
	return s
}

func resourcesSection(groups []plan.GroupCapacity) section {
	s := section{Title: "Room at peak", Columns: []column{
		textColumn("Group"), textColumn("Resource"), number("Per node"), number("Usable"), number("Requested"), number("Stranded"), number("Largest pod"),
	}}
	for _, g := range groups {
		for _, r := range g.Resources {
			if g.NodesAtPeak == 0 || r.Usable <= 0 {
				continue
			}
			of := func(value int64) string { return amount(r.Resource, value) }
			s.addRow(g.Name, resourceName(r.Resource), of(r.UsablePerNode), of(r.Usable),
				fmt.Sprintf("%s (%s)", of(r.Requested), percent(float64(r.Requested)/float64(r.Usable))), of(r.Stranded), of(r.LargestPod))
		}
	}
	if len(s.Rows) > 0 {
		s.notef("Usable is what DaemonSets leave. Stranded is free where none of the group's pods fits. Largest pod is what still fits.")
	}
	return s
}

func peakWorkloadsSection(workloads []plan.Workload) section {
	s := section{Title: "Autoscaled workloads", Columns: []column{textColumn("Workload"), number("Now"), number("At peak"), textColumn("Each pod")}}
	workloads = slices.Clone(workloads)
	slices.SortStableFunc(workloads, func(a, b plan.Workload) int { return cmp.Compare(b.PlannedReplicas, a.PlannedReplicas) })
	for _, w := range workloads {
		size := w.PodRequests
		if w.SizedBy != "" {
			size += ", sized by VPA " + w.SizedBy
		}
		s.addRow(ownerName(w.Namespace, w.Kind, w.Name), words.Whole(w.CurrentReplicas), words.Whole(w.PlannedReplicas), size)
	}
	return s
}
