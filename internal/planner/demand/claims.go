package demand

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
)

// claimsOf returns the claims that a pod lacks. It names the device claims in
// the pod's status, so the pod must be the caller's own copy if it has any.
func (w *Workloads) claimsOf(pod *corev1.Pod, wl *cluster.Workload) Claims {
	return Claims{Volumes: w.volumeClaimsOf(pod, wl), Devices: w.deviceClaimsOf(pod)}
}

func (w *Workloads) volumeClaimsOf(pod *corev1.Pod, wl *cluster.Workload) []*corev1.PersistentVolumeClaim {
	if len(pod.Spec.Volumes) == 0 {
		return nil
	}
	if w.volumes == nil {
		w.volumes = csi.NewClaims(w.state.PersistentVolumeClaims, w.state.StorageClasses)
	}
	var templates []corev1.PersistentVolumeClaim
	if wl != nil {
		if set, ok := wl.Object.(*appsv1.StatefulSet); ok {
			templates = set.Spec.VolumeClaimTemplates
		}
	}
	return w.volumes.For(pod, templates)
}

func (w *Workloads) deviceClaimsOf(pod *corev1.Pod) []*resourcev1.ResourceClaim {
	var claims []*resourcev1.ResourceClaim
	for _, wanted := range pod.Spec.ResourceClaims {
		made := slices.ContainsFunc(pod.Status.ResourceClaimStatuses, func(s corev1.PodResourceClaimStatus) bool { return s.Name == wanted.Name })
		if made || wanted.ResourceClaimTemplateName == nil {
			continue
		}
		template, found := cluster.Find(w.state.ResourceClaimTemplates, pod.Namespace, *wanted.ResourceClaimTemplateName)
		if !found {
			if template, found = w.templateSeenIn(pod, wanted.Name); !found {
				continue
			}
		}
		claim := deviceClaim(pod, wanted.Name, template)
		claims = append(claims, claim)
		pod.Status.ResourceClaimStatuses = append(slices.Clip(pod.Status.ResourceClaimStatuses),
			corev1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &claim.Name})
	}
	return claims
}

// templateSeenIn rebuilds a claim template, which Cluster Autoscaler's role may
// not read, from the claim of a pod with the same controller.
func (w *Workloads) templateSeenIn(pod *corev1.Pod, name string) (*resourcev1.ResourceClaimTemplate, bool) {
	wl := w.ControllerOf(pod)
	if wl == nil {
		return nil, false
	}
	for _, sibling := range w.withDeviceClaims(wl) {
		for _, status := range sibling.Status.ResourceClaimStatuses {
			if status.Name != name || status.ResourceClaimName == nil {
				continue
			}
			if claim, found := cluster.Find(w.state.ResourceClaims, pod.Namespace, *status.ResourceClaimName); found {
				return &resourcev1.ResourceClaimTemplate{Spec: resourcev1.ResourceClaimTemplateSpec{Spec: claim.Spec}}, true
			}
		}
	}
	return nil, false
}

// withDeviceClaims is asked once for each future pod, so it keeps its answer.
func (w *Workloads) withDeviceClaims(wl *cluster.Workload) []*corev1.Pod {
	claimants, known := w.claimants[wl]
	if !known {
		for pod := range wl.AllPods() {
			if len(pod.Status.ResourceClaimStatuses) > 0 && cluster.Active(pod) {
				claimants = append(claimants, pod)
			}
		}
		w.claimants[wl] = claimants
	}
	return claimants
}

func deviceClaim(pod *corev1.Pod, name string, template *resourcev1.ResourceClaimTemplate) *resourcev1.ResourceClaim {
	return &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name + "-" + name + "-" + unbornRevision, UID: pod.UID + types.UID("/"+name),
			Labels:          template.Spec.Labels,
			Annotations:     map[string]string{resourcev1.PodResourceClaimAnnotation: name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))},
		},
		Spec: template.Spec.Spec,
	}
}
