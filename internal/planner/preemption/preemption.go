// Package preemption foresees which pods the scheduler evicts for a pod that fits nowhere.
// It follows the DefaultPreemption plugin, and the Filter plugins judge each step.
package preemption

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/simulator"
)

// enoughCandidates is how many nodes are compared. The scheduler too stops at a sample, of at least so many.
const enoughCandidates = 100

// Allowed reports whether a pod's own spec lets it preempt.
func Allowed(pod *corev1.Pod) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) != corev1.PreemptNever
}

// Choice is a node, and the pods that must leave it, the most important first.
type Choice struct {
	Node    *simulator.Node
	Victims []*corev1.Pod
	// violations counts the victims whose budgets allow no eviction. The scheduler avoids those, but is not stopped by them.
	violations int
}

// Finder searches some nodes for one kind of pod at a time.
type Finder struct {
	sim   *simulator.Simulator
	index *cluster.Index
	nodes []*simulator.Node

	// The candidates are for pods of this class and priority, from the nodes before next.
	class      *simulator.Class
	priority   int32
	candidates []Choice
	next       int
}

// NewFinder takes the nodes of the simulation that pods may be bound to.
func NewFinder(sim *simulator.Simulator, index *cluster.Index, nodes []*simulator.Node) *Finder {
	return &Finder{sim: sim, index: index, nodes: nodes}
}

// Find returns the scheduler's choice for a pod of the class that fits on no node as it is.
// It leaves the simulation as it was. Asking for alike pods in a row saves most of the work.
func (f *Finder) Find(pod *corev1.Pod, class *simulator.Class) (choice Choice, found bool) {
	// Under spread and affinity rules, a change on one node changes the answer for others.
	if priority := corehelpers.PodPriority(pod); class != f.class || priority != f.priority || class.DependsOnPods() {
		f.class, f.priority, f.candidates, f.next = class, priority, nil, 0
	}
	for {
		for ; len(f.candidates) < enoughCandidates && f.next < len(f.nodes); f.next++ {
			if candidate, helps := f.victimsOn(f.nodes[f.next], pod); helps {
				f.candidates = append(f.candidates, candidate)
			}
		}
		if len(f.candidates) == 0 {
			return Choice{}, false
		}
		best := slices.MinFunc(f.candidates, compare)
		at := slices.IndexFunc(f.candidates, func(c Choice) bool { return c.Node == best.Node })
		// The candidate may be from before the last pod took its place.
		fresh, helps := f.victimsOn(best.Node, pod)
		switch {
		case !helps:
			f.candidates = slices.Delete(f.candidates, at, at+1)
		case slices.Equal(fresh.Victims, best.Victims):
			if repelsBeyondItsNode(pod) || slices.ContainsFunc(fresh.Victims, repelsBeyondItsNode) {
				// These victims may have closed other nodes, so the next search starts afresh.
				f.class = nil
			}
			return fresh, true
		default:
			f.candidates[at] = fresh
		}
	}
}

func repelsBeyondItsNode(pod *corev1.Pod) bool {
	return slices.ContainsFunc(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity), func(term corev1.PodAffinityTerm) bool { return term.TopologyKey != corev1.LabelHostname })
}

// victimsOn takes off every pod of a lower priority, and then spares as many as
// it can: first those under a spent budget, and the more important before the less.
func (f *Finder) victimsOn(node *simulator.Node, pod *corev1.Pod) (choice Choice, helps bool) {
	lower := slices.DeleteFunc(node.Pods(), func(p *corev1.Pod) bool { return p.Spec.NodeName == "" || corehelpers.PodPriority(p) >= f.priority })
	if len(lower) == 0 || !f.couldMakeRoom(node, lower) {
		return choice, false
	}
	slices.SortFunc(lower, byImportance)
	protected, others := f.splitByBudgets(lower)
	choice.Node = node
	f.sim.Try(func() bool {
		for _, p := range lower {
			f.sim.RemovePod(p)
		}
		if !f.sim.Fits(pod, node) {
			return false
		}
		for i, p := range slices.Concat(protected, others) {
			spared := f.sim.Try(func() bool {
				f.sim.AddPod(p, node)
				return f.sim.Fits(pod, node)
			})
			if !spared {
				if choice.Victims = append(choice.Victims, p); i < len(protected) {
					choice.violations++
				}
			}
		}
		return false
	})
	slices.SortFunc(choice.Victims, byImportance)
	return choice, len(choice.Victims) > 0
}

// couldMakeRoom is arithmetic that spares most nodes the plugins.
func (f *Finder) couldMakeRoom(node *simulator.Node, lower []*corev1.Pod) bool {
	cpu, memory := node.Free(corev1.ResourceCPU), node.Free(corev1.ResourceMemory)
	needs := f.class.Needs()
	enough := func() bool {
		return (needs.Get(corev1.ResourceCPU) == 0 || cpu >= needs.Get(corev1.ResourceCPU)) && (needs.Get(corev1.ResourceMemory) == 0 || memory >= needs.Get(corev1.ResourceMemory))
	}
	for _, p := range lower {
		if enough() {
			break
		}
		requests := simulator.Requests(p)
		cpu, memory = cpu+requests.Get(corev1.ResourceCPU), memory+requests.Get(corev1.ResourceMemory)
	}
	return enough()
}

func (f *Finder) splitByBudgets(pods []*corev1.Pod) (protected, others []*corev1.Pod) {
	spent := map[*cluster.Budget]int{}
	for _, pod := range pods {
		violates := false
		for _, budget := range f.index.BudgetsOf(pod) {
			// Unlike the Eviction API, the scheduler takes an empty selector to match nothing.
			if selector := budget.Spec.Selector; len(pod.Labels) > 0 && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
				spent[budget]++
				violates = violates || spent[budget] > budget.Allowed
			}
		}
		if violates {
			protected = append(protected, pod)
		} else {
			others = append(others, pod)
		}
	}
	return protected, others
}

// byImportance puts higher priorities first, and then the pods that have run longest.
func byImportance(a, b *corev1.Pod) int {
	return cmp.Or(cmp.Compare(corehelpers.PodPriority(b), corehelpers.PodPriority(a)), cmp.Compare(startOf(a), startOf(b)),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// startOf takes a pod that has not started for the youngest.
func startOf(pod *corev1.Pod) time.Duration {
	if pod.Status.StartTime == nil {
		return math.MaxInt64
	}
	return time.Duration(pod.Status.StartTime.UnixNano())
}

// compare prefers the fewest broken budgets, the lowest top priority, the lowest sum of priorities,
// the fewest victims and the youngest. Where the scheduler would then toss a coin, the name decides.
func compare(a, b Choice) int {
	// Every priority counts as positive, or more victims of a negative one would be better.
	sum := func(c Choice) (total int64) {
		for _, victim := range c.Victims {
			total += int64(corehelpers.PodPriority(victim)) - math.MinInt32
		}
		return total
	}
	return cmp.Or(cmp.Compare(a.violations, b.violations), cmp.Compare(corehelpers.PodPriority(a.Victims[0]), corehelpers.PodPriority(b.Victims[0])),
		cmp.Compare(sum(a), sum(b)), cmp.Compare(len(a.Victims), len(b.Victims)), cmp.Compare(startOf(b.Victims[0]), startOf(a.Victims[0])),
		cmp.Compare(a.Node.Name(), b.Node.Name()))
}
