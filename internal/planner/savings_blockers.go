package planner

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/planner/shrink"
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
func (t *step) blockers() []plan.Blocker {
	set, kept := blockerSet{}, t.keptBy()
	for _, node := range t.sim.Nodes() {
		group, rate := t.assessment.GroupOf(node.Name()), t.rateOf(node)
		if group == "" {
			continue
		}
		causes, unused := kept[node.Name()], t.costs[group]
		for _, pod := range node.Pods() {
			tied := t.workloads.TiedToNode(pod)
			if tied && len(causes) > 0 {
				continue // It would go with the node.
			}
			cost := rate * sizeOf(pod)
			if unused -= cost; tied {
				set.charge(t.daemonCause(pod), cost)
			}
		}
		for _, cause := range causes {
			set.charge(cause, max(0, unused)/float64(len(causes)))
		}
		if len(causes) > 0 {
			continue
		}
		if gpu := cluster.AcceleratorOf(node.Object()); gpu != "" && node.Free(gpu) > 0 {
			idle := rate * provision.SizeCost(only(gpu, node.Free(gpu)))
			unused -= idle
			set.charge(plan.Reason{
				Check: plan.CheckIdleGPU, Object: group, Message: fmt.Sprintf("its nodes have %s that no pod requests", gpu),
				Remedy: "keep other pods off these nodes with a taint, or add a group with fewer GPUs to a node",
			}, idle)
		}
		set.charge(fragmentation(group, node), max(0, unused))
	}
	t.chargeOverRequests(set)
	return set.sorted()
}

func only(name corev1.ResourceName, amount int64) iter.Seq2[corev1.ResourceName, int64] {
	return func(yield func(corev1.ResourceName, int64) bool) { yield(name, amount) }
}

// keptBy returns, by node, the rules that would keep it however empty it were and wherever its pods could go.
func (t *step) keptBy() map[string][]plan.Reason {
	in, config := t.shrinkInput(), t.config.Shrink
	in.OutOfTime, config.UtilizationThreshold, config.GPUUtilizationThreshold = func() bool { return true }, 1, 1
	result, _ := shrink.Plan(in, shrink.Memory{}, config)
	kept := map[string][]plan.Reason{}
	for _, node := range result.KeptNodes {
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

func fragmentation(group string, node *simulator.Node) plan.Reason {
	free := func(name corev1.ResourceName) string { return simulator.FormatAmount(name, max(0, node.Free(name))) }
	return plan.Reason{
		Check: plan.CheckFragmentation, Object: group,
		Message: fmt.Sprintf("its nodes are partly empty, yet none is worth emptying; for example, %s has %s cpu and %s memory left", node.Name(), free(corev1.ResourceCPU), free(corev1.ResourceMemory)),
		Remedy:  "add a group whose size and ratio of cpu to memory suit these pods, or loosen their spread and affinity rules",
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
