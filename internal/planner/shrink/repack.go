package shrink

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// A repacking chooses among repackedNodes, lets as many others take pods, and knows repackedClasses.
	repackedNodes, repackedClasses = 32, 128
	// maxRepackings is how often it starts again without the nodes that a trial shows must stay.
	maxRepackings = 3
	// leastRepackGain is how much more a choice must save than that among the nodes whose timers run.
	leastRepackGain = 0.03
	// unsteeredSlack is the share of a node that the scheduler is expected to leave unused.
	unsteeredSlack = 0.1
)

// repacking is the choice of nodes to give up as arithmetic, which can afford thousands of tries.
// Taken one by one, the early moves would fill nodes that later ones empty again.
type repacking struct {
	*search
	// joins are the plain removals whose pods are placed anew with the others.
	joins unit
	// staying may take pods, and not go.
	staying unit
	// onlyTimed lets no node go whose timer is not running.
	onlyTimed bool
	// nodes has one entry for each host, and mayGo is how many of the first have their pods in the model.
	nodes unit
	mayGo int
	// samples has a move for each item.
	samples   []*Move
	items     map[*simulator.Class]int
	resources []corev1.ResourceName
	// offers has an entry for each bin.
	offers  []*provision.Offer
	problem packing.Problem
	hosts   []packing.Host
}

// repack takes one step for the best set of the most wasteful nodes, if there is one worth taking.
func (s *search) repack(removed unit) {
	var staying unit
	triedTimed := false
	for range maxRepackings {
		st, taken := s.takeRepacking(removed, &repacking{staying: staying})
		if taken || st == nil && len(staying) == 0 || s.outOfTime() {
			return
		}
		triedTimed = triedTimed || len(staying) == 0 && !slices.ContainsFunc(st.old, func(c *candidate) bool { return !c.timed })
		if st == nil || len(st.renewed) == 0 {
			break
		}
		staying = append(staying, st.renewed...)
	}
	// A choice that only looked better must not cost the last one its timers.
	if !triedTimed && slices.ContainsFunc(s.open, func(c *candidate) bool { return c.timed }) {
		s.takeRepacking(removed, &repacking{onlyTimed: true})
	}
}

// takeRepacking returns the step that it tried, if there was one.
func (s *search) takeRepacking(removed unit, r *repacking) (st *step, taken bool) {
	r.search, r.items = s, map[*simulator.Class]int{}
	st, chosenFrom := r.propose(removed)
	if taken = st != nil && s.tryRepacked(st); taken {
		s.open = slices.DeleteFunc(s.open, func(c *candidate) bool { return slices.Contains(chosenFrom, c) })
	}
	return st, taken
}

// propose returns a step, or nil, and the nodes that need no trial of their own once it is taken.
func (r *repacking) propose(removed unit) (st *step, judged unit) {
	most := min(r.allowance.left(), max(largestSet, queuedPerDrain*r.config.Consolidation.DrainParallelism))
	r.joins = slices.DeleteFunc(slices.Clone(removed), func(c *candidate) bool { return len(c.moves) == 0 })
	if len(r.joins) >= most || slices.ContainsFunc(r.joins, func(c *candidate) bool { return !r.suits(c) }) {
		r.joins = nil
	}
	r.Simulator.Try(func() bool {
		r.unplace(r.joins.moves())
		if r.chooseNodes(); r.mayGo > 0 {
			r.model()
			st = r.solve(most - len(r.joins))
		}
		return false
	})
	// Without steering the model leaves room unused, which a trial may find.
	if st != nil && len(st.old)+len(st.joins) < most && r.steers(r.samples) && !r.onlyTimed {
		judged = r.nodes
	}
	return st, judged
}

// renewedNodes returns the old nodes for which a step orders one just like them, beyond what the packing model
// proposed. That knows no volumes, spread or limits, and where those bind, such a node would lose its pods for no saving.
func (st *step) renewedNodes() unit {
	left := slices.Clone(st.added.Nodes)
	for _, offer := range st.proposed {
		if at := slices.IndexFunc(left, func(slot *provision.Slot) bool { return slot.Group == offer.Group.ID }); at >= 0 {
			left = slices.Delete(left, at, at+1)
		}
	}
	return slices.DeleteFunc(slices.Clone(st.old), func(c *candidate) bool {
		at := slices.IndexFunc(left, func(slot *provision.Slot) bool {
			return slot.Group == c.group.ID && cluster.ZoneOf(slot.Node.Object()) == cluster.ZoneOf(c.node)
		})
		if at >= 0 {
			left = slices.Delete(left, at, at+1)
		}
		return at < 0
	})
}

// suits leaves to the other trials the nodes whose pods may not go to just any group.
func (r *repacking) suits(c *candidate) bool {
	return c.replaceable() && r.priority(c) == r.top && len(r.memory.Barred[c.name()].Groups) == 0
}

// chooseNodes takes only nodes that the limits let go all together, so that any set of them can.
func (r *repacking) chooseNodes() {
	r.learn(r.joins.moves())
	limits := r.limits.clone()
	for _, c := range r.open {
		if len(r.nodes) == repackedNodes || len(r.samples) > repackedClasses {
			break
		}
		if r.suits(c) && !slices.Contains(r.staying, c) && limits.allowAll(unit{c}) {
			limits.take(unit{c})
			r.nodes = append(r.nodes, c)
		}
		if slices.Contains(r.nodes, c) {
			r.learn(r.heldBy(c))
		}
	}
	r.mayGo = len(r.nodes)
	others := slices.DeleteFunc(slices.Clone(r.candidates), func(c *candidate) bool {
		return c.removed || !r.takesPods(c.name()) || r.priority(c) < r.top || slices.Contains(r.nodes, c)
	})
	slices.SortStableFunc(others, func(a, b *candidate) int {
		return cmp.Compare(amountsOf(b.simulated.Free).size(), amountsOf(a.simulated.Free).size())
	})
	// By name, the model stays the same while the timers run.
	slices.SortFunc(r.nodes, func(a, b *candidate) int { return strings.Compare(a.name(), b.name()) })
	r.nodes = append(r.nodes, others[:min(len(others), repackedNodes)]...)
}

// heldBy returns the pods that must move if a node goes.
func (r *repacking) heldBy(c *candidate) []*Move {
	if len(r.joins) > 0 {
		return r.movesOf(c)
	}
	return slices.Concat(c.incoming, r.movesOf(c))
}

func (r *repacking) learn(moves []*Move) {
	for _, m := range moves {
		m.prepare(r.Simulator)
		if _, known := r.items[m.class]; !known {
			r.items[m.class], r.samples = len(r.samples), append(r.samples, m)
		}
	}
}

func (r *repacking) portionsOf(moves []*Move) (portions []packing.Portion) {
	for _, m := range moves {
		item := r.items[m.class]
		r.problem.Items[item].Count++
		if at := slices.IndexFunc(portions, func(p packing.Portion) bool { return p.Item == item }); at >= 0 {
			portions[at].Count++
		} else {
			portions = append(portions, packing.Portion{Item: item, Count: 1})
		}
	}
	return portions
}

func (r *repacking) amounts(get func(corev1.ResourceName) int64) []int64 {
	amounts := make([]int64, len(r.resources))
	for k, name := range r.resources {
		amounts[k] = max(0, get(name))
	}
	return amounts
}

// model knows sizes, and which nodes take a pod at all. The trial of its answer sees to all other rules.
func (r *repacking) model() {
	r.resources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	for _, m := range r.samples {
		for name := range m.class.Needs().All() {
			if !slices.Contains(r.resources, name) {
				r.resources = append(r.resources, name)
			}
		}
	}
	slack := 0.0
	if !r.steers(r.samples) {
		slack = unsteeredSlack
	}
	for _, group := range r.Provisioner.Groups {
		if len(group.Closed) == 0 && !r.Unhelpful[group.ID] && !group.ZeroOrMax && group.Priority == r.top && group.Size < group.MaxSize {
			r.offers = append(r.offers, group.Offers...)
		}
	}
	for i, o := range r.offers {
		r.problem.Bins = append(r.problem.Bins, packing.Bin{Cost: o.Group.Cost / (1 - slack), Room: r.amounts(o.Free), Uses: []packing.Use{{Quota: i, Amount: 1}}})
		r.problem.Quotas = append(r.problem.Quotas, int64(o.Group.MaxSize-o.Group.Size))
	}
	for _, m := range r.samples {
		item := packing.Item{Need: r.amounts(m.class.Needs().Get)}
		for _, o := range r.offers {
			item.Limit = append(item.Limit, limitOf(m, simulator.Selects(m.Pod.Pod, o.Template.Node)))
		}
		r.problem.Items = append(r.problem.Items, item)
	}
	for i, c := range r.nodes {
		host := packing.Host{Room: r.amounts(c.simulated.Free), Goes: c.timed}
		for k, size := range r.amounts(c.simulated.Allocatable)[:2] {
			host.Room[k] = max(0, host.Room[k]-int64(slack*float64(size)))
		}
		for item, m := range r.samples {
			host.Limit = append(host.Limit, limitOf(m, r.problem.Items[item].Fit(host.Room) > 0 && r.Simulator.Fits(m.Pod.Pod, c.simulated)))
		}
		if i < r.mayGo {
			// Each node must earn its own move, so that none rides on the saving of the others.
			w := r.worthOf(unit{c}, nil)
			host.Holds, host.Gain = r.portionsOf(r.heldBy(c)), w.before*(1-r.config.Consolidation.MinSaving)-w.price/w.lasts.Hours()
		}
		r.hosts = append(r.hosts, host)
	}
}

func limitOf(m *Move, fits bool) int {
	switch {
	case !fits:
		return 0
	case slices.Contains(m.class.Avoids(m.class), corev1.LabelHostname):
		return 1
	}
	return packing.Unlimited
}

// solve stays with the nodes whose timers run, unless others save clearly more. Once a node has
// waited twice its time, only those that are due count, since a set that keeps changing would never go.
func (r *repacking) solve(most int) *step {
	loose := r.portionsOf(r.joins.moves())
	overdue := slices.ContainsFunc(slices.Concat(r.joins, r.nodes[:r.mayGo]), func(c *candidate) bool {
		return c.timed && r.wait(unit{c}) == 0 && r.State.Now.Sub(c.since) > 2*max(r.config.UnneededTime, r.longestCooldown, unknownWait)
	})
	timed := slices.Clone(r.hosts)
	for i, c := range r.nodes {
		if !c.timed || overdue && r.wait(unit{c}) > 0 {
			timed[i].Gain = 0
		}
	}
	var best packing.Repacking
	if slices.ContainsFunc(timed, func(host packing.Host) bool { return host.Gain > 0 }) {
		best, _ = packing.Repack(r.problem, timed, loose, most)
	}
	if !overdue && !r.onlyTimed {
		if other, found := packing.Repack(r.problem, r.hosts, loose, most); found && other.Saving > (1+leastRepackGain)*best.Saving {
			best = other
		}
	}
	if best.Saving <= 0 || !slices.Contains(best.Goes, true) {
		return nil
	}
	return r.stepFor(best)
}

func (r *repacking) stepFor(answer packing.Repacking) *step {
	st := &step{joins: r.joins, moves: r.joins.moves(), hints: map[*Move]string{}, repacked: true}
	for _, bin := range answer.Bins {
		st.proposed = append(st.proposed, r.offers[bin])
	}
	for i, c := range r.nodes {
		if answer.Goes[i] {
			st.old, st.moves = append(st.old, c), append(st.moves, r.heldBy(c)...)
		}
	}
	byItem := make([][]*Move, len(r.samples))
	for _, m := range st.moves {
		byItem[r.items[m.class]] = append(byItem[r.items[m.class]], m)
	}
	for i, portions := range answer.Takes {
		for _, portion := range portions {
			for _, m := range byItem[portion.Item][:portion.Count] {
				st.hints[m] = r.nodes[i].name()
			}
			byItem[portion.Item] = byItem[portion.Item][portion.Count:]
		}
	}
	return st
}

// tryRepacked has the plugins and Provision check what the packing model proposes.
func (s *search) tryRepacked(st *step) bool {
	claim := s.claim(st.old.evictions())
	if len(s.budgetRefusals(claim)) > 0 || !s.limits.allowAll(st.old) || !s.attempt(st, s.top) {
		return false
	}
	s.spend(claim)
	s.limits.take(st.old)
	return true
}
