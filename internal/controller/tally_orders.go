package controller

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
)

// longestScaleUp closes one that never ends, as under steady growth or when nobody orders.
const longestScaleUp = 20 * time.Minute

// scaleUp is one need for nodes, as both autoscalers answer it.
type scaleUp struct {
	began time.Time
	// before is the last reading without the acting autoscaler's orders.
	before reading
	// tandem and acting count nodes by group, and the times are those of the first order.
	tandem, acting     map[string]int
	tandemAt, actingAt time.Time
}

func (t *tally) compareOrders(now reading) {
	for group := range t.unanswered {
		t.unanswered[group] = min(t.unanswered[group], ordersOf(now.plan, nil)[group])
	}
	wanted, changes := ordersOf(now.plan, t.unanswered), targetChanges(t.last.state, now.state)
	raised := slices.ContainsFunc(slices.Collect(maps.Values(changes)), func(by int) bool { return by > 0 })
	if t.open == nil && len(wanted) == 0 && !raised {
		return
	}
	if t.open == nil {
		t.open = &scaleUp{began: now.plan.Time, acting: map[string]int{}}
	}
	s := t.open
	if raised && s.actingAt.IsZero() {
		s.actingAt, s.before = now.plan.Time, t.last
	}
	for group, by := range changes {
		// A target that falls while no node leaves takes back an order that failed.
		if by > 0 || !t.removesFrom(group, now) {
			s.acting[group] = max(0, s.acting[group]+by)
		}
	}
	switch {
	case s.actingAt.IsZero() && len(wanted) > 0:
		s.tandem = wanted
	case !s.actingAt.IsZero() && (raised || s.tandemAt.IsZero()):
		// Its nodes hide the need from the shadow's own plan, often before that has seen it.
		memory := now.memory
		memory.Groups, memory.Operations, memory.Grow = s.before.memory.Groups, s.before.memory.Operations, s.before.memory.Grow
		undone := t.replan(withoutOrders(now.state, s.before.state, s.acting), memory)
		if s.tandem = ordersOf(undone, t.unanswered); len(s.tandem) == 0 {
			s.tandem = sharedReplacements(undone, s.acting)
		}
	}
	if s.tandemAt.IsZero() && len(s.tandem) > 0 {
		s.tandemAt = now.plan.Time
	}

	arriving := slices.ContainsFunc(now.plan.NodeGroups, func(g plan.NodeGroup) bool { return s.acting[g.Name] > 0 && len(g.Arriving) > 0 })
	if !arriving && len(wanted) == 0 || elapsed(s.began, now.plan.Time) >= longestScaleUp {
		addScaleUp(&t.closed, s.compared(now.plan, false))
		t.open, t.unanswered = nil, ordersOf(now.plan, nil)
	}
}

// ordersOf counts a plan's new nodes by group, less those that are excused.
func ordersOf(p *plan.Plan, excused map[string]int) map[string]int {
	orders := map[string]int{}
	for _, up := range p.ScaleUps {
		if add := up.Add - excused[up.NodeGroup]; add > 0 {
			orders[up.NodeGroup] = add
		}
	}
	return orders
}

// sharedReplacements counts those of the acting autoscaler's new nodes that a plan's replacements would
// order too. Its other replacements answer no need for nodes, and show among the removals.
func sharedReplacements(p *plan.Plan, acting map[string]int) map[string]int {
	orders := map[string]int{}
	for _, r := range p.Replacements {
		for _, a := range r.Add {
			if acting[a.NodeGroup] > 0 {
				orders[a.NodeGroup] = min(orders[a.NodeGroup]+a.Add, acting[a.NodeGroup])
			}
		}
	}
	return orders
}

// targetChanges leaves out groups that either reading lacks, whose target says nothing.
func targetChanges(before, after *cluster.State) map[string]int {
	changes := map[string]int{}
	for _, group := range after.NodeGroups {
		if was, found := readGroup(before, group.ID); found && group.ReadError == "" && group.TargetSize != was.TargetSize {
			changes[group.ID] = group.TargetSize - was.TargetSize
		}
	}
	return changes
}

func readGroup(state *cluster.State, id string) (nodegroups.Observation, bool) {
	at := slices.IndexFunc(state.NodeGroups, func(g nodegroups.Observation) bool { return g.ID == id && g.ReadError == "" })
	if at < 0 {
		return nodegroups.Observation{}, false
	}
	return state.NodeGroups[at], true
}

// withoutOrders returns the state as if the orders made since before had not been:
// their machines are gone, and the pods that landed on them are pending again.
func withoutOrders(state, before *cluster.State, orders map[string]int) *cluster.State {
	undone, gone := *state, sets.New[string]()
	undone.NodeGroups = slices.Clone(state.NodeGroups)
	for i := range undone.NodeGroups {
		group := &undone.NodeGroups[i]
		was, found := readGroup(before, group.ID)
		if !found || orders[group.ID] == 0 {
			continue
		}
		machines := sets.New[string]()
		for _, instance := range was.Instances {
			machines.Insert(instance.ID)
		}
		gone = gone.Union(sets.New(group.Members...).Delete(was.Members...))
		group.TargetSize = max(0, group.TargetSize-orders[group.ID])
		group.Members = slices.DeleteFunc(slices.Clone(group.Members), gone.Has)
		group.Instances = slices.DeleteFunc(slices.Clone(group.Instances), func(m cloudprovider.Instance) bool { return !machines.Has(m.ID) })
	}
	undone.Nodes = slices.DeleteFunc(slices.Clone(state.Nodes), func(node *corev1.Node) bool { return gone.Has(node.Name) })
	undone.Pods = make([]*corev1.Pod, 0, len(state.Pods))
	for _, pod := range state.Pods {
		switch {
		case !gone.Has(pod.Spec.NodeName):
			undone.Pods = append(undone.Pods, pod)
		case cluster.Active(pod) && !cluster.BelongsToNode(pod):
			pending := *pod
			pending.Spec.NodeName = ""
			pending.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
			}}
			undone.Pods = append(undone.Pods, &pending)
		}
	}
	return &undone
}

func (s *scaleUp) compared(p *plan.Plan, open bool) plan.ComparedScaleUp {
	priced := func(nodes map[string]int) []plan.GroupOrder {
		orders := []plan.GroupOrder{}
		for _, group := range slices.Sorted(maps.Keys(nodes)) {
			if add := nodes[group]; add > 0 {
				orders = append(orders, plan.GroupOrder{NodeGroup: group, Add: add, HourlyCost: provision.RoundCost(float64(add) * hourlyCostOf(p, group))})
			}
		}
		return orders
	}
	c := plan.ComparedScaleUp{Time: s.began, Open: open, Tandem: priced(s.tandem), Acting: priced(s.acting), First: plan.PartyBoth}
	switch {
	case s.actingAt.IsZero():
		c.First = plan.PartyTandem
	case s.tandemAt.IsZero():
		c.First = plan.PartyActing
	case s.tandemAt.Before(s.actingAt):
		c.First, c.Lead = plan.PartyTandem, plan.Duration(s.actingAt.Sub(s.tandemAt))
	case s.actingAt.Before(s.tandemAt):
		c.First, c.Lead = plan.PartyActing, plan.Duration(s.tandemAt.Sub(s.actingAt))
	}
	return c
}

func addScaleUp(t *plan.Tally, c plan.ComparedScaleUp) {
	add := func(party plan.Party, totals *plan.Totals, orders []plan.GroupOrder) {
		for _, order := range orders {
			totals.Nodes, totals.Hourly = totals.Nodes+order.Add, provision.RoundCost(totals.Hourly+order.HourlyCost)
		}
		switch {
		case c.First == party && c.Lead > 0:
			totals.Earlier, totals.Lead = totals.Earlier+1, totals.Lead+c.Lead
		case c.First == party && !c.Open:
			totals.Alone++
		}
	}
	add(plan.PartyTandem, &t.Tandem, c.Tandem)
	add(plan.PartyActing, &t.Acting, c.Acting)
	t.ScaleUps = prepend(t.ScaleUps, c)
}
