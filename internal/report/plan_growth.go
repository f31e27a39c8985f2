package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func workloadsSection(workloads []plan.Workload) section {
	s := section{
		Title: "Workloads",
		Columns: []column{
			textColumn("Workload"), number("Replicas"), number("Metrics ask for"), number("Next step"), number("Room planned for"), textColumn("Why"),
		},
	}
	change := func(w plan.Workload) int32 { return max(heading(w)-w.CurrentReplicas, w.CurrentReplicas-heading(w)) }
	workloads = slices.Clone(workloads)
	slices.SortStableFunc(workloads, func(a, b plan.Workload) int { return cmp.Compare(change(b), change(a)) })
	for _, w := range workloads {
		s.Rows = append(s.Rows, row{
			Cells: []string{
				ownerName(w.Namespace, w.Kind, w.Name), words.Whole(w.CurrentReplicas), words.Whole(w.RecommendedReplicas),
				words.Whole(w.DesiredReplicas), words.Whole(w.PlannedReplicas), w.Why,
			},
			Aside: sizedByVPA(w),
		})
	}
	return s
}

func sizedByVPA(w plan.Workload) string {
	if w.SizedBy == "" {
		return ""
	}
	return fmt.Sprintf("VPA %s sizes new pods at %s", w.SizedBy, w.PodRequests)
}

func scaleUpsSection(p *plan.Plan) section {
	s := section{Title: "Nodes to add", Columns: []column{textColumn("Group"), number("Add"), number("Size"), number("Cost"), textColumn("For")}}
	pods := map[string]int{}
	for _, placement := range p.Placements {
		if placement.New {
			pods[placement.NodeGroup]++
		}
	}
	ups := slices.Clone(p.ScaleUps)
	slices.SortStableFunc(ups, func(a, b plan.ScaleUp) int { return cmp.Compare(b.Add, a.Add) })
	for _, up := range ups {
		r := row{Cells: []string{
			up.NodeGroup, "+" + words.Whole(up.Add), words.Whole(up.From) + " → " + words.Whole(up.From+up.Add),
			hourly(up.HourlyCost), purpose(up, pods[up.NodeGroup]),
		}}
		if up.ZoneNotGuaranteed {
			r.Aside = "the pods need one zone, and the cloud may pick another"
		}
		s.Rows = append(s.Rows, r)
	}
	if len(ups) > 0 {
		s.Notes = []string{costNote(p.Cost)}
	}
	return s.withoutCostUnless(p.Cost.Priced)
}

// withoutCostUnless drops the cost column where a node's size stands in for its price.
func (s section) withoutCostUnless(priced bool) section {
	at := slices.Index(s.Columns, number("Cost"))
	if priced || at < 0 {
		return s
	}
	s.Columns = slices.Delete(s.Columns, at, at+1)
	for i, r := range s.Rows {
		s.Rows[i].Cells = slices.Delete(r.Cells, at, at+1)
	}
	return s
}

func purpose(up plan.ScaleUp, pods int) string {
	var parts []string
	if pods > 0 {
		parts = append(parts, words.Count(pods, "pod"))
	}
	switch {
	case up.ForForecast == up.Add && pods > 0:
		parts[0] += words.Pick(pods, " that does", " that do") + " not exist yet"
	case up.ForForecast > 0:
		parts = append(parts, words.Count(up.ForForecast, "node")+words.Pick(up.ForForecast, " is", " are")+" for pods that do not exist yet")
	}
	if up.ForMinSize > 0 {
		parts = append(parts, words.Count(up.ForMinSize, "node")+" to reach the group's minimum size")
	}
	return strings.Join(parts, "; ")
}

func costNote(cost plan.Cost) string {
	if !cost.Priced {
		return "Not every group has a price, so the smallest total size was chosen."
	}
	note := fmt.Sprintf("Adds %s, about %s.", hourly(cost.AddedHourly), monthly(cost.AddedHourly))
	switch {
	case cost.LowerBoundHourly <= 0:
		return note
	case money(cost.LowerBoundHourly) == money(cost.AddedHourly):
		return note + " No set of nodes holds these pods for less."
	}
	return fmt.Sprintf("%s No set of nodes holds these pods for less than %s.", note, hourly(cost.LowerBoundHourly))
}

func arrivalsSection(p *plan.Plan) section {
	s := section{Title: "Nodes on their way", Columns: []column{textColumn("Group"), number("Nodes"), textColumn("Since"), textColumn("Deadline"), textColumn("Waiting for")}}
	for _, g := range p.NodeGroups {
		for _, alike := range groupBy(g.Arriving, func(a plan.Arrival) string { return a.WaitingFor }) {
			first := slices.MinFunc(alike, func(a, b plan.Arrival) int { return a.Deadline.Compare(b.Deadline) })
			s.addRow(g.Name, words.Whole(len(alike)), fromNow(first.Since, p.Time), fromNow(first.Deadline, p.Time), first.WaitingFor)
		}
	}
	return s
}

func placementsSection(placements []plan.Placement) section {
	s := section{Title: "Pods to place", Columns: []column{textColumn("Workload"), textColumn("Pods"), textColumn("Where")}}
	family := func(p plan.Placement) podFamily { return familyOf(p.Pod, p.Owner) }
	for _, kin := range largestFirst(groupBy(placements, family)) {
		origins := each(kin, func(p plan.Placement) plan.Origin { return p.Origin })
		s.addRow(family(kin[0]).name(kin[0].Pod, len(kin)), originCounts(origins), destinations(kin))
		s.Rows[len(s.Rows)-1].Aside = preemptions(kin)
	}
	return s
}

func originCounts(origins []plan.Origin) string {
	// Pods that exist come first.
	order := []plan.Origin{plan.OriginPending, plan.OriginEvicted, plan.OriginPreempted, plan.OriginResized, plan.OriginMissing, plan.OriginRequested, plan.OriginBuffer, plan.OriginForecast, plan.OriginScheduled, plan.OriginPredicted}
	alike := groupBy(origins, func(o plan.Origin) plan.Origin { return o })
	slices.SortStableFunc(alike, func(a, b []plan.Origin) int { return slices.Index(order, a[0]) - slices.Index(order, b[0]) })
	return strings.Join(each(alike, func(same []plan.Origin) string {
		if same[0] == plan.OriginMissing {
			return words.Whole(len(same)) + " to be created"
		}
		return words.Whole(len(same)) + " " + strings.ToLower(string(same[0]))
	}), ", ")
}

func destinations(placements []plan.Placement) string {
	var present, arriving int
	var newGroups, parts []string
	for _, p := range placements {
		switch {
		case p.New:
			newGroups = append(newGroups, p.NodeGroup)
		case p.Arriving:
			arriving++
		default:
			present++
		}
	}
	if present > 0 {
		parts = append(parts, words.Whole(present)+" on present nodes")
	}
	if arriving > 0 {
		parts = append(parts, words.Whole(arriving)+" on arriving nodes")
	}
	if len(newGroups) > 0 {
		parts = append(parts, words.Whole(len(newGroups))+" on new nodes of "+some(slices.Sorted(slices.Values(distinct(newGroups)))))
	}
	return strings.Join(parts, ", ")
}
