package shrink

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

const (
	// The search makes at most baseTrials, and one more for every nodesPerTrial nodes.
	baseTrials, nodesPerTrial = 150, 5
	// pairedNodes is how many of the most wasteful nodes are tried two at a time.
	pairedNodes = 10
	// largestSet is the most nodes in one trial, or that share new nodes.
	largestSet = 8
	// reportedWaste is the share of a busy node's cost that it must waste for its blockers to be listed.
	reportedWaste = 0.25
)

// search looks for nodes whose pods fit on the rest of the cluster and on cheaper new nodes.
// Each step that it takes stays in the simulation, and the next is tried on top of it.
type search struct {
	*planner
	prices prices
	// loads has what the pods of each node request, those that are planned onto it included.
	loads map[*candidate]Amounts
	// load is that of the whole cluster, and room what its nodes offer to it.
	load, room Amounts
	// changing holds the workloads whose replicas are about to change.
	changing map[workloadKey]bool
	// top is the highest priority of any group.
	top int
	// overShare is how far the cluster was above --max-spot-share before the search.
	overShare float64

	// open are the nodes that may still go, best first.
	open   []*candidate
	steps  []*step
	trials int
	// moved has the moves so far, and roomy the nodes that stay, emptiest first.
	moved []*Move
	roomy []*simulator.Node
	// counted holds the nodes that are charged to the disruption budget.
	counted map[*candidate]bool
}

// newSearch measures the load, and notes it in the memory.
func (p *planner) newSearch() *search {
	s := &search{planner: p, loads: map[*candidate]Amounts{}, counted: map[*candidate]bool{}, trials: baseTrials + len(p.State.Nodes)/nodesPerTrial}
	s.measure()
	p.memory.Load = p.memory.Load.observe(s.load, p.State.Now)
	// After a decline, a way back to the groups that a move left is another move, and so is one that has failed before.
	maps.DeleteFunc(p.memory.Barred, func(_ string, bar Bar) bool { return bar.At.Before(p.memory.Load.DeclinedAt) })
	maps.DeleteFunc(p.memory.Backoffs, func(_ string, b Backoff) bool { return b.At.Before(p.memory.Load.DeclinedAt) })
	return s
}

// keepWhileLoadFluctuates holds plain scale-down to the search's rule: the next rise would buy back a node that is drained now.
func (s *search) keepWhileLoadFluctuates() {
	for _, c := range s.candidates {
		if len(c.reasons) == 0 && len(c.evict) > 0 && !c.unready && s.memory.Load.fluctuates(s.load) {
			c.keep(plan.CheckNotWorthMoving, "the load has only fluctuated since the cluster was last at rest", "none is needed: the node is judged again within an hour")
		}
	}
}

// consolidate returns the replacements that can be made on top of the plain removals.
func (s *search) consolidate(plain []unit) []*replacement {
	p := s.planner
	s.measureRoom()
	if p.memory.Load.fluctuates(s.load) {
		p.limited("the load has only fluctuated since the cluster was last found to need no consolidation", "none is needed: the search resumes within an hour, or once the load has changed by a quarter")
		return nil
	}
	removed := slices.Concat(plain...)
	p.Simulator.Try(func() bool {
		if s.remove(removed) {
			s.overShare = s.Provisioner.OverShare()
			s.rank()
			if s.goesOn(0) {
				s.repack(removed)
			}
			s.run()
		}
		return false
	})
	s.confirm(removed)
	s.explainRest()
	if len(s.steps)+len(removed)+len(p.replacements) == 0 && !p.hasPending() && p.allowance.out == 0 && p.allowance.most > 0 && s.trials > 0 {
		p.memory.Load = p.memory.Load.settle(s.load, p.State.Now)
	}
	return s.gather(removed)
}

func (p *planner) limited(message, remedy string) {
	p.findings = append(p.findings, plan.Finding{Code: plan.ConsolidationLimited, Severity: plan.SeverityInfo, Object: "cluster", Message: message, Remedy: remedy})
}

func (s *search) measure() {
	for _, c := range slices.Concat(s.candidates, s.replaced) {
		var load Amounts
		for _, pod := range c.evict {
			load = load.plus(requestsOf(pod))
		}
		s.loads[c], s.load = load, s.load.plus(load)
	}
	// A pod that fits nowhere is no load, and its going would pass for a decline.
	for _, placed := range s.Placed {
		if placed.Pod.Urgency == demand.Needed {
			s.load = s.load.plus(requestsOf(placed.Pod.Pod))
		}
	}
	for _, w := range s.Demand.Workloads {
		if w.RecommendedReplicas != w.CurrentReplicas || w.PlannedReplicas > w.CurrentReplicas {
			put(&s.changing, workloadKey{w.Namespace, w.Kind + "/" + w.Name}, true)
		}
	}
	s.top = math.MinInt
	for _, group := range s.Provisioner.Groups {
		s.top = max(s.top, group.Priority)
	}
	s.prices = pricesFor(s.load, s.Provisioner.Groups)
}

func (s *search) measureRoom() {
	for _, c := range s.candidates {
		if !c.removed {
			s.room = s.room.plus(s.roomOf(c))
		}
	}
}

func (s *search) roomOf(c *candidate) Amounts { return amountsOf(c.simulated.Allocatable) }

// remove puts the plain removals into the simulation.
func (s *search) remove(removed unit) bool {
	moves := removed.moves()
	slices.SortFunc(moves, inEvictionOrder)
	for i, to := range Evacuate(s.Simulator, removed.nodes(), moves, s.Simulator.NewPool(nil)) {
		if to != moves[i].To {
			return false
		}
	}
	for _, c := range s.candidates {
		c.incoming = nil
	}
	s.noteIncoming(moves)
	return true
}

func (s *search) noteIncoming(moves []*Move) {
	s.moved = append(s.moved, moves...)
	for _, m := range moves {
		if host := s.byName[m.To]; host != nil {
			host.incoming, s.loads[host] = append(host.incoming, m), s.loads[host].plus(requestsOf(m.Pod.Pod))
		}
	}
}

// rank puts first the nodes whose timer is running, and then those that waste the most for each eviction.
// Pods go to the others first, so that few are moved onto a node that is itself worth removing.
func (s *search) rank() {
	gain := map[*candidate]float64{}
	for _, c := range s.candidates {
		if c.unblocked && !c.removed && c.replaceable() && !s.keepForBackoff(c) {
			s.open, gain[c] = append(s.open, c), s.waste(c)/float64(1+len(c.evict))
		}
	}
	slices.SortFunc(s.open, func(a, b *candidate) int {
		return cmp.Or(a.since.Compare(b.since), cmp.Compare(gain[b], gain[a]), strings.Compare(a.name(), b.name()))
	})
	s.setDestinations(s.open)
	// In a cluster too large to search in one loop, each minute gives other nodes their turn.
	if first := s.trials / 2; len(s.open) > s.trials {
		rest := s.open[first:]
		turn := int(s.State.Now.Unix()/60) * first / 2 % len(rest)
		copy(rest, slices.Concat(rest[turn:], rest[:turn]))
		slices.SortStableFunc(rest, func(a, b *candidate) int { return a.since.Compare(b.since) })
	}
}

func (c *candidate) replaceable() bool {
	return !c.unready && len(c.finishing) == 0 && !cluster.ZeroOrMax(c.group.Options)
}

// run tries each node alone, and then sets of the most wasteful that are left.
func (s *search) run() {
	const setTrials = pairedNodes*(pairedNodes-1)/2 + largestSet
	for _, c := range slices.DeleteFunc(slices.Clone(s.open), func(c *candidate) bool { return c.removed }) {
		if !s.goesOn(setTrials) {
			break
		}
		s.try(unit{c})
	}
	for found := true; found; {
		found = slices.ContainsFunc(s.sets(), func(set unit) bool { return s.goesOn(0) && s.try(set) })
	}
}

// goesOn reports whether there is work, time and disruption budget left, besides some trials that are set aside.
func (s *search) goesOn(aside int) bool {
	switch {
	case s.allowance.left() <= 0:
	case s.outOfTime():
		s.unjudged = true
		s.limited("the search for replacements ran out of time", "raise --planning-budget")
	case s.trials <= aside:
		s.limited("the cluster is too large to try every node in one plan", "none is needed: other nodes have their turn each minute")
	default:
		return true
	}
	return false
}

// sets returns pairs, and then longer runs, of the first open nodes of each priority.
func (s *search) sets() (sets []unit) {
	s.open = slices.DeleteFunc(s.open, func(c *candidate) bool { return c.removed })
	var levels []unit
	for _, c := range s.open {
		at := slices.IndexFunc(levels, func(u unit) bool { return s.priority(u[0]) == s.priority(c) })
		if at < 0 {
			levels = append(levels, unit{c})
		} else if len(levels[at]) < pairedNodes {
			levels[at] = append(levels[at], c)
		}
	}
	for _, level := range levels {
		for second := range level {
			for _, first := range level[:second] {
				sets = append(sets, unit{first, level[second]})
			}
		}
		for size := 3; size <= min(len(level), largestSet); size++ {
			sets = append(sets, level[:size])
		}
	}
	return slices.DeleteFunc(sets, func(set unit) bool { return len(set) > s.allowance.left() })
}

// explainRest lists the busy nodes that waste much and must stay, and says which wait only for the disruption budget.
func (s *search) explainRest() {
	for _, c := range s.candidates {
		if c.removed || s.waste(c) < reportedWaste*s.cost(c) {
			continue
		}
		c.listed = c.listed || !c.unblocked
		if c.unblocked && c.replaceable() && (s.allowance.left() <= 0 || c.overBudget) {
			c.listed, c.reasons = true, append(c.reasons, s.allowance.reason())
		}
	}
}
