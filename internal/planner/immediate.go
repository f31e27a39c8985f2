package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/simulator"
)

// expectImmediateBinding lets claims that do not exist yet be bound, although their class
// binds at once and the scheduler would refuse them until then. Such a class is simulated
// as waiting for its first consumer. Its claims that exist and are still unbound move to a
// copy of it, since no node helps them.
func expectImmediateBinding(c *simulator.Cluster) {
	for i, class := range c.StorageClasses {
		if ptr.Deref(class.VolumeBindingMode, storagev1.VolumeBindingImmediate) != storagev1.VolumeBindingImmediate {
			continue
		}
		unbound := func(claim *corev1.PersistentVolumeClaim) bool {
			return claim.Spec.VolumeName == "" && storagehelpers.GetPersistentVolumeClaimClass(claim) == class.Name
		}
		if !slices.ContainsFunc(c.PersistentVolumeClaims, func(claim *corev1.PersistentVolumeClaim) bool {
			return claim.CreationTimestamp.IsZero() && unbound(claim)
		}) {
			continue
		}
		waiting, immediate := *class, *class
		waiting.VolumeBindingMode, immediate.Name = new(storagev1.VolumeBindingWaitForFirstConsumer), class.Name+" (Immediate)"
		c.StorageClasses = append(slices.Clone(c.StorageClasses), &immediate)
		c.StorageClasses[i] = &waiting
		c.PersistentVolumeClaims = slices.Clone(c.PersistentVolumeClaims)
		for at, claim := range c.PersistentVolumeClaims {
			if !claim.CreationTimestamp.IsZero() && unbound(claim) {
				moved := claim.DeepCopy()
				delete(moved.Annotations, corev1.BetaStorageClassAnnotation)
				moved.Spec.StorageClassName, c.PersistentVolumeClaims[at] = &immediate.Name, moved
			}
		}
	}
}
