package world

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/simulator"
)

type controllerKey struct{ namespace, kind, name string }

func controllerOf(object metav1.Object) controllerKey {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return controllerKey{object.GetNamespace(), owner.Kind, owner.Name}
	}
	return controllerKey{}
}

// Scales reports whether the world runs the controller of a kind with replicas.
func Scales(kind string) bool {
	return slices.Contains([]string{cluster.KindDeployment, cluster.KindRollout, cluster.KindReplicaSet, cluster.KindStatefulSet, cluster.KindReplicationController}, kind)
}

// SetReplicas scales a workload. Its pods follow with the next Step. A Deployment or Rollout has one ReplicaSet, and never rolls.
func (w *World) SetReplicas(namespace, kind, name string, replicas int32) {
	switch kind {
	case cluster.KindDeployment:
		edit(w, w.Deployments, namespace, name, func(o *appsv1.Deployment) { o.Spec.Replicas = &replicas })
	case cluster.KindRollout:
		edit(w, w.Rollouts, namespace, name, func(o *cluster.Rollout) { o.Spec.Replicas = &replicas })
	case cluster.KindReplicaSet:
		edit(w, w.ReplicaSets, namespace, name, func(o *appsv1.ReplicaSet) { o.Spec.Replicas = &replicas })
	case cluster.KindStatefulSet:
		edit(w, w.StatefulSets, namespace, name, func(o *appsv1.StatefulSet) { o.Spec.Replicas = &replicas })
	case cluster.KindReplicationController:
		edit(w, w.ReplicationControllers, namespace, name, func(o *corev1.ReplicationController) { o.Spec.Replicas = &replicas })
	}
	for _, set := range w.ReplicaSets {
		if controllerOf(set) == (controllerKey{namespace, kind, name}) {
			w.SetReplicas(namespace, cluster.KindReplicaSet, set.Name, replicas)
		}
	}
	w.controllersDue = true
}

func edit[T any, P interface {
	*T
	metav1.Object
}](w *World, list []P, namespace, name string, change func(*T)) {
	if at, found := cluster.Position(list, namespace, name); found {
		list[at] = With((*T)(list[at]), change)
		w.Touch(list[at])
	}
}

// Manages reports whether one of the world's controllers keeps the count of the pod and its siblings.
func (w *World) Manages(pod *corev1.Pod) bool {
	switch key := controllerOf(pod); key.kind {
	case cluster.KindReplicaSet:
		return Find(w.ReplicaSets, key.namespace, key.name) != nil
	case cluster.KindStatefulSet:
		return Find(w.StatefulSets, key.namespace, key.name) != nil
	case cluster.KindReplicationController:
		return Find(w.ReplicationControllers, key.namespace, key.name) != nil
	}
	return false
}

// Admitted sees the workloads as admission does, with no autoscalers.
func (w *World) Admitted() *demand.Workloads {
	state := ownLists(&w.State)
	state.Now, state.Autoscalers = w.Clock(), nil
	return demand.NewWorkloads(state, w.Admission)
}

// controllerRound is one round of the workload controllers.
type controllerRound struct {
	*World
	owned map[controllerKey][]*corev1.Pod
	// room is how many more pods may wait for a node.
	room      int
	workloads *demand.Workloads
}

func (w *World) stepControllers() {
	if !w.controllersDue {
		return
	}
	w.controllersDue = false
	r := controllerRound{World: w, owned: map[controllerKey][]*corev1.Pod{}, room: w.Admission.MaxFuturePods}
	for _, pod := range w.Pods {
		key := controllerOf(pod)
		if r.owned[key] = append(r.owned[key], pod); pod.Spec.NodeName == "" {
			r.room--
		}
	}
	for _, set := range w.ReplicaSets {
		all, ready := r.keepCount(controllerKey{set.Namespace, cluster.KindReplicaSet, set.Name}, set.Spec.Replicas)
		if set.Status.Replicas == all && set.Status.ReadyReplicas == ready {
			continue
		}
		edit(w, w.ReplicaSets, set.Namespace, set.Name, func(o *appsv1.ReplicaSet) {
			o.Status = appsv1.ReplicaSetStatus{ObservedGeneration: o.Generation, Replicas: all, ReadyReplicas: ready, AvailableReplicas: ready}
		})
		if parent := controllerOf(set); parent.kind == cluster.KindDeployment {
			edit(w, w.Deployments, parent.namespace, parent.name, func(o *appsv1.Deployment) {
				o.Status = appsv1.DeploymentStatus{ObservedGeneration: o.Generation, Replicas: all, UpdatedReplicas: all, ReadyReplicas: ready, AvailableReplicas: ready}
			})
		} else if parent.kind == cluster.KindRollout {
			edit(w, w.Rollouts, parent.namespace, parent.name, func(o *cluster.Rollout) { o.Status.HPAReplicas, o.Status.ReadyReplicas = all, ready })
		}
	}
	for _, rc := range w.ReplicationControllers {
		if all, _ := r.keepCount(controllerKey{rc.Namespace, cluster.KindReplicationController, rc.Name}, rc.Spec.Replicas); rc.Status.Replicas != all {
			edit(w, w.ReplicationControllers, rc.Namespace, rc.Name, func(o *corev1.ReplicationController) { o.Status.Replicas = all })
		}
	}
	for _, set := range w.StatefulSets {
		r.keepOrdinals(set)
	}
}

// nextPod is a copy of the controller's next pod, as admitted.
func (r *controllerRound) nextPod(key controllerKey) *corev1.Pod {
	if r.workloads == nil {
		r.workloads = r.Admitted()
	}
	r.room--
	return new(*r.workloads.NextPod(key.namespace, key.kind, key.name))
}

// keepCount returns the counts that it found. Those that it leaves show in the next round.
func (r *controllerRound) keepCount(key controllerKey, replicas *int32) (all, ready int32) {
	pods := slices.DeleteFunc(r.owned[key], func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	surplus := len(pods) - int(ptr.Deref(replicas, 1))
	if surplus > 0 {
		for _, pod := range inDeletionOrder(pods)[:surplus] {
			r.stop(pod, GraceOf(pod))
		}
	}
	for range min(-surplus, r.room) {
		r.CreatePod(r.nextPod(key))
	}
	return int32(len(pods)), countReady(pods)
}

func countReady(pods []*corev1.Pod) (ready int32) {
	for _, pod := range pods {
		if IsReady(pod) {
			ready++
		}
	}
	return ready
}

// inDeletionOrder follows the ReplicaSet controller: the unbound, the unready, the cheap, the crowded and the young.
func inDeletionOrder(pods []*corev1.Pod) []*corev1.Pod {
	type ranked struct {
		*corev1.Pod
		progress, cost, crowd int
	}
	crowd, ranks := PodsByNode(pods), make([]ranked, len(pods))
	for i, pod := range pods {
		ranks[i] = ranked{Pod: pod, crowd: crowd[pod.Spec.NodeName]}
		if cost, set := pod.Annotations[corev1.PodDeletionCost]; set {
			ranks[i].cost, _ = strconv.Atoi(cost) // The controller takes a bad cost for zero too.
		}
		if IsReady(pod) {
			ranks[i].progress = 2
		} else if pod.Spec.NodeName != "" {
			ranks[i].progress = 1
		}
	}
	slices.SortFunc(ranks, func(a, b ranked) int {
		return cmp.Or(a.progress-b.progress, a.cost-b.cost, b.crowd-a.crowd, b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	for i := range ranks {
		pods[i] = ranks[i].Pod
	}
	return pods
}

func (r *controllerRound) keepOrdinals(set *appsv1.StatefulSet) {
	key, first, replicas := controllerKey{set.Namespace, cluster.KindStatefulSet, set.Name}, 0, int(ptr.Deref(set.Spec.Replicas, 1))
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	pods := r.owned[key]
	if all, ready := int32(len(pods)), countReady(pods); set.Status.Replicas != all || set.Status.ReadyReplicas != ready {
		edit(r.World, r.StatefulSets, set.Namespace, set.Name, func(o *appsv1.StatefulSet) {
			o.Status = appsv1.StatefulSetStatus{ObservedGeneration: o.Generation, Replicas: all, UpdatedReplicas: all, ReadyReplicas: ready, AvailableReplicas: ready}
		})
	}
	// Pods are counted, not matched to ordinals, since those written by hand may have any name.
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	for _, pod := range pods[min(replicas, len(pods)):] {
		if pod.DeletionTimestamp == nil {
			r.stop(pod, GraceOf(pod))
		}
	}
	missing, ordered := replicas-len(pods), set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	for ordinal := first; missing > 0 && r.room > 0 && ordinal < first+replicas; ordinal++ {
		name := set.Name + "-" + strconv.Itoa(ordinal)
		pod := Find(r.Pods, set.Namespace, name)
		if pod == nil {
			pod, missing = r.nextPod(key), missing-1
			pod.Name, pod.Labels = name, maps.Clone(pod.Labels)
			metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, name)
			metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinal))
			pod.Spec.Volumes = csi.StatefulVolumes(name, pod.Spec.Volumes, set.Spec.VolumeClaimTemplates)
			r.create(pod, set.Spec.VolumeClaimTemplates)
		}
		if ordered && !IsReady(pod) {
			return
		}
	}
}

// stepDaemonSets serves the nodes that the world has made. Those that it was given have their pods already.
func (w *World) stepDaemonSets() {
	if !w.daemonsDue || len(w.DaemonSets) == 0 {
		return
	}
	w.daemonsDue = false
	type seat struct {
		set  controllerKey
		node string
	}
	served := sets.New[seat]()
	for _, pod := range w.PodsWhere(cluster.BelongsToNode) {
		served.Insert(seat{controllerOf(pod), pod.Spec.NodeName})
	}
	var workloads *demand.Workloads
	for _, node := range w.Nodes {
		if m, _ := w.MachineOf(node); m == nil || m.template == nil {
			continue
		}
		for _, set := range w.DaemonSets {
			if served.Has(seat{controllerKey{set.Namespace, cluster.KindDaemonSet, set.Name}, node.Name}) || !simulator.Selects(&corev1.Pod{Spec: set.Spec.Template.Spec}, node) {
				continue
			}
			if workloads == nil {
				workloads = w.Admitted()
			}
			w.bind(w.CreatePod(new(*workloads.NextPod(set.Namespace, cluster.KindDaemonSet, set.Name))), node)
		}
	}
}

// replaceIfUnmanaged stands for a controller that the world does not run, such as a Job's: the pod comes back as it was.
func (w *World) replaceIfUnmanaged(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil && controllerOf(pod).kind != "" && !cluster.BelongsToNode(pod) && !w.Manages(pod) {
		w.CreatePod(new(*pod))
	}
}

// CreatePod takes over a pod, names it after its controller, and leaves it to the scheduler.
func (w *World) CreatePod(pod *corev1.Pod) *corev1.Pod {
	if owner := controllerOf(pod).name; owner != "" {
		for pod.Name = ""; pod.Name == "" || Find(w.Pods, pod.Namespace, pod.Name) != nil; w.created++ {
			pod.Name = fmt.Sprintf("%s-%05d", owner, w.created)
		}
	}
	w.create(pod, nil)
	return pod
}

func (w *World) create(pod *corev1.Pod, claimTemplates []corev1.PersistentVolumeClaim) {
	pod.UID, pod.CreationTimestamp, pod.Spec.NodeName = w.newUID(), w.now(), ""
	pod.Status = corev1.PodStatus{
		Phase:      corev1.PodPending,
		Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}},
	}
	if len(pod.Spec.ResourceClaims) > 0 {
		claimant, claims := w.Admitted().Recreate(pod)
		pod.UID, pod.Status.ResourceClaimStatuses = claimant.UID, claimant.Status.ResourceClaimStatuses
		for _, claim := range claims.Devices {
			Put(&w.ResourceClaims, claim)
		}
	}
	if len(pod.Spec.Volumes) > 0 {
		for _, claim := range csi.NewClaims(w.PersistentVolumeClaims, w.StorageClasses).For(pod, claimTemplates) {
			claim.CreationTimestamp = pod.CreationTimestamp
			Put(&w.PersistentVolumeClaims, claim)
		}
	}
	w.PutPod(pod)
}
