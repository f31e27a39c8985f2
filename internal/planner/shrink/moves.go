package shrink

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

const (
	// maxSummaries bounds how many kinds of pod have their refusals counted, each over all nodes.
	maxSummaries = 200
	// maxConfirmations bounds how often a set of removals is cut down and tried again.
	maxConfirmations = 8
)

// movesOf returns the moves that a node's removal calls for, the largest pod first.
// A pod whose successor the demand has placed on a ready node needs none.
func (p *planner) movesOf(c *candidate) []*Move {
	if c.moves != nil {
		return c.moves
	}
	moves := make([]Move, len(c.evict))
	c.moves = make([]*Move, 0, len(c.evict))
	for i, running := range c.evict {
		m := &moves[i]
		m.surges = slices.Contains(c.surge, running)
		if node, planned := p.successors[running]; planned && node != c.name() && p.Assessment.StateOf(node) == nodegroups.NodeReady {
			c.placed = append(c.placed, plan.Move{Pod: nameOf(running), Node: node, Surge: m.surges})
			continue
		}
		m.Pod, m.Claims = p.Workloads.Recreate(running)
		m.share = requestsOf(m.Pod.Pod).shareOf(amountsOf(c.simulated.Allocatable))
		c.moves = append(c.moves, m)
	}
	slices.SortStableFunc(c.moves, func(a, b *Move) int { return cmp.Compare(b.share, a.share) })
	c.moves = append(c.moves, p.spareMoves(c)...)
	return c.moves
}

// assign gives the moves their destinations, and returns those that have none.
func assign(moves []*Move, to []string) (stranded []*Move) {
	for i, m := range moves {
		if m.To = to[i]; m.To == "" {
			stranded = append(stranded, m)
		}
	}
	return stranded
}

// evacuate removes a unit's nodes and finds room for their pods, and for the pods
// that earlier removals sent to them. If it cannot, the simulation stays as it was.
func (p *planner) evacuate(u unit) bool {
	var incoming, own []*Move
	pool := p.poolFor(p.priority(u[0]))
	for _, c := range u {
		incoming = append(incoming, c.incoming...)
	}
	return p.Simulator.Try(func() bool {
		onward := Evacuate(p.Simulator, u.nodes(), incoming, pool)
		if i := slices.Index(onward, ""); i >= 0 {
			u.keep(plan.Reason{
				Check:   plan.CheckNoPlaceToMove,
				Message: fmt.Sprintf("it takes %s from the nodes that go, and %s fits nowhere else", words.Count(len(incoming), "pod"), nameOf(incoming[i])),
				Remedy:  "none is needed: the node is about to be fuller",
			})
			return false
		}
		for _, c := range u {
			own = append(own, p.movesOf(c)...)
		}
		if stranded := assign(own, Evacuate(p.Simulator, nil, own, pool)); len(stranded) > 0 {
			u.keep(p.strandedReasons(stranded)...)
			return false
		}
		if u[0].waiting = p.waitingPods(u, own); !u[0].unready {
			if reasons := p.drainRefusals(u, own, u[0].waiting); len(reasons) > 0 {
				u.keep(reasons...)
				return false
			}
		}
		if !u[0].unready && len(p.Spare) > 0 && p.rehearse(u, own, nil).breaksUpSpare {
			u.keep(brokenSpare())
			return false
		}
		assign(incoming, onward)
		for _, m := range slices.Concat(incoming, own) {
			if host := p.byName[m.To]; host != nil {
				host.incoming = append(host.incoming, m)
			}
		}
		return true
	})
}

// strandedReasons gives one reason for each kind of pod that has nowhere to go.
func (p *planner) strandedReasons(stranded []*Move) []plan.Reason {
	alike := map[*simulator.Class]int{}
	for _, m := range stranded {
		alike[m.class]++
	}
	var reasons []plan.Reason
	for _, m := range stranded {
		n := alike[m.class]
		if n == 0 {
			continue
		}
		if delete(alike, m.class); m.isSpare() {
			reasons = append(reasons, strandedSpare(m, n))
			continue
		}
		who := "pod " + nameOf(m) + " fits"
		if n > 1 {
			who = fmt.Sprintf("pod %s and %d more like it fit", nameOf(m), n-1)
		}
		reasons = append(reasons, plan.Reason{
			Check:   plan.CheckNoPlaceToMove,
			Message: who + " on no node that stays" + p.summary(m),
			Remedy:  "make room on another node, or loosen the pod's requests or placement rules",
		})
	}
	return reasons
}

// summary is made once for a class, since it looks at every node.
func (p *planner) summary(m *Move) string {
	summary, known := p.summaries[m.class]
	if !known && (len(p.summaries) < maxSummaries || m.Replaces.Spec.NodeName == p.focus) {
		summary = ": " + p.pool.Summary(m.Pod.Pod)
		p.summaries[m.class] = summary
	}
	return summary
}

// confirm replays the chosen removals as one, in the order of their evictions, until
// every pod takes its planned place. Taken one by one, a pod may have leaned on a
// neighbour or a spread domain that a later removal took away.
func (p *planner) confirm(chosen []unit) []unit {
	for round := 0; round > 0 || slices.ContainsFunc(chosen, unit.dependsOnPods); round++ {
		unsure, settled := p.replay(slices.Concat(chosen...), round >= maxConfirmations)
		if settled {
			break
		}
		chosen = slices.DeleteFunc(chosen, func(u unit) bool {
			moves := u.moves()
			i := slices.IndexFunc(moves, func(m *Move) bool { return unsure[m.Replaces] || round >= 2*maxConfirmations })
			if i >= 0 {
				u.keep(plan.Reason{
					Check:   plan.CheckNoPlaceToMove,
					Message: "pod " + nameOf(moves[i]) + " has no sure place once the plan's other nodes have gone too",
					Remedy:  "none is needed: the node is judged again after them",
				})
			}
			return i >= 0
		})
	}
	return chosen
}

func (u unit) dependsOnPods() bool {
	return slices.ContainsFunc(u, func(c *candidate) bool {
		return slices.ContainsFunc(c.moves, func(m *Move) bool { return m.class.DependsOnPods() })
	})
}

// replay says whether every pod took its planned place. It returns the pods that
// found none, and if it is strict, also those that found another.
func (p *planner) replay(all unit, strict bool) (unsure map[*corev1.Pod]bool, settled bool) {
	moves := all.moves()
	slices.SortFunc(moves, inEvictionOrder)
	unsure, settled = map[*corev1.Pod]bool{}, true
	p.Simulator.Try(func() bool {
		for i, to := range Evacuate(p.Simulator, all.nodes(), moves, p.pool) {
			if m := moves[i]; to != m.To || to == "" {
				m.To, unsure[m.Replaces], settled = to, to == "" || strict, false
			}
		}
		return false
	})
	return unsure, settled
}

// inEvictionOrder goes by node, and then by pod as the API server lists them.
func inEvictionOrder(a, b *Move) int {
	return cmp.Or(cmp.Compare(a.Replaces.Spec.NodeName, b.Replaces.Spec.NodeName), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
