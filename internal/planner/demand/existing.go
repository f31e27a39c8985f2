package demand

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

const scaleUpDelayAnnotation = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"

// sortExistingPods divides the State's pods into bound ones and demand.
func (c *collector) sortExistingPods() {
	draining := make(map[string]bool, len(c.state.Nodes))
	for _, node := range c.state.Nodes {
		draining[node.Name] = node.DeletionTimestamp != nil || cluster.HasTaint(node, nodegroups.TaintToBeDeleted)
	}
	c.demand.Bound = make([]*corev1.Pod, 0, len(c.state.Pods))
	// unplaced are the pending pods, and those that a drain is about to evict.
	var unplaced []*corev1.Pod
	for _, pod := range c.state.Pods {
		if cluster.Finished(pod) {
			continue
		}
		if hpa.ResizeBlocked(pod) {
			c.resizeBlocked.Insert(pod)
		}
		if c.expendable(&pod.Spec) {
			if pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
				c.demand.Expendable = append(c.demand.Expendable, pod)
			}
			continue
		}
		leaving, present := draining[cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)]
		switch {
		case pod.Spec.NodeName != "":
			if present {
				c.addBound(pod)
			}
			if leaving && c.comesBack(pod) {
				unplaced = append(unplaced, pod)
			}
		case pod.DeletionTimestamp != nil:
		case present && !leaving:
			nominated := *pod
			nominated.Spec.NodeName = pod.Status.NominatedNodeName
			c.demand.Bound = append(c.demand.Bound, &nominated)
		case c.triggersGrowth(pod):
			unplaced = append(unplaced, pod)
		}
	}
	c.demand.Pods = slices.Grow(c.demand.Pods, len(unplaced))
	for _, pod := range unplaced {
		if pod.Spec.NodeName == "" {
			c.addPending(pod)
		} else {
			c.add(c.Recreate(pod))
		}
	}
}

func (c *collector) addBound(pod *corev1.Pod) {
	if c.demand.Bound = append(c.demand.Bound, pod); pod.DeletionTimestamp != nil {
		c.demand.Terminating = append(c.demand.Terminating, pod)
	}
	if c.state.IsUnapplied(pod) {
		// Without its claims and their class, the pod's volumes would not count against attach limits.
		c.addClaims(Claims{Volumes: c.volumeClaimsOf(pod, c.ControllerOf(pod))})
	}
}

func (c *collector) addPending(pod *corev1.Pod) {
	wl := c.ControllerOf(pod)
	pending := NewPod(pod, plan.OriginPending, c.Owner(pod))
	if c.state.IsUnapplied(pod) {
		pending.Pod = pod.DeepCopy()
		c.admission.admit(pending.Pod)
		pending = pending.as(plan.OriginPending) // Admission gives it its policy on preemption.
	} else if len(pod.Spec.ResourceClaims) > 0 {
		pending.Pod = new(*pod)
	}
	if c.TiedToNode(pod) {
		pending.MayOrder = false
		c.demand.Pinned = append(c.demand.Pinned, pending)
		c.addClaims(c.claimsOf(pending.Pod, wl))
		return
	}
	claims := c.claimsOf(pending.Pod, wl)
	if _, grows := cluster.Find(c.growingPods(wl), pod.Namespace, pod.Name); grows && !c.resizesStalled[wl] {
		// The updater evicts a pending pod at once, so a node for its present size would be wasted.
		pending.AsItIs, pending.Pod = pending.Pod, new(*pending.Pod)
		successor, _ := c.Recreate(pod)
		pending.Spec.Containers, pending.SizedBy = successor.Spec.Containers, successor.SizedBy
	}
	c.add(pending, claims)
}

// Expendable reports whether a pod's priority is too low for it to trigger growth or hold room.
func (w *Workloads) Expendable(pod *corev1.Pod) bool { return w.expendable(&pod.Spec) }

func (w *Workloads) expendable(spec *corev1.PodSpec) bool {
	return int(w.admission.priorityOf(spec)) < w.config.ExpendableCutoff
}

// comesBack reports whether a controller would replace the running pod elsewhere.
func (w *Workloads) comesBack(pod *corev1.Pod) bool {
	wl := w.ControllerOf(pod)
	return wl != nil && pod.DeletionTimestamp == nil && !w.TiedToNode(pod) && !w.doomed(wl) && w.schedulerAllowed(&pod.Spec)
}

// triggersGrowth applies Cluster Autoscaler's rules to an unbound pod, except
// that the default scheduler's verdict is simulated instead of awaited.
func (w *Workloads) triggersGrowth(pod *corev1.Pod) bool {
	if len(pod.Spec.SchedulingGates) > 0 || !w.schedulerAllowed(&pod.Spec) || w.state.Terminating(pod.Namespace) {
		return false
	}
	if w.state.IsUnapplied(pod) {
		return true
	}
	if delay := w.scaleUpDelay(&pod.ObjectMeta); delay > 0 && w.state.Now.Sub(pod.CreationTimestamp.Time) < delay {
		return false
	}
	verdict := condition(pod, corev1.PodScheduled)
	return verdict != nil && verdict.Reason == corev1.PodReasonUnschedulable || w.needsNoVerdict(&pod.Spec)
}

func (w *Workloads) schedulerAllowed(spec *corev1.PodSpec) bool {
	return len(w.config.AllowedSchedulers) == 0 || slices.Contains(w.config.AllowedSchedulers, schedulerOf(spec))
}

func (w *Workloads) needsNoVerdict(spec *corev1.PodSpec) bool {
	return w.config.simulates(spec) || slices.Contains(w.config.BypassedSchedulers, spec.SchedulerName)
}

func (c *Config) simulates(spec *corev1.PodSpec) bool {
	return schedulerOf(spec) == corev1.DefaultSchedulerName || slices.Contains(c.Profiles, spec.SchedulerName)
}

func schedulerOf(spec *corev1.PodSpec) string {
	return cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
}

// scaleUpDelay is the flag's value, which a pod's annotation can only raise.
func (w *Workloads) scaleUpDelay(meta *metav1.ObjectMeta) time.Duration {
	if text, annotated := meta.Annotations[scaleUpDelayAnnotation]; annotated {
		if delay, err := time.ParseDuration(text); err == nil {
			return max(delay, w.config.NewPodScaleUpDelay)
		}
	}
	return w.config.NewPodScaleUpDelay
}

func condition(pod *corev1.Pod, kind corev1.PodConditionType) *corev1.PodCondition {
	for i := range pod.Status.Conditions {
		if pod.Status.Conditions[i].Type == kind {
			return &pod.Status.Conditions[i]
		}
	}
	return nil
}
