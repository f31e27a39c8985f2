package planner

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
)

// maxSettlingPlans ends a search that the planner's own rules should end long before.
const maxSettlingPlans = 50

// settler carries plans out on a copy of a State, at once and with no timers. It
// never modifies an object or a list, so a copy of it is a fork.
type settler struct {
	// input is the State as it was given.
	input  *cluster.State
	state  cluster.State
	config Config
	// groups remembers the templates of groups that lose their last node.
	groups nodegroups.Memory
	// unchecked pods are bound, but the plugins have to admit them again: their spec is new, or their devices are not allocated.
	unchecked sets.Set[types.UID]
	// capped workloads ask for more replicas than their autoscaler will leave them.
	capped map[workloadKey]bool

	// atRest, if set, is shown the last step of shrink, and the nodes that it had reasons to keep.
	atRest func(*step, []plan.KeptNode)
	// replacements counts the nodes that took the place of others.
	replacements int

	costs    map[string]float64
	priced   bool
	unplaced []plan.Unplaced
	findings []plan.Finding
}

// newSettler drops what only sets the pace: open orders, limits on one step, and the wait between evictions.
func newSettler(state *cluster.State, config Config) *settler {
	s := &settler{input: state, state: *state, config: config, unchecked: sets.New[types.UID]()}
	s.config.Grow.MaxNodesPerScaleUp, s.config.Demand.NewPodScaleUpDelay = 0, 0
	s.config.Shrink.SetDeletionCosts, s.config.Shrink.SystemPodTimeout = false, 0
	s.config.Shrink.Consolidation.Budgets = nil
	s.state.NodeGroups = slices.Clone(state.NodeGroups)
	for i := range s.state.NodeGroups {
		group := &s.state.NodeGroups[i]
		group.TargetSize, group.Instances, group.InstancesListed = len(group.Members), nil, false
	}
	return s
}

// step is one pass of the pipeline over a settler's cluster.
type step struct {
	*decision
	settler *settler
	// placed says that the workloads have all their pods, so that only room held for no pod is still demand.
	placed bool
}

func (s *settler) step(placed bool, conclude func(*step)) error {
	state := s.state
	t := &step{decision: &decision{state: &state, memory: Memory{Groups: s.groups}, config: s.config}, settler: s, placed: placed}
	return t.run(t, func() error {
		s.groups, s.costs, s.priced = t.memory.Groups, t.costs, t.priced
		conclude(t)
		return nil
	})
}

// becomesPod is false for demand that only holds room.
func becomesPod(pod demand.Pod) bool {
	switch pod.Origin {
	case plan.OriginPending, plan.OriginMissing, plan.OriginForecast, plan.OriginResized, plan.OriginEvicted, plan.OriginPreempted:
		return true
	}
	return false
}

func (t *step) collectDemand() {
	t.decision.collectDemand()
	t.demand.Pods = slices.DeleteFunc(t.demand.Pods, func(pod demand.Pod) bool {
		return pod.Origin == plan.OriginMissing && t.settler.capped[workloadKey{pod.Namespace, pod.Owner}]
	})
	if t.placed {
		t.demand.Pods, t.demand.Pinned = slices.DeleteFunc(t.demand.Pods, becomesPod), nil
	}
}

func (t *step) fitAndGrow() {
	for _, pod := range t.demand.Bound {
		node := t.sim.Node(pod.Spec.NodeName)
		if !t.settler.unchecked.Has(pod.UID) || !t.sim.RemovePod(pod) {
			continue
		}
		unbound := *pod
		unbound.Spec.NodeName = ""
		switch {
		case t.sim.Place(&unbound, node):
		case t.placed:
			t.sim.AddPod(pod, node)
		default:
			t.demand.Pods = append(t.demand.Pods, demand.NewPod(&unbound, plan.OriginPending, t.workloads.Owner(pod)))
		}
	}
	t.decision.fitAndGrow()
}

// grow gives every pod of the demand its node. It calls look, which may be nil, before it changes the cluster.
func (s *settler) grow(look func(*step)) error {
	return s.step(false, func(t *step) {
		if look != nil {
			look(t)
		}
		s.unplaced = sortedUnplaced(t.grown.Unplaced)
		s.findings = slices.Concat(warningsOf(t.assessment), t.demand.Findings, t.grown.Findings, t.expanderFindings())
		s.adoptSimulation(t)
		s.openBudgets()
		// The replicas are now what the autoscalers ask for, and their metrics no longer hold.
		s.state.Autoscalers = nil
	})
}

// shrink removes and replaces nodes until a plan finds nothing more.
func (s *settler) shrink() error {
	for plans, changed := 1, true; changed; plans++ {
		if err := s.step(true, func(t *step) {
			result, _ := shrink.Plan(t.shrinkInput(), shrink.Memory{}, s.config.Shrink)
			changed = len(result.ScaleDowns)+len(result.Replacements) > 0
			if changed && plans < maxSettlingPlans {
				s.carryOut(t, result)
				return
			}
			if s.findings = slices.Concat(s.findings, result.Findings, t.expanderFindings()); changed {
				changed, s.findings = false, append(s.findings, plan.Finding{
					Code: plan.NotSettled, Severity: plan.SeverityWarning, Object: "cluster",
					Message: fmt.Sprintf("plans were still removing nodes after %d rounds, so the cluster may settle lower than reported", plans),
				})
			}
			if s.atRest != nil {
				s.atRest(t, result.KeptNodes)
			}
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *settler) cost() plan.ClusterCost {
	cost := plan.ClusterCost{Nodes: len(s.state.Nodes)}
	for _, group := range s.state.NodeGroups {
		cost.Hourly = provision.RoundCost(cost.Hourly + s.costs[group.ID]*float64(len(group.Members)))
	}
	return cost
}

func (s *settler) sizes() map[string]int {
	sizes := map[string]int{}
	for _, group := range s.state.NodeGroups {
		sizes[group.ID] = len(group.Members)
	}
	return sizes
}

// openBudgets lifts the limit of each budget that allows any eviction, since its pods can then go one after another.
func (s *settler) openBudgets() {
	given, index, budgets := cluster.NewIndex(s.input), cluster.NewIndex(&s.state), slices.Clone(s.state.PodDisruptionBudgets)
	for _, budget := range index.Budgets() {
		opened := *budget.PodDisruptionBudget
		// The stored status is trusted until pods come or go.
		counted, before := index.CountBudget(&opened), given.CountBudget(&opened)
		outdated := counted.CurrentHealthy != before.CurrentHealthy || counted.ExpectedPods != before.ExpectedPods
		if !outdated && budget.Allowed == 0 && opened.Status.ObservedGeneration >= opened.Generation {
			continue
		}
		if outdated || budget.Allowed == 0 || opened.Status.ExpectedPods == 0 {
			opened.Status = counted
		}
		if opened.Status.DisruptionsAllowed > 0 {
			opened.Status.DisruptionsAllowed = int32(len(s.state.Pods))
		}
		at, _ := cluster.Position(budgets, opened.Namespace, opened.Name)
		budgets[at] = &opened
	}
	s.state.PodDisruptionBudgets = budgets
}

// checkAgain has the plugins allocate a pod's devices in each later step.
func (s *settler) checkAgain(pod *corev1.Pod) {
	if len(pod.Spec.ResourceClaims) > 0 {
		s.unchecked.Insert(pod.UID)
	}
}
