package grow

import (
	"slices"

	"github.com/tandem/tandem/internal/plan"
)

func (g *growth) report(r *round, gambles map[string][]*batch) Result {
	result := Result{ScaleUps: g.scaleUps(r, gambles), Displaced: g.displaced}
	result.Placed = make([]Placed, 0, len(g.placed)+len(r.placed))
	for i, p := range slices.Concat(g.placed, r.placed) {
		result.Placed = append(result.Placed, Placed{Pod: p.pod, Class: p.batch.fingerprint, Node: p.slot.node, Group: p.slot.group, State: p.slot.state, Waits: i >= len(g.placed)})
	}
	for _, s := range r.slots {
		result.Nodes = append(result.Nodes, FutureNode{Node: s.node, Group: s.group, State: s.state})
	}

	left := unfinished(g.batches)
	refusals := g.refusalsOf(slices.DeleteFunc(slices.Clone(left), func(b *batch) bool { return b.withheld != nil }), r)
	for _, b := range left {
		reasons := reasonsFrom(b, refusals[b])
		for _, pod := range b.pods[b.next:] {
			result.Unplaced = append(result.Unplaced, plan.Unplaced{Pod: podKey(pod.Pod), Origin: pod.Origin, Owner: pod.Owner, Reasons: reasons})
		}
	}

	g.findFullGroups(left, refusals)
	g.findOversizedVPAs(left, refusals)
	g.findUnknownAttachLimits(r)
	g.findZoneGambles(gambles)
	result.Findings = g.findings
	return result
}

func (g *growth) scaleUps(r *round, gambles map[string][]*batch) []plan.ScaleUp {
	forecastOnly, used := g.forecastOnly(r), map[*slot]bool{}
	for _, p := range r.placed {
		used[p.slot] = true
	}
	var scaleUps []plan.ScaleUp
	for _, group := range g.Assessment.Groups {
		up := plan.ScaleUp{NodeGroup: group.ID, From: group.TargetSize, ZoneNotGuaranteed: len(gambles[group.ID]) > 0}
		for _, s := range r.slots {
			if s.state != plan.NodeNew || s.group != group.ID {
				continue
			}
			up.Add++
			if forecastOnly[s] {
				up.ForForecast++
			}
			if s.required && !used[s] {
				up.ForMinSize++
			}
		}
		if up.Add > 0 {
			up.HourlyCost = RoundCost(float64(up.Add) * g.Costs[group.ID])
			scaleUps = append(scaleUps, up)
		}
	}
	return scaleUps
}
