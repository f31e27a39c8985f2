package shrink

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/words"
)

// noteSpare leaves the buffers' pods out of their nodes' utilization, so that a node which holds little else is judged.
func (p *planner) noteSpare() {
	for _, placed := range p.Spare {
		put(&p.spare, placed.Node, append(p.spare[placed.Node], placed.Pod))
		put(&p.meter.spare, placed.Pod.Pod, true)
		p.meter.discounted[placed.Node] = true
	}
}

// spareMoves take a node's part of the buffers elsewhere. Nothing is evicted for them.
func (p *planner) spareMoves(c *candidate) (moves []*Move) {
	for _, pod := range p.spare[c.name()] {
		pod.Replaces = &corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
		pod.Replaces.Spec.NodeName = c.name()
		moves = append(moves, &Move{Pod: pod})
	}
	return moves
}

func (m *Move) isSpare() bool { return m.Urgency == demand.Spare }

func strandedSpare(m *Move, count int) plan.Reason {
	return plan.Reason{
		Check:   plan.CheckCapacityBuffer,
		Message: fmt.Sprintf("it holds room for %s of %s in %s, which the nodes that stay have not", words.Count(count, "pod"), m.Owner, m.Namespace),
		Remedy:  "none is needed; a smaller buffer would free the node",
	}
}

func brokenSpare() plan.Reason {
	return plan.Reason{
		Check:   plan.CheckCapacityBuffer,
		Message: "the scheduler would put its pods into the room that a CapacityBuffer needs, and a node would be bought for that",
		Remedy:  "none is needed; a smaller buffer would free the node",
	}
}
