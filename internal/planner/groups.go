package planner

import (
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

func healthOf(a nodegroups.Assessment) plan.Health {
	return plan.Health{Healthy: a.Health.Healthy, Message: a.Health.Message, Nodes: plan.NodeCounts(a.Health.Nodes)}
}

// nodeGroupsOf reports each group, given the hourly cost of one node by group ID.
func nodeGroupsOf(a nodegroups.Assessment, costs map[string]float64) []plan.NodeGroup {
	groups := make([]plan.NodeGroup, len(a.Groups))
	for i, g := range a.Groups {
		groups[i] = plan.NodeGroup{
			Name:       g.ID,
			MinSize:    g.MinSize,
			MaxSize:    g.MaxSize,
			TargetSize: g.TargetSize,
			HourlyCost: costs[g.ID],
			BootTime:   plan.Duration(g.BootTime),
			Healthy:    g.Health.Healthy,
			Nodes:      plan.NodeCounts(g.Health.Nodes),
			Arriving:   arrivalsOf(g.Arriving),
		}
		if b := g.Backoff; b != nil {
			groups[i].Backoff = &plan.Backoff{Until: b.Until, Code: b.Code, Message: b.Message, OutOfResources: b.OutOfResources}
		}
	}
	return groups
}

func arrivalsOf(arriving []nodegroups.Arrival) []plan.Arrival {
	reported := make([]plan.Arrival, len(arriving))
	for i, a := range arriving {
		reported[i] = plan.Arrival{Node: a.Node.Name, WaitingFor: a.WaitingFor, Since: a.Since, Deadline: a.Deadline}
	}
	return reported
}

func repairsOf(a nodegroups.Assessment) []plan.Repair {
	repairs := make([]plan.Repair, len(a.Repairs))
	for i, r := range a.Repairs {
		repairs[i] = plan.Repair{
			NodeGroup: r.Group,
			Action:    plan.RepairAction(r.Action),
			Instances: r.Instances,
			Count:     r.Count,
			Force:     r.Force,
			Message:   r.Message,
		}
	}
	return repairs
}

func warningsOf(a nodegroups.Assessment) []plan.Finding {
	findings := make([]plan.Finding, len(a.Warnings))
	for i, w := range a.Warnings {
		findings[i] = plan.Finding{
			Code:     plan.FindingCode(w.Code),
			Severity: plan.SeverityWarning,
			Object:   w.Object,
			Message:  w.Message,
			Remedy:   w.Remedy,
		}
	}
	return findings
}
