package shrink

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// rehearsal is what the scheduler makes of a drain. It knows of no plan and no buffer, and prefers the emptiest node.
type rehearsal struct {
	// strands is set if an evicted pod finds no place, and breaksUpSpare if a buffer's does not.
	strands, breaksUpSpare bool
}

// rehearse plays the scheduler once, with its plugins, on moves that have just been placed.
func (p *planner) rehearse(u unit, moves []*Move, added []*simulator.Node) (r rehearsal) {
	if moves = slices.DeleteFunc(slices.Clone(moves), (*Move).isSpare); len(moves) == 0 {
		return r
	}
	// The new nodes of a replacement that moves a buffer are empty and have no soft taint yet, so they would get the pods.
	if slices.ContainsFunc(p.replaced, func(c *candidate) bool { return c.replacement.ordered && len(p.spare[c.name()]) > 0 }) {
		return rehearsal{breaksUpSpare: true}
	}
	slices.SortFunc(moves, func(a, b *Move) int {
		switch {
		case a.surges == b.surges:
			return inEvictionOrder(a, b)
		case a.surges:
			return -1
		}
		return 1
	})
	nodes := p.likelyHosts(moves, added)
	bind := func(m *Move) bool {
		slices.SortStableFunc(nodes, func(a, b *simulator.Node) int { return cmp.Compare(score(b, Amounts{}), score(a, Amounts{})) })
		return slices.ContainsFunc(nodes, func(node *simulator.Node) bool { return p.Simulator.Place(m.Pod.Pod, node) })
	}
	p.Simulator.Try(func() bool {
		p.unplace(moves)
		spare, waiting := p.liftSpare(nodes), asSuccessors(moves)
		if u.dependsOnPods() {
			p.whileStopping(u, func() { waiting = slices.DeleteFunc(waiting, bind) })
		}
		for before := 0; len(waiting) != before; {
			before = len(waiting)
			waiting = slices.DeleteFunc(waiting, func(m *Move) bool { return bind(m) || p.pool.Place(m.Pod.Pod) != nil })
		}
		near := p.Simulator.NewPool(nodes)
		r.strands = len(waiting) > 0
		r.breaksUpSpare = slices.ContainsFunc(spare, func(pod *corev1.Pod) bool { return near.Place(pod) == nil && p.pool.Place(pod) == nil })
		return false
	})
	return r
}

// whileStopping puts a unit's nodes back for a moment, with their evicted pods, whose affinity holds until they are gone.
func (p *planner) whileStopping(u unit, do func()) {
	for _, c := range u {
		stopping := make([]*corev1.Pod, len(c.evict))
		for i, pod := range c.evict {
			stopping[i] = new(*pod)
			stopping[i].DeletionTimestamp = new(metav1.NewTime(p.State.Now))
		}
		p.addTainted(c, stopping)
	}
	do()
	for _, c := range u {
		p.Simulator.RemoveNode(p.Simulator.Node(c.name()))
	}
}

// liftSpare takes the buffers' pods off some nodes, and returns them, the largest first.
func (p *planner) liftSpare(nodes []*simulator.Node) (lifted []*corev1.Pod) {
	for _, node := range nodes {
		for _, pod := range slices.Clone(node.Pods()) {
			if p.meter.spare[pod] {
				lifted = append(lifted, pod)
				p.Simulator.RemovePodFrom(pod, node.Name())
			}
		}
	}
	slices.SortStableFunc(lifted, func(a, b *corev1.Pod) int { return cmp.Compare(requestsOf(b).size(), requestsOf(a).size()) })
	return lifted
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
