package planner

import (
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
)

// takeOutLeavingNodes plans the nodes that are being removed as gone. While they last they
// are spread domains, and their pods still repel others; a node bought to get round that
// would be of no use by the time that it had booted.
func (d *decision) takeOutLeavingNodes() {
	owners := d.memory.Operations.Owners()
	for _, node := range d.state.Nodes {
		if d.assessment.StateOf(node.Name) != nodegroups.NodeBeingDeleted {
			continue
		}
		// Unlike the time in a taint, the memory follows a clock that has jumped.
		_, deleted := d.memory.Groups.RemovedAt(d.assessment.GroupOf(node.Name), node.Name)
		if simulated := d.sim.Node(node.Name); simulated != nil && (deleted || owners[node.Name].Kind == operation.Drain || shrink.GoesSoon(node, d.state.Now)) {
			d.leaving = append(d.leaving, d.describeNode(simulated, nil))
			d.sim.RemoveNode(simulated)
		}
	}
}
