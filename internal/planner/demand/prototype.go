package demand

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/tandem/tandem/internal/cluster"
)

// unbornRevision stands in for the hash of a template that no controller has seen yet.
const unbornRevision = "next"

// prototype is a workload's next pod, admitted but not yet named.
type prototype struct {
	pod     *corev1.Pod
	sizedBy string
	// redirected and gated say that a webhook gives the workload's pods another scheduler, or a scheduling gate.
	redirected, gated bool
	// virtual says that the other scheduler runs them on nodes that are no machines.
	virtual bool
}

// prototypeOf is nil if the workload has neither a template nor a pod to stand in for one.
func (w *Workloads) prototypeOf(wl *cluster.Workload) *prototype {
	proto, known := w.prototypes[wl]
	if !known {
		proto = w.buildPrototype(wl)
		w.prototypes[wl] = proto
	}
	return proto
}

func (w *Workloads) buildPrototype(wl *cluster.Workload) *prototype {
	if current := growingChild(wl); current != nil {
		return w.prototypeOf(current)
	}
	proto := &prototype{}
	if wl.Template != nil {
		proto.pod = w.fromTemplate(wl)
		w.learnFromSiblings(proto, wl)
	} else if live := newestActive(wl.AllPods()); live != nil {
		proto.pod = unbound(live)
	} else {
		return nil
	}
	proto.sizedBy = w.applyVPA(proto.pod, wl)
	return proto
}

// applyVPA replaces the pod's containers, and returns the name of the VPA if it sized them.
func (w *Workloads) applyVPA(pod *corev1.Pod, wl *cluster.Workload) string {
	sizer, found := w.sizerOf(wl)
	if !found {
		return ""
	}
	containers, sized := sizer.Admit(pod)
	if !sized {
		return ""
	}
	pod.Spec.Containers = containers
	return sizer.Name()
}

func (w *Workloads) fromTemplate(wl *cluster.Workload) *corev1.Pod {
	template := wl.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: wl.Namespace, Name: wl.Name, UID: types.UID("prototype/" + wl.Namespace + "/" + wl.String()),
			Labels: template.Labels, Annotations: template.Annotations,
			OwnerReferences: []metav1.OwnerReference{wl.Reference()},
		},
		Spec:   template.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	fillAbsent(&pod.Labels, controllerLabels(wl))
	if set, ok := wl.Object.(*appsv1.DaemonSet); ok {
		w.labelGeneration(pod, set)
		daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	}
	w.admission.admit(pod)
	return pod
}

// controllerLabels are those that a controller adds to every pod, and that matchLabelKeys often name.
func controllerLabels(wl *cluster.Workload) map[string]string {
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		return map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: unbornRevision}
	case *cluster.Rollout:
		return map[string]string{cluster.RolloutHashLabel: unbornRevision}
	case *batchv1.CronJob, *cluster.ScaledJob:
		return map[string]string{batchv1.JobNameLabel: wl.Name, "job-name": wl.Name}
	case *appsv1.StatefulSet:
		return map[string]string{appsv1.StatefulSetRevisionLabel: cmp.Or(api.Status.UpdateRevision, unbornRevision)}
	case *batchv1.Job:
		return map[string]string{batchv1.JobNameLabel: api.Name, "job-name": api.Name}
	default:
		return nil
	}
}

// unbound is a shallow copy of a live pod as it was before it was scheduled.
func unbound(live *corev1.Pod) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: live.Namespace, Name: live.Name, UID: live.UID + "/again",
			Labels: live.Labels, Annotations: live.Annotations, OwnerReferences: live.OwnerReferences,
		},
		Spec:   live.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	pod.Spec.NodeName, pod.Spec.EphemeralContainers = "", nil
	return pod
}

// DaemonPods has one admitted pod for each DaemonSet, with its tolerations and
// owner reference, and tied to no node.
func (w *Workloads) DaemonPods() []*corev1.Pod {
	var pods []*corev1.Pod
	for _, set := range w.state.DaemonSets {
		if set.DeletionTimestamp == nil {
			pods = append(pods, w.prototypeOf(w.Workload(set.Namespace, "", cluster.KindDaemonSet, set.Name)).pod)
		}
	}
	return pods
}

// NextPod is a controller's next pod as it would be admitted, without a name of
// its own. It is nil if nothing shows what that looks like.
func (w *Workloads) NextPod(namespace, kind, name string) *corev1.Pod {
	if wl := w.Workload(namespace, "", kind, name); wl != nil && w.prototypeOf(wl) != nil {
		return w.prototypeOf(wl).pod
	}
	return nil
}

// PodFrom is the pod that a PodTemplate would give, as it would be admitted, under the template's name.
func (w *Workloads) PodFrom(template *corev1.PodTemplate) *corev1.Pod {
	own := template.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: template.Namespace, Name: template.Name, UID: "prototype/" + template.UID, Labels: own.Labels, Annotations: own.Annotations,
		},
		Spec:   own.Spec,
		Status: corev1.PodStatus{Phase: corev1.PodPending},
	}
	w.admission.admit(pod)
	return pod
}
