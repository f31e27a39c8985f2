package shrink

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

const (
	// maxSummaries bounds how many kinds of pod have their refusals counted, each over all nodes.
	maxSummaries = 200
	// maxConfirmations bounds how often a set of removals is cut down and tried again.
	maxConfirmations = 8
)

// move is an evicted pod on its way to another node.
type move struct {
	running *corev1.Pod
	// next is the pod that comes back, at the size it will be admitted with.
	next   *corev1.Pod
	claims demand.Claims
	size   float64
	class  *simulator.Class
	// settled moves are part of the demand, and were placed with it.
	settled bool
	to      string
}

// movesOf returns a node's moves, the largest pod first.
func (p *planner) movesOf(c *candidate) []*move {
	if c.moves != nil {
		return c.moves
	}
	c.moves = make([]*move, len(c.evict))
	for i, running := range c.evict {
		next, claims := p.Workloads.Recreate(running)
		m := &move{running: running, next: next.Pod, claims: claims}
		if node, planned := p.successors[running]; planned && node != c.name() && p.Assessment.StateOf(node) == nodegroups.NodeReady {
			m.settled, m.to = true, node
		}
		requests := simulator.Requests(m.next)
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			m.size += float64(requests.Get(name)) / float64(max(1, c.simulated.Allocatable(name)))
		}
		c.moves[i] = m
	}
	slices.SortStableFunc(c.moves, func(a, b *move) int { return cmp.Compare(b.size, a.size) })
	return c.moves
}

// place puts a move's pod on the preferred node, or else any, and returns its name or "".
func (p *planner) place(m *move, preferred string) string {
	if m.settled {
		return m.to
	}
	p.Simulator.AddClaims(m.claims.Volumes, m.claims.Devices)
	if m.class == nil {
		m.class = p.Simulator.Classify([]*corev1.Pod{m.next})[0]
	}
	if node := p.Simulator.Node(preferred); node != nil && p.Simulator.Place(m.next, node) {
		return preferred
	}
	if node := p.pool.Place(m.next); node != nil {
		return node.Name()
	}
	return ""
}

// evacuate removes a unit's nodes and finds room for their pods, and for the pods
// that earlier removals sent to them. If it cannot, the simulation stays as it was.
func (p *planner) evacuate(u unit) bool {
	var guests, own []*move
	for _, c := range u {
		guests = append(guests, c.guests...)
	}
	return p.Simulator.Try(func() bool {
		for _, c := range u {
			p.Simulator.RemoveNode(c.simulated)
		}
		hosts := make([]string, len(guests))
		for i, m := range guests {
			if hosts[i] = p.place(m, ""); hosts[i] == "" {
				u.keep(plan.Reason{
					Check:   plan.CheckNoPlaceToMove,
					Message: fmt.Sprintf("it takes %s from the nodes that go, and %s fits nowhere else", count(len(guests), "pod"), nameOf(m.running)),
					Remedy:  "none is needed: the node is about to be fuller",
				})
				return false
			}
		}
		for _, c := range u {
			own = append(own, p.movesOf(c)...)
		}
		if stranded := p.placeAll(own); len(stranded) > 0 {
			u.keep(p.strandedReasons(stranded)...)
			return false
		}
		for i, m := range guests {
			m.to = hosts[i]
		}
		for _, m := range slices.Concat(guests, own) {
			if host := p.byName[m.to]; host != nil && !m.settled {
				host.guests = append(host.guests, m)
			}
		}
		return true
	})
}

// placeAll returns the moves that are left over. It goes round again while that
// helps, since a pod may need one that is placed after it.
func (p *planner) placeAll(moves []*move) []*move {
	waiting := slices.Clone(moves)
	for before := 0; len(waiting) != before; {
		before = len(waiting)
		waiting = slices.DeleteFunc(waiting, func(m *move) bool {
			m.to = p.place(m, m.to)
			return m.to != ""
		})
	}
	return waiting
}

// strandedReasons gives one reason for each kind of pod that has nowhere to go.
func (p *planner) strandedReasons(stranded []*move) []plan.Reason {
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
		delete(alike, m.class)
		who := "pod " + nameOf(m.running) + " fits"
		if n > 1 {
			who = fmt.Sprintf("pod %s and %d more like it fit", nameOf(m.running), n-1)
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
func (p *planner) summary(m *move) string {
	summary, known := p.summaries[m.class]
	if !known && (len(p.summaries) < maxSummaries || m.running.Spec.NodeName == p.focus) {
		summary = ": " + p.pool.Summary(m.next)
		p.summaries[m.class] = summary
	}
	return summary
}

// confirm replays the chosen removals as one, and drops the units that then fail.
// Taken one by one, a pod may have leaned on a neighbour or a spread domain that a
// later removal took away.
func (p *planner) confirm(chosen []unit) []unit {
	for round := 0; slices.ContainsFunc(chosen, unit.dependsOnPods) || round > 0; round++ {
		stranded := p.replay(chosen)
		if len(stranded) == 0 {
			break
		}
		chosen = slices.DeleteFunc(chosen, func(u unit) bool {
			evictions := u.evictions()
			i := slices.IndexFunc(evictions, func(pod *corev1.Pod) bool { return stranded[pod] || round >= maxConfirmations })
			if i >= 0 {
				u.keep(plan.Reason{
					Check:   plan.CheckNoPlaceToMove,
					Message: "pod " + nameOf(evictions[i]) + " has no sure place once the plan's other nodes have gone too",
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
		return slices.ContainsFunc(c.moves, func(m *move) bool { return !m.settled && m.class.DependsOnPods() })
	})
}

// replay removes all the nodes, then places all their pods, and returns those left over.
func (p *planner) replay(chosen []unit) map[*corev1.Pod]bool {
	var waiting []*move
	p.Simulator.Try(func() bool {
		for _, c := range slices.Concat(chosen...) {
			p.Simulator.RemoveNode(c.simulated)
			waiting = append(waiting, c.moves...)
		}
		// Planned places come first, so that a pod which has lost its own takes nobody else's.
		waiting = slices.DeleteFunc(waiting, func(m *move) bool {
			p.Simulator.AddClaims(m.claims.Volumes, m.claims.Devices)
			node := p.Simulator.Node(m.to)
			return m.settled || node != nil && p.Simulator.Place(m.next, node)
		})
		waiting = p.placeAll(waiting)
		return false
	})
	stranded := make(map[*corev1.Pod]bool, len(waiting))
	for _, m := range waiting {
		stranded[m.running] = true
	}
	return stranded
}
