package hpa

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The identity of the WorkloadAutoscaler custom resource.
const (
	Group      = "tandem.autoscaling"
	Version    = "v1alpha1"
	APIVersion = Group + "/" + Version
	Kind       = "WorkloadAutoscaler"
	Resource   = "workloadautoscalers"
)

// NativeKind is the Kind of an Autoscaler that came from FromHPA.
const NativeKind = "HorizontalPodAutoscaler"

// SyncPeriodAnnotation sets how often a driven autoscaler is evaluated, as a
// duration of whole seconds from "1s" to "1h".
const SyncPeriodAnnotation = Group + "/sync-period"

// Autoscaler is a WorkloadAutoscaler, or a HorizontalPodAutoscaler converted
// by FromHPA. Either marshals to JSON as an object of its own kind.
type Autoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is an autoscaling/v2 spec with Tandem's additions.
type Spec struct {
	ScaleTargetRef autoscalingv2.CrossVersionObjectReference      `json:"scaleTargetRef"`
	MinReplicas    *int32                                         `json:"minReplicas,omitempty"`
	MaxReplicas    int32                                          `json:"maxReplicas"`
	Metrics        []MetricSpec                                   `json:"metrics,omitempty"`
	Behavior       *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`

	SelectionStrategy SelectionStrategy `json:"selectionStrategy,omitempty"`
	UtilizationBase   UtilizationBase   `json:"utilizationBase,omitempty"`
}

// SelectionStrategy says which pods' metrics count. Empty means SelectByLabel.
type SelectionStrategy string

// The selection strategies.
const (
	SelectByLabel SelectionStrategy = "LabelSelector"
	SelectByOwner SelectionStrategy = "OwnerReference"
)

// UtilizationBase says whose requests usage is divided by. Empty means BasePod.
type UtilizationBase string

// The utilization bases.
const (
	BasePod      UtilizationBase = "Pod"
	BaseTemplate UtilizationBase = "Template"
)

// MetricSpec is one metric to scale on. Type names the field that is set.
type MetricSpec struct {
	Type              autoscalingv2.MetricSourceType               `json:"type"`
	Object            *autoscalingv2.ObjectMetricSource            `json:"object,omitempty"`
	Pods              *autoscalingv2.PodsMetricSource              `json:"pods,omitempty"`
	Resource          *autoscalingv2.ResourceMetricSource          `json:"resource,omitempty"`
	ContainerResource *autoscalingv2.ContainerResourceMetricSource `json:"containerResource,omitempty"`
	External          *ExternalMetricSource                        `json:"external,omitempty"`
}

// ExternalMetricSource is a metric from outside the cluster.
type ExternalMetricSource struct {
	Metric   autoscalingv2.MetricIdentifier `json:"metric"`
	Target   autoscalingv2.MetricTarget     `json:"target"`
	Fallback *Fallback                      `json:"fallback,omitempty"`
}

// Fallback is what an external metric proposes once it has failed for long enough.
type Fallback struct {
	Replicas int32 `json:"replicas"`
	// FailureDurationSeconds is 180 by default, and no less.
	FailureDurationSeconds *int64 `json:"failureDurationSeconds,omitempty"`
}

// Status is an autoscaling/v2 status with the state of each fallback.
type Status struct {
	ObservedGeneration *int64                                           `json:"observedGeneration,omitempty"`
	LastScaleTime      *metav1.Time                                     `json:"lastScaleTime,omitempty"`
	CurrentReplicas    int32                                            `json:"currentReplicas"`
	DesiredReplicas    int32                                            `json:"desiredReplicas"`
	CurrentMetrics     []MetricStatus                                   `json:"currentMetrics,omitempty"`
	Conditions         []autoscalingv2.HorizontalPodAutoscalerCondition `json:"conditions,omitempty"`
}

// MetricStatus is the last value of one metric. It is empty if the metric failed.
type MetricStatus struct {
	Type              autoscalingv2.MetricSourceType               `json:"type"`
	Object            *autoscalingv2.ObjectMetricStatus            `json:"object,omitempty"`
	Pods              *autoscalingv2.PodsMetricStatus              `json:"pods,omitempty"`
	Resource          *autoscalingv2.ResourceMetricStatus          `json:"resource,omitempty"`
	ContainerResource *autoscalingv2.ContainerResourceMetricStatus `json:"containerResource,omitempty"`
	External          *ExternalMetricStatus                        `json:"external,omitempty"`
}

// ExternalMetricStatus is the last value of an external metric. The last two
// fields are set only for a metric that has a Fallback.
type ExternalMetricStatus struct {
	Metric           autoscalingv2.MetricIdentifier  `json:"metric"`
	Current          autoscalingv2.MetricValueStatus `json:"current"`
	FallbackStatus   FallbackStatus                  `json:"fallbackStatus,omitempty"`
	FirstFailureTime *metav1.Time                    `json:"firstFailureTime,omitempty"`
}

// FallbackStatus says whether a Fallback is in force.
type FallbackStatus string

// The states of a Fallback.
const (
	FallbackNormal FallbackStatus = "Normal"
	FallbackActive FallbackStatus = "Fallback"
)

// Key is KIND/NAMESPACE/NAME, which is unique in a cluster.
func (a *Autoscaler) Key() string { return a.Kind + "/" + a.Namespace + "/" + a.Name }

// Native reports whether a is a HorizontalPodAutoscaler.
func (a *Autoscaler) Native() bool { return a.Kind == NativeKind }

// MinReplicas is the least that a scales to. A spec's zero counts as one
// unless some metric could wake the workload again.
func (a *Autoscaler) MinReplicas() int32 {
	switch floor := a.Spec.MinReplicas; {
	case floor == nil, *floor <= 0 && !a.CanWake():
		return 1
	default:
		return *floor
	}
}

// CanWake reports whether a has a metric that exists without pods.
func (a *Autoscaler) CanWake() bool {
	return slices.ContainsFunc(a.Spec.Metrics, func(m MetricSpec) bool { return m.Object != nil || m.External != nil })
}

// annotatedPeriod gives zero if SyncPeriodAnnotation is absent or unusable.
func (a *Autoscaler) annotatedPeriod() (time.Duration, error) {
	text, set := a.Annotations[SyncPeriodAnnotation]
	if !set {
		return 0, nil
	}
	period, err := time.ParseDuration(text)
	if err != nil || period < time.Second || period > time.Hour || period%time.Second != 0 {
		return 0, fmt.Errorf("%s is %q; it takes whole seconds from 1s to 1h", SyncPeriodAnnotation, text)
	}
	return period, nil
}
