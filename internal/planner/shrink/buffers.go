package shrink

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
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

// breaksUpSpare plays the scheduler on moves that have just been placed, and reports whether the buffers then lack
// room. It sees no buffer's pods and prefers the emptiest node, so the gaps that it leaves may be too small for them.
func (p *planner) breaksUpSpare(moves []*Move, added []*simulator.Node) (broken bool) {
	if len(p.Spare) == 0 {
		return false
	}
	if moves = slices.DeleteFunc(slices.Clone(moves), (*Move).isSpare); len(moves) == 0 {
		return false
	}
	nodes := p.likelyHosts(moves, added)
	p.Simulator.Try(func() bool {
		p.unplace(moves)
		var lifted []*corev1.Pod
		for _, node := range nodes {
			for _, pod := range slices.Clone(node.Pods()) {
				if p.meter.spare[pod] {
					lifted = append(lifted, pod)
					p.Simulator.RemovePod(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: corev1.PodSpec{NodeName: node.Name()}})
				}
			}
		}
		for _, m := range moves {
			slices.SortStableFunc(nodes, func(a, b *simulator.Node) int { return cmp.Compare(score(b, Amounts{}), score(a, Amounts{})) })
			_ = slices.ContainsFunc(nodes, func(node *simulator.Node) bool { return p.Simulator.Place(m.Pod.Pod, node) })
		}
		slices.SortStableFunc(lifted, func(a, b *corev1.Pod) int { return cmp.Compare(requestsOf(b).size(), requestsOf(a).size()) })
		near := p.Simulator.NewPool(nodes)
		broken = slices.ContainsFunc(lifted, func(pod *corev1.Pod) bool { return near.Place(pod) == nil && p.pool.Place(pod) == nil })
		return false
	})
	return broken
}

// likelyHosts returns the moves' destinations, some new nodes, and the others that the scheduler likes best.
func (p *planner) likelyHosts(moves []*Move, added []*simulator.Node) []*simulator.Node {
	if p.attractive == nil {
		scores := make(map[*simulator.Node]float64, len(p.hosts))
		for _, node := range p.hosts {
			var spare Amounts
			for _, pod := range p.spare[node.Name()] {
				spare = spare.plus(requestsOf(pod.Pod))
			}
			scores[node] = score(node, spare)
		}
		p.attractive = slices.SortedStableFunc(slices.Values(p.hosts), func(a, b *simulator.Node) int { return cmp.Compare(scores[b], scores[a]) })
	}
	nodes := slices.Clone(added)
	add := func(name string) {
		if node := p.Simulator.Node(name); node != nil && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	for _, m := range moves {
		add(m.To)
	}
	most := len(nodes) + roomyNodes
	for _, node := range p.attractive {
		if add(node.Name()); len(nodes) == most {
			break
		}
	}
	slices.SortFunc(nodes, func(a, b *simulator.Node) int { return cmp.Compare(a.Name(), b.Name()) })
	return nodes
}

// score is roughly the scheduler's, for a node on which so much is only spare room. A soft taint outweighs any free room.
func score(node *simulator.Node, spare Amounts) float64 {
	share := amountsOf(node.Free).plus(spare).shareOf(amountsOf(node.Allocatable))
	if slices.ContainsFunc(node.Object().Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule && t.Key != nodegroups.TaintDeletionCandidate
	}) {
		return share - 1
	}
	return share
}
