package kinds

import (
	"fmt"
	"math"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// MaxReplicas is the most pods that one workload may ask for.
const MaxReplicas = 1_000_000

// checker collects an object's faults.
type checker struct{ faults field.ErrorList }

func (c *checker) invalid(path *field.Path, value any, cause string) {
	c.faults = append(c.faults, field.Invalid(path, value, cause))
}

// Validate finds the faults that would make a plan wrong, in an object that has its
// defaults: impossible amounts, selectors that do not parse, misspelt operators.
// It passes what planning does not read.
func Validate(object metav1.Object) field.ErrorList {
	var c checker
	spec, status := field.NewPath("spec"), field.NewPath("status")
	switch o := object.(type) {
	case *corev1.Pod:
		c.podSpec(spec, &o.Spec)
		c.podStatus(status, &o.Status)
	case *corev1.Node:
		c.amounts(status.Child("allocatable"), o.Status.Allocatable)
		c.amounts(status.Child("capacity"), o.Status.Capacity)
		for i, taint := range o.Spec.Taints {
			c.effect(spec.Child("taints").Index(i).Child("effect"), taint.Effect)
		}
	case *policyv1.PodDisruptionBudget:
		c.budget(spec, &o.Spec)
	case *corev1.LimitRange:
		c.limitRange(spec, &o.Spec)
	case *nodev1.RuntimeClass:
		if o.Overhead != nil {
			c.amounts(field.NewPath("overhead", "podFixed"), o.Overhead.PodFixed)
		}
	case *vpav1.VerticalPodAutoscaler:
		c.verticalAutoscaler(o)
	case *metricsv1beta1.PodMetrics:
		for i, container := range o.Containers {
			c.amounts(field.NewPath("containers").Index(i).Child("usage"), container.Usage)
		}
	default:
		for path, template := range podTemplates(object) {
			c.podSpec(path.Child("spec"), &template.Spec)
		}
		c.workload(spec, object)
		c.indirectWorkload(spec, object)
		c.storage(spec, object)
	}
	return c.faults
}

func (c *checker) workload(spec *field.Path, object metav1.Object) {
	replicas := spec.Child("replicas")
	switch o := object.(type) {
	case *appsv1.Deployment:
		c.count(replicas, o.Spec.Replicas)
		c.template(spec, o.Spec.Selector, &o.Spec.Template)
	case *appsv1.ReplicaSet:
		c.count(replicas, o.Spec.Replicas)
		c.template(spec, o.Spec.Selector, &o.Spec.Template)
	case *appsv1.DaemonSet:
		c.template(spec, o.Spec.Selector, &o.Spec.Template)
	case *appsv1.StatefulSet:
		c.count(replicas, o.Spec.Replicas)
		c.template(spec, o.Spec.Selector, &o.Spec.Template)
		for i := range o.Spec.VolumeClaimTemplates {
			c.claim(spec.Child("volumeClaimTemplates").Index(i).Child("spec"), &o.Spec.VolumeClaimTemplates[i].Spec)
		}
	case *batchv1.Job:
		c.jobSpec(spec, &o.Spec)
	case *corev1.ReplicationController:
		c.count(replicas, o.Spec.Replicas)
		if o.Spec.Template == nil {
			c.faults = append(c.faults, field.Required(spec.Child("template"), ""))
			return
		}
		c.template(spec, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}, o.Spec.Template)
	}
}

func (c *checker) template(spec *field.Path, selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) {
	parsed := c.selector(spec.Child("selector"), selector)
	if parsed != nil && len(template.Labels) > 0 && !parsed.Matches(labels.Set(template.Labels)) {
		c.invalid(spec.Child("selector"), parsed.String(), "does not match the template's labels")
	}
}

func (c *checker) count(path *field.Path, count *int32) {
	c.notNegative(path, count)
	if count != nil && *count > MaxReplicas {
		c.invalid(path, *count, fmt.Sprintf("is beyond the limit of %d replicas", MaxReplicas))
	}
}

func (c *checker) notNegative(path *field.Path, count *int32) {
	if count != nil && *count < 0 {
		c.invalid(path, *count, "must not be negative")
	}
}

// selector returns nil if the selector is absent or faulty.
func (c *checker) selector(path *field.Path, selector *metav1.LabelSelector) labels.Selector {
	if selector == nil {
		return nil
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		c.invalid(path, field.OmitValueType{}, err.Error())
		return nil
	}
	return parsed
}

// largestAmount is 8Pi, which leaves room to count in thousandths in an int64.
const largestAmount = 1 << 53

func (c *checker) amounts(path *field.Path, amounts corev1.ResourceList) {
	// Of several faults, the first by name is told, so that equal input gives an equal message.
	var first corev1.ResourceName
	var found bool
	for name, amount := range amounts {
		if size := amount.AsApproximateFloat64(); (size < 0 || size > largestAmount || math.IsNaN(size)) && (!found || name < first) {
			first, found = name, true
		}
	}
	if !found {
		return
	}
	amount, cause := amounts[first], "is beyond the limit of 8Pi"
	if amount.Sign() < 0 {
		cause = "must not be negative"
	}
	c.invalid(path.Key(string(first)), amount.String(), cause)
}

func (c *checker) budget(path *field.Path, spec *policyv1.PodDisruptionBudgetSpec) {
	c.selector(path.Child("selector"), spec.Selector)
	c.share(path.Child("minAvailable"), spec.MinAvailable)
	c.share(path.Child("maxUnavailable"), spec.MaxUnavailable)
	if spec.MinAvailable != nil && spec.MaxUnavailable != nil {
		c.invalid(path.Child("maxUnavailable"), spec.MaxUnavailable.String(), "cannot be set together with minAvailable")
	}
}

func (c *checker) share(path *field.Path, value *intstr.IntOrString) {
	if value == nil {
		return
	}
	if scaled, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true); err != nil || scaled < 0 {
		c.invalid(path, value.String(), "must be a count or a percentage, and not negative")
	}
}

func (c *checker) limitRange(path *field.Path, spec *corev1.LimitRangeSpec) {
	for i, limit := range spec.Limits {
		at := path.Child("limits").Index(i)
		c.amounts(at.Child("defaultRequest"), limit.DefaultRequest)
		c.amounts(at.Child("default"), limit.Default)
		c.amounts(at.Child("min"), limit.Min)
	}
}

func (c *checker) storage(spec *field.Path, object metav1.Object) {
	switch o := object.(type) {
	case *corev1.PersistentVolumeClaim:
		c.claim(spec, &o.Spec)
	case *corev1.PersistentVolume:
		if o.Spec.NodeAffinity != nil {
			c.nodeSelector(spec.Child("nodeAffinity", "required"), o.Spec.NodeAffinity.Required)
		}
	case *storagev1.StorageClass:
		if mode := o.VolumeBindingMode; mode != nil {
			oneOf(c, field.NewPath("volumeBindingMode"), *mode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
		}
	case *storagev1.CSINode:
		for i, driver := range o.Spec.Drivers {
			if driver.Allocatable != nil {
				c.notNegative(spec.Child("drivers").Index(i).Child("allocatable", "count"), driver.Allocatable.Count)
			}
		}
	}
}

func (c *checker) claim(path *field.Path, spec *corev1.PersistentVolumeClaimSpec) {
	c.selector(path.Child("selector"), spec.Selector)
	// Shared file systems do advertise exabytes, so only the sign is checked.
	if size := spec.Resources.Requests.Storage(); size.Sign() < 0 {
		c.invalid(path.Child("resources", "requests").Key("storage"), size.String(), "must not be negative")
	}
}

func (c *checker) verticalAutoscaler(vpa *vpav1.VerticalPodAutoscaler) {
	spec := field.NewPath("spec")
	if vpa.Spec.TargetRef == nil {
		c.faults = append(c.faults, field.Required(spec.Child("targetRef"), ""))
	}
	if policy := vpa.Spec.UpdatePolicy; policy != nil && policy.UpdateMode != nil {
		oneOf(c, spec.Child("updatePolicy", "updateMode"), *policy.UpdateMode, "Off", "Initial", "Recreate", "Auto", "InPlaceOrRecreate", "InPlace")
	}
	if vpa.Spec.ResourcePolicy != nil {
		for i, policy := range vpa.Spec.ResourcePolicy.ContainerPolicies {
			at := spec.Child("resourcePolicy", "containerPolicies").Index(i)
			c.amounts(at.Child("minAllowed"), policy.MinAllowed)
			c.amounts(at.Child("maxAllowed"), policy.MaxAllowed)
		}
	}
	if vpa.Status.Recommendation != nil {
		for i, advice := range vpa.Status.Recommendation.ContainerRecommendations {
			at := field.NewPath("status", "recommendation", "containerRecommendations").Index(i)
			c.amounts(at.Child("target"), advice.Target)
			c.amounts(at.Child("lowerBound"), advice.LowerBound)
			c.amounts(at.Child("upperBound"), advice.UpperBound)
		}
	}
}
