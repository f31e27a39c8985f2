package hpa

import (
	"fmt"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/apis/autoscaling"
	upstreamv2 "k8s.io/kubernetes/pkg/apis/autoscaling/v2"
	"k8s.io/kubernetes/pkg/apis/autoscaling/validation"
)

const (
	minFailureSeconds = 180
	// maxMetrics bounds the requests that one autoscaler can cause.
	maxMetrics = 64
)

// Default fills in what the API server would.
func (a *Autoscaler) Default() {
	if a.Kind == "" {
		a.APIVersion, a.Kind = APIVersion, Kind
	}
	native := autoscalingv2.HorizontalPodAutoscaler{Spec: a.Spec.native()}
	upstreamv2.SetDefaults_HorizontalPodAutoscaler(&native)
	a.Spec.MinReplicas, a.Spec.Behavior = native.Spec.MinReplicas, native.Spec.Behavior
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = mapped(native.Spec.Metrics, adoptMetric)
	}
	for _, m := range a.Spec.Metrics {
		if m.External != nil && m.External.Fallback != nil && m.External.Fallback.FailureDurationSeconds == nil {
			m.External.Fallback.FailureDurationSeconds = new(int64(minFailureSeconds))
		}
	}
}

// Validate checks a defaulted spec by the API server's rules and names every
// field at fault. It lets minReplicas be zero without a metric that could wake
// the workload, so that a plan can explain that mistake; see MinReplicas.
func (a *Autoscaler) Validate() error {
	errs, err := a.Spec.validateNative()
	if err != nil {
		return fmt.Errorf("reading the spec: %w", err)
	}
	return append(errs, a.Spec.validateAdditions()...).ToAggregate()
}

func (s Spec) validateNative() (field.ErrorList, error) {
	native := s.native()
	if native.MinReplicas != nil && *native.MinReplicas == 0 {
		native.MinReplicas = nil
	}
	internal := autoscaling.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "any", Name: "any"}}
	if err := upstreamv2.Convert_v2_HorizontalPodAutoscalerSpec_To_autoscaling_HorizontalPodAutoscalerSpec(&native, &internal.Spec, nil); err != nil {
		return nil, err
	}
	// Older servers stored references without a group.
	references := validation.CrossVersionObjectReferenceValidationOptions{AllowEmptyAPIGroup: true}
	return validation.ValidateHorizontalPodAutoscaler(&internal, validation.HorizontalPodAutoscalerSpecValidationOptions{
		ScaleTargetRefValidationOptions: references,
		ObjectMetricsValidationOptions:  references,
	}), nil
}

func (s Spec) validateAdditions() field.ErrorList {
	path := field.NewPath("spec")
	errs := slices.Concat(
		validateChoice(path.Child("selectionStrategy"), s.SelectionStrategy, SelectByLabel, SelectByOwner),
		validateChoice(path.Child("utilizationBase"), s.UtilizationBase, BasePod, BaseTemplate),
	)
	if len(s.Metrics) > maxMetrics {
		errs = append(errs, field.TooMany(path.Child("metrics"), len(s.Metrics), maxMetrics))
	}
	for i, m := range s.Metrics {
		if m.External != nil && m.External.Fallback != nil {
			errs = append(errs, m.External.Fallback.validate(path.Child("metrics").Index(i).Child("external", "fallback"))...)
		}
	}
	return errs
}

func validateChoice[T ~string](path *field.Path, value T, choices ...T) field.ErrorList {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, string(value), choices)}
}

func (f *Fallback) validate(path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if f.Replicas < 1 {
		errs = append(errs, field.Invalid(path.Child("replicas"), f.Replicas, "must be at least 1"))
	}
	if seconds := f.FailureDurationSeconds; seconds != nil && *seconds < minFailureSeconds {
		errs = append(errs, field.Invalid(path.Child("failureDurationSeconds"), *seconds, fmt.Sprintf("must be at least %d", minFailureSeconds)))
	}
	return errs
}
