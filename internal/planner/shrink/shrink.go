// Package shrink finds the nodes that can go together, and says of every other
// underused node why it must stay. It does no I/O and reads no clock.
package shrink

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Input is a plan whose growth has been decided.
type Input struct {
	State      *cluster.State
	Assessment nodegroups.Assessment
	Workloads  *demand.Workloads
	Demand     demand.Demand
	Operations operation.Set
	// Simulator holds the present, arriving and new nodes, with the demand placed.
	// It is left as it was found.
	Simulator *simulator.Simulator
	// Spare has the buffers' pods, and Placed the rest.
	Placed, Spare []Placed
	// Provisioner is needed only for consolidation.
	Provisioner *provision.Provisioner
	// Unhelpful holds the groups whose new nodes have lately not held the pods that they were ordered for.
	Unhelpful map[string]bool
	// Steered is set if a replacement's pods can be kept to their planned nodes.
	Steered bool
	// Costs is the hourly cost of one node, and Growing the nodes that this plan adds, by group.
	Costs   map[string]float64
	Growing map[string]int
	// OutOfTime may be nil. Once it is true, nodes that have pods to move are kept.
	OutOfTime func() bool
}

// Placed is a pod of the demand, and the node that it was given.
type Placed struct {
	Pod  demand.Pod
	Node string
	// New is set if this plan orders that node.
	New bool
}

// Result is the scale-down part of a plan. Its lists are sorted.
type Result struct {
	ScaleDowns    []plan.ScaleDown
	Replacements  []plan.Replacement
	Ended         []plan.EndedReplacement
	KeptNodes     []plan.KeptNode
	DeletionCosts []plan.DeletionCost
	Findings      []plan.Finding
	// Cooldown is set while a recent action holds some group's removals back.
	Cooldown bool
	// Operations are the input's, with the replacements brought up to date and the due ones as planned.
	Operations operation.Set
}

// Plan chooses the nodes to remove and to replace, and advances their timers.
func Plan(in Input, memory Memory, config Config) (Result, Memory) {
	p := newPlanner(in, memory, config)
	result := Result{Cooldown: p.longestCooldown > 0}
	active := config.Enabled && in.Assessment.Health.Healthy
	if p.run(active); active {
		p.beginReplacements()
		result.DeletionCosts = p.deletionCosts()
	}
	for _, c := range p.candidates {
		switch {
		case c.replacement != nil:
		case c.removed:
			result.ScaleDowns = append(result.ScaleDowns, p.scaleDown(c))
		case c.utilization.low() || c.listed:
			result.KeptNodes = append(result.KeptNodes, plan.KeptNode{
				Node: c.name(), NodeGroup: c.group.ID, Utilization: c.utilization.rounded(), HourlyCost: in.Costs[c.group.ID], Reasons: p.reasonsOf(c),
			})
		}
	}
	for _, r := range p.replacements {
		result.Replacements = append(result.Replacements, p.report(r))
	}
	slices.SortFunc(result.Replacements, func(a, b plan.Replacement) int { return strings.Compare(a.Remove[0], b.Remove[0]) })
	result.Findings, result.Ended, result.Operations = append(p.budgetFindings(), p.findings...), p.ended, p.Operations
	return result, p.nextMemory()
}

// reasonsOf leaves out the utilization where consolidation has looked past it.
func (p *planner) reasonsOf(c *candidate) []plan.Reason {
	if !p.consolidating || c.utilization.low() {
		return c.reasons
	}
	if len(c.reasons) == 1 {
		return []plan.Reason{{Check: plan.CheckNotWorthMoving, Message: c.utilization.String() + ", and no cheaper nodes were found for its pods"}}
	}
	return c.reasons[1:]
}

// planner is the working state of one Plan.
type planner struct {
	Input
	*Inspector
	memory Memory
	// focus names a node to judge in full even if it is no candidate.
	focus string
	// longestCooldown is over all groups.
	longestCooldown time.Duration

	// awaited holds the demand that is placed on each node.
	awaited map[string][]*demand.Pod
	// spare holds the buffers' pods on each node.
	spare map[string][]demand.Pod
	// attractive has the hosts in the order in which the scheduler prefers them, once that is needed.
	attractive []*simulator.Node
	// successors says where the demand has put the pods that are about to be replaced.
	successors map[*corev1.Pod]string
	owners     map[string]operation.Operation
	bound      map[string][]*corev1.Pod
	replicas   map[*cluster.Workload]replicas
	// unexamined pods have no place, perhaps only for lack of time.
	unexamined []*corev1.Pod
	// draining is set while some node is about to go.
	draining bool
	meter    meter
	limits   *limits

	// candidates are the underused nodes, or all if it is consolidating, sorted by name.
	candidates []*candidate
	byName     map[string]*candidate
	destinations
	summaries map[*simulator.Class]string
	findings  []plan.Finding

	// consolidating is set if this plan searches for replacements, and unjudged if one that should could not.
	consolidating, unjudged bool
	allowance               allowance
	priorities              map[string]int
	lowestPriority          *int32
	replacements            []*replacement
	ended                   []plan.EndedReplacement
	// replaced are the old nodes of the replacements under way. reserved has those and their
	// new nodes, and promised the nodes that their pods are to go to.
	replaced           []*candidate
	reserved, promised map[string]bool
}

func newPlanner(in Input, memory Memory, config Config) *planner {
	p := &planner{
		Input:      in,
		Inspector:  NewInspector(in.State, in.Workloads, config),
		memory:     memory.resumed(in.State.Now, config),
		owners:     in.Operations.Owners(),
		awaited:    map[string][]*demand.Pod{},
		successors: map[*corev1.Pod]string{},
		byName:     map[string]*candidate{},
		summaries:  map[*simulator.Class]string{},
	}
	p.meter, p.reserved, p.promised = meter{Inspector: p.Inspector}, map[string]bool{}, map[string]bool{}
	if config.Consolidation.Enabled {
		for _, group := range in.Provisioner.Groups {
			put(&p.priorities, group.ID, group.Priority)
		}
	}
	for _, group := range in.Assessment.Groups {
		p.longestCooldown = max(p.longestCooldown, p.ownCooldown(group.ID))
	}
	return p
}

// run follows the open replacements, and if it is active, looks for more to do.
func (p *planner) run(active bool) {
	p.Simulator.Try(func() bool {
		p.notePlacements()
		p.meter.prepare(p.Demand.Terminating)
		p.noteSpare()
		if len(p.Operations.Of(operation.Replace)) > 0 {
			p.prepare()
			p.followReplacements()
		}
		if !active {
			return false
		}
		if p.consolidating = p.config.Consolidation.Enabled; p.consolidating && len(p.Growing) > 0 {
			p.consolidating, p.unjudged = false, true
			p.limited("replacements are not searched for in a plan that orders nodes, so as not to delay the order", "none is needed: the next plan searches")
		}
		if p.findCandidates(); len(p.candidates) > 0 {
			p.screen()
			p.choose()
		}
		return false
	})
}

// notePlacements also puts back the pods whose successors are planned elsewhere:
// they still run, and what has yet to happen frees no node.
func (p *planner) notePlacements() {
	for i, placed := range p.Placed {
		if placed.Pod.HoldsNode && !p.isDaemon(placed.Pod.Pod) {
			p.awaited[placed.Node] = append(p.awaited[placed.Node], &p.Placed[i].Pod)
		}
		if placed.Pod.Replaces != nil {
			p.successors[placed.Pod.Replaces] = placed.Node
		}
	}
	for _, pod := range p.Demand.Pods {
		if pod.Urgency != demand.Resizing || pod.Replaces == nil || p.successors[pod.Replaces] == pod.Replaces.Spec.NodeName {
			continue
		}
		if node := p.Simulator.Node(pod.Replaces.Spec.NodeName); node != nil && !slices.Contains(node.Pods(), pod.Replaces) {
			p.Simulator.AddPod(pod.Replaces, node)
		}
	}
}

// boundTo returns the pods bound or nominated to a node. The index is made on
// first use, so that a cluster with no underused node does not pay for it.
func (p *planner) boundTo(node string) []*corev1.Pod {
	if p.bound == nil {
		p.bound = make(map[string][]*corev1.Pod, len(p.State.Nodes))
		for _, pod := range p.Demand.Bound {
			pods := p.bound[pod.Spec.NodeName]
			if pods == nil {
				pods = make([]*corev1.Pod, 0, len(p.Demand.Bound)/len(p.State.Nodes))
			}
			p.bound[pod.Spec.NodeName] = append(pods, pod)
		}
	}
	return p.bound[node]
}

func (p *planner) scaleDown(c *candidate) plan.ScaleDown {
	return plan.ScaleDown{
		Node: c.name(), NodeGroup: c.group.ID, After: plan.Duration(c.after), WaitsFor: c.waitsFor, Cause: c.cause(),
		Utilization: c.utilization.rounded(), HourlyCost: p.Costs[c.group.ID], Moves: c.plannedMoves(),
	}
}

func (c *candidate) plannedMoves() []plan.Move {
	moves := append(make([]plan.Move, 0, len(c.evict)), c.placed...)
	for _, m := range c.moves {
		if !m.isSpare() {
			moves = append(moves, plan.Move{Pod: nameOf(m), Node: m.To, Surge: m.surges})
		}
	}
	slices.SortFunc(moves, func(a, b plan.Move) int { return strings.Compare(a.Pod, b.Pod) })
	return moves
}
