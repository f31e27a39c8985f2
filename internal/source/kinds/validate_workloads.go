package kinds

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tandem/tandem/internal/cluster"
)

// indirectWorkload checks the kinds that make or limit pods through another controller.
func (c *checker) indirectWorkload(spec *field.Path, object metav1.Object) {
	switch o := object.(type) {
	case *batchv1.CronJob:
		c.jobSpec(spec.Child("jobTemplate", "spec"), &o.Spec.JobTemplate.Spec)
	case *cluster.Rollout:
		c.count(spec.Child("replicas"), o.Spec.Replicas)
		switch {
		case o.Spec.WorkloadRef != nil:
			c.selector(spec.Child("selector"), o.Spec.Selector)
		case o.Spec.Template == nil:
			c.faults = append(c.faults, field.Required(spec.Child("template"), "or else spec.workloadRef"))
		default:
			c.template(spec, o.Spec.Selector, o.Spec.Template)
		}
	case *cluster.ScaledJob:
		c.replicaCounts(spec, o.Spec.ReplicaCounts)
		c.jobSpec(spec.Child("jobTargetRef"), &o.Spec.JobTargetRef)
	case *cluster.ScaledObject:
		c.replicaCounts(spec, o.Spec.ReplicaCounts)
		if o.Spec.ScaleTargetRef.Name == "" {
			c.faults = append(c.faults, field.Required(spec.Child("scaleTargetRef", "name"), ""))
		}
		if least := o.Spec.MinReplicaCount; least != nil && *least > o.Spec.Max() {
			c.invalid(spec.Child("minReplicaCount"), *least, "is above maxReplicaCount")
		}
	case *corev1.ResourceQuota:
		for _, scope := range o.Spec.Scopes {
			oneOf(c, spec.Child("scopes"), scope, corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating,
				corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort, corev1.ResourceQuotaScopePriorityClass,
				corev1.ResourceQuotaScopeCrossNamespacePodAffinity, corev1.ResourceQuotaScopeVolumeAttributesClass)
		}
	}
}

func (c *checker) jobSpec(path *field.Path, spec *batchv1.JobSpec) {
	c.count(path.Child("parallelism"), spec.Parallelism)
	c.notNegative(path.Child("completions"), spec.Completions)
	c.template(path, spec.Selector, &spec.Template)
}

func (c *checker) replicaCounts(spec *field.Path, counts cluster.ReplicaCounts) {
	c.count(spec.Child("minReplicaCount"), counts.MinReplicaCount)
	c.count(spec.Child("maxReplicaCount"), counts.MaxReplicaCount)
}
