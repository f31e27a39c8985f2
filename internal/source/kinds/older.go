package kinds

import (
	"encoding/json"
	"errors"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kubernetes/pkg/apis/autoscaling"

	"github.com/tandem/tandem/hpa"
)

// The older versions that differ from today's in more than their name.
const (
	autoscalingV1    = "autoscaling/v1"
	autoscalingBeta1 = "autoscaling/v2beta1"
	budgetsBeta1     = "policy/v1beta1"
	devicesBeta1     = "resource.k8s.io/v1beta1"
)

func (c *Codec) nativeAutoscaler(source Document) (metav1.Object, error) {
	var native autoscalingv2.HorizontalPodAutoscaler
	var err error
	if source.APIVersion == autoscalingV1 || source.APIVersion == autoscalingBeta1 {
		err = c.olderAutoscaler(source, &native)
	} else {
		err = c.Decode(source, &native, IgnoreUnknownFields)
	}
	if err != nil {
		return nil, err
	}
	return hpa.FromHPA(&native), nil
}

func (c *Codec) olderAutoscaler(source Document, into *autoscalingv2.HorizontalPodAutoscaler) error {
	var older autoscalingv1.HorizontalPodAutoscaler
	if err := c.Decode(source, &older, IgnoreUnknownFields); err != nil {
		return err
	}
	if err := c.checkAnnotations(source, older.Annotations); err != nil {
		return err
	}
	if source.APIVersion == autoscalingBeta1 {
		if err := c.annotateBeta1Fields(source, &older); err != nil {
			return err
		}
	}
	return c.convert(&older, &autoscaling.HorizontalPodAutoscaler{}, into)
}

// checkAnnotations refuses the broken JSON that the conversion would pass over in silence.
func (c *Codec) checkAnnotations(source Document, annotations map[string]string) error {
	for _, annotation := range []struct {
		key  string
		into any
	}{
		{autoscaling.MetricSpecsAnnotation, &[]autoscalingv1.MetricSpec{}},
		{autoscaling.MetricStatusesAnnotation, &[]autoscalingv1.MetricStatus{}},
		{autoscaling.BehaviorSpecsAnnotation, &autoscaling.HorizontalPodAutoscalerBehavior{}},
	} {
		text, present := annotations[annotation.key]
		if !present {
			continue
		}
		if err := c.Decode(Document{JSON: []byte(text)}, annotation.into, IgnoreUnknownFields); err != nil {
			return &LineError{Line: source.LineOf("metadata.annotations"), Cause: fmt.Errorf("annotation %s: %w", annotation.key, errors.Unwrap(err))}
		}
	}
	return nil
}

// annotateBeta1Fields moves v2beta1's lists into the annotations in which v1
// carries them, as both spell them alike.
func (c *Codec) annotateBeta1Fields(source Document, older *autoscalingv1.HorizontalPodAutoscaler) error {
	var beta struct {
		Spec struct {
			Metrics []autoscalingv1.MetricSpec `json:"metrics"`
		} `json:"spec"`
		Status struct {
			CurrentMetrics []autoscalingv1.MetricStatus                     `json:"currentMetrics"`
			Conditions     []autoscalingv1.HorizontalPodAutoscalerCondition `json:"conditions"`
		} `json:"status"`
	}
	if err := c.Decode(source, &beta, IgnoreUnknownFields); err != nil {
		return err
	}
	return errors.Join(
		annotate(older, autoscaling.MetricSpecsAnnotation, beta.Spec.Metrics),
		annotate(older, autoscaling.MetricStatusesAnnotation, beta.Status.CurrentMetrics),
		annotate(older, autoscaling.HorizontalPodAutoscalerConditionsAnnotation, beta.Status.Conditions),
	)
}

func annotate[T any](older *autoscalingv1.HorizontalPodAutoscaler, key string, values []T) error {
	if len(values) == 0 {
		return nil
	}
	text, err := json.Marshal(values)
	metav1.SetMetaDataAnnotation(&older.ObjectMeta, key, string(text))
	return err
}

func (c *Codec) olderDevices(kind *Kind, source Document) (metav1.Object, error) {
	olderType := schema.FromAPIVersionAndKind(devicesBeta1, kind.Name)
	older, err := c.scheme.New(olderType)
	if err != nil {
		return nil, err
	}
	internal, err := c.scheme.New(olderType.GroupKind().WithVersion(runtime.APIVersionInternal))
	if err != nil {
		return nil, err
	}
	if err := c.Decode(source, older, IgnoreUnknownFields); err != nil {
		return nil, err
	}
	object := kind.New()
	return object, c.convert(older, internal, object.(runtime.Object))
}

// convert goes by way of the internal version, as the API server does.
func (c *Codec) convert(older, internal, into runtime.Object) error {
	c.scheme.Default(older)
	if err := c.scheme.Convert(older, internal, nil); err != nil {
		return err
	}
	return c.scheme.Convert(internal, into, nil)
}

// upgradeBudget keeps the meaning of an empty selector, which v1beta1 took for
// no pods and v1 takes for all.
func upgradeBudget(object metav1.Object) {
	spec := &object.(*policyv1.PodDisruptionBudget).Spec
	if spec.Selector != nil && len(spec.Selector.MatchLabels)+len(spec.Selector.MatchExpressions) == 0 {
		spec.Selector = nil
	}
}
