package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/gang"
	"github.com/tandem/tandem/internal/planner/grow"
)

// growWithGangs is grow.Plan, with room for all of a gang or for none of it.
func (d *decision) growWithGangs(in grow.Input, memory grow.Memory, config grow.Config) (_ grow.Result, next grow.Memory) {
	var result gang.Result
	result, d.memory.Gangs = gang.Plan(gang.Input{
		Input: in, Workloads: d.workloads, MaxPods: d.config.Demand.MaxFuturePods,
		Grow: func(in grow.Input) (grown grow.Result) {
			grown, next = grow.Plan(in, memory, config)
			return grown
		},
	}, d.memory.Gangs, d.config.Gangs)
	d.demand.Pods, d.gangs = result.Pods, result.Gangs
	return result.Result, next
}

// gangKindOf reads the first word of a subject of Explain.
func gangKindOf(word string) (plan.GangKind, bool) {
	for _, kind := range []plan.GangKind{plan.GangPodGroup, plan.GangRequest} {
		if strings.EqualFold(word, string(kind)) {
			return kind, true
		}
	}
	return "", false
}

func (d *decision) explainGang(e *plan.Explanation, kind plan.GangKind, name string) error {
	at := slices.IndexFunc(d.gangs, func(g plan.Gang) bool { return g.Kind == kind && g.Name == name })
	if at < 0 {
		return d.explainIdleGang(e, kind, name)
	}
	g, id := d.gangs[at], gang.ID(kind, name)
	e.Answer = fmt.Sprintf("%s %s is %s: %s.", kind, name, g.State, g.Message)
	if g.Domain != "" {
		e.Answer += " Its pods keep to " + g.Domain + "."
	}
	for _, placed := range d.grown.Placed {
		if placed.Pod.Gang == id {
			e.Moves = append(e.Moves, plan.Move{Pod: keyOf(placed.Pod.Pod), Node: placed.Slot.Node.Name()})
		}
	}
	slices.SortFunc(e.Moves, func(a, b plan.Move) int { return cmp.Compare(a.Pod, b.Pod) })
	for _, reason := range g.Reasons {
		e.Checks = append(e.Checks, plan.CheckResult{Check: reason.Check, Message: strings.TrimPrefix(reason.NodeGroup+": "+reason.Message, ": ")})
	}
	e.Remedies = remediesOf(g.Reasons)
	return nil
}

// explainIdleGang is for one that the plan has nothing to say of.
func (d *decision) explainIdleGang(e *plan.Explanation, kind plan.GangKind, name string) error {
	namespace, short, _ := strings.Cut(name, "/")
	request, isRequest := cluster.Find(d.state.ProvisioningRequests, namespace, short)
	_, isGroup := cluster.Find(d.state.PodGroups, namespace, short)
	var why string
	switch {
	case kind == plan.GangPodGroup && !isGroup, kind == plan.GangRequest && !isRequest:
		return fmt.Errorf("there is no %s %q in the input", kind, name)
	case kind == plan.GangPodGroup:
		why = "has no pod that waits for a node"
		if slices.ContainsFunc(d.demand.Pods, func(pod demand.Pod) bool { return pod.Namespace == namespace && cluster.PodGroupOf(pod.Pod) == short }) {
			why = "does not need its waiting pods to start together, or leaves that to their ProvisioningRequest, so they are planned one by one"
		}
	case request.Over() || request.DeletionTimestamp != nil:
		why = "has ended, and holds no room"
	case !d.config.Gangs.Requests:
		why, e.Remedies = "is not planned for", []string{"set --enable-provisioning-requests"}
	default:
		why = "is left to another autoscaler, by its class or its processorInstance"
	}
	e.Answer = fmt.Sprintf("%s %s %s.", kind, name, why)
	return nil
}
