package report

import (
	"fmt"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

func describePlan(p *plan.Plan, exact bool) document {
	answer, tone := planAnswer(p)
	return document{
		Title: "Tandem plan", Answer: answer, Tone: tone, Context: planContext(p),
		Sections: []section{
			healthSection(p),
			workloadsSection(p.Workloads),
			predictionsSection(p.Predictions),
			buffersSection(p.Buffers),
			scaleUpsSection(p),
			arrivalsSection(p),
			gangsSection(p),
			placementsSection(p.Placements),
			scaleDownsSection(p),
			replacementsSection(p, exact),
			keptNodesSection(p, exact),
			unplacedSection(p.Unplaced, exact),
			findingsSection(p.Findings, exact),
			skippedSection(p.Skipped, exact),
		},
		Figures: func() figures {
			return figures{Costs: planCosts(p), Fill: planFill(p)}
		},
	}
}

func planAnswer(p *plan.Plan) (string, tone) {
	var clauses []string
	for _, clause := range []string{scalingClause(p.Workloads), growthClause(p), shrinkClause(p), replacementClause(p), repairClause(p)} {
		if clause != "" {
			clauses = append(clauses, clause)
		}
	}
	tone := toneAction
	if len(p.ScaleUps)+len(p.ScaleDowns)+len(p.Replacements)+len(p.Repairs) == 0 && scalingClause(p.Workloads) == "" {
		tone = toneGood
	}
	if p.Health.Message != "" && !p.Health.Healthy {
		clauses, tone = append([]string{"node scaling is paused: too many nodes are unready"}, clauses...), toneBad
	}
	if hasFinding(p.Findings, plan.NoNodeGroups) {
		clauses, tone = append(clauses, "no node groups are known, so no node can be added or removed"), toneWarn
	}
	if len(clauses) == 0 && len(p.Unplaced) > 0 {
		clauses = []string{"no nodes to add"}
	} else if len(clauses) == 0 {
		clauses = []string{"nothing to do"}
	}
	wrong, tone := troubles(p.Unplaced, p.Findings, tone)
	return sentence(append(clauses, wrong...)...), tone
}

func scalingClause(workloads []plan.Workload) string {
	var moving []plan.Workload
	for _, w := range workloads {
		if heading(w) != w.CurrentReplicas {
			moving = append(moving, w)
		}
	}
	switch len(moving) {
	case 0:
		return ""
	case 1:
		w := moving[0]
		return fmt.Sprintf("replicas of %s/%s go from %s to %s", w.Namespace, w.Name, words.Whole(w.CurrentReplicas), words.Whole(heading(w)))
	}
	from := sum(moving, func(w plan.Workload) int { return int(w.CurrentReplicas) })
	to := sum(moving, func(w plan.Workload) int { return int(heading(w)) })
	return fmt.Sprintf("%s go from %s to %s", words.Count(len(moving), "workload"), words.Whole(from), words.Count(to, "replica"))
}

// heading is where a workload's replicas are going. A forecast frees no node,
// so on the way down the planned count lags behind the desired one.
func heading(w plan.Workload) int32 {
	if w.DesiredReplicas < w.CurrentReplicas {
		return w.DesiredReplicas
	}
	return max(w.DesiredReplicas, w.PlannedReplicas)
}

func growthClause(p *plan.Plan) string {
	added := sum(p.ScaleUps, func(up plan.ScaleUp) int { return up.Add })
	arriving := sum(p.NodeGroups, func(g plan.NodeGroup) int { return len(g.Arriving) })
	onTheWay := words.Count(arriving, "node") + words.Pick(arriving, " is on its way", " are on their way")
	switch {
	case added > 0 && p.Cost.Priced:
		return fmt.Sprintf("add %s (+%s)", words.Count(added, "node"), hourly(p.Cost.AddedHourly))
	case added > 0:
		return "add " + words.Count(added, "node")
	case arriving > 0:
		return "no nodes to add, " + onTheWay
	case len(p.Placements) > 0:
		return "no nodes to add, " + words.Count(len(p.Placements), "pod") + words.Pick(len(p.Placements), " fits", " fit") + " on present nodes"
	}
	return ""
}

func shrinkClause(p *plan.Plan) string {
	switch {
	case len(p.ScaleDowns) == 0:
		return ""
	case p.Cost.Priced:
		return fmt.Sprintf("remove %s (-%s)", words.Count(len(p.ScaleDowns), "node"), hourly(p.Cost.RemovedHourly))
	}
	return "remove " + words.Count(len(p.ScaleDowns), "node")
}

func repairClause(p *plan.Plan) string {
	if len(p.Repairs) == 0 {
		return ""
	}
	return "repair " + words.Count(len(groupBy(p.Repairs, func(r plan.Repair) string { return r.NodeGroup })), "node group")
}

func planContext(p *plan.Plan) string {
	present := 0
	for _, node := range p.Nodes {
		if node.State == plan.NodePresent {
			present++
		}
	}
	facts := []string{words.Count(present, "node") + " now", words.Count(len(p.NodeGroups), "node group")}
	if p.Cost.Priced && p.Cost.CurrentHourly > 0 {
		facts[0] += " at " + hourly(p.Cost.CurrentHourly)
	}
	return strings.Join(append(facts, asOf(p.Time)...), ", ")
}

func healthSection(p *plan.Plan) section {
	s := section{Title: "Health"}
	if !p.Health.Healthy && p.Health.Message != "" {
		s.Entries = append(s.Entries, entry{Badge: "paused", Tone: toneBad, Head: p.Health.Message})
	}
	for _, g := range p.NodeGroups {
		if b := g.Backoff; b != nil {
			s.Entries = append(s.Entries, entry{
				Badge: "backoff", Tone: toneWarn,
				Head:    fmt.Sprintf("%s takes orders again %s", g.Name, fromNow(b.Until, p.Time)),
				Details: []detail{{Label: b.Code, Text: b.Message}},
			})
		}
	}
	for _, r := range p.Repairs {
		s.Entries = append(s.Entries, entry{
			Badge: "repair", Tone: toneAction, Head: r.NodeGroup + ": " + repairAction(r), Details: []detail{{Text: r.Message}},
		})
	}
	return s
}

func repairAction(r plan.Repair) string {
	n := max(r.Count, len(r.Instances))
	switch r.Action {
	case plan.RepairDeleteFailed:
		return "withdraw " + words.Count(n, "machine") + " that failed to launch"
	case plan.RepairDeleteUnregistered:
		return "delete " + words.Count(n, "machine") + " that never registered"
	case plan.RepairDecreaseTarget:
		return "lower the target size by " + words.Whole(n)
	}
	return string(r.Action)
}
