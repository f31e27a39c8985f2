package cluster

import (
	"strconv"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/hpa"
)

const (
	// KindScaledObject is the kind of a ScaledObject.
	KindScaledObject = "ScaledObject"
	// KEDAAnnotationDomain holds the annotations that pause KEDA.
	KEDAAnnotationDomain = "autoscaling.keda.sh"
	// ScaledObjectLabel names the ScaledObject of an HPA, and of its metrics.
	ScaledObjectLabel = "scaledobject.keda.sh/name"
	// kedaMaxReplicas is KEDA's default for maxReplicaCount.
	kedaMaxReplicas = 100
)

// ScaledObject is what planning reads of a KEDA ScaledObject. KEDA scales its
// target between zero and one itself, and leaves the rest to an HPA that it makes.
type ScaledObject struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              ScaledObjectSpec `json:"spec"`
}

// ScaledObjectSpec is the source of the HPA's spec.
type ScaledObjectSpec struct {
	ReplicaCounts    `json:",inline"`
	ScaleTargetRef   autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef"`
	IdleReplicaCount *int32                                    `json:"idleReplicaCount,omitempty"`
	Triggers         []Trigger                                 `json:"triggers,omitempty"`
	Advanced         struct {
		HPA struct {
			Name     string                                         `json:"name,omitempty"`
			Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
		} `json:"horizontalPodAutoscalerConfig,omitzero"`
		// ScalingModifiers join all external triggers into one metric.
		ScalingModifiers struct {
			Target     string                         `json:"target,omitempty"`
			MetricType autoscalingv2.MetricTargetType `json:"metricType,omitempty"`
		} `json:"scalingModifiers,omitzero"`
	} `json:"advanced,omitzero"`
}

// Trigger is one of KEDA's scalers.
type Trigger struct {
	Type       string                         `json:"type"`
	MetricType autoscalingv2.MetricTargetType `json:"metricType,omitempty"`
	Metadata   TriggerMetadata                `json:"metadata,omitzero"`
}

// TriggerMetadata has the keys under which the common scalers take their
// target. The other keys are not read, since they may hold credentials.
type TriggerMetadata struct {
	ContainerName string `json:"containerName,omitempty"`
	// Type is the older place of a cpu or memory trigger's MetricType.
	Type string `json:"type,omitempty"`

	// These are a cron trigger's.
	Start           string `json:"start,omitempty"`
	Timezone        string `json:"timezone,omitempty"`
	DesiredReplicas string `json:"desiredReplicas,omitempty"`

	Value             string `json:"value,omitempty"`
	Threshold         string `json:"threshold,omitempty"`
	QueueLength       string `json:"queueLength,omitempty"`
	ListLength        string `json:"listLength,omitempty"`
	LagThreshold      string `json:"lagThreshold,omitempty"`
	MessageCount      string `json:"messageCount,omitempty"`
	QueryValue        string `json:"queryValue,omitempty"`
	TargetValue       string `json:"targetValue,omitempty"`
	TargetQueryValue  string `json:"targetQueryValue,omitempty"`
	TargetMetricValue string `json:"targetMetricValue,omitempty"`
}

// ReplicaCounts bound a ScaledObject's replicas, or a ScaledJob's Jobs.
type ReplicaCounts struct {
	MinReplicaCount *int32 `json:"minReplicaCount,omitempty"`
	MaxReplicaCount *int32 `json:"maxReplicaCount,omitempty"`
}

// Max applies KEDA's default.
func (c ReplicaCounts) Max() int32 { return ptr.Deref(c.MaxReplicaCount, kedaMaxReplicas) }

// Min is at most Max.
func (c ReplicaCounts) Min() int32 { return min(ptr.Deref(c.MinReplicaCount, 0), c.Max()) }

// ScaledJob is what planning reads of a KEDA ScaledJob.
type ScaledJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              ScaledJobSpec `json:"spec"`
}

// ScaledJobSpec describes each Job, and how many may run at once.
type ScaledJobSpec struct {
	ReplicaCounts `json:",inline"`
	JobTargetRef  batchv1.JobSpec `json:"jobTargetRef"`
}

// KEDASwitch reads one of KEDA's boolean annotations, such as "paused". As in KEDA, a value that is no boolean is true.
func KEDASwitch(object metav1.Object, name string) bool {
	text, set := object.GetAnnotations()[KEDAAnnotationDomain+"/"+name]
	on, err := strconv.ParseBool(text)
	return set && (on || err != nil)
}

// ScaledObjectOf names the ScaledObject that made an autoscaler, or is empty.
func ScaledObjectOf(a *hpa.Autoscaler) string {
	if owner := metav1.GetControllerOfNoCopy(a); owner != nil && owner.Kind == KindScaledObject {
		return owner.Name
	}
	return a.Labels[ScaledObjectLabel]
}
