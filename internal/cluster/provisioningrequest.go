package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KindProvisioningRequest is Cluster Autoscaler's kind, in the group autoscaling.x-k8s.io.
const KindProvisioningRequest = "ProvisioningRequest"

// ProvisioningRequestVersions lists the API versions, newest first. They have the same fields.
func ProvisioningRequestVersions() []string {
	return []string{"autoscaling.x-k8s.io/v1", "autoscaling.x-k8s.io/v1beta1"}
}

// The classes of ProvisioningRequest that Tandem serves.
const (
	ClassCheckCapacity = "check-capacity.autoscaling.x-k8s.io"
	ClassAtomicScaleUp = "best-effort-atomic-scale-up.autoscaling.x-k8s.io"
)

// The conditions of a ProvisioningRequest.
const (
	RequestAccepted        = "Accepted"
	RequestProvisioned     = "Provisioned"
	RequestFailed          = "Failed"
	RequestBookingExpired  = "BookingExpired"
	RequestCapacityRevoked = "CapacityRevoked"
)

// The parameters of a ProvisioningRequest that are read.
const (
	ParameterNoRetry           = "noRetry"
	ParameterProcessorInstance = "processorInstance"
	ParameterValidUntilSeconds = "ValidUntilSeconds"
)

// ConsumesAnnotation names the ProvisioningRequest that a pod runs on.
const ConsumesAnnotation = "autoscaling.x-k8s.io/consume-provisioning-request"

// ProvisioningRequest asks for room for some pods, all or none, before they are created.
type ProvisioningRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              ProvisioningRequestSpec   `json:"spec"`
	Status            ProvisioningRequestStatus `json:"status,omitzero"`
}

// ProvisioningRequestSpec never changes.
type ProvisioningRequestSpec struct {
	PodSets               []PodSet          `json:"podSets"`
	ProvisioningClassName string            `json:"provisioningClassName"`
	Parameters            map[string]string `json:"parameters,omitempty"`
}

// PodSet is a number of pods of one PodTemplate in the request's namespace.
type PodSet struct {
	PodTemplateRef corev1.LocalObjectReference `json:"podTemplateRef"`
	Count          int32                       `json:"count"`
}

// ProvisioningRequestStatus leaves out provisioningClassDetails, which neither class has.
type ProvisioningRequestStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Default drops the parameters of other autoscalers' classes, which are users' own text.
func (r *ProvisioningRequest) Default() {
	maps.DeleteFunc(r.Spec.Parameters, func(key, _ string) bool {
		return key != ParameterNoRetry && key != ParameterProcessorInstance && key != ParameterValidUntilSeconds
	})
}

// Validate refuses what the CRD would.
func (r *ProvisioningRequest) Validate() error {
	const maxPodSets = 32
	var faults []error
	if r.Spec.ProvisioningClassName == "" {
		faults = append(faults, errors.New("spec.provisioningClassName is missing"))
	}
	if n := len(r.Spec.PodSets); n == 0 || n > maxPodSets {
		faults = append(faults, fmt.Errorf("spec.podSets has %d entries, and must have from 1 to %d", n, maxPodSets))
	}
	for i, set := range r.Spec.PodSets {
		if set.Count < 1 {
			faults = append(faults, fmt.Errorf("spec.podSets[%d].count is %d, and must be at least 1", i, set.Count))
		}
		if set.PodTemplateRef.Name == "" {
			faults = append(faults, fmt.Errorf("spec.podSets[%d].podTemplateRef.name is missing", i))
		}
	}
	return errors.Join(faults...)
}

// Pods counts the pods of all the sets.
func (r *ProvisioningRequest) Pods() (n int) {
	for _, set := range r.Spec.PodSets {
		n += int(set.Count)
	}
	return n
}

// Is reports whether a condition is true.
func (r *ProvisioningRequest) Is(condition string) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, condition)
}

// Over reports whether the request has come to an end, after which it holds no room.
func (r *ProvisioningRequest) Over() bool {
	return r.Is(RequestFailed) || r.Is(RequestBookingExpired) || r.Is(RequestCapacityRevoked)
}

// RequestOf names the ProvisioningRequest in its namespace that a pod consumes, if it does.
func RequestOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[ConsumesAnnotation], pod.Annotations["cluster-autoscaler.kubernetes.io/consume-provisioning-request"])
}
