package shrink

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

const (
	// replacementPatience is how long a replacement may go without progress.
	replacementPatience = time.Hour
	// landingTime is how long its pods are given to be bound once its old nodes are gone.
	landingTime = 20 * time.Second
	// queuedPerDrain bounds the nodes whose successors are paid for, for each drain that may run at once.
	queuedPerDrain = 5
	// maxRecordedMoves keeps the saved memory small.
	maxRecordedMoves = 2000
	// barTime is how long a node is not replaced from a group that is barred for it.
	barTime = 6 * time.Hour
)

// beginReplacements plans the orders of the replacements that are due. One that is
// never sent, as in a dry run, is dropped by the next plan.
func (p *planner) beginReplacements() {
	queued, moves, ordering := 0, 0, map[string]bool{}
	for _, o := range p.Operations.Of(operation.Replace) {
		queued, moves = queued+len(o.Nodes), moves+len(o.Pods)
	}
	for _, o := range p.Operations.Of(operation.Order, operation.Planned, operation.Sent, operation.Unknown) {
		ordering[o.Group] = true
	}
	for _, r := range p.replacements {
		if r.id != "" || len(r.old.moves()) == 0 || slices.ContainsFunc(r.old, func(c *candidate) bool { return c.after > 0 }) || slices.ContainsFunc(r.added.Nodes, func(slot *provision.Slot) bool { return ordering[slot.Group] }) {
			continue
		}
		if queued >= queuedPerDrain*p.config.Consolidation.DrainParallelism || moves >= maxRecordedMoves {
			return
		}
		o := operation.Operation{
			Kind: operation.Replace, Purpose: r.purpose, Phase: operation.Planned, Began: p.State.Now, Deadline: p.State.Now.Add(replacementPatience),
			Resize: operation.Resize{Add: len(r.added.Nodes)}, Saving: r.saving, Message: r.message, Unsteered: !p.steers(r.old.moves()),
			Moved: r.old.movedWorkloads(),
		}
		if len(r.added.Nodes) > 0 {
			o.Group = r.added.Nodes[0].Group
		}
		for _, c := range r.old {
			o.Nodes = append(o.Nodes, operation.Node{Name: c.name(), UID: c.node.UID})
			for _, m := range c.moves {
				o.Pods = append(o.Pods, operation.Pod{Namespace: m.Namespace, Name: m.Name, To: m.To})
			}
		}
		var orders []operation.ID
		p.Operations, o.ID = p.Operations.Add(o)
		o.Hosts = p.hostsOf(r, o)
		p.Operations, orders = grow.OpenOrders(p.Operations.Put(o), o.ID, p.Provisioner, r.added)
		for _, id := range orders {
			order, _ := p.Operations.Get(id)
			order.Purpose, order.Nodes, ordering[order.Group] = r.purpose, slices.Clone(order.Nodes), true
			for i, slot := range slices.DeleteFunc(slices.Clone(r.added.Nodes), func(slot *provision.Slot) bool { return slot.Group != order.Group }) {
				order.Nodes[i].PlannedAs = slot.Node.Name()
			}
			p.Operations = p.Operations.Put(order)
		}
		queued, moves = queued+len(o.Nodes), moves+len(o.Pods)
	}
}

// underWay is an open replacement, as the cluster shows it.
type underWay struct {
	operation.Operation
	// old are the nodes that no drain has yet, and draining is set while one has another.
	old      unit
	draining bool
	// usable are its new nodes, by the names that they were planned under. launched counts those on their way too.
	usable   map[string]*simulator.Node
	launched int
	// destinations are the usable new nodes and the hosts.
	destinations []operation.Node
}

// followReplacements takes the old nodes of the open replacements out of the simulation,
// and holds the room that their pods need. It ends those that are over or have failed.
func (p *planner) followReplacements() {
	var open []*underWay
	for _, o := range p.Operations.Of(operation.Replace) {
		open = append(open, p.observe(o))
	}
	for _, u := range open {
		p.noteOrders(u)
		switch {
		case u.Phase == operation.Planned && u.launched == 0 && u.LandedAt.IsZero() && !p.groupInBackoff(u.Group):
			p.release(u)
		case len(u.old) == 0 && !u.draining && !p.awaitsPods(u):
			p.end(u, "")
		case !p.config.Enabled || !p.config.Consolidation.Enabled:
			p.end(u, "consolidation has been switched off")
		case u.Phase != operation.Draining && u.launched < u.Resize.Add:
			p.end(u, "its new nodes did not all come")
		case p.State.Now.After(u.Deadline):
			p.bar(u.old, p.groupsOf(u))
			p.end(u, "it made no progress for an hour")
		default:
			p.advance(u)
		}
	}
}

// awaitsPods keeps the places of the last evicted pods for a moment after their nodes have gone.
func (p *planner) awaitsPods(u *underWay) bool {
	lastGone := u.Deadline.Add(-replacementPatience)
	return p.State.Now.Sub(lastGone) < landingTime && slices.ContainsFunc(p.Placed, func(placed Placed) bool {
		return placed.Pod.Urgency == demand.Needed && slices.ContainsFunc(u.destinations, func(node operation.Node) bool { return node.Name == placed.Node })
	})
}

// hasPending leaves out predicted and scheduled pods, which may be placed for hours.
func (p *planner) hasPending() bool {
	return slices.ContainsFunc(p.Placed, func(placed Placed) bool { return placed.Pod.Urgency < demand.Spare })
}

func (p *planner) groupInBackoff(id string) bool {
	group := p.Assessment.Group(id)
	return group != nil && group.Backoff != nil
}

func (p *planner) observe(o operation.Operation) *underWay {
	u := &underWay{Operation: o, usable: map[string]*simulator.Node{}}
	u.LandedAt = p.Operations.LastMove(o)
	u.Nodes = slices.DeleteFunc(slices.Clone(o.Nodes), func(record operation.Node) bool {
		node, found := cluster.Find(p.State.Nodes, "", record.Name)
		group := p.Assessment.Group(p.Assessment.GroupOf(record.Name))
		if !found || node.UID != record.UID || group == nil {
			return true
		}
		if c, present := p.measured(node, group); present {
			u.old, p.reserved[node.Name] = append(u.old, &c), true
		} else {
			u.draining = true
		}
		return false
	})
	if len(u.Nodes) < len(o.Nodes) {
		u.Deadline = p.State.Now.Add(replacementPatience)
	}
	for _, order := range p.Operations.Of(operation.Order) {
		for _, node := range order.Nodes {
			if order.Parent != o.ID {
				break
			}
			u.launched, p.reserved[node.Name] = u.launched+1, true
			if p.Assessment.StateOf(node.Name) == nodegroups.NodeReady {
				u.usable[cmp.Or(node.PlannedAs, node.Name)], u.destinations = p.Simulator.Node(node.Name), append(u.destinations, node)
			}
		}
	}
	for _, host := range o.Hosts {
		if p.takesPods(host.Name) {
			u.destinations = append(u.destinations, host)
		}
	}
	return u
}

// release closes an operation. Nothing but a soft taint has been done to the nodes that are left.
func (p *planner) release(u *underWay) {
	p.Operations = p.Operations.End(u.ID)
	for _, c := range u.old {
		delete(p.reserved, c.name())
	}
}

func (p *planner) end(u *underWay, failure string) {
	if p.release(u); failure != "" {
		p.noteFailure(u)
	}
	ended := plan.EndedReplacement{Operation: string(u.ID), SavingHourly: u.Saving, Failure: failure}
	for _, c := range u.old {
		ended.Nodes = append(ended.Nodes, c.name())
		p.memory.UnneededSince = without(p.memory.UnneededSince, c.name())
	}
	p.ended = append(p.ended, ended)
}

func (p *planner) groupsOf(u *underWay) (groups []string) {
	for _, order := range p.Operations.Of(operation.Order) {
		if order.Parent == u.ID {
			groups = append(groups, order.Group)
		}
	}
	return groups
}

// bar keeps nodes from being replaced from some groups.
func (p *planner) bar(nodes unit, groups []string) {
	for _, c := range nodes {
		p.barNode(c.name(), groups)
	}
}

func (p *planner) barNode(name string, groups []string) {
	groups = slices.Concat(groups, p.memory.Barred[name].Groups)
	slices.Sort(groups)
	p.memory.Barred = with(p.memory.Barred, name, Bar{Groups: slices.Compact(groups), At: p.State.Now})
}

// advance judges a replacement afresh, and lets its drains begin once its new nodes are usable.
func (p *planner) advance(u *underWay) {
	if u.Phase != operation.Draining {
		u.Phase = operation.Launching
	}
	if u.Phase == operation.Launching && len(u.usable) >= u.Resize.Add {
		u.Phase, u.Deadline = operation.Draining, p.State.Now.Add(replacementPatience)
		var left []string
		for _, c := range u.old {
			left = append(left, c.group.ID)
		}
		for _, node := range u.usable {
			p.barNode(node.Name(), left)
		}
	}
	waitsFor := ""
	for _, c := range u.old {
		p.screenNode(c)
		for _, reason := range c.reasons {
			if !isPassing(reason.Check) || p.isFrozen(c, reason) {
				p.end(u, "node "+c.name()+" must stay: "+reason.Message)
				return
			}
			waitsFor = "a blocker to pass: " + reason.Message
		}
	}
	switch {
	case u.Phase == operation.Launching:
		waitsFor = "its new nodes"
	case !p.Assessment.Health.Healthy:
		waitsFor = "the cluster to be healthy"
	case len(u.old) > p.allowance.left():
		waitsFor = "the disruption budget"
	}
	if failure := p.holdRoom(u); failure != "" && waitsFor == "" {
		if !p.draining && !p.hasPending() {
			p.bar(u.old, p.groupsOf(u))
			p.end(u, failure)
			return
		}
		waitsFor = "other pods to settle"
	}
	p.Operations = p.Operations.Put(u.Operation)
	if len(u.old) == 0 {
		return
	}
	r := &replacement{old: u.old, id: u.ID, ordered: u.Resize.Add > 0, purpose: u.Purpose, saving: u.Saving, message: u.Message}
	for _, c := range u.old {
		c.removed, c.replacement, p.byName[c.name()] = true, r, c
	}
	if waitsFor != "" {
		u.old.postpone(waitsFor)
	}
	p.allowance.out += len(u.old)
	p.spend(p.claim(u.old.evictions()))
	p.limits.take(u.old)
	p.replacements, p.replaced = append(p.replacements, r), append(p.replaced, u.old...)
}

// isPassing reports whether a blocker is of a kind that goes away by itself.
func isPassing(check plan.Check) bool {
	return slices.Contains([]plan.Check{plan.CheckPodDisruptionBudget, plan.CheckAwaitedPods, plan.CheckRollout, plan.CheckTimeBudget, plan.CheckNodeGroup}, check)
}

// isFrozen reports whether a blocker is a budget that no recovery will refill. While pods are on the move, its counts may be short.
func (p *planner) isFrozen(c *candidate, blocker plan.Reason) bool {
	if blocker.Check != plan.CheckPodDisruptionBudget || p.draining || p.hasPending() {
		return false
	}
	for budget := range p.claim(c.evict).evictions {
		if nameOf(budget) == blocker.Object && budget.Frozen() {
			return true
		}
	}
	return false
}

// holdRoom evacuates the old nodes to the places that were planned, or else to any. It says
// why not if that fails, and then changes nothing, unless the new nodes are still to come.
func (p *planner) holdRoom(u *underWay) (failure string) {
	planned := make(map[string]string, len(u.Pods))
	for _, pod := range u.Pods {
		planned[pod.Namespace+"/"+pod.Name] = pod.To
	}
	level := math.MinInt
	for _, c := range u.old {
		level = max(level, p.priority(c))
	}
	p.route(u, planned)
	var destinations []*simulator.Node
	if u.Phase == operation.Draining {
		for _, name := range slices.Sorted(maps.Keys(u.usable)) {
			destinations = append(destinations, u.usable[name])
		}
		destinations = append(destinations, p.atLeast(level, p.orderDestinations(nil))...)
	}
	moves := u.old.moves()
	p.Simulator.Try(func() bool {
		stranded := assign(moves, Evacuate(p.Simulator, u.old.nodes(), moves, p.Simulator.NewPool(destinations)))
		if u.Phase == operation.Launching {
			for _, m := range stranded {
				m.To = planned[nameOf(m)]
			}
			return true
		}
		if len(stranded) > 0 {
			failure = "pod " + nameOf(stranded[0]) + " no longer fits anywhere"
			return false
		}
		waiting := p.waitingPods(u.old, moves)
		if reasons := p.cannotBear(u.old, waiting); len(reasons) > 0 {
			failure = reasons[0].Message
		} else if len(waiting) > 0 && (p.draining || p.hasPending()) {
			failure = "its pods would wait together with others"
		}
		return failure == ""
	})
	for _, m := range moves {
		p.promised[m.To] = p.promised[m.To] || failure == ""
	}
	return failure
}
