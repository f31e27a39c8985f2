package demand

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/plan"
)

// wantMissingReplicas notes the pods that controllers have yet to create.
func (c *collector) wantMissingReplicas() {
	for _, wl := range c.all {
		if !wl.answersForItsPods() {
			continue
		}
		missing := wl.missing()
		if missing == 0 || !c.createsPods(wl) {
			continue
		}
		proto := c.prototypeOf(wl)
		// Once they exist, these pods would have to wait for their age or their scheduler's verdict.
		if handWritten(wl.meta) || c.scaleUpDelay(&proto.pod.ObjectMeta) <= 0 && c.needsNoVerdict(&proto.pod.Spec) {
			c.wants = append(c.wants, &want{workload: wl, origin: plan.OriginMissing, count: missing, vacating: wl.awaitedPods()})
		}
	}
}

// answersForItsPods is false for a ReplicaSet whose Deployment does, so that their pods count once.
func (wl *workload) answersForItsPods() bool {
	return wl.template != nil && wl.kind != kindDaemonSet && (wl.parent == nil || wl.parent.kind != kindDeployment || wl.parent.api == nil)
}

// createsPods reports whether the workload's next pod would appear and trigger
// growth, and raises a finding if something keeps it from appearing.
func (c *collector) createsPods(wl *workload) bool {
	proto := c.prototypeOf(wl)
	if proto == nil || wl.deleting() || wl.top().deleting() {
		return false
	}
	spec := &proto.pod.Spec
	if spec.NodeName != "" || len(spec.SchedulingGates) > 0 || c.expendable(spec) || !c.schedulerAllowed(spec) {
		return false
	}
	cause := cmp.Or(wl.creationFailure(), c.silentFailure(wl))
	if cause != "" {
		c.report(plan.SeverityWarning, plan.CannotCreatePods, wl.top().object(),
			"read the events of the workload and its pods; a ResourceQuota or an admission policy is the usual cause",
			"no nodes are planned for the pods that %s lacks: %s", wl.top().owner(), cause)
	}
	return cause == ""
}

func (wl *workload) deleting() bool { return wl.meta != nil && wl.meta.DeletionTimestamp != nil }

// replicas is how many pods the workload wants to have running, and 0 if that is unknown.
func (wl *workload) replicas() int {
	var replicas *int32
	switch api := wl.api.(type) {
	case *appsv1.Deployment:
		replicas = api.Spec.Replicas
	case *appsv1.ReplicaSet:
		replicas = api.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = api.Spec.Replicas
	case *corev1.ReplicationController:
		replicas = api.Spec.Replicas
	case *batchv1.Job:
		return jobReplicas(api, wl.pods)
	default:
		return 0
	}
	return max(0, int(ptr.Deref(replicas, 1)))
}

func (wl *workload) missing() int {
	switch api := wl.api.(type) {
	case *appsv1.Deployment:
		return missingOfDeployment(api, wl)
	case *appsv1.StatefulSet:
		return wl.replicas() - len(heldOrdinals(wl, wl.replicas()))
	default:
		return max(0, wl.replicas()-wl.activePods())
	}
}

// missingOfDeployment counts the surge that its ReplicaSets have asked for, and no other.
func missingOfDeployment(deployment *appsv1.Deployment, wl *workload) int {
	if deployment.Spec.Paused && len(wl.children) == 0 && len(wl.pods) == 0 && !handWritten(wl.meta) {
		return 0
	}
	have, asked := wl.activePods(), 0
	if wl.revisionsInUse() > 1 {
		for _, child := range wl.children {
			asked += max(0, child.replicas()-child.activePods())
		}
	}
	surge := 0
	if strategy := deployment.Spec.Strategy.RollingUpdate; strategy != nil && asked > 0 {
		surge, _ = intstr.GetScaledValueFromIntOrPercent(strategy.MaxSurge, wl.replicas(), true)
	}
	return max(0, wl.replicas()-have, min(asked, wl.replicas()+surge-have))
}

func jobReplicas(job *batchv1.Job, pods []*corev1.Pod) int {
	ended := slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		ending := []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobSuccessCriteriaMet, batchv1.JobFailureTarget}
		return c.Status == corev1.ConditionTrue && slices.Contains(ending, c.Type)
	})
	elsewhere := ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName
	exhausted := job.Spec.BackoffLimit != nil && job.Status.Failed > *job.Spec.BackoffLimit
	if ended || elsewhere || exhausted || job.Status.CompletionTime != nil || ptr.Deref(job.Spec.Suspend, false) {
		return 0
	}
	succeeded, running := 0, 0
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded {
			succeeded++
		} else if active(pod) {
			running++
		}
	}
	// The status lags the pods, and pods may be gone or left out of the input.
	succeeded = max(succeeded, int(job.Status.Succeeded))
	parallelism := int(ptr.Deref(job.Spec.Parallelism, 1))
	switch {
	case job.Spec.Completions != nil:
		return max(0, min(parallelism, int(*job.Spec.Completions)-succeeded))
	case succeeded > 0:
		return running // The first success of a work queue means that it is empty.
	default:
		return max(0, parallelism)
	}
}

// awaitedPods are terminating pods that the controller will not replace until
// they are gone, so that their successors can have their room.
func (wl *workload) awaitedPods() []*corev1.Pod {
	waits := false
	switch api := wl.api.(type) {
	case *appsv1.Deployment:
		waits = api.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	case *batchv1.Job:
		waits = ptr.Deref(api.Spec.PodReplacementPolicy, "") == batchv1.Failed
	}
	var pods []*corev1.Pod
	for pod := range wl.allPods {
		if waits && vacates(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func vacates(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && pod.Spec.NodeName != "" && !finished(pod)
}

// creationFailure is the controller's own word that the API server refuses its pods.
func (wl *workload) creationFailure() string {
	switch api := wl.api.(type) {
	case *appsv1.Deployment:
		for _, c := range api.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && refused(c.Status, c.Reason) {
				return cmp.Or(c.Message, string(c.Type))
			}
		}
	case *appsv1.ReplicaSet:
		for _, c := range api.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && refused(c.Status, c.Reason) {
				return cmp.Or(c.Message, string(c.Type))
			}
		}
	case *corev1.ReplicationController:
		for _, c := range api.Status.Conditions {
			if c.Type == corev1.ReplicationControllerReplicaFailure && refused(c.Status, c.Reason) {
				return cmp.Or(c.Message, string(c.Type))
			}
		}
	}
	for _, child := range wl.children {
		if cause := child.creationFailure(); cause != "" && child.replicas() > 0 {
			return cause
		}
	}
	return ""
}

func refused(status corev1.ConditionStatus, reason string) bool {
	return status == corev1.ConditionTrue && reason != "FailedDelete"
}

// silentFailure is a cause that no condition names.
func (w *Workloads) silentFailure(wl *workload) string {
	if set, ok := wl.api.(*appsv1.StatefulSet); ok && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		if stuck := w.stuckPod(wl); stuck != nil {
			return fmt.Sprintf("it creates pods in order, and %s has not been ready for over %s", stuck.Name, stallAfter)
		}
	}
	if wl.stalled {
		return fmt.Sprintf("its controller has added none for over %s", stallAfter)
	}
	return ""
}
