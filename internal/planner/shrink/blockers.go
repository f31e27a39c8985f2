package shrink

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

// Cluster Autoscaler's annotations.
const (
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeLocalVolumes  = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

const markSafe = "annotate the pod " + safeToEvict + "=true"

// blockers lists every rule that forbids evicting a pod, not only the first.
func (r *Inspector) blockers(pod *corev1.Pod, node *corev1.Node) []plan.Reason {
	var reasons []plan.Reason
	block := func(check plan.Check, what, remedy string) {
		reasons = append(reasons, plan.Reason{Check: check, Object: r.subjectOf(pod), Message: "pod " + nameOf(pod) + " " + what, Remedy: remedy})
	}
	controller := r.workloads.ControllerOf(pod)
	if r.config.SkipCustomControllers && controller != nil {
		counted := controller.Object != nil && (controller.Kind == cluster.KindReplicaSet || controller.Kind == cluster.KindReplicationController)
		switch {
		case controller.Object == nil && r.workloads.ControllerMissing(pod):
			block(plan.CheckControllerNotFound, fmt.Sprintf("belongs to %s %s, which does not exist", controller.Kind, controller.Name), "delete the pod, or restore its controller")
		case counted && controller.Replicas() < r.config.MinReplicaCount:
			block(plan.CheckMinReplicas, fmt.Sprintf("belongs to %s %s, which has %d of the %d replicas that --min-replica-count asks for",
				controller.Kind, controller.Name, controller.Replicas(), r.config.MinReplicaCount), "add replicas, or lower --min-replica-count")
		}
	}
	switch verdict := pod.Annotations[safeToEvict]; verdict {
	case "true":
		return reasons
	case "false":
		block(plan.CheckNotSafeToEvict, "is annotated "+safeToEvict+"=false", "remove the annotation, or move the pod by hand")
	}
	if controller == nil && !cluster.IsReleased(pod) {
		block(plan.CheckNotReplicated, "has no controller, so it would not come back", "run it under a controller, or "+markSafe)
	} else if controller != nil && r.config.SkipCustomControllers && !isBuiltIn(pod, controller) {
		block(plan.CheckNotReplicated, fmt.Sprintf("belongs to %s %s, which is not known to replace its pods", controller.Kind, controller.Name),
			markSafe+", or set --skip-nodes-with-custom-controller-pods=false")
	}
	if r.isYoungSystemPod(pod) && len(r.workloads.BudgetsOf(pod)) == 0 {
		block(plan.CheckSystemPod, fmt.Sprintf("is a system pod with no PodDisruptionBudget, and is not known to be over %s old", r.config.SystemPodTimeout),
			"give it a PodDisruptionBudget, or set --skip-nodes-with-system-pods=false")
	}
	if volumes := localVolumes(pod); r.config.SkipLocalStorage && len(volumes) > 0 {
		list := strings.Join(volumes, ",")
		block(plan.CheckLocalStorage, "keeps data on the node, in "+list, "annotate the pod "+safeLocalVolumes+"="+list)
	}
	// A dead node is worth a try, since its pods serve nobody.
	if toleratesRemoval(pod) && nodeutil.IsNodeReady(node) {
		block(plan.CheckToleratesRemoval, "tolerates the taint "+nodegroups.TaintToBeDeleted+", so its replacement could land on the node again",
			"narrow its tolerations, or "+markSafe+" to try anyway")
	}
	return reasons
}

func toleratesRemoval(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Operator == corev1.TolerationOpExists && (t.Key == "" || t.Key == nodegroups.TaintToBeDeleted) &&
			(t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}

// isBuiltIn goes by the owner's API group too, since a custom kind may be called Job.
func isBuiltIn(pod *corev1.Pod, controller *cluster.Workload) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && strings.Contains(owner.APIVersion, ".") {
		return false
	}
	return slices.Contains([]string{cluster.KindReplicaSet, cluster.KindReplicationController, cluster.KindJob, cluster.KindStatefulSet, cluster.KindDeployment}, controller.Kind)
}

func (r *Inspector) isYoungSystemPod(pod *corev1.Pod) bool {
	return r.config.SkipSystemPods && pod.Namespace == metav1.NamespaceSystem &&
		(pod.CreationTimestamp.IsZero() || r.state.Now.Sub(pod.CreationTimestamp.Time) <= r.config.SystemPodTimeout)
}

// localVolumes names the volumes whose data would be lost with the node, and are not excused.
func localVolumes(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		v := &pod.Spec.Volumes[i]
		if v.HostPath == nil && (v.EmptyDir == nil || v.EmptyDir.Medium == corev1.StorageMediumMemory) {
			continue
		}
		excused := slices.ContainsFunc(strings.Split(pod.Annotations[safeLocalVolumes], ","), func(name string) bool { return strings.TrimSpace(name) == v.Name })
		if !excused {
			names = append(names, v.Name)
		}
	}
	return names
}

// subjectOf names the pod's workload, or a bare pod itself.
func (r *Inspector) subjectOf(pod *corev1.Pod) string {
	if controller := r.workloads.ControllerOf(pod); controller != nil {
		return controller.Top().Key()
	}
	return nameOf(pod)
}
