package plan

// Workload is the outlook of one autoscaler's target.
type Workload struct {
	Namespace string `json:"namespace"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	// Autoscaler is KIND/NAME.
	Autoscaler string `json:"autoscaler"`
	// Driven is set if Tandem writes the replicas, rather than forecasting them.
	Driven          bool  `json:"driven"`
	CurrentReplicas int32 `json:"currentReplicas"`
	// RecommendedReplicas is what the metrics ask for, within min and max.
	RecommendedReplicas int32 `json:"recommendedReplicas"`
	// DesiredReplicas is what the autoscaler sets now, after windows and policies.
	DesiredReplicas int32 `json:"desiredReplicas"`
	// PlannedReplicas is what nodes are planned for.
	PlannedReplicas int32 `json:"plannedReplicas"`
	MinReplicas     int32 `json:"minReplicas"`
	MaxReplicas     int32 `json:"maxReplicas"`
	// Why is a short phrase, such as "cpu at 240% of request, target 60%".
	Why string `json:"why"`
	// PodRequests is the size of a new pod, such as "500m cpu, 1Gi memory".
	PodRequests string `json:"podRequests,omitempty"`
	// SizedBy names the VerticalPodAutoscaler that sets that size.
	SizedBy string `json:"sizedBy,omitempty"`
}
