package demand

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// wantMissingReplicas notes the pods that controllers have yet to create.
func (c *collector) wantMissingReplicas() {
	for _, wl := range c.Index.Workloads() {
		if rollout, ok := wl.Object.(*cluster.Rollout); ok && wl.Template == nil && len(wl.Children) == 0 {
			c.report(plan.SeverityWarning, plan.TargetUnavailable, wl.Key(), "add that workload to the input, or correct workloadRef",
				"%s takes its pods from %s %s, which was not found", wl, rollout.Spec.WorkloadRef.Kind, rollout.Spec.WorkloadRef.Name)
		}
		if !wl.AnswersForPods() {
			continue
		}
		missing := c.missingPods(wl)
		if missing == 0 || !c.createsPods(wl) {
			continue
		}
		// Once they exist, these pods would have to wait for their age or their scheduler's verdict.
		if pod := c.prototypeOf(wl).pod; !c.state.IsUnapplied(wl.Meta) && (c.scaleUpDelay(&pod.ObjectMeta) > 0 || !c.needsNoVerdict(&pod.Spec)) {
			continue
		}
		missing = c.believed(wl, missing)
		if wl.Kind == cluster.KindRollout {
			// A canary or a preview has pods of its own size, beside the stable ones.
			for _, child := range wl.Children {
				if asked := min(missing, child.Replicas()-child.ActivePods()); asked > 0 {
					c.wants, missing = append(c.wants, &want{workload: child, origin: plan.OriginMissing, count: asked}), missing-asked
				}
			}
		}
		c.wants = append(c.wants, &want{workload: wl, origin: plan.OriginMissing, count: missing, vacating: awaitedPods(wl)})
	}
}

// believed is how many of the missing pods to plan for. A quota that may not be read could
// stop them at any moment, so it is then no more than the controller has just been seen to create.
func (c *collector) believed(wl *cluster.Workload, missing int) int {
	if !c.quotasUnread() || c.state.IsUnapplied(wl.Meta) {
		return missing
	}
	believed := 0
	if shortfall := c.shortfalls[wl]; shortfall.Rises >= risesToBelieve {
		believed = min(missing, shortfall.Gained)
	}
	if believed < missing {
		c.report(plan.SeverityInfo, plan.QuotasUnread, wl.Key(), "let Tandem list and watch resourcequotas",
			"a quota that Tandem may not read could refuse the pods that %s lacks, so nodes are planned only as it is seen to create them", wl)
	}
	return believed
}

// createsPods reports whether the workload's next pod would appear and trigger
// growth, and raises a finding if something keeps it from appearing.
func (c *collector) createsPods(wl *cluster.Workload) bool {
	proto := c.prototypeOf(wl)
	if proto == nil || c.doomed(wl) || proto.gated || proto.redirected && !c.needsNoVerdict(&proto.pod.Spec) {
		return false
	}
	spec := &proto.pod.Spec
	if spec.NodeName != "" || len(spec.SchedulingGates) > 0 || c.expendable(spec) || !c.schedulerAllowed(spec) {
		return false
	}
	cause := cmp.Or(creationFailure(wl), c.silentFailure(wl))
	if cause != "" {
		c.report(plan.SeverityWarning, plan.CannotCreatePods, wl.Top().Key(),
			"read the events of the workload and its pods; a ResourceQuota or an admission policy is the usual cause",
			"no nodes are planned for the pods that %s lacks: %s", wl.Top(), cause)
	}
	return cause == ""
}

// seemsRefused reports whether a quota that may not be read could be why a workload goes on lacking pods.
func (w *Workloads) seemsRefused(wl *cluster.Workload) bool {
	shortfall, lacking := w.shortfalls[wl]
	return lacking && w.quotasUnread() && w.state.Now.Sub(shortfall.Since) > creationPause
}

func (w *Workloads) missingPods(wl *cluster.Workload) int {
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		return w.missingOfDeployment(api, wl)
	case *appsv1.StatefulSet:
		return wl.Replicas() - len(heldOrdinals(wl, wl.Replicas()))
	case *cluster.Rollout:
		return max(0, max(wl.Replicas(), wl.AskedByChildren())-wl.ActivePods())
	case *cluster.ScaledJob:
		return max(0, wl.Replicas()-wl.AskedByChildren())
	default:
		return max(0, wl.Replicas()-wl.ActivePods())
	}
}

// missingOfDeployment counts the surge that its ReplicaSets have asked for, and no other.
func (w *Workloads) missingOfDeployment(deployment *appsv1.Deployment, wl *cluster.Workload) int {
	if deployment.Spec.Paused && len(wl.Children) == 0 && len(wl.Pods) == 0 && !w.state.IsUnapplied(deployment) {
		return 0
	}
	have, asked := wl.ActivePods(), 0
	if revisionsInUse(wl) > 1 {
		for _, child := range wl.Children {
			asked += max(0, child.Replicas()-child.ActivePods())
		}
	}
	surge := 0
	if strategy := deployment.Spec.Strategy.RollingUpdate; strategy != nil && asked > 0 {
		surge, _ = intstr.GetScaledValueFromIntOrPercent(strategy.MaxSurge, wl.Replicas(), true)
	}
	return max(0, wl.Replicas()-have, min(asked, wl.Replicas()+surge-have))
}

// awaitedPods are terminating pods that the controller will not replace until
// they are gone, so that their successors can have their room.
func awaitedPods(wl *cluster.Workload) []*corev1.Pod {
	waits := false
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		waits = api.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
	case *batchv1.Job:
		waits = ptr.Deref(api.Spec.PodReplacementPolicy, "") == batchv1.Failed
	}
	var pods []*corev1.Pod
	for pod := range wl.AllPods() {
		if waits && vacates(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

func vacates(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil && pod.Spec.NodeName != "" && !cluster.Finished(pod)
}

// creationFailure is the controller's own word that the API server refuses its pods.
func creationFailure(wl *cluster.Workload) string {
	switch api := wl.Object.(type) {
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
	for _, child := range wl.Children {
		if cause := creationFailure(child); cause != "" && child.Replicas() > 0 {
			return cause
		}
	}
	return ""
}

func refused(status corev1.ConditionStatus, reason string) bool {
	return status == corev1.ConditionTrue && reason != "FailedDelete"
}

// silentFailure is a cause that no condition names.
func (w *Workloads) silentFailure(wl *cluster.Workload) string {
	if set, ok := wl.Object.(*appsv1.StatefulSet); ok && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
		if stuck := w.stuckPod(wl); stuck != nil {
			return fmt.Sprintf("it creates pods in order, and %s has not been ready for over %s", stuck.Name, stallAfter)
		}
	}
	if w.longAgo(w.shortfalls[wl].Since) {
		return fmt.Sprintf("its controller has added none for over %s", stallAfter)
	}
	return ""
}
