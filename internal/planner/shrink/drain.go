package shrink

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// Drain sorts a node's pods by what removing the node means for them. Mirror,
// finished, expendable and long-terminating pods are in none of its lists.
type Drain struct {
	// Evict must be evicted, and needs room elsewhere.
	Evict []*corev1.Pod
	// Daemons belong to the node, and are evicted only as a courtesy.
	Daemons []*corev1.Pod
	// Leaving are terminating within their grace period, and are waited for.
	Leaving []*corev1.Pod
	// Blockers are all the reasons, in the node and its pods, that it must stay.
	Blockers []plan.Reason
}

// Inspect applies the plan's rules to one node and the pods bound to it, for a
// last look before a drain. The state supplies the time, owners and budgets.
func Inspect(state *cluster.State, node *corev1.Node, pods []*corev1.Pod, config Config) Drain {
	return Drain{}
}
