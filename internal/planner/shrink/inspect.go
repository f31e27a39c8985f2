package shrink

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
)

// Drain sorts a node's pods by what removing the node means for them. Mirror,
// finished, expendable and long-terminating pods are in none of its lists.
type Drain struct {
	// Evict must be evicted, and needs room elsewhere.
	Evict []*corev1.Pod
	// Surge are those of Evict whose successors must be ready first.
	Surge []*corev1.Pod
	// Daemons belong to the node, and are evicted only as a courtesy.
	Daemons []*corev1.Pod
	// Leaving are terminating within their grace period, and are waited for.
	Leaving []*corev1.Pod
	// Finishing must run to their end, and the drain must not begin before.
	Finishing []*corev1.Pod
	// Blockers are all the reasons, in the node and its pods, that it must stay.
	Blockers []plan.Reason
}

// Inspector judges nodes and pods one at a time, without a simulation.
type Inspector struct {
	state     *cluster.State
	workloads *demand.Workloads
	config    Config
	spent     spending
	// anySurges is false if no Deployment can surge, which spares asking about each pod.
	anySurges bool
}

// NewInspector takes the time, owners and budgets from a state and its workloads.
func NewInspector(state *cluster.State, workloads *demand.Workloads, config Config) *Inspector {
	return &Inspector{state: state, workloads: workloads, config: config, anySurges: config.SurgeBeforeEviction || slices.ContainsFunc(state.Deployments, asksForSurge)}
}

// Inspect applies the plan's rules to one node and the pods bound to it, for a
// last look before a drain. They need not be the state's.
func (r *Inspector) Inspect(node *corev1.Node, pods []*corev1.Pod) Drain {
	d := r.inspect(node, pods)
	for _, pod := range d.Finishing {
		d.Blockers = append(d.Blockers, plan.Reason{Check: plan.CheckNotSafeToEvict, Object: r.subjectOf(pod), Message: "pod " + nameOf(pod) + " is annotated " + safeToEvict + "=on-completion, and still runs"})
	}
	d.Blockers = append(d.Blockers, r.budgetRefusals(r.claim(d.Evict))...)
	return d
}

// inspect leaves out the budgets, whose verdict depends on the other nodes that go.
func (r *Inspector) inspect(node *corev1.Node, pods []*corev1.Pod) Drain {
	var d Drain
	for _, pod := range pods {
		switch {
		case isMirror(pod) || cluster.Finished(pod) || isOverdue(pod, r.state.Now):
		case r.workloads.Expendable(pod):
		case r.isDaemon(pod):
			d.Daemons = append(d.Daemons, pod)
		case pod.Annotations[safeToEvict] == "on-completion":
			d.Finishing = append(d.Finishing, pod)
		case pod.DeletionTimestamp != nil:
			d.Leaving = append(d.Leaving, pod)
		default:
			if d.Evict == nil {
				d.Evict = make([]*corev1.Pod, 0, len(pods))
			}
			d.Evict = append(d.Evict, pod)
		}
	}
	if node.Annotations[scaleDownDisabled] == "true" {
		d.Blockers = append(d.Blockers, plan.Reason{
			Check:   plan.CheckScaleDownDisabled,
			Object:  node.Name,
			Message: "the node is annotated " + scaleDownDisabled + "=true",
			Remedy:  "remove the annotation",
		})
	}
	for _, pod := range d.Evict {
		d.Blockers = append(d.Blockers, r.blockers(pod, node)...)
	}
	// A worker may use a long grace period to finish its work, and a drain would not wait so long.
	for _, pod := range d.Leaving {
		if pod.Annotations[safeToEvict] == "false" {
			d.Blockers = append(d.Blockers, plan.Reason{
				Check: plan.CheckNotSafeToEvict, Object: r.subjectOf(pod), Message: "pod " + nameOf(pod) + " is annotated " + safeToEvict + "=false, and is still shutting down", Remedy: "wait for it to stop",
			})
		}
	}
	d.Blockers = append(d.Blockers, r.failingJobs(d.Evict)...)
	r.inspectSurges(&d)
	d.Blockers = append(d.Blockers, r.gangBlockers(node, d.Evict)...)
	if r.config.Consolidation.Enabled {
		d.Blockers = append(d.Blockers, r.undisruptable(node, slices.Concat(d.Evict, d.Daemons, d.Leaving))...)
	}
	return d
}

func (r *Inspector) isDaemon(pod *corev1.Pod) bool {
	return r.workloads.TiedToNode(pod) && !isMirror(pod)
}

func isMirror(pod *corev1.Pod) bool {
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOfNoCopy(pod)
	return mirror || owner != nil && owner.Kind == "Node"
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
