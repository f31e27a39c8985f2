package replay

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
)

// settle creates the pods that controllers lack, and binds those that fit.
func (w *world) settle() error {
	if !w.unsettled {
		return nil
	}
	w.unsettled = false
	waiting := w.census.pending
	wanted, _ := w.workloads().Collect(nil, nil)
	created := w.createPods(wanted)
	if err := w.schedule(wanted.Bound); err != nil {
		return err
	}
	w.takeCensus()
	if w.census.pending > waiting || created && w.census.pending > 0 {
		w.wake()
	}
	return nil
}

// wake brings the next plan forward, as a new unschedulable pod does.
func (w *world) wake() {
	if soon := w.state.Now.Add(w.options.BatchPause); soon.Before(w.nextPlan) {
		w.nextPlan = soon
	}
}

// workloads sees the cluster as its controllers do: no forecast, and no delays.
func (w *world) workloads() *demand.Workloads {
	config := demand.DefaultConfig()
	config.ExpendableCutoff, config.MaxFuturePods = w.config.Demand.ExpendableCutoff, max(0, w.config.Demand.MaxFuturePods-w.census.pending)
	return demand.NewWorkloads(with(w.state, func(s *cluster.State) { s.Autoscalers = nil }), config)
}

func (w *world) createPods(wanted demand.Demand) (created bool) {
	for _, claim := range wanted.Claims.Volumes {
		put(&w.state.PersistentVolumeClaims, claim)
	}
	for _, claim := range wanted.Claims.Devices {
		put(&w.state.ResourceClaims, claim)
	}
	blocked := w.blockedSets()
	for _, pod := range wanted.Pods {
		set := w.orderedSetOf(pod.Pod)
		// A pod written by hand has yet to go through admission.
		unadmitted := pod.Origin == plan.OriginPending && pod.CreationTimestamp.IsZero()
		if unadmitted || pod.Origin == plan.OriginMissing && !blocked[set] {
			w.create(pod.Pod)
			created, blocked[set] = true, set != nil
		}
	}
	return created
}

func (w *world) create(pod *corev1.Pod) {
	put(&w.state.Pods, with(pod, func(p *corev1.Pod) {
		p.CreationTimestamp, p.Spec.NodeName = metav1.NewTime(w.state.Now), ""
		p.Status = corev1.PodStatus{
			Phase: corev1.PodPending, ResourceClaimStatuses: p.Status.ResourceClaimStatuses,
			Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}},
		}
	}))
}

// orderedSetOf is nil unless the pod's StatefulSet starts its pods one by one.
func (w *world) orderedSetOf(pod *corev1.Pod) *appsv1.StatefulSet {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == kindStatefulSet {
		if set := find(w.state.StatefulSets, pod.Namespace, owner.Name); set != nil && set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement {
			return set
		}
	}
	return nil
}

func (w *world) blockedSets() map[*appsv1.StatefulSet]bool {
	blocked := map[*appsv1.StatefulSet]bool{}
	for _, pod := range w.state.Pods {
		if set := w.orderedSetOf(pod); set != nil && !isReady(pod) {
			blocked[set] = true
		}
	}
	return blocked
}

func (w *world) startPods() {
	for len(w.starting) > 0 && w.state.Now.Sub(w.starting[0].Status.StartTime.Time) >= w.options.PodStartTime {
		// It may have been deleted since, and its name taken by another.
		if pod := w.starting[0]; find(w.state.Pods, pod.Namespace, pod.Name) == pod {
			put(&w.state.Pods, with(pod, func(p *corev1.Pod) { p.Status = running(p.Status, metav1.NewTime(w.state.Now), true) }))
		}
		w.starting, w.unsettled = w.starting[1:], true
	}
}

// evict deletes a pod. If its controller is not one that settle stands in for, it comes back as it was.
func (w *world) evict(pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner != nil && owner.Kind != "DaemonSet" && owner.Kind != "Node" && !w.hasController(pod.Namespace, owner) {
		w.create(pod)
		w.unsettled = true
		return
	}
	w.deletePod(pod)
}

func (w *world) hasController(namespace string, owner *metav1.OwnerReference) bool {
	switch owner.Kind {
	case kindReplicaSet:
		return find(w.state.ReplicaSets, namespace, owner.Name) != nil
	case kindStatefulSet:
		return find(w.state.StatefulSets, namespace, owner.Name) != nil
	case "ReplicationController":
		return find(w.state.ReplicationControllers, namespace, owner.Name) != nil
	case "Job":
		return find(w.state.Jobs, namespace, owner.Name) != nil
	}
	return false
}

func (w *world) deletePod(pod *corev1.Pod) {
	drop(&w.state.Pods, pod.Namespace, pod.Name)
	delete(w.deletionCosts, pod.Namespace+"/"+pod.Name)
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.Ephemeral != nil {
			drop(&w.state.PersistentVolumeClaims, pod.Namespace, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	w.unsettled = true
}

// scaleTo writes the loaded workload's replicas, and removes the pods that are too many.
func (w *world) scaleTo(replicas int32) {
	namespace, target := w.load.autoscaler.Namespace, w.load.autoscaler.Spec.ScaleTargetRef
	s := w.state
	scaleSet := func(name string) {
		put(&s.ReplicaSets, with(find(s.ReplicaSets, namespace, name), func(o *appsv1.ReplicaSet) { o.Spec.Replicas = &replicas }))
	}
	switch target.Kind {
	case kindDeployment:
		put(&s.Deployments, with(find(s.Deployments, namespace, target.Name), func(o *appsv1.Deployment) { o.Spec.Replicas = &replicas }))
		scaleSet(target.Name + "-" + revision)
	case kindReplicaSet:
		scaleSet(target.Name)
	case kindStatefulSet:
		put(&s.StatefulSets, with(find(s.StatefulSets, namespace, target.Name), func(o *appsv1.StatefulSet) { o.Spec.Replicas = &replicas }))
	default:
		put(&s.ReplicationControllers, with(find(s.ReplicationControllers, namespace, target.Name), func(o *corev1.ReplicationController) { o.Spec.Replicas = &replicas }))
	}
	pods := w.inDeletionOrder(slices.Clone(w.census.own), target.Kind)
	for _, pod := range pods[:max(0, len(pods)-int(replicas))] {
		w.deletePod(pod)
	}
	w.unsettled = true
}

// inDeletionOrder follows the controllers: a StatefulSet's highest ordinals, and
// otherwise the unbound, the unready, the cheap, the crowded and the young.
func (w *world) inDeletionOrder(pods []*corev1.Pod, kind string) []*corev1.Pod {
	crowd := podsByNode(pods)
	progress := func(pod *corev1.Pod) int {
		switch {
		case pod.Spec.NodeName == "":
			return 0
		case !isReady(pod):
			return 1
		}
		return 2
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		byOrdinal := cmp.Or(cmp.Compare(len(b.Name), len(a.Name)), cmp.Compare(b.Name, a.Name))
		if kind == kindStatefulSet {
			return byOrdinal
		}
		return cmp.Or(
			cmp.Compare(progress(a), progress(b)),
			cmp.Compare(w.deletionCosts[a.Namespace+"/"+a.Name], w.deletionCosts[b.Namespace+"/"+b.Name]),
			cmp.Compare(crowd[b.Spec.NodeName], crowd[a.Spec.NodeName]),
			b.CreationTimestamp.Compare(a.CreationTimestamp.Time), byOrdinal)
	})
	return pods
}
