package grow

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// placePinned gives pending DaemonSet pods their room, and explains those that
// do not fit their own node, which no new node can change.
func (g *growth) placePinned() []plan.Unplaced {
	var unplaced []plan.Unplaced
	for _, pod := range g.Demand.Pinned {
		name, _ := daemonutil.GetTargetNodeName(pod.Pod) // no name finds no node
		node := g.Provisioner.Simulator.Node(name)
		if node == nil || g.Assessment.StateOf(node.Name()) != nodegroups.NodeReady {
			continue
		}
		refusals := g.Provisioner.Simulator.Refusals(pod.Pod, node, node.Name())
		if len(refusals) == 0 {
			g.Provisioner.Simulator.Place(pod.Pod, node)
			continue
		}
		reason := plan.Reason{
			Check:   plan.CheckPinnedToNode,
			Message: fmt.Sprintf("it can run only on %s, so no new node helps: %s", node.Name(), refusals[0].Message),
			Remedy:  refusals[0].Remedy,
		}
		if refusals[0].Plugin == names.NodeResourcesFit {
			reason.Remedy = cmp.Or(g.podsToMove(pod.Pod, node), reason.Remedy)
		}
		unplaced = append(unplaced, plan.Unplaced{Pod: podKey(pod.Pod), Origin: pod.Origin, Owner: pod.Owner, Reasons: []plan.Reason{reason}})
	}
	return unplaced
}

// podsToMove names pods whose leaving would make room, taking the largest first, or returns "".
func (g *growth) podsToMove(pod *corev1.Pod, node *simulator.Node) string {
	movable := slices.DeleteFunc(node.Pods(), cluster.BelongsToNode)
	slices.SortStableFunc(movable, func(a, b *corev1.Pod) int {
		return cmp.Compare(provision.SizeCost(simulator.Requests(b).All()), provision.SizeCost(simulator.Requests(a).All()))
	})
	var moved []string
	fits := false
	g.Provisioner.Simulator.Try(func() bool {
		for _, other := range movable {
			g.Provisioner.Simulator.RemovePod(other)
			moved = append(moved, podKey(other))
			if fits = g.Provisioner.Simulator.Fits(pod, node); fits {
				break
			}
		}
		return false
	})
	if !fits {
		return ""
	}
	return "move " + strings.Join(moved, ", ") + " off the node, or give the DaemonSet a priority that preempts"
}
