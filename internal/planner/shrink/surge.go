package shrink

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
)

const (
	surgeAnnotation = "tandem.autoscaling/surge-before-eviction"
	optOut          = "annotate the Deployment " + surgeAnnotation + "=false, to have its pod evicted first"
)

// surgeSetting is the annotation of the Deployment or else of its template, and empty if neither has one.
func surgeSetting(deployment *cluster.Workload) string {
	return cmp.Or(deployment.Meta.Annotations[surgeAnnotation], deployment.Template.Annotations[surgeAnnotation])
}

func asksForSurge(d *appsv1.Deployment) bool {
	return cmp.Or(d.Annotations[surgeAnnotation], d.Spec.Template.Annotations[surgeAnnotation]) != ""
}

// surges reports whether a pod's successor must be ready before the pod is evicted.
func (r *Inspector) surges(pod *corev1.Pod) bool {
	if cluster.IsReleased(pod) {
		return true
	}
	if !r.anySurges {
		return false
	}
	deployment := r.workloads.DeploymentOf(pod)
	if deployment == nil {
		return false
	}
	// A value that is neither true nor false counts, so that surgeRefusal names it.
	if setting := surgeSetting(deployment); setting == "false" || setting == "" && !r.config.SurgeBeforeEviction {
		return false
	}
	// A pod that serves nobody is not missed.
	if node, found := cluster.Find(r.state.Nodes, "", pod.Spec.NodeName); cluster.IsUnready(pod) || found && !nodeutil.IsNodeReady(node) {
		return false
	}
	return deployment.Replicas() == 1 || slices.ContainsFunc(r.workloads.BudgetsOf(pod), (*cluster.Budget).Frozen)
}

// sparesBudget reports whether a pod's successor earns the eviction that the pod then needs.
func (r *Inspector) sparesBudget(pod *corev1.Pod, budget *cluster.Budget) bool {
	return budget.Healthy >= budget.Desired && budget.Unscalable == "" && r.surges(pod)
}

// sparesAll reports whether surges get every pod past a budget.
func (r *Inspector) sparesAll(budget *cluster.Budget) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	if err != nil {
		return false
	}
	pods := r.workloads.Select(budget.Namespace, selector)
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return cluster.Active(pod) && !r.sparesBudget(pod, budget) })
}

// inspectSurges picks out the pods that surge, and blocks the drain for those that cannot do so safely.
func (r *Inspector) inspectSurges(d *Drain) {
	var quotas *demand.Quotas
	for _, pod := range d.Evict {
		if !r.surges(pod) {
			continue
		}
		if d.Surge = append(d.Surge, pod); cluster.IsReleased(pod) {
			continue
		}
		if quotas == nil {
			quotas = r.workloads.Quotas()
		}
		deployment := r.workloads.DeploymentOf(pod)
		if why := r.surgeRefusal(pod, deployment, quotas); why != "" {
			d.Blockers = append(d.Blockers, surgeReason(pod, why))
		}
	}
}

func surgeReason(pod *corev1.Pod, why string) plan.Reason {
	return plan.Reason{Check: plan.CheckSurge, Message: "pod " + nameOf(pod) + " cannot have its successor started first: " + why, Remedy: optOut}
}

func (r *Inspector) surgeRefusal(pod *corev1.Pod, w *cluster.Workload, quotas *demand.Quotas) string {
	strategy := w.Object.(*appsv1.Deployment).Spec.Strategy
	switch setting := surgeSetting(w); {
	case setting != "" && setting != "true":
		return fmt.Sprintf("%s is %q, and must be true or false", surgeAnnotation, setting)
	case strategy.Type == appsv1.RecreateDeploymentStrategyType:
		return "its Deployment's strategy is Recreate, so two copies may be unsafe"
	case strategy.RollingUpdate != nil && isAmount(strategy.RollingUpdate.MaxSurge, "0", "0%"):
		return "its Deployment has maxSurge 0, so a further copy may be unsafe"
	}
	for _, volume := range pod.Spec.Volumes {
		if source := volume.PersistentVolumeClaim; source != nil && !r.isShared(pod.Namespace, source.ClaimName) {
			return "its claim " + source.ClaimName + " attaches to one node at a time"
		}
		if volume.AWSElasticBlockStore != nil || volume.GCEPersistentDisk != nil || volume.AzureDisk != nil || volume.Cinder != nil || volume.ISCSI != nil || volume.RBD != nil {
			return "its volume " + volume.Name + " attaches to one node at a time"
		}
	}
	for _, claim := range pod.Spec.ResourceClaims {
		if claim.ResourceClaimName != nil {
			return "its successor would need the devices of its ResourceClaim " + *claim.ResourceClaimName
		}
	}
	for _, service := range cluster.InNamespace(r.state.Services, pod.Namespace) {
		if _, byHash := service.Spec.Selector[appsv1.DefaultDeploymentUniqueLabelKey]; byHash && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			return "Service " + service.Name + " selects it by its pod-template-hash, which a surge takes off"
		}
	}
	successor, claims := r.workloads.Recreate(pod)
	return quotas.Admit(successor.Pod, claims.Volumes, nil)
}

func (r *Inspector) isShared(namespace, claimName string) bool {
	claim, found := cluster.Find(r.state.PersistentVolumeClaims, namespace, claimName)
	return found && slices.ContainsFunc(claim.Spec.AccessModes, func(mode corev1.PersistentVolumeAccessMode) bool {
		return mode == corev1.ReadWriteMany || mode == corev1.ReadOnlyMany
	})
}

// crowdedSurges names the surging pods, of moves that Evacuate has just placed, whose successors
// the scheduler would refuse while the unit's nodes are tainted and still hold all their pods.
func (p *planner) crowdedSurges(u unit, moves []*Move) (reasons []plan.Reason) {
	surging := slices.DeleteFunc(slices.Clone(moves), func(m *Move) bool { return !m.surges || cluster.IsReleased(m.Replaces) })
	if len(surging) == 0 {
		return nil
	}
	p.Simulator.Try(func() bool {
		p.unplace(moves)
		for _, c := range u {
			p.addTainted(c, c.evict)
		}
		for _, m := range p.refused(asSuccessors(surging)) {
			reasons = append(reasons, surgeReason(m.Replaces, "affinity or spread rules refuse the new pod while the old ones run"))
		}
		return false
	})
	return reasons
}
