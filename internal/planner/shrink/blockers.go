package shrink

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/kubernetes/pkg/util/node"
	"k8s.io/utils/ptr"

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
func (r rules) blockers(pod *corev1.Pod, node *corev1.Node) []plan.Reason {
	var reasons []plan.Reason
	block := func(check plan.Check, what, remedy string) {
		reasons = append(reasons, plan.Reason{Check: check, Message: "pod " + nameOf(pod) + " " + what, Remedy: remedy})
	}
	kind, name := r.controllerOf(pod)
	if r.config.SkipCustomControllers {
		switch replicas, missing := r.lookUp(pod, kind, name); {
		case missing:
			block(plan.CheckControllerNotFound, fmt.Sprintf("belongs to %s %s, which does not exist", kind, name), "delete the pod, or restore its controller")
		case replicas != nil && int(*replicas) < r.config.MinReplicaCount:
			block(plan.CheckMinReplicas, fmt.Sprintf("belongs to %s %s, which has %d of the %d replicas that --min-replica-count asks for", kind, name, *replicas, r.config.MinReplicaCount),
				"add replicas, or lower --min-replica-count")
		}
	}
	switch verdict := pod.Annotations[safeToEvict]; verdict {
	case "true":
		return reasons
	case "false":
		block(plan.CheckNotSafeToEvict, "is annotated "+safeToEvict+"=false", "remove the annotation, or move the pod by hand")
	case "on-completion":
		block(plan.CheckNotSafeToEvict, "is annotated "+safeToEvict+"=on-completion, and still runs", "wait for it to finish")
		return reasons
	}
	if kind == "" {
		block(plan.CheckNotReplicated, "has no controller, so it would not come back", "run it under a controller, or "+markSafe)
	} else if r.config.SkipCustomControllers && !isBuiltIn(kind) {
		block(plan.CheckNotReplicated, fmt.Sprintf("belongs to %s %s, which is not known to replace its pods", kind, name),
			markSafe+", or set --skip-nodes-with-custom-controller-pods=false")
	}
	if r.isYoungSystemPod(pod) && len(r.budgets.covering(pod)) == 0 {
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

func (r rules) controllerOf(pod *corev1.Pod) (kind, name string) {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Kind, owner.Name
	}
	kind, name, _ = strings.Cut(r.ownerOf(pod), "/")
	return kind, name
}

func isBuiltIn(kind string) bool {
	switch kind {
	case "ReplicaSet", "ReplicationController", "Job", "StatefulSet", "Deployment":
		return true
	}
	return false
}

// lookUp finds a built-in controller, and its replicas if --min-replica-count applies
// to it. Input that has no object of the kind says nothing about this one.
func (r rules) lookUp(pod *corev1.Pod, kind, name string) (replicas *int32, missing bool) {
	switch s := r.state; kind {
	case "ReplicaSet":
		if set, found := find(s.ReplicaSets, pod.Namespace, name); found {
			return ptr.To(ptr.Deref(set.Spec.Replicas, 1)), false
		}
		_, hasDeployment := find(s.Deployments, pod.Namespace, strings.TrimSuffix(name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]))
		return nil, len(s.ReplicaSets) > 0 && !hasDeployment
	case "ReplicationController":
		if controller, found := find(s.ReplicationControllers, pod.Namespace, name); found {
			return ptr.To(ptr.Deref(controller.Spec.Replicas, 1)), false
		}
		return nil, len(s.ReplicationControllers) > 0
	case "StatefulSet":
		_, found := find(s.StatefulSets, pod.Namespace, name)
		return nil, !found && len(s.StatefulSets) > 0
	case "Job":
		_, found := find(s.Jobs, pod.Namespace, name)
		return nil, !found && len(s.Jobs) > 0
	}
	return nil, false
}

// find searches one of State's sorted lists.
func find[T metav1.Object](list []T, namespace, name string) (object T, found bool) {
	i, found := slices.BinarySearchFunc(list, name, func(o T, name string) int {
		return cmp.Or(strings.Compare(o.GetNamespace(), namespace), strings.Compare(o.GetName(), name))
	})
	if found {
		object = list[i]
	}
	return object, found
}

func (r rules) isYoungSystemPod(pod *corev1.Pod) bool {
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
