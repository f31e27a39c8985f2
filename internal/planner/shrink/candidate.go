package shrink

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// candidate is a member of a group that may be able to go.
type candidate struct {
	node        *corev1.Node
	simulated   *simulator.Node
	group       *nodegroups.Group
	unready     bool
	utilization utilization
	// since is when its timer started, and timed says that it was running already.
	since time.Time
	timed bool

	// finishing pods are not evicted, but waited for. surge are those of evict whose successors start first.
	evict, finishing, surge []*corev1.Pod
	// moves is made when the node is first simulated, and placed holds the pods that need none.
	moves  []*Move
	placed []plan.Move
	// incoming are other nodes' moves to it.
	incoming []*Move

	// reasons is empty unless the node must stay.
	reasons []plan.Reason
	// unblocked is set if nothing but its utilization keeps it, before its pods are simulated.
	// A busy node is listed among the kept ones only if consolidation has something to say of it.
	unblocked, listed bool
	// overBudget is set if its replacement would exceed the disruption budget.
	overBudget  bool
	replacement *replacement
	removed     bool
	after       time.Duration
	// follows is set if it must not go before nodes of other zones have.
	follows bool
	// waitsFor is what it waits for besides its timer.
	waitsFor string
	// waiting are the pods of its unit that find no place until the unit is gone.
	waiting []*corev1.Pod
}

func (c *candidate) name() string { return c.node.Name }

func (c *candidate) keep(check plan.Check, message, remedy string) {
	c.reasons = append(c.reasons, plan.Reason{Check: check, Message: message, Remedy: remedy})
}

// load is the size of what the node holds, as a cost.
func (c *candidate) load() float64 {
	if len(c.evict) == 0 {
		return 0
	}
	return provision.SizeCost(func(yield func(corev1.ResourceName, int64) bool) {
		for name := range c.simulated.Capacity().All() {
			if !yield(name, c.simulated.Requested(name)) {
				return
			}
		}
	})
}

func (c *candidate) cause() plan.ScaleDownCause {
	switch {
	case c.unready:
		return plan.CauseUnready
	case len(c.evict)+len(c.finishing) == 0:
		return plan.CauseEmpty
	}
	return plan.CauseUnderutilized
}

func (p *planner) findCandidates() {
	for i := range p.Assessment.Groups {
		group := &p.Assessment.Groups[i]
		for _, node := range group.Members {
			if p.byName[node.Name] != nil {
				continue
			}
			if c, present := p.measured(node, group); present && (c.utilization.low() || p.consolidating || node.Name == p.focus) {
				kept := new(c)
				p.candidates, p.byName[node.Name] = append(p.candidates, kept), kept
			}
		}
	}
	slices.SortFunc(p.candidates, func(a, b *candidate) int { return strings.Compare(a.name(), b.name()) })
}

// measured returns a member as a candidate, unless it is starting or being deleted.
func (p *planner) measured(node *corev1.Node, group *nodegroups.Group) (c candidate, present bool) {
	state := p.Assessment.StateOf(node.Name)
	if state != nodegroups.NodeReady && state != nodegroups.NodeUnready {
		return c, false
	}
	simulated := p.simulated(node, state)
	if simulated == nil {
		return c, false
	}
	c = candidate{node: node, simulated: simulated, group: group, unready: state == nodegroups.NodeUnready, utilization: p.meter.measure(simulated, group.Options)}
	c.since, c.timed = p.unneededSince(node)
	return c, true
}

// simulated adds an unready node if growth, which has no use for one, left it out.
func (p *planner) simulated(node *corev1.Node, state nodegroups.NodeState) *simulator.Node {
	if simulated := p.Simulator.Node(node.Name); simulated != nil || state != nodegroups.NodeUnready {
		return simulated
	}
	return p.Simulator.AddNode(simulator.Machine{Node: node, Pods: p.boundTo(node.Name)})
}

// prepare works out what judging any node needs.
func (p *planner) prepare() {
	if p.limits == nil {
		p.limits, p.allowance = newLimits(p.Input, p.config), p.newAllowance()
		p.spendOnDrains()
		p.findUnexamined()
	}
}

// screen gives each candidate the reasons that hold whatever else is removed.
func (p *planner) screen() {
	p.prepare()
	for _, c := range p.candidates {
		p.screenNode(c)
		if p.promised[c.name()] {
			c.keep(plan.CheckAwaitedPods, "it is about to take pods from a node that is being replaced", "none is needed: the node is judged again once they run")
		}
		if c.unblocked = len(c.reasons) == 0; !c.utilization.low() {
			c.reasons = slices.Insert(c.reasons, 0, plan.Reason{Check: plan.CheckUtilization, Message: c.utilization.String(), Remedy: "raise the group's scale-down utilization threshold, or set --consolidate"})
		}
	}
}

func (p *planner) screenNode(c *candidate) {
	bound, nominated := p.splitNominated(c.name())
	d := p.inspect(c.node, bound)
	c.evict, c.finishing, c.surge, c.reasons = d.Evict, d.Finishing, d.Surge, d.Blockers
	p.checkNode(c)
	p.checkAwaited(c, nominated)
	p.checkUnexamined(c)
	p.checkRollouts(c)
	c.reasons = append(c.reasons, p.budgetRefusals(p.claim(c.evict))...)
	c.reasons = append(c.reasons, p.limits.refusals([]*candidate{c})...)
}

// spendOnDrains charges the budgets with the evictions that running drains have yet to make.
func (p *planner) spendOnDrains() {
	for _, node := range p.State.Nodes {
		if p.Assessment.StateOf(node.Name) == nodegroups.NodeBeingDeleted {
			p.draining = p.draining || p.Simulator.Node(node.Name) == nil
			p.spend(p.claim(p.inspect(node, p.boundTo(node.Name)).Evict))
		}
	}
}

func (p *planner) splitNominated(node string) (bound []*corev1.Pod, nominated int) {
	isNominated := func(pod *corev1.Pod) bool {
		if pod.Status.NominatedNodeName != node {
			return false
		}
		stored, found := cluster.Find(p.State.Pods, pod.Namespace, pod.Name)
		return found && stored.Spec.NodeName == ""
	}
	all := p.boundTo(node)
	if bound = all; slices.ContainsFunc(all, isNominated) {
		bound = slices.DeleteFunc(slices.Clone(all), isNominated)
	}
	return bound, len(all) - len(bound)
}

func (p *planner) checkNode(c *candidate) {
	if c.group.Undeletable != "" {
		c.keep(plan.CheckNodeGroup, "group "+c.group.ID+" can remove no node: "+c.group.Undeletable, "put the group right at the provider")
	}
	if _, protected := slices.BinarySearch(c.group.Protected, c.name()); protected {
		c.keep(plan.CheckScaleInProtection, "its machine is protected from scale-in", "lift the protection at the provider")
	}
	if c.unready && !p.config.UnreadyEnabled {
		c.keep(plan.CheckUnready, "the node is unready, and --scale-down-unready-enabled is off", "mend or remove the node by hand")
	}
	if o := p.owners[c.name()]; o.Kind == operation.Order {
		c.keep(plan.CheckAwaitedPods, "it was ordered for pods that may still be on their way to it", "none is needed: the node is judged again once they run")
	}
	if at, failed := p.memory.FailedAt[c.name()]; failed {
		c.keep(plan.CheckRecentFailure, "its last removal failed; the next try is after "+at.Add(p.config.RecheckTimeout).UTC().Format(time.RFC3339),
			"see the node's ScaleDownFailed event")
	}
}

// checkAwaited keeps a node that the plan has promised to pods which are not on it yet.
func (p *planner) checkAwaited(c *candidate, nominated int) {
	byOrigin := map[string]int{}
	for _, pod := range p.awaited[c.name()] {
		byOrigin[strings.ToLower(string(pod.Origin))]++
	}
	if nominated > 0 {
		byOrigin["nominated"] = nominated
	}
	if len(byOrigin) == 0 {
		return
	}
	var parts []string
	for _, origin := range slices.Sorted(maps.Keys(byOrigin)) {
		parts = append(parts, words.Count(byOrigin[origin], origin+" pod"))
	}
	c.keep(plan.CheckAwaitedPods, "it is about to take "+strings.Join(parts, " and "), "none is needed: the node is judged again once they run")
}

// findUnexamined notes the pods with no place, if growth may have run out of time before it came to them.
func (p *planner) findUnexamined() {
	if len(p.Placed)+len(p.Spare) == len(p.Demand.Pods) || !p.outOfTime() {
		return
	}
	placed := make(map[*corev1.Pod]bool, len(p.Placed))
	for _, one := range slices.Concat(p.Placed, p.Spare) {
		placed[one.Pod.Pod] = true
	}
	for _, pod := range p.Demand.Pods {
		if !placed[pod.Pod] && pod.HoldsNode {
			p.unexamined = append(p.unexamined, pod.Pod)
		}
	}
}

// checkUnexamined keeps a node that such a pod may need. With no time to ask about them all, it assumes that one does.
func (p *planner) checkUnexamined(c *candidate) {
	const most = 100
	if !c.unready && (len(p.unexamined) > most || slices.ContainsFunc(p.unexamined, func(pod *corev1.Pod) bool { return simulator.Selects(pod, c.node) })) {
		c.keep(plan.CheckTimeBudget, "the plan ran out of time with "+words.Count(len(p.unexamined), "pod")+" unplaced, which may need the node", "raise --planning-budget")
	}
}

func (p *planner) checkRollouts(c *candidate) {
	var rolling []string
	for _, pod := range c.evict {
		if p.Workloads.RollingOut(pod) {
			rolling = append(rolling, fmt.Sprintf("%s in %s is rolling out, and has pods on the node", p.Workloads.Owner(pod), pod.Namespace))
		}
	}
	slices.Sort(rolling)
	for _, message := range slices.Compact(rolling) {
		c.keep(plan.CheckRollout, message, "wait for the rollout to end")
	}
}
