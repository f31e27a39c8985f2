package planner

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// blockerKey is what makes two causes of cost the same.
type blockerKey struct {
	check  plan.Check
	object string
}

// blockerSet adds costs up by their cause.
type blockerSet map[blockerKey]*plan.Blocker

// charge counts one more node for a cause.
func (set blockerSet) charge(cause plan.Reason, hourly float64) {
	key := blockerKey{cause.Check, cause.Object}
	if set[key] == nil {
		set[key] = &plan.Blocker{Check: cause.Check, Object: cause.Object, Message: cause.Message, Remedy: cause.Remedy}
	}
	set[key].Hourly += hourly
	set[key].Nodes++
}

func (set blockerSet) sorted() []plan.Blocker {
	blockers := []plan.Blocker{}
	for _, blocker := range set {
		if blocker.Hourly = provision.RoundCost(blocker.Hourly); blocker.Hourly > 0 {
			blockers = append(blockers, *blocker)
		}
	}
	slices.SortFunc(blockers, func(a, b plan.Blocker) int {
		return cmp.Or(cmp.Compare(b.Hourly, a.Hourly), cmp.Compare(a.Check, b.Check), strings.Compare(a.Object, b.Object))
	})
	return blockers
}

// blockers shares out all that the nodes cost beyond their workloads' requests, and adds the requests that are far above use.
func (t *step) blockers(keptNodes []plan.KeptNode) []plan.Blocker {
	set, kept, spare := blockerSet{}, keptBy(keptNodes), slacks{}
	var workloadCosts, withoutGPU []workloadCost
	for _, node := range t.sim.Nodes() {
		group, rate := t.assessment.GroupOf(node.Name()), t.rateOf(node)
		if group == "" {
			continue
		}
		causes, unused, gpu := kept[node.Name()], t.costs[group], cluster.AcceleratorOf(node.Object())
		workloadCosts, withoutGPU = workloadCosts[:0], withoutGPU[:0]
		for _, pod := range node.Pods() {
			tied := t.workloads.TiedToNode(pod)
			if tied && len(causes) > 0 {
				continue // It would go with the node.
			}
			requests := simulator.Requests(pod)
			cost := rate * provision.SizeCost(requests.All())
			if unused -= cost; tied {
				set.charge(t.daemonCause(pod), cost)
				continue
			}
			workloadCost := t.workloadCostOf(pod, cost)
			if workloadCosts = append(workloadCosts, workloadCost); gpu != "" && requests.Get(gpu) == 0 {
				withoutGPU = append(withoutGPU, workloadCost)
			}
		}
		for _, cause := range causes {
			set.charge(cause, max(0, unused)/float64(len(causes)))
		}
		if len(causes) > 0 {
			continue
		}
		if gpu != "" && node.Free(gpu) > 0 {
			idle := rate * provision.SizeCost(only(gpu, node.Free(gpu)))
			unused -= idle
			set.charge(plan.Reason{Check: plan.CheckIdleGPU, Object: group}, idle)
			spare.add(blockerKey{plan.CheckIdleGPU, group}, node, withoutGPU)
		}
		set.charge(plan.Reason{Check: plan.CheckFragmentation, Object: group}, max(0, unused))
		spare.add(blockerKey{plan.CheckFragmentation, group}, node, workloadCosts)
	}
	for key, s := range spare {
		set[key].Message, set[key].Remedy = s.describe(key.check)
	}
	t.chargeOverRequests(set)
	return set.sorted()
}

func only(name corev1.ResourceName, amount int64) iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) { yield(name, amount) }
}

// keptBy returns, by node, the rules that would keep it however empty it were and wherever its pods could go.
func keptBy(nodes []plan.KeptNode) map[string][]plan.Reason {
	kept := map[string][]plan.Reason{}
	for _, node := range nodes {
		for _, reason := range node.Reasons {
			reason.Object = cmp.Or(reason.Object, node.NodeGroup)
			same := func(other plan.Reason) bool { return other.Check == reason.Check && other.Object == reason.Object }
			if !slices.Contains([]plan.Check{plan.CheckTimeBudget, plan.CheckNoPlaceToMove, plan.CheckUtilization, plan.CheckNotWorthMoving}, reason.Check) && !slices.ContainsFunc(kept[node.Node], same) {
				kept[node.Node] = append(kept[node.Node], reason)
			}
		}
	}
	return kept
}

func (t *step) daemonCause(pod *corev1.Pod) plan.Reason {
	name := strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
	if owner := t.workloads.ControllerOf(pod); owner != nil && owner.Kind == cluster.KindDaemonSet {
		name = owner.Name
	}
	return plan.Reason{
		Check: plan.CheckDaemonSet, Object: pod.Namespace + "/" + name, Message: "it takes " + describeSize(simulator.Requests(pod)) + " on each node",
		Remedy: "lower its requests, run it only on the nodes that need it, or use fewer and larger nodes",
	}
}

// describeSize writes "500m cpu, 1Gi memory".
func describeSize(requests simulator.Resources) string {
	var parts []string
	for name, amount := range requests.All() {
		if name != corev1.ResourcePods {
			parts = append(parts, simulator.FormatAmount(name, amount)+" "+string(name))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "no requests")
}
