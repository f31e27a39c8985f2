package grow

import (
	"slices"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// refusal is why one group does not help one batch.
type refusal struct {
	group *nodegroups.Group
	// byPlugins are the objections to a new node, and byPolicy those to ordering one.
	byPlugins []simulator.Refusal
	byPolicy  []plan.Reason
}

// refusalsOf asks every group about every batch that has pods left.
func (g *growth) refusalsOf(batches []*batch, r *round) map[*batch][]refusal {
	if len(batches) == 0 {
		return nil
	}
	all := map[*batch][]refusal{}
	limits, forecastCapped := g.limits(r.slots), g.forecastAllowance(r) <= 0
	for i := range g.Assessment.Groups {
		group := &g.Assessment.Groups[i]
		byPlugins, byPolicy := g.objectionsToNewNode(group, batches), g.objectionsToOrder(group, limits)
		for _, b := range batches {
			next := refusal{group, byPlugins[b], slices.Clone(byPolicy)}
			if len(next.byPlugins) == 0 {
				b.awaitsGroup = b.awaitsGroup || group.Backoff != nil
				if g.triedEveryZone(b, group) {
					next.byPolicy = append(next.byPolicy, zoneAttemptsReason(group))
				}
				if b.urgency == forecast && forecastCapped {
					next.byPolicy = append(next.byPolicy, plan.Reason{
						Check: plan.CheckForecastLimit, Remedy: "raise --max-forecast-nodes",
						Message: "a forecast alone may hold at most " + countOf(g.config.MaxForecastNodes, "node"),
					})
				}
			}
			all[b] = append(all[b], next)
		}
	}
	return all
}

// objectionsToNewNode returns the plugins' refusals in the zone of the group where they are fewest.
func (g *growth) objectionsToNewNode(group *nodegroups.Group, batches []*batch) map[*batch][]simulator.Refusal {
	fewest := map[*batch][]simulator.Refusal{}
	for _, o := range g.offers {
		if o.group != group {
			continue
		}
		g.withNode(o, func(node *simulator.Node) {
			for _, b := range batches {
				refusals := g.sim.Refusals(b.pods[b.next].Pod, node, "a new node")
				if known, ok := fewest[b]; !ok || len(refusals) < len(known) {
					fewest[b] = refusals
				}
			}
		})
	}
	return fewest
}

func (g *growth) objectionsToOrder(group *nodegroups.Group, limits limits) []plan.Reason {
	var reasons []plan.Reason
	if health := g.Assessment.Health; !health.Healthy {
		reasons = append(reasons, plan.Reason{Check: plan.CheckClusterHealth, Message: health.Message})
	}
	for _, closure := range group.Closed {
		reasons = append(reasons, plan.Reason{Check: plan.Check(closure.Cause), Message: closure.Message})
	}
	if at := slices.IndexFunc(g.offers, func(o *offer) bool { return o.group == group }); at >= 0 {
		for _, l := range limits.blocking(g.offers[at], g.smallestOrder(group)) {
			message, remedy := l.explain(l.used)
			reasons = append(reasons, plan.Reason{Check: l.check, Message: message, Remedy: remedy})
		}
	}
	return reasons
}

func reasonsFrom(b *batch, refusals []refusal) []plan.Reason {
	if b.withheld != nil {
		return []plan.Reason{*b.withheld}
	}
	if len(refusals) == 0 {
		return []plan.Reason{{Check: plan.CheckNoNodeGroups, Message: "no node has room, and there is no node group to grow", Remedy: "add a NodeGroup, or name a cloud provider"}}
	}
	var reasons []plan.Reason
	for _, r := range refusals {
		first := len(reasons)
		for _, objection := range r.byPlugins {
			reasons = append(reasons, plan.Reason{Check: plan.Check(objection.Plugin), Message: objection.Message, Remedy: objection.Remedy})
		}
		reasons = append(reasons, r.byPolicy...)
		if len(reasons) == first {
			reasons = append(reasons, plan.Reason{
				Check: plan.CheckNoGain, Remedy: "wait for the next plan, or relax the pods' spread and affinity rules",
				Message: "it fits a new node, but no set of nodes was found that places more pods under their spread and affinity rules",
			})
		}
		for i := range reasons[first:] {
			reasons[first+i].NodeGroup = r.group.ID
		}
	}
	return reasons
}
