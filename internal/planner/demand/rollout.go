package demand

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// stallAfter is how long a controller may show no progress before Tandem stops
// waiting for it. It exceeds a Job's longest backoff and a Deployment's default deadline.
const stallAfter = 15 * time.Minute

// RollingOut reports whether the pod's workload is replacing its pods with a new
// revision. One that is paused or stalled is not, since it may never end.
func (w *Workloads) RollingOut(pod *corev1.Pod) bool {
	wl := w.ControllerOf(pod)
	if wl == nil {
		return false
	}
	top := wl.Top()
	rolling, known := w.rolling[top]
	if !known {
		rolling = w.rollsOut(top)
		w.rolling[top] = rolling
	}
	return rolling
}

func (w *Workloads) rollsOut(wl *cluster.Workload) bool {
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		outdated := api.Status.UpdatedReplicas > 0 && api.Status.UpdatedReplicas < api.Status.Replicas
		return progressing(wl) && (outdated || revisionsInUse(wl) > 1)
	case *appsv1.StatefulSet:
		toUpdate := ptr.Deref(api.Spec.Replicas, 1)
		if strategy := api.Spec.UpdateStrategy.RollingUpdate; strategy != nil {
			toUpdate -= ptr.Deref(strategy.Partition, 0)
		}
		return api.Spec.UpdateStrategy.Type != appsv1.OnDeleteStatefulSetStrategyType &&
			api.Status.UpdateRevision != api.Status.CurrentRevision && api.Status.UpdatedReplicas < toUpdate && w.stuckPod(wl) == nil
	case *cluster.Rollout:
		return progressing(wl) && revisionsInUse(wl) > 1 && !w.idle(wl)
	default:
		return revisionsInUse(wl) > 1 && !w.idle(wl)
	}
}

// progressing reports whether a Deployment or a Rollout moves its pods to its newest template.
func progressing(wl *cluster.Workload) bool {
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		return !api.Spec.Paused && !slices.ContainsFunc(api.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse
		})
	case *cluster.Rollout:
		return wl.Template != nil && !api.Halted()
	}
	return false
}

func revisionsInUse(wl *cluster.Workload) int {
	count := 0
	for _, child := range wl.Children {
		if child.Kind == cluster.KindReplicaSet && (child.Replicas() > 0 || child.ActivePods() > 0) {
			count++
		}
	}
	return count
}

// idle reports whether neither the workload nor its pods have changed for stallAfter.
func (w *Workloads) idle(wl *cluster.Workload) bool {
	var last time.Time
	note := func(at time.Time) {
		if at.After(last) {
			last = at
		}
	}
	if wl.Meta != nil {
		note(wl.Meta.CreationTimestamp.Time)
	}
	for pod := range wl.AllPods() {
		note(pod.CreationTimestamp.Time)
		for i := range pod.Status.Conditions {
			note(pod.Status.Conditions[i].LastTransitionTime.Time)
		}
	}
	return w.longAgo(last)
}

// longAgo is false for an unknown time.
func (w *Workloads) longAgo(at time.Time) bool {
	return !at.IsZero() && w.state.Now.Sub(at) > stallAfter
}

// stuckPod is the first pod that has been unready or unschedulable for stallAfter.
func (w *Workloads) stuckPod(wl *cluster.Workload) *corev1.Pod {
	for pod := range wl.AllPods() {
		for _, kind := range []corev1.PodConditionType{corev1.PodReady, corev1.PodScheduled} {
			if c := condition(pod, kind); c != nil && cluster.Active(pod) && c.Status == corev1.ConditionFalse && w.longAgo(c.LastTransitionTime.Time) {
				return pod
			}
		}
	}
	return nil
}

// addRolloutGrowth plans for a Deployment's or a Rollout's pods at the size of its
// new template, where that is larger. The surge on top of it is temporary.
func (c *collector) addRolloutGrowth(wl *cluster.Workload) {
	if !progressing(wl) || c.doomed(wl) {
		return
	}
	outgrown := slices.DeleteFunc(slices.Clone(wl.Children), func(child *cluster.Workload) bool { return !c.outgrows(wl, child) })
	if len(outgrown) == 0 || creationFailure(wl) != "" {
		return
	}
	// Pods that the new revision has, or has asked for, already replace some of the old.
	replace := wl.Replicas()
	for _, child := range wl.Children {
		if !slices.Contains(outgrown, child) {
			replace -= max(child.Replicas(), child.ActivePods())
		}
	}
	for _, child := range outgrown {
		for _, pod := range child.Pods {
			if replace > 0 && c.canSupersede(pod) {
				replace--
				c.addSuccessorFrom(wl, pod)
			}
		}
	}
}

func (c *collector) outgrows(deployment, old *cluster.Workload) bool {
	if old.Template == nil || len(old.Pods) == 0 || hashOf(old) == "" {
		return false
	}
	// Comparing the templates first spares a steady Deployment the cost of admission.
	return sizesDiffer(&deployment.Template.Spec, &old.Template.Spec) && larger(c.prototypeOf(deployment).pod, c.prototypeOf(old).pod)
}

func sizesDiffer(a, b *corev1.PodSpec) bool {
	same := func(a, b corev1.Container) bool {
		return sameAmounts(a.Resources.Requests, b.Resources.Requests) && sameAmounts(a.Resources.Limits, b.Resources.Limits)
	}
	return a.Resources != nil || !slices.EqualFunc(a.Containers, b.Containers, same) || !slices.EqualFunc(a.InitContainers, b.InitContainers, same)
}

func sameAmounts(a, b corev1.ResourceList) bool {
	return len(a) == len(b) && !exceeds(a, b) && !exceeds(b, a)
}

func larger(a, b *corev1.Pod) bool { return exceeds(requestsOf(a), requestsOf(b)) }

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

func exceeds(a, b corev1.ResourceList) bool {
	for name, amount := range a {
		if amount.Cmp(b[name]) > 0 {
			return true
		}
	}
	return false
}

func (c *collector) addSuccessorFrom(wl *cluster.Workload, running *corev1.Pod) {
	proto := c.prototypeOf(wl)
	pod := new(*proto.pod)
	pod.Name, pod.UID = running.Name, running.UID+"/again"
	renameEphemeralVolumes(&pod.Spec)
	successor := NewPod(pod, plan.OriginResized, wl.String())
	successor.SizedBy, successor.Replaces = proto.sizedBy, running
	c.addLarger(successor, c.claimsOf(pod, wl), wl)
}
