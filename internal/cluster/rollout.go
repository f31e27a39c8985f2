package cluster

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RolloutHashLabel tells a Rollout's revisions apart.
const RolloutHashLabel = "rollouts-pod-template-hash"

// Rollout is what planning reads of an Argo Rollout.
type Rollout struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              RolloutSpec   `json:"spec"`
	Status            RolloutStatus `json:"status,omitzero"`
}

// RolloutSpec has a Template, or takes it from the workload that WorkloadRef names.
type RolloutSpec struct {
	Replicas    *int32                                     `json:"replicas,omitempty"`
	Selector    *metav1.LabelSelector                      `json:"selector,omitempty"`
	Template    *corev1.PodTemplateSpec                    `json:"template,omitempty"`
	WorkloadRef *autoscalingv2.CrossVersionObjectReference `json:"workloadRef,omitempty"`
	Paused      bool                                       `json:"paused,omitempty"`
}

// RolloutStatus names revisions by their RolloutHashLabel.
type RolloutStatus struct {
	Phase              string `json:"phase,omitempty"`
	Abort              bool   `json:"abort,omitempty"`
	CurrentPodHash     string `json:"currentPodHash,omitempty"`
	StableRS           string `json:"stableRS,omitempty"`
	ObservedGeneration string `json:"observedGeneration,omitempty"`
	// HPAReplicas is the status of the scale subresource, which leaves out a blue-green preview.
	HPAReplicas   int32 `json:"HPAReplicas,omitempty"`
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`
	// Selector is that of the scale subresource.
	Selector string `json:"selector,omitempty"`
}

// Halted reports whether the Rollout has stopped moving pods to its newest revision.
func (r *Rollout) Halted() bool {
	return r.Spec.Paused || r.Status.Abort || r.Status.Phase == "Paused" || r.Status.Phase == "Degraded"
}
