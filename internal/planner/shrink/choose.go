package shrink

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// maxDiagnoses bounds how many nodes that stay anyway are simulated, only to
// complete their reasons.
const maxDiagnoses = 100

// unit is a set of nodes that go together or not at all.
type unit []*candidate

func (u unit) keep(reasons ...plan.Reason) {
	for _, c := range u {
		c.reasons = append(c.reasons, reasons...)
	}
}

func (u unit) nodes() []*simulator.Node {
	nodes := make([]*simulator.Node, len(u))
	for i, c := range u {
		nodes[i] = c.simulated
	}
	return nodes
}

func (u unit) evictions() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, c := range u {
		pods = append(pods, c.evict...)
	}
	return pods
}

func (u unit) moves() []*Move {
	var moves []*Move
	for _, c := range u {
		moves = append(moves, c.moves...)
	}
	return moves
}

func (p *planner) choose() {
	var s *search
	if p.consolidating {
		s = p.newSearch()
		s.keepWhileLoadFluctuates()
	}
	p.keepPartsOfWholes()
	ordered := p.inOrder()
	p.setDestinations(ordered)
	p.diagnoseBlocked()
	chosen := p.chooseBest(ordered)
	for _, u := range chosen {
		p.startWait(u)
	}
	if p.consolidating {
		plain := p.destinations
		found := s.consolidate(chosen)
		p.replacements, p.destinations = append(p.replacements, found...), plain
		chosen = slices.DeleteFunc(chosen, func(u unit) bool { return u[0].replacement != nil })
		for _, r := range found {
			if len(r.added.Nodes) == 0 {
				chosen = append(chosen, r.old)
			}
		}
	}
	p.sequence(chosen)
}

// chooseInOrder takes out one unit after another, each on top of those before it.
func (p *planner) chooseInOrder(ordered []*candidate) (chosen []unit) {
	p.Simulator.Try(func() bool {
		waiting := unitsOf(ordered)
		// A node that would unbalance the zones may be free to go once others have.
		for before := 0; len(waiting) != before; {
			before = len(waiting)
			waiting = slices.DeleteFunc(waiting, func(u unit) bool {
				if len(u) == 1 && len(p.limits.imbalance(u[0])) > 0 {
					return false
				}
				if p.remove(u) {
					chosen = append(chosen, u)
				}
				return true
			})
		}
		for _, u := range waiting {
			u.keep(slices.Concat(p.limits.imbalance(u[0]), p.limits.refusals(u))...)
		}
		return false
	})
	return p.confirm(chosen)
}

// keepPartsOfWholes keeps all of a zero-or-max group if any of its nodes must stay.
func (p *planner) keepPartsOfWholes() {
	for i := range p.Assessment.Groups {
		group := &p.Assessment.Groups[i]
		if !cluster.ZeroOrMax(group.Options) {
			continue
		}
		var idle unit
		needed := len(group.Arriving)
		for _, node := range group.Members {
			if c := p.byName[node.Name]; c != nil && len(c.reasons) == 0 {
				idle = append(idle, c)
			} else if p.Assessment.StateOf(node.Name) != nodegroups.NodeBeingDeleted {
				needed++
			}
		}
		if needed > 0 {
			idle.keep(wholeReason(group, needed))
		}
	}
}

func wholeReason(group *nodegroups.Group, needed int) plan.Reason {
	return plan.Reason{
		Check:   plan.CheckZeroOrMax,
		Message: fmt.Sprintf("group %s shrinks only as a whole, and %d of its nodes must stay", group.ID, needed),
		Remedy:  "free the group's other nodes",
	}
}

func unitsOf(ordered []*candidate) []unit {
	var units []unit
	wholes := map[string]int{}
	for _, c := range ordered {
		if at, begun := wholes[c.group.ID]; begun {
			units[at] = append(units[at], c)
			continue
		}
		if cluster.ZeroOrMax(c.group.Options) {
			wholes[c.group.ID] = len(units)
		}
		units = append(units, unit{c})
	}
	return units
}

// remove takes a unit out of the simulation for good, or gives it its reasons to stay.
func (p *planner) remove(u unit) bool {
	evictions := u.evictions()
	claim := p.claim(evictions)
	if reasons := slices.Concat(p.budgetRefusals(claim), p.limits.refusals(u)); len(reasons) > 0 {
		u.keep(reasons...)
		return false
	}
	if len(evictions) > 0 && p.outOfTime() {
		u.keep(plan.Reason{Check: plan.CheckTimeBudget, Message: "the plan ran out of time before it came to this node", Remedy: "raise --planning-budget"})
		return false
	}
	if !p.evacuate(u) {
		return false
	}
	p.spend(claim)
	u[0].follows = len(u) == 1 && p.limits.followsOtherZones(u[0])
	p.limits.take(u)
	return true
}

func (p *planner) outOfTime() bool { return p.OutOfTime != nil && p.OutOfTime() }

// diagnoseBlocked adds, for nodes that stay anyway, the pods that would have nowhere to go.
func (p *planner) diagnoseBlocked() {
	diagnosed := 0
	for _, c := range p.candidates {
		if len(c.reasons) == 0 || len(c.evict) == 0 || c.name() != p.focus && (!c.utilization.low() || diagnosed == maxDiagnoses || p.outOfTime()) {
			continue
		}
		diagnosed = min(diagnosed+1, maxDiagnoses)
		p.Simulator.Try(func() bool {
			moves := p.movesOf(c)
			c.reasons = append(c.reasons, p.strandedReasons(assign(moves, Evacuate(p.Simulator, unit{c}.nodes(), moves, p.pool)))...)
			return false
		})
	}
}
