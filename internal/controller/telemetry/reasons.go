package telemetry

import corev1 "k8s.io/api/core/v1"

// Reason is an event's reason, spelled as Cluster Autoscaler spells it.
type Reason string

// Reasons on pods and nodes.
const (
	TriggeredScaleUp  Reason = "TriggeredScaleUp"
	NotTriggerScaleUp Reason = "NotTriggerScaleUp"
	ScaleDown         Reason = "ScaleDown"
	ScaleDownFailed   Reason = "ScaleDownFailed"
	Cleanup           Reason = "ClusterAutoscalerCleanup"
)

// Reasons on the status ConfigMap, which also takes ScaleDown.
const (
	ScaledUpGroup            Reason = "ScaledUpGroup"
	PredictedScaleUp         Reason = "PredictedScaleUp"
	ScaleDownEmpty           Reason = "ScaleDownEmpty"
	DeleteUnregistered       Reason = "DeleteUnregistered"
	FailedToScaleUpGroup     Reason = "FailedToScaleUpGroup"
	ScaleUpFailed            Reason = "ScaleUpFailed"
	ScaleUpTimedOut          Reason = "ScaleUpTimedOut"
	FailedToRevertScaleUp    Reason = "FailedToRevertScaleUp"
	DeleteUnregisteredFailed Reason = "DeleteUnregisteredFailed"
	ClusterUnhealthy         Reason = "ClusterUnhealthy"
	OrderDidNotHelp          Reason = "OrderDidNotHelp"
	GangGivenUp              Reason = "GangGivenUp"
	MaxNodesTotalReached     Reason = "MaxNodesTotalReached"
)

// Reasons of consolidation, on nodes and on the status ConfigMap.
const (
	Consolidating       Reason = "Consolidating"
	Consolidated        Reason = "Consolidated"
	ConsolidationFailed Reason = "ConsolidationFailed"
)

// SurgeBeforeEviction is on a pod whose successor is being started.
const SurgeBeforeEviction Reason = "SurgeBeforeEviction"

// Reasons on the priority expander's ConfigMap.
const (
	PriorityConfigMapInvalid         Reason = "PriorityConfigMapInvalid"
	PriorityConfigMapNotMatchedGroup Reason = "PriorityConfigMapNotMatchedGroup"
	PriorityConfigMapNoGroupMatched  Reason = "PriorityConfigMapNoGroupMatched"
)

func (r Reason) eventType() string {
	switch r {
	case SurgeBeforeEviction, TriggeredScaleUp, NotTriggerScaleUp, ScaleDown, Cleanup, ScaledUpGroup, PredictedScaleUp, ScaleDownEmpty, Consolidating, Consolidated, DeleteUnregistered:
		return corev1.EventTypeNormal
	default:
		return corev1.EventTypeWarning
	}
}
