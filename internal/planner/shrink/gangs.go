package shrink

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// gangBlockers keeps a working node for each gang that runs on it, whatever its pods' annotations
// say. A PodGroup that is not known may be one. A dead node has broken its gang already.
func (r *Inspector) gangBlockers(node *corev1.Node, pods []*corev1.Pod) (reasons []plan.Reason) {
	for _, pod := range pods {
		name := cluster.PodGroupOf(pod)
		if name == "" || !nodeutil.IsNodeReady(node) {
			continue
		}
		if group, found := cluster.Find(r.state.PodGroups, pod.Namespace, name); !found || group.Binds() {
			reason := plan.Reason{Check: plan.CheckGang, Message: "PodGroup " + pod.Namespace + "/" + name + " runs on it, and is not broken up for a saving", Remedy: "wait for the gang to finish"}
			if !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons
}

// returned reports whether the nodes are empty, and came for a gang that has been given up. They need not wait.
func (p *planner) returned(u unit) bool {
	return !slices.ContainsFunc(u, func(c *candidate) bool { return len(c.evict)+len(c.finishing) > 0 || !p.Operations.Returned(c.name()) })
}
