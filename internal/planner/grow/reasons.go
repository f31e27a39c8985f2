package grow

import (
	"fmt"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
)

// reasonsFor says why a batch has pods left.
func (r *reporter) reasonsFor(b *provision.Batch, refusals []provision.Refusal) []plan.Reason {
	switch {
	case b.TimedOut:
		return []plan.Reason{{
			Check: plan.CheckTimeBudget, Message: "the planning budget ran out before this pod was looked at",
			Remedy: "wait for the next plan, or raise --planning-budget",
		}}
	case b.Held != nil:
		return []plan.Reason{*b.Held}
	case !b.Pods[0].MayOrder:
		return []plan.Reason{{Check: plan.CheckPresentNodes, Message: "no node has room for it now, and it is not a pod that nodes are ordered for"}}
	case len(refusals) == 0:
		return []plan.Reason{{Check: plan.CheckNoNodeGroups, Message: "no node has room, and there is no node group to grow", Remedy: "add a NodeGroup, or name a cloud provider"}}
	}
	var reasons []plan.Reason
	for _, refusal := range closestFirst(b, refusals) {
		for _, reason := range r.reasonsOf(refusal) {
			reason.NodeGroup = refusal.Group.ID
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

func (r *reporter) reasonsOf(refusal provision.Refusal) (reasons []plan.Reason) {
	add := func(check plan.Check, message, remedy string) {
		reasons = append(reasons, plan.Reason{Check: check, Message: message, Remedy: remedy})
	}
	group := refusal.Group
	for _, objection := range refusal.Plugins {
		add(plan.Check(objection.Plugin), objection.Message, objection.Remedy)
	}
	reasons = append(reasons, group.Closed...)
	for _, limit := range refusal.Limits {
		reasons = append(reasons, limit.Reason(limit.Used))
	}
	if refusal.AtMaxSize {
		add(plan.CheckMaxSize, "the group is at its maximum of "+words.Count(group.MaxSize, "node"), "raise the group's maximum size")
	}
	if refusal.OrderFull {
		add(plan.CheckClusterLimit, fmt.Sprintf("one order may add at most %s; the next plan continues", words.Count(r.Config.MaxNodesPerScaleUp, "node")), "raise --max-nodes-per-scaleup")
	}
	if refusal.Learned != nil {
		reasons = append(reasons, *refusal.Learned)
	}
	if refusal.ZonesExhausted {
		add(plan.CheckZoneAttempts, words.Count(len(group.Templates), "order")+" for this pod brought no node in a zone that suits it", "add a group that launches only in the pod's zone")
	}
	if refusal.Declined {
		add(plan.CheckExpander, "the gRPC expander's server chose none of the groups", "find out from that server why")
	}
	if refusal.ForecastLimit {
		add(plan.CheckForecastLimit, "a forecast alone may hold at most "+words.Count(r.Config.MaxForecastNodes, "node"), "raise --max-forecast-nodes")
	}
	if len(reasons) == 0 {
		add(plan.CheckNoGain, "it fits a new node, but no set of nodes was found that places more pods under their spread and affinity rules",
			"wait for the next plan, or relax the pods' spread and affinity rules")
	}
	return reasons
}
