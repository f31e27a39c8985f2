package shrink

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	r := rules{state: state, config: config, budgets: newBudgets(state, nil), ownerOf: func(*corev1.Pod) string { return "" }}
	d := r.inspect(node, pods)
	d.Blockers = append(d.Blockers, r.budgets.refusals(r.budgets.claim(d.Evict))...)
	return d
}

// rules judges nodes and pods one at a time, without a simulation.
type rules struct {
	state   *cluster.State
	config  Config
	budgets *budgets
	// ownerOf finds the controller of a pod that names none, as a hand-written one may not.
	ownerOf func(*corev1.Pod) string
}

// inspect leaves out the budgets, whose verdict depends on the other nodes that go.
func (r rules) inspect(node *corev1.Node, pods []*corev1.Pod) Drain {
	var d Drain
	for _, pod := range pods {
		switch {
		case isMirror(pod) || isFinished(pod) || isOverdue(pod, r.state.Now):
		case pod.Spec.Priority != nil && *pod.Spec.Priority < r.config.ExpendablePriorityCutoff:
		case r.isDaemon(pod):
			d.Daemons = append(d.Daemons, pod)
		case pod.DeletionTimestamp != nil:
			d.Leaving = append(d.Leaving, pod)
		default:
			d.Evict = append(d.Evict, pod)
		}
	}
	if node.Annotations[scaleDownDisabled] == "true" {
		d.Blockers = append(d.Blockers, plan.Reason{
			Check:   plan.CheckScaleDownDisabled,
			Message: "the node is annotated " + scaleDownDisabled + "=true",
			Remedy:  "remove the annotation",
		})
	}
	for _, pod := range d.Evict {
		d.Blockers = append(d.Blockers, r.blockers(pod, node)...)
	}
	return d
}

func (r rules) isDaemon(pod *corev1.Pod) bool {
	kind, _ := r.controllerOf(pod)
	return kind == "DaemonSet" || cluster.BelongsToNode(pod) && !isMirror(pod)
}

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && owner.Kind == "Node"
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// isOverdue reports whether a pod should have stopped long ago, as on a dead node.
func isOverdue(pod *corev1.Pod, now time.Time) bool {
	if pod.DeletionTimestamp == nil {
		return false
	}
	const slack = 30 * time.Second
	grace := int64(corev1.DefaultTerminationGracePeriodSeconds)
	if pod.Spec.TerminationGracePeriodSeconds != nil {
		grace = *pod.Spec.TerminationGracePeriodSeconds
	}
	return (now.Sub(pod.DeletionTimestamp.Time) - slack).Seconds() > float64(grace)
}

func nameOf(object metav1.Object) string { return object.GetNamespace() + "/" + object.GetName() }
