package kinds

import (
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Trim drops all that planning, draining and autoscaling do not read. It keeps by
// allow-list wherever users put text of their own, which makes caches small and
// snapshots fit to share. The caller must be the object's only holder. A Node
// keeps its annotations, because cloud providers read their own.
func Trim(object metav1.Object) {
	object.SetManagedFields(nil)
	object.SetFinalizers(nil)
	if node, ok := object.(*corev1.Node); ok {
		trimNode(node)
		return
	}
	object.SetAnnotations(Annotations(object.GetAnnotations()))
	trimStorage(object)
	trimDevices(object)
	for _, template := range podTemplates(object) {
		trimTemplate(template)
	}
	switch o := object.(type) {
	case *corev1.Pod:
		trimPod(o)
	case *appsv1.StatefulSet:
		for i := range o.Spec.VolumeClaimTemplates {
			Trim(&o.Spec.VolumeClaimTemplates[i])
		}
	case *batchv1.Job:
		for i := range o.Status.Conditions {
			o.Status.Conditions[i].Message = ""
		}
	case *batchv1.CronJob:
		o.Spec.JobTemplate.Annotations = Annotations(o.Spec.JobTemplate.Annotations)
	case *corev1.Service:
		o.Spec, o.Status = corev1.ServiceSpec{Selector: o.Spec.Selector}, corev1.ServiceStatus{}
	case *corev1.Namespace:
		o.Spec, o.Status = corev1.NamespaceSpec{}, corev1.NamespaceStatus{Phase: o.Status.Phase}
	case *corev1.ConfigMap:
		maps.DeleteFunc(o.Data, func(key, _ string) bool { return key != prioritiesKey })
		o.BinaryData = nil
	case *policyv1.PodDisruptionBudget:
		for i := range o.Status.Conditions {
			o.Status.Conditions[i].Message = ""
		}
	case *schedulingv1.PriorityClass:
		o.Description = ""
	}
}

// prioritiesKey is the one ConfigMap key that is kept: the priority expander's.
const prioritiesKey = "priorities"

func trimNode(node *corev1.Node) {
	delete(node.Annotations, corev1.LastAppliedConfigAnnotation)
	node.Spec.PodCIDR, node.Spec.PodCIDRs = "", nil
	status, info := &node.Status, node.Status.NodeInfo
	status.NodeInfo = corev1.NodeSystemInfo{Architecture: info.Architecture, OperatingSystem: info.OperatingSystem, KubeletVersion: info.KubeletVersion}
	status.Images, status.Addresses, status.Config, status.RuntimeHandlers = nil, nil, nil, nil
	for i := range status.Conditions {
		status.Conditions[i].Message = ""
	}
}

func trimStorage(object metav1.Object) {
	switch o := object.(type) {
	case *corev1.PersistentVolume:
		o.Spec.PersistentVolumeSource, o.Spec.MountOptions = volumeIdentity(o.Spec.PersistentVolumeSource), nil
		o.Status.Message = ""
	case *corev1.PersistentVolumeClaim:
		o.Status.Conditions = nil
	case *storagev1.StorageClass:
		o.Parameters, o.MountOptions = nil, nil
	case *storagev1.VolumeAttachment:
		o.Status = storagev1.VolumeAttachmentStatus{Attached: o.Status.Attached}
		if inline := o.Spec.Source.InlineVolumeSpec; inline != nil {
			inline.PersistentVolumeSource, inline.MountOptions = volumeIdentity(inline.PersistentVolumeSource), nil
		}
	}
}

// volumeIdentity keeps the sources that count against attach limits, without
// their drivers' options, which may hold credentials.
func volumeIdentity(source corev1.PersistentVolumeSource) corev1.PersistentVolumeSource {
	kept := corev1.PersistentVolumeSource{
		AWSElasticBlockStore: source.AWSElasticBlockStore, GCEPersistentDisk: source.GCEPersistentDisk,
		AzureDisk: source.AzureDisk, AzureFile: source.AzureFile, Cinder: source.Cinder,
		PortworxVolume: source.PortworxVolume, VsphereVolume: source.VsphereVolume,
		Local: source.Local, HostPath: source.HostPath,
	}
	if csi := source.CSI; csi != nil {
		kept.CSI = &corev1.CSIPersistentVolumeSource{Driver: csi.Driver, VolumeHandle: csi.VolumeHandle}
	}
	return kept
}

// trimDevices drops the opaque settings that only device drivers read.
func trimDevices(object metav1.Object) {
	switch o := object.(type) {
	case *resourcev1.DeviceClass:
		o.Spec.Config = nil
	case *resourcev1.ResourceClaimTemplate:
		o.Spec.Annotations, o.Spec.Spec.Devices.Config = nil, nil
	case *resourcev1.ResourceClaim:
		o.Spec.Devices.Config = nil
		if o.Status.Allocation != nil {
			o.Status.Allocation.Devices.Config = nil
		}
		for i := range o.Status.Devices {
			o.Status.Devices[i].Data, o.Status.Devices[i].NetworkData = nil, nil
		}
	}
}

// Annotations returns those that Tandem or the scheduler reads, or nil if there
// are none. It does not modify its argument.
func Annotations(all map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if isRead(key) {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key] = value
		}
	}
	return kept
}

func isRead(annotation string) bool {
	switch annotation {
	case corev1.MirrorPodAnnotationKey, "kubernetes.io/config.source", corev1.PodDeletionCost, appsv1.DeprecatedTemplateGeneration,
		"k8s.io/cluster-autoscaler-enabled", "karpenter.sh/do-not-disrupt", "vpaObservedContainers", "vpaInPlaceUpdated":
		return true
	}
	domain, _, _ := strings.Cut(annotation, "/")
	switch domain {
	case "tandem.autoscaling", "cluster-autoscaler.kubernetes.io", "autoscaling.x-k8s.io", "vpaCpuStartupBoost",
		"deployment.kubernetes.io", "rollout.argoproj.io", "autoscaling.keda.sh", "scheduler.alpha.kubernetes.io", "resource.kubernetes.io",
		"pv.kubernetes.io", "volume.kubernetes.io", "volume.beta.kubernetes.io", "storage.alpha.kubernetes.io",
		"storageclass.kubernetes.io", "storageclass.beta.kubernetes.io":
		return true
	}
	return strings.HasSuffix(domain, ".cluster-autoscaler.kubernetes.io")
}
