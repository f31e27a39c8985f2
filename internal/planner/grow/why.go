package grow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// maxWorkloads is how many workloads an order names, and maxPassedOver how many groups.
	maxWorkloads, maxPassedOver = 50, 3
	// maxTrials bounds the templates that one plan tries only to explain its orders.
	maxTrials = 100
)

// newPods returns the placements on new nodes, by group.
func newPods(placed []provision.Placement) map[string][]*provision.Placement {
	byGroup := map[string][]*provision.Placement{}
	for i := range placed {
		if p := &placed[i]; p.Slot.State == plan.NodeNew {
			byGroup[p.Slot.Group] = append(byGroup[p.Slot.Group], p)
		}
	}
	return byGroup
}

// workloadsOf counts pods by workload, the most first.
func workloadsOf(placed []*provision.Placement) (workloads []operation.Workload) {
	counts := map[operation.Workload]int{}
	for _, p := range placed {
		w := operation.Workload{Namespace: p.Pod.Namespace, Owner: p.Pod.Owner}
		if w.Owner == "" {
			w.Owner = "Pod/" + p.Pod.Name
		}
		counts[w]++
	}
	for w, count := range counts {
		w.Pods = count
		workloads = append(workloads, w)
	}
	slices.SortFunc(workloads, func(a, b operation.Workload) int {
		return cmp.Or(b.Pods-a.Pods, cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Owner, b.Owner))
	})
	return slices.Clone(workloads[:min(len(workloads), maxWorkloads)])
}

// whyGroup says why pods got this group's nodes, going by the first of them, which is the most urgent and the largest.
func (h *history) whyGroup(chosen string, placed []*provision.Placement) string {
	if len(placed) == 0 {
		return "it is below its minimum size"
	}
	var passedOver []string
	hasRival, pod := false, placed[0].Pod.Pod
	for _, group := range h.Provisioner.GroupsFor(pod) {
		if hasRival && (h.trials > maxTrials || len(passedOver) == maxPassedOver) {
			break
		}
		obstacle := h.obstacle(placed[0].Batch, group)
		if group.ID == chosen || obstacle == "" && hasRival || obstacle != "" && len(passedOver) == maxPassedOver {
			continue
		}
		at := slices.IndexFunc(group.Offers, func(o *provision.Offer) bool { return simulator.Selects(pod, o.Template.Node) })
		if at < 0 {
			continue
		}
		if h.trials++; h.trials > maxTrials {
			hasRival = true
		} else if fits := h.fitsTemplate(pod, group.ID, group.Offers[at].Template.Zone); fits && obstacle == "" {
			hasRival = true
		} else if fits {
			passedOver = append(passedOver, fmt.Sprintf("%s (%s)", group.ID, obstacle))
		}
	}
	why := "it is part of the cheapest mix of nodes that holds the pods"
	if chain := h.Provisioner.Config.Expanders; !hasRival {
		why = "no other group that takes orders can run pod " + podKey(pod)
	} else if len(chain) > 0 {
		why = fmt.Sprintf("the expanders %v chose it", chain)
	}
	if len(passedOver) > 0 {
		why += ", passing over " + strings.Join(passedOver, ", ")
	}
	return why
}

// obstacle says in a word or two what keeps a group from being chosen, whatever its price.
func (h *history) obstacle(b *provision.Batch, group *provision.Group) string {
	switch {
	case len(group.Closed) > 0:
		return string(group.Closed[0].Check)
	case group.Size >= group.MaxSize:
		return string(plan.CheckMaxSize)
	case h.Refuses(b, group) != nil:
		return string(plan.CheckOrderDidNotHelp)
	case h.Failures(group) > 0:
		return "failed lately"
	}
	return ""
}
