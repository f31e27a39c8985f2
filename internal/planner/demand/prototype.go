package demand

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"github.com/tandem/tandem/internal/cluster"
)

const (
	// unbornRevision stands in for the hash of a template that no controller has seen yet.
	unbornRevision     = "next"
	revisionAnnotation = "deployment.kubernetes.io/revision"
)

// prototype is a workload's next pod, admitted but not yet named.
type prototype struct {
	pod     *corev1.Pod
	sizedBy string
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
	if current := currentChild(wl); current != nil {
		return w.prototypeOf(current)
	}
	var pod *corev1.Pod
	if wl.Template != nil {
		pod = w.fromTemplate(wl)
	} else if live := newestActive(wl.AllPods()); live != nil {
		pod = unbound(live)
	} else {
		return nil
	}
	return &prototype{pod: pod, sizedBy: w.applyVPA(pod, wl)}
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
	if sibling := newestActive(w.podsOfThisTemplate(wl)); sibling != nil {
		learnInjections(&pod.Spec, &sibling.Spec)
	}
	return pod
}

// controllerLabels are those that a controller adds to every pod, and that matchLabelKeys often name.
func controllerLabels(wl *cluster.Workload) map[string]string {
	switch api := wl.Object.(type) {
	case *appsv1.Deployment:
		return map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: unbornRevision}
	case *appsv1.StatefulSet:
		return map[string]string{appsv1.StatefulSetRevisionLabel: cmp.Or(api.Status.UpdateRevision, unbornRevision)}
	case *batchv1.Job:
		return map[string]string{batchv1.JobNameLabel: api.Name, "job-name": api.Name}
	default:
		return nil
	}
}

// podsOfThisTemplate yields the pods that an API server is known to have made from the present template.
func (w *Workloads) podsOfThisTemplate(wl *cluster.Workload) iter.Seq[*corev1.Pod] {
	return func(yield func(*corev1.Pod) bool) {
		for _, pod := range wl.Pods {
			same := wl.Kind == cluster.KindReplicaSet || wl.Kind == cluster.KindJob
			if set, ok := wl.Object.(*appsv1.StatefulSet); ok {
				same = set.Status.UpdateRevision != "" && pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
			}
			if same && !w.state.IsUnapplied(pod) && !yield(pod) {
				return
			}
		}
	}
}

// learnInjections adds what webhooks and unreadable LimitRanges gave a sibling:
// sidecars, default requests and tolerations.
func learnInjections(spec, sibling *corev1.PodSpec) {
	learn := func(containers, seen []corev1.Container) []corev1.Container {
		for i := range seen {
			if own := containerNamed(containers, seen[i].Name); own != nil {
				fillAbsent(&own.Resources.Requests, seen[i].Resources.Requests)
			} else {
				containers = append(containers, seen[i])
			}
		}
		return containers
	}
	for i := range spec.Containers {
		if containerNamed(sibling.Containers, spec.Containers[i].Name) == nil {
			return // Not this template's pod after all.
		}
	}
	spec.InitContainers = learn(spec.InitContainers, sibling.InitContainers)
	spec.Containers = learn(spec.Containers, sibling.Containers)
	addTolerations(spec, sibling.Tolerations)
}

func newestActive(pods iter.Seq[*corev1.Pod]) *corev1.Pod {
	var newest *corev1.Pod
	for pod := range pods {
		if cluster.Active(pod) && (newest == nil || pod.CreationTimestamp.After(newest.CreationTimestamp.Time)) {
			newest = pod
		}
	}
	return newest
}

// currentChild is the ReplicaSet that the workload's next pod would belong to,
// and nil if that does not exist.
func currentChild(wl *cluster.Workload) *cluster.Workload {
	deployment, _ := wl.Object.(*appsv1.Deployment)
	children := slices.DeleteFunc(slices.Clone(wl.Children), func(child *cluster.Workload) bool { return child.Template == nil })
	slices.SortStableFunc(children, func(a, b *cluster.Workload) int {
		return cmp.Or(cmp.Compare(revisionOf(b), revisionOf(a)), b.Meta.CreationTimestamp.Compare(a.Meta.CreationTimestamp.Time))
	})
	for _, child := range children {
		// A paused Deployment goes on scaling its last revision.
		if wl.Template == nil || deployment != nil && deployment.Spec.Paused || sameButForHash(wl.Template, child.Template) {
			return child
		}
	}
	return nil
}

func revisionOf(wl *cluster.Workload) int {
	revision, _ := strconv.Atoi(wl.Meta.Annotations[revisionAnnotation])
	return revision
}

func sameButForHash(a, b *corev1.PodTemplateSpec) bool {
	unhashed := func(template *corev1.PodTemplateSpec) map[string]string {
		labels := maps.Clone(template.Labels)
		delete(labels, appsv1.DefaultDeploymentUniqueLabelKey)
		return labels
	}
	return maps.Equal(unhashed(a), unhashed(b)) && maps.Equal(a.Annotations, b.Annotations) && equality.Semantic.DeepEqual(&a.Spec, &b.Spec)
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
