package kubelet

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"
)

// syncClaim provisions and binds a claim, so that volumes work with or without
// the controller manager.
func (k *Kubelet) syncClaim(ctx context.Context, t task) error {
	claim, err := k.claims.PersistentVolumeClaims(t.Namespace).Get(t.Name)
	if err != nil || t.deleting || taskFor(claim) != t {
		return ignoreNotFound(err)
	}
	name, className := "pvc-"+t.uid, volume.GetPersistentVolumeClaimClass(claim)
	if className == "" || claim.Status.Phase == corev1.ClaimBound || claim.Spec.VolumeName != "" && claim.Spec.VolumeName != name {
		return nil
	}
	class, err := k.classes.Get(className)
	if err != nil || class.Provisioner == volume.NotSupportedProvisioner {
		return err
	}
	var zone string
	if selected := claim.Annotations[volume.AnnSelectedNode]; selected != "" {
		node, err := k.nodes.Get(selected)
		if err != nil {
			return err
		}
		zone = node.Labels[corev1.LabelTopologyZone]
	} else if *class.VolumeBindingMode == storagev1.VolumeBindingWaitForFirstConsumer {
		return nil
	}
	if _, err := k.client.CoreV1().PersistentVolumes().Create(ctx, Volume(name, claim, class.Provisioner, zone), metav1.CreateOptions{}); ignoreExists(err) != nil {
		return err
	}
	return ignoreNotFound(k.bind(ctx, claim, name))
}

func (k *Kubelet) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim, volumeName string) error {
	claims := k.client.CoreV1().PersistentVolumeClaims(claim.Namespace)
	binding := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"yes"}},"spec":{"volumeName":%q}}`, volume.AnnBindCompleted, volumeName)
	if _, err := claims.Patch(ctx, claim.Name, types.MergePatchType, binding, metav1.PatchOptions{}); err != nil {
		return err
	}
	_, err := claims.Patch(ctx, claim.Name, types.MergePatchType, []byte(`{"status":{"phase":"Bound"}}`), metav1.PatchOptions{}, "status")
	return err
}

// Volume returns a CSI volume reserved for the claim. With no zone, any node can reach it.
func Volume(name string, claim *corev1.PersistentVolumeClaim, driver, zone string) *corev1.PersistentVolume {
	pv := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               claim.Spec.Resources.Requests,
			AccessModes:            claim.Spec.AccessModes,
			VolumeMode:             claim.Spec.VolumeMode,
			StorageClassName:       volume.GetPersistentVolumeClaimClass(claim),
			ClaimRef:               &corev1.ObjectReference{Kind: "PersistentVolumeClaim", APIVersion: "v1", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		},
	}
	if zone != "" {
		inZone := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone}}
		pv.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{inZone}}},
		}}
	}
	return pv
}
