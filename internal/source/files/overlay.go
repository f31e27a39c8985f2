package files

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/kinds"
)

// base is what files are laid over, with its sorted objects by kind.
type base struct {
	state   *cluster.State
	objects map[string][]metav1.Object
}

// layOver makes a file's object what applying it to the cluster would: it keeps
// the live one's identity, status, and the fields that others have set.
func (b base) layOver(kind *kinds.Kind, object metav1.Object) error {
	i, found := slices.BinarySearchFunc(b.objects[kind.Name], object, kinds.Compare)
	if !found {
		return nil
	}
	if isPatch(object) {
		return fmt.Errorf("%s has no containers, so it would replace its pods by empty ones; if it is a patch, give the whole manifest, as kustomize build prints it", kind.Describe(object))
	}
	live := kind.Copy(b.objects[kind.Name][i])
	object.SetUID(live.GetUID())
	object.SetResourceVersion(live.GetResourceVersion())
	object.SetCreationTimestamp(live.GetCreationTimestamp())
	object.SetDeletionTimestamp(live.GetDeletionTimestamp())
	// Nobody else has set anything on a manifest, so what its next version leaves out is removed.
	if !b.state.IsUnapplied(live) {
		object.SetLabels(labels.Merge(live.GetLabels(), object.GetLabels()))
		object.SetAnnotations(labels.Merge(live.GetAnnotations(), object.GetAnnotations()))
	}
	// Its controller has not seen this spec yet.
	object.SetGeneration(live.GetGeneration() + 1)
	if len(object.GetOwnerReferences()) == 0 {
		object.SetOwnerReferences(live.GetOwnerReferences())
	}
	if status := statusOf(object); status.IsValid() {
		status.Set(statusOf(live))
	}
	keepLiveSpec(object, live)
	return nil
}

// isPatch reports whether a workload leaves out its pod template.
func isPatch(object metav1.Object) bool {
	var template *corev1.PodTemplateSpec
	switch o := object.(type) {
	case *appsv1.Deployment:
		template = &o.Spec.Template
	case *appsv1.ReplicaSet:
		template = &o.Spec.Template
	case *appsv1.StatefulSet:
		template = &o.Spec.Template
	case *appsv1.DaemonSet:
		template = &o.Spec.Template
	case *batchv1.Job:
		template = &o.Spec.Template
	case *batchv1.CronJob:
		template = &o.Spec.JobTemplate.Spec.Template
	case *corev1.ReplicationController:
		template = o.Spec.Template
	case *cluster.Rollout:
		if template = o.Spec.Template; o.Spec.WorkloadRef != nil {
			return false
		}
	default:
		return false
	}
	return template == nil || len(template.Spec.Containers) == 0
}

// statusOf is invalid for a kind that has no status.
func statusOf(object metav1.Object) reflect.Value {
	return reflect.ValueOf(object).Elem().FieldByName("Status")
}

func keepLiveSpec(object, live metav1.Object) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, live.(*appsv1.Deployment).Spec.Replicas)
	case *appsv1.ReplicaSet:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, live.(*appsv1.ReplicaSet).Spec.Replicas)
	case *appsv1.StatefulSet:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, live.(*appsv1.StatefulSet).Spec.Replicas)
	case *corev1.ReplicationController:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, live.(*corev1.ReplicationController).Spec.Replicas)
	case *cluster.Rollout:
		o.Spec.Replicas = cmp.Or(o.Spec.Replicas, live.(*cluster.Rollout).Spec.Replicas)
	case *batchv1.Job:
		spec := live.(*batchv1.Job).Spec
		o.Spec.Parallelism, o.Spec.Selector = cmp.Or(o.Spec.Parallelism, spec.Parallelism), spec.Selector
		o.Spec.Template.Labels = labels.Merge(o.Spec.Template.Labels, spec.Template.Labels)
	case *corev1.Pod:
		// Applying changes nothing in a pod that planning reads.
		o.Spec = live.(*corev1.Pod).Spec
	case *corev1.Node:
		spec := live.(*corev1.Node).Spec
		o.Spec.ProviderID, o.Spec.Unschedulable = cmp.Or(o.Spec.ProviderID, spec.ProviderID), o.Spec.Unschedulable || spec.Unschedulable
		if o.Spec.Taints == nil {
			o.Spec.Taints = spec.Taints
		}
	case *corev1.PersistentVolumeClaim:
		spec := live.(*corev1.PersistentVolumeClaim).Spec
		o.Spec.VolumeName = cmp.Or(spec.VolumeName, o.Spec.VolumeName)
		o.Spec.StorageClassName = cmp.Or(spec.StorageClassName, o.Spec.StorageClassName)
	case *corev1.PersistentVolume:
		o.Spec.ClaimRef = cmp.Or(o.Spec.ClaimRef, live.(*corev1.PersistentVolume).Spec.ClaimRef)
	}
}
