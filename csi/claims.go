package csi

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	storageutil "k8s.io/kubernetes/pkg/apis/storage/util"
)

// Claims predicts the PersistentVolumeClaims that pods are about to get.
type Claims struct {
	existing     map[types.NamespacedName]*corev1.PersistentVolumeClaim
	defaultClass *storagev1.StorageClass
}

// NewClaims indexes a cluster's claims. Of several default classes the newest
// wins, as in the API server.
func NewClaims(existing []*corev1.PersistentVolumeClaim, classes []*storagev1.StorageClass) *Claims {
	claims := &Claims{existing: make(map[types.NamespacedName]*corev1.PersistentVolumeClaim, len(existing))}
	for _, claim := range existing {
		claims.existing[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, class := range classes {
		if storageutil.IsDefaultAnnotation(class.ObjectMeta) && (claims.defaultClass == nil || outranks(class, claims.defaultClass)) {
			claims.defaultClass = class
		}
	}
	return claims
}

func outranks(a, b *storagev1.StorageClass) bool {
	if a.CreationTimestamp.Equal(&b.CreationTimestamp) {
		return a.Name < b.Name
	}
	return a.CreationTimestamp.After(b.CreationTimestamp.Time)
}

// StatefulVolumes returns the volumes of a StatefulSet's pod: one for each claim
// template, and those of the pod template that none of them overrides.
func StatefulVolumes(podName string, volumes []corev1.Volume, templates []corev1.PersistentVolumeClaim) []corev1.Volume {
	if len(templates) == 0 {
		return volumes
	}
	all := make([]corev1.Volume, 0, len(templates)+len(volumes))
	for i := range templates {
		all = append(all, corev1.Volume{Name: templates[i].Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: statefulClaimName(&templates[i], podName)},
		}})
	}
	for _, volume := range volumes {
		if !slices.ContainsFunc(all[:len(templates)], func(v corev1.Volume) bool { return v.Name == volume.Name }) {
			all = append(all, volume)
		}
	}
	return all
}

func statefulClaimName(template *corev1.PersistentVolumeClaim, podName string) string {
	return template.Name + "-" + podName
}

// For returns the claims that a pod needs and the cluster lacks: those of its
// generic ephemeral volumes, those from its StatefulSet's templates, and copies
// of unbound claims that are about to be given the default class. A StatefulSet's
// claim that survives from before is not returned, so it still pins its zone.
func (c *Claims) For(pod *corev1.Pod, templates []corev1.PersistentVolumeClaim) []*corev1.PersistentVolumeClaim {
	var needed []*corev1.PersistentVolumeClaim
	for i := range pod.Spec.Volumes {
		var claim *corev1.PersistentVolumeClaim
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			claim = c.forEphemeral(pod, volume)
		case volume.PersistentVolumeClaim != nil:
			claim = c.forNamed(pod, volume.PersistentVolumeClaim.ClaimName, templates)
		}
		if claim != nil {
			needed = append(needed, claim)
		}
	}
	return needed
}

func (c *Claims) forEphemeral(pod *corev1.Pod, volume *corev1.Volume) *corev1.PersistentVolumeClaim {
	key := types.NamespacedName{Namespace: pod.Namespace, Name: ephemeral.VolumeClaimName(pod, volume)}
	// A claim left by an earlier pod of this name is deleted with that pod.
	if existing := c.existing[key]; existing != nil && metav1.IsControlledBy(existing, pod) {
		return c.withDefaultClass(existing)
	}
	template := volume.Ephemeral.VolumeClaimTemplate
	claim := c.create(key, template.ObjectMeta, template.Spec)
	claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))}
	return claim
}

func (c *Claims) forNamed(pod *corev1.Pod, name string, templates []corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	key := types.NamespacedName{Namespace: pod.Namespace, Name: name}
	existing := c.existing[key]
	if existing != nil && existing.DeletionTimestamp == nil {
		return c.withDefaultClass(existing)
	}
	for i := range templates {
		if statefulClaimName(&templates[i], pod.Name) == name {
			return c.create(key, templates[i].ObjectMeta, templates[i].Spec)
		}
	}
	return nil
}

func (c *Claims) create(key types.NamespacedName, meta metav1.ObjectMeta, spec corev1.PersistentVolumeClaimSpec) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, UID: types.UID("future/" + key.String()),
			Labels: meta.Labels, Annotations: meta.Annotations,
		},
		Spec:   spec,
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
	if defaulted := c.withDefaultClass(claim); defaulted != nil {
		return defaulted
	}
	return claim
}

// withDefaultClass returns a copy with the default class, or nil if the claim
// gets none. An empty class is a choice, unlike an absent one.
func (c *Claims) withDefaultClass(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	_, annotated := claim.Annotations[corev1.BetaStorageClassAnnotation]
	if c.defaultClass == nil || annotated || claim.Spec.StorageClassName != nil || claim.Spec.VolumeName != "" {
		return nil
	}
	defaulted := *claim
	defaulted.Spec.StorageClassName = &c.defaultClass.Name
	return &defaulted
}
