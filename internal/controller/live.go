package controller

import (
	"cmp"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
)

// publish shows the latest plan, and the operations as the loop has left them.
func (l *loop) publish() {
	if l.latest == nil {
		return
	}
	live := &plan.LiveReport{APIVersion: plan.APIVersion, Kind: plan.KindLiveReport, Plan: l.latest, Operations: []plan.Operation{}, Shadow: l.tally}
	for _, o := range l.memory.Operations.Open {
		// What is only planned is in the plan.
		if o.Phase == operation.Planned {
			continue
		}
		shown := plan.Operation{
			ID: string(o.ID), Kind: string(o.Kind), Purpose: string(o.Purpose), Phase: string(o.Phase),
			NodeGroup: o.Group, Began: o.Began, Deadline: o.Deadline, Nodes: []string{}, Message: cmp.Or(o.Message, o.Resize.Why),
		}
		for _, node := range o.Nodes {
			if node.Name == "" {
				shown.Awaited++
			} else {
				shown.Nodes = append(shown.Nodes, node.Name)
			}
		}
		live.Operations = append(live.Operations, shown)
	}
	l.routes.Publish(live)
}
