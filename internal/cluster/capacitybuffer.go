package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// KindCapacityBuffer is Cluster Autoscaler's kind, in the group autoscaling.x-k8s.io.
const KindCapacityBuffer = "CapacityBuffer"

// CapacityBufferVersions lists the API versions, newest first. They have the same fields.
func CapacityBufferVersions() []string {
	return []string{"autoscaling.x-k8s.io/v1beta1", "autoscaling.x-k8s.io/v1alpha1"}
}

// ActiveCapacity is the default provisioning strategy, and the only one that Tandem serves.
const ActiveCapacity = "buffer.x-k8s.io/active-capacity"

// CapacityBuffer asks for spare room for some pods.
type CapacityBuffer struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              CapacityBufferSpec   `json:"spec"`
	Status            CapacityBufferStatus `json:"status,omitzero"`
}

// CapacityBufferSpec has the pods' shape in one of its two references, and their number in the rest.
type CapacityBufferSpec struct {
	ProvisioningStrategy string                       `json:"provisioningStrategy,omitempty"`
	PodTemplateRef       *corev1.LocalObjectReference `json:"podTemplateRef,omitempty"`
	ScalableRef          *ScalableRef                 `json:"scalableRef,omitempty"`
	Replicas             *int32                       `json:"replicas,omitempty"`
	// Percentage is of the scalable's replicas.
	Percentage *int32 `json:"percentage,omitempty"`
	// Limits cap the pods' summed requests.
	Limits corev1.ResourceList `json:"limits,omitempty"`
}

// ScalableRef names a workload in the buffer's namespace.
type ScalableRef struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
}

// CapacityBufferStatus says what the spec comes to.
type CapacityBufferStatus struct {
	PodTemplateRef        *corev1.LocalObjectReference `json:"podTemplateRef,omitempty"`
	PodTemplateGeneration *int64                       `json:"podTemplateGeneration,omitempty"`
	Replicas              *int32                       `json:"replicas,omitempty"`
	ProvisioningStrategy  string                       `json:"provisioningStrategy,omitempty"`
	Conditions            []metav1.Condition           `json:"conditions,omitempty"`
}

// IsActive is false for a buffer of another controller's strategy.
func (b *CapacityBuffer) IsActive() bool {
	return b.Spec.ProvisioningStrategy == "" || b.Spec.ProvisioningStrategy == ActiveCapacity
}

// Fault says why the spec gives no shape or no size, whatever else is in the cluster.
func (s CapacityBufferSpec) Fault() error {
	switch {
	case (s.PodTemplateRef == nil) == (s.ScalableRef == nil):
		return errors.New("it must have exactly one of podTemplateRef and scalableRef")
	case ptr.Deref(s.Replicas, 0) < 0 || ptr.Deref(s.Percentage, 0) < 0:
		return errors.New("replicas and percentage must not be negative")
	case s.Replicas == nil && len(s.Limits) == 0 && s.PodTemplateRef != nil:
		return errors.New("with podTemplateRef it needs replicas or limits")
	case s.Replicas == nil && len(s.Limits) == 0 && s.Percentage == nil:
		return errors.New("it needs replicas, percentage or limits")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Limits)) {
		if limit := s.Limits[name]; limit.Sign() < 0 {
			return fmt.Errorf("its limit on %s must not be negative", name)
		}
	}
	return nil
}
