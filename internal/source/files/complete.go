package files

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/kinds"
)

// kubeletPodLimit is the kubelet's default maxPods.
const kubeletPodLimit = 110

// identify gives an object its namespace and, if it only has a prefix, its name.
func identify(kind *kinds.Kind, object metav1.Object, source kinds.Document) error {
	switch {
	case !kind.Namespaced:
		object.SetNamespace("")
	case object.GetNamespace() == "":
		object.SetNamespace(metav1.NamespaceDefault)
	}
	switch {
	case object.GetName() != "":
		return nil
	case object.GetGenerateName() == "":
		return field.Required(field.NewPath("metadata", "name"), "")
	}
	// The name comes from the content, so that it does not depend on the object's place.
	content := jsontext.Value(source.JSON).Clone()
	if err := content.Canonicalize(); err != nil {
		return err
	}
	sum := sha256.Sum256(content)
	object.SetName(object.GetGenerateName() + hex.EncodeToString(sum[:4]))
	return nil
}

// complete adds to a hand-written object what the API server, the kubelet or a
// controller would have. It returns a warning, or "".
func complete(object metav1.Object) string {
	switch o := object.(type) {
	case *corev1.Node:
		completeNode(o)
	case *corev1.Pod:
		completePod(o)
		return checkContainers(&o.Spec)
	case *corev1.PersistentVolumeClaim:
		completeClaim(o)
	case *corev1.PersistentVolume:
		completeVolume(o)
	case *appsv1.Deployment:
		return completeWorkload(&o.Spec.Selector, &o.Spec.Template)
	case *appsv1.ReplicaSet:
		return completeWorkload(&o.Spec.Selector, &o.Spec.Template)
	case *appsv1.StatefulSet:
		return completeWorkload(&o.Spec.Selector, &o.Spec.Template)
	case *appsv1.DaemonSet:
		return completeWorkload(&o.Spec.Selector, &o.Spec.Template)
	case *batchv1.CronJob:
		return checkContainers(&o.Spec.JobTemplate.Spec.Template.Spec)
	case *cluster.ScaledJob:
		return checkContainers(&o.Spec.JobTargetRef.Template.Spec)
	case *cluster.Rollout:
		if o.Spec.WorkloadRef == nil && o.Spec.Template != nil {
			return completeWorkload(&o.Spec.Selector, o.Spec.Template)
		}
	case *batchv1.Job:
		completeJob(o)
		return checkContainers(&o.Spec.Template.Spec)
	}
	return ""
}

// longAgo is when a hand-written node or pod became ready: before any time that a plan is made for.
func longAgo() metav1.Time { return metav1.NewTime(time.Unix(1, 0)) }

func readySince(object metav1.Object) metav1.Time {
	if created := object.GetCreationTimestamp(); !created.IsZero() {
		return created
	}
	return longAgo()
}

func completeNode(node *corev1.Node) {
	node.Labels = labels.Merge(labels.Set{corev1.LabelHostname: node.Name, corev1.LabelOSStable: string(corev1.Linux)}, node.Labels)
	status := &node.Status
	if len(status.Conditions) == 0 {
		status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: readySince(node)}}
	}
	// Each of the two lists fills the gaps of the other.
	known := corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(kubeletPodLimit, resource.DecimalSI)}
	maps.Copy(known, status.Capacity)
	maps.Copy(known, status.Allocatable)
	capacity := maps.Clone(known)
	maps.Copy(capacity, status.Capacity)
	status.Allocatable, status.Capacity = known, capacity
}

func completePod(pod *corev1.Pod) {
	status := &pod.Status
	switch {
	case status.Phase != "":
	case pod.Spec.NodeName == "":
		status.Phase = corev1.PodPending
	default:
		status.Phase = corev1.PodRunning
	}
	if status.Phase != corev1.PodRunning {
		return
	}
	if status.StartTime == nil {
		status.StartTime = new(readySince(pod))
	}
	if len(status.Conditions) == 0 {
		status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: *status.StartTime}}
	}
}

// completeClaim binds a claim that names its volume. The scheduler goes by the annotation.
func completeClaim(claim *corev1.PersistentVolumeClaim) {
	if claim.Spec.VolumeName != "" && (claim.Status.Phase == "" || claim.Status.Phase == corev1.ClaimBound) {
		claim.Status.Phase = corev1.ClaimBound
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
	}
}

func completeVolume(volume *corev1.PersistentVolume) {
	if volume.Status.Phase == "" {
		volume.Status.Phase = corev1.VolumeAvailable
	}
}

// completeWorkload takes an absent selector from the template, as the beta versions did.
func completeWorkload(selector **metav1.LabelSelector, template *corev1.PodTemplateSpec) string {
	if *selector == nil && len(template.Labels) > 0 {
		*selector = &metav1.LabelSelector{MatchLabels: maps.Clone(template.Labels)}
	}
	return checkContainers(&template.Spec)
}

func completeJob(job *batchv1.Job) {
	if job.Spec.Selector != nil {
		return
	}
	own := labels.Set{batchv1.JobNameLabel: job.Name, "job-name": job.Name}
	job.Spec.Template.Labels = labels.Merge(own, job.Spec.Template.Labels)
	if name := job.Spec.Template.Labels[batchv1.JobNameLabel]; len(validation.IsValidLabelValue(name)) == 0 {
		job.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.JobNameLabel: name}}
	}
}

func checkContainers(spec *corev1.PodSpec) string {
	if len(spec.Containers) == 0 {
		return "has no containers, so its pods ask for nothing; check the indentation and spelling of spec and containers"
	}
	return ""
}
