package shrink

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// step takes some nodes out, and adds others for the pods that the rest have no room for.
type step struct {
	old unit
	// joins are plain removals whose pods it places anew, and hints the places that the packing model proposes, if it did.
	joins unit
	hints map[*Move]string
	// moves are the nodes' own and those that were planned onto them. from is where each was going before.
	moves []*Move
	from  []string
	added provision.Result
	// repacked is set if it is worth packing its new nodes with full effort.
	repacked bool
	// If it is repacked, proposed are the new nodes that the packing model counted on, and renewed the old ones for which it was refused.
	proposed []*provision.Offer
	renewed  unit
	// preferred is set if the pods return to groups of a higher priority.
	preferred bool
	// sharing counts the old nodes of this step, and of those before it whose new nodes it uses.
	sharing int
}

func (st *step) addedNodes() (nodes []*simulator.Node) {
	for _, slot := range st.added.Nodes {
		nodes = append(nodes, slot.Node)
	}
	return nodes
}

// try takes a step for a set of nodes of one priority, if there is one worth taking.
func (s *search) try(set unit) bool {
	claim := s.claim(set.evictions())
	if len(s.budgetRefusals(claim)) > 0 || !s.limits.allowAll(set) {
		return false
	}
	for _, c := range set {
		for _, m := range s.movesOf(c) {
			m.To = ""
		}
	}
	level := s.priority(set[0])
	if level < s.top && len(set) == 1 && s.attempt(&step{old: set, preferred: true}, level+1) || s.attempt(&step{old: set}, level) {
		s.spend(claim)
		s.limits.take(set)
		return true
	}
	return false
}

// attempt fills the room that exists before it orders any. A new node is a new spread
// domain, though, and if that breaks the rules of the pods placed before it, they all go to new nodes.
func (s *search) attempt(st *step, leastPriority int) (taken bool) {
	st.moves = st.joins.moves()
	for _, c := range st.old {
		if st.moves = append(st.moves, c.moves...); len(st.joins) == 0 {
			st.moves = append(st.moves, c.incoming...)
		}
	}
	sizes := make(map[*Move]float64, len(st.moves))
	for _, m := range st.moves {
		sizes[m] = requestsOf(m.Pod.Pod).size()
	}
	slices.SortStableFunc(st.moves, func(a, b *Move) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), b.ruleCount()-a.ruleCount()) })
	for _, m := range st.moves {
		st.from = append(st.from, m.To)
	}
	for _, pool := range []*simulator.Pool{s.poolFor(leastPriority), s.Simulator.NewPool(nil)} {
		s.trials--
		broken := false
		if s.Simulator.Try(func() bool {
			if !s.place(st, pool, leastPriority) {
				return false
			}
			broken = s.breaksRules(st)
			return !broken && s.accepts(st)
		}) {
			s.take(st)
			return true
		}
		if assign(st.moves, st.from); !broken {
			break
		}
		st.hints = map[*Move]string{}
	}
	return false
}

// ruleCount breaks ties of size. A pod with rules has fewer new nodes to choose from, so it gets the room that exists first.
func (m *Move) ruleCount() int {
	count := len(m.Spec.NodeSelector) + len(m.Spec.TopologySpreadConstraints)
	if m.Spec.Affinity != nil {
		count++
	}
	return count
}

// place is Evacuate and then Provision.
func (s *search) place(st *step, pool *simulator.Pool, leastPriority int) bool {
	st.added, st.sharing = provision.Result{}, len(st.old)+len(st.joins)
	if s.unplace(st.joins.moves()); st.hints != nil {
		for _, m := range st.moves {
			m.To = st.hints[m]
		}
	}
	left := assign(st.moves, Evacuate(s.Simulator, st.old.nodes(), st.moves, pool))
	request := provision.Request{Allows: func(o *provision.Offer) bool {
		barred := slices.ContainsFunc(st.old, func(c *candidate) bool { return slices.Contains(s.memory.Barred[c.name()].Groups, o.Group.ID) })
		return !barred && !s.Unhelpful[o.Group.ID] && !o.Group.ZeroOrMax && o.Group.Priority >= leastPriority
	}, Quick: !st.repacked}
	last := s.lastOrder()
	if last != nil && last.sharing+len(st.old) <= largestSet {
		for _, slot := range last.added.Nodes {
			if request.Allows(slot.Offer) {
				request.Nodes = append(request.Nodes, slot.Node)
			}
		}
	}
	return (len(left) == 0 || s.provide(st, left, request)) && s.pad(st, request)
}

// provide gives some of a step's pods their places on new nodes.
func (s *search) provide(st *step, moves []*Move, request provision.Request) bool {
	moveOf := make(map[*corev1.Pod]*Move, len(moves))
	for _, m := range moves {
		request.Pods, moveOf[m.Pod.Pod] = append(request.Pods, m.Pod), m
	}
	added := s.Provisioner.Provision(request)
	for _, placed := range added.Placed {
		moveOf[placed.Pod.Pod].To = placed.Slot.Node.Name()
		if placed.Slot.State == plan.NodePresent {
			st.sharing = s.lastOrder().sharing + len(st.old)
		}
	}
	st.added.Placed = slices.DeleteFunc(st.added.Placed, func(placed provision.Placement) bool { return moveOf[placed.Pod.Pod] != nil })
	st.added.Nodes, st.added.Placed = append(st.added.Nodes, added.Nodes...), append(st.added.Placed, added.Placed...)
	return added.Left == 0
}

func (s *search) lastOrder() *step {
	for _, st := range slices.Backward(s.steps) {
		if len(st.added.Nodes) > 0 {
			return st
		}
	}
	return nil
}

// breaksRules reports whether the pods' rules fail as the drain will find things: with the new
// nodes launched, and the old ones not yet gone.
func (s *search) breaksRules(st *step) (broken bool) {
	if len(st.added.Nodes) > 0 {
		s.Simulator.Try(func() bool {
			broken = len(s.placeAgain(slices.DeleteFunc(slices.Clone(st.moves), func(m *Move) bool { return !m.class.DependsOnPods() }))) > 0
			return false
		})
	}
	if broken || s.strandsInTurn(st) {
		return true
	}
	waiting := s.waitingPods(st.old, st.old.moves())
	for _, c := range st.old {
		c.waiting = waiting
	}
	if len(s.drainRefusals(st.old, st.old.moves(), waiting)) > 0 {
		return true
	}
	// The scatter knows nothing of pods' rules. Steering holds pods to their places, but keeps no room for a buffer.
	unsure := st.old.dependsOnPods() && !s.steers(st.moves)
	if !unsure && len(s.Spare) == 0 {
		return false
	}
	r := s.rehearse(st.old, st.moves, st.addedNodes())
	return r.breaksUpSpare || unsure && r.strands
}

// strandsInTurn reports whether the pods of a step's first drains would have no place until later
// ones are over. A node that waits for its turn is still a spread domain, and still holds its pods.
func (s *search) strandsInTurn(st *step) (stranded bool) {
	atOnce := max(1, s.config.Consolidation.DrainParallelism)
	if len(st.old) <= atOnce || !st.old.dependsOnPods() {
		return false
	}
	inTurn := unit(slices.SortedFunc(slices.Values(st.old), func(a, b *candidate) int { return cmp.Compare(a.name(), b.name()) }))
	s.Simulator.Try(func() bool {
		s.unplace(inTurn.moves())
		var nodes []*simulator.Node
		for _, c := range inTurn {
			nodes = append(nodes, s.Simulator.AddNode(simulator.Machine{Node: c.node, Pods: c.evict}))
		}
		pool := s.Simulator.NewPool(append(st.addedNodes(), s.hosts...))
		for from := 0; from < len(inTurn) && !stranded; from += atOnce {
			to := min(from+atOnce, len(inTurn))
			stranded = slices.Contains(Evacuate(s.Simulator, nodes[from:to], inTurn[from:to].moves(), pool), "")
		}
		return false
	})
	return stranded
}

// accepts weighs a step that can be taken.
func (s *search) accepts(st *step) bool {
	if st.repacked {
		if st.renewed = st.renewedNodes(); len(st.renewed) > 0 {
			return false
		}
	}
	w := s.worthOf(st.old, st.added.Nodes)
	if !st.preferred {
		if w.saving() <= 0 {
			return false
		}
		if refusal := w.refusal(s.config.Consolidation); refusal != nil {
			st.refuse(*refusal)
			return false
		}
	}
	if !s.memory.Load.holdsPeak(s.load, s.room, s.roomAfter(st)) {
		st.refuse(plan.Reason{
			Check: plan.CheckNotWorthMoving, Message: "the load is only a little below its recent peak, which would need the room again",
			Remedy: "none is needed: the peak is forgotten within an hour",
		})
		return false
	}
	if s.Provisioner.OverShare() > s.overShare {
		st.refuse(plan.Reason{Check: plan.CheckNotWorthMoving, Message: "without it, more of the cluster would be on spot nodes than --max-spot-share allows", Remedy: "raise --max-spot-share"})
		return false
	}
	involved := s.involved(st)
	if len(involved) > s.allowance.left() {
		st.old[0].overBudget = true
		return false
	}
	return !slices.ContainsFunc(involved, func(c *candidate) bool { return !c.replaceable() })
}

func (st *step) refuse(reason plan.Reason) {
	if c := st.old[0]; len(st.old) == 1 {
		c.listed, c.reasons = true, append(c.reasons, reason)
	}
}

// involved returns the nodes that a step adds to the consolidation: its own, and
// the plain removals whose pods must now wait for a new node.
func (s *search) involved(st *step) unit {
	involved := slices.Concat(st.old, st.joins)
	for _, m := range st.moves {
		source := s.byName[m.Replaces.Spec.NodeName]
		if _, exists := cluster.Find(s.State.Nodes, "", m.To); !exists && !s.counted[source] && !slices.Contains(involved, source) {
			involved = append(involved, source)
		}
	}
	return involved
}

func (s *search) roomAfter(st *step) Amounts {
	room := s.room
	for _, c := range st.old {
		room = room.minus(s.roomOf(c))
	}
	for _, slot := range st.added.Nodes {
		room = room.plus(amountsOf(slot.Node.Allocatable))
	}
	return room
}

func (s *search) take(st *step) {
	for _, c := range s.involved(st) {
		c.removed, s.counted[c] = true, true
		s.allowance.out++
	}
	s.room, s.steps = s.roomAfter(st), append(s.steps, st)
	for i, m := range st.moves {
		if host := s.byName[st.from[i]]; host != nil && !host.removed {
			host.incoming = slices.DeleteFunc(host.incoming, func(other *Move) bool { return other == m })
			s.loads[host] = s.loads[host].minus(requestsOf(m.Pod.Pod))
		}
	}
	s.noteIncoming(st.moves)
}

// confirm replays all the steps as one, with every new node launched first, and
// undoes the later ones until that holds: see planner.confirm.
func (s *search) confirm(removed unit) {
	for len(s.steps) > 0 {
		all, holds := slices.Clone(removed), true
		for _, st := range s.steps {
			all = append(all, st.old...)
		}
		if !all.dependsOnPods() {
			return
		}
		s.Simulator.Try(func() bool {
			for _, st := range s.steps {
				for _, slot := range st.added.Nodes {
					s.Simulator.AddNode(simulator.Machine(slot.Offer.Template.Stamp(slot.Node.Name())))
				}
			}
			moves := all.moves()
			slices.SortFunc(moves, inEvictionOrder)
			holds = !slices.Contains(Evacuate(s.Simulator, all.nodes(), moves, s.Simulator.NewPool(nil)), "")
			return false
		})
		if holds {
			return
		}
		kept := len(s.steps) / 2
		for _, st := range slices.Backward(s.steps[kept:]) {
			assign(st.moves, st.from)
			for _, c := range st.old {
				c.removed = false
			}
		}
		s.steps = s.steps[:kept]
	}
}
