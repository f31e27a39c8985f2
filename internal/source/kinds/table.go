package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
)

type (
	state = cluster.State
	kube  = kubernetes.Interface
)

const (
	namespaced  = true
	clusterWide = false
	// needed stands in for what a kind adds if planning is unsafe without it.
	// Cluster Autoscaler's own role may read every such kind.
	needed = ""
)

// All returns every kind. A row and its State field are all that a new kind takes:
// it is then read from files and clusters, trimmed, validated and saved in snapshots.
// Without via, a cluster is asked through the dynamic client, for each version in turn.
func All() []*Kind {
	const all = metav1.NamespaceAll
	core := []string{"v1"}
	apps := []string{"apps/v1", "apps/v1beta2", "apps/v1beta1", "extensions/v1beta1"}
	storage := []string{"storage.k8s.io/v1", "storage.k8s.io/v1beta1"}
	devices := []string{"resource.k8s.io/v1", "resource.k8s.io/v1beta2", devicesBeta1}
	return []*Kind{
		list("Node", clusterWide, core, needed,
			func(s *state) *[]*corev1.Node { return &s.Nodes }).via(func(k kube) *Endpoint { return at(k.CoreV1().Nodes()) }),
		list("Pod", namespaced, core, needed,
			func(s *state) *[]*corev1.Pod { return &s.Pods }).via(func(k kube) *Endpoint { return at(k.CoreV1().Pods(all)) }),
		list("Namespace", clusterWide, core, needed,
			func(s *state) *[]*corev1.Namespace { return &s.Namespaces }).via(func(k kube) *Endpoint { return at(k.CoreV1().Namespaces()) }),
		list("Service", namespaced, core, "the scheduler's default spreading",
			func(s *state) *[]*corev1.Service { return &s.Services }).via(func(k kube) *Endpoint { return at(k.CoreV1().Services(all)) }),
		list("Deployment", namespaced, apps, "replicas before their ReplicaSet has them, and rollouts",
			func(s *state) *[]*appsv1.Deployment { return &s.Deployments }).via(func(k kube) *Endpoint { return at(k.AppsV1().Deployments(all)) }),
		list("ReplicaSet", namespaced, apps, needed,
			func(s *state) *[]*appsv1.ReplicaSet { return &s.ReplicaSets }).via(func(k kube) *Endpoint { return at(k.AppsV1().ReplicaSets(all)) }),
		list("StatefulSet", namespaced, apps, needed,
			func(s *state) *[]*appsv1.StatefulSet { return &s.StatefulSets }).via(func(k kube) *Endpoint { return at(k.AppsV1().StatefulSets(all)) }),
		list("DaemonSet", namespaced, apps, needed,
			func(s *state) *[]*appsv1.DaemonSet { return &s.DaemonSets }).via(func(k kube) *Endpoint { return at(k.AppsV1().DaemonSets(all)) }),
		list("Job", namespaced, []string{"batch/v1"}, needed,
			func(s *state) *[]*batchv1.Job { return &s.Jobs }).via(func(k kube) *Endpoint { return at(k.BatchV1().Jobs(all)) }),
		list("ReplicationController", namespaced, core, needed,
			func(s *state) *[]*corev1.ReplicationController { return &s.ReplicationControllers }).via(func(k kube) *Endpoint { return at(k.CoreV1().ReplicationControllers(all)) }),
		list("CronJob", namespaced, []string{"batch/v1", "batch/v1beta1"}, "scheduled Jobs before they start",
			func(s *state) *[]*batchv1.CronJob { return &s.CronJobs }).via(func(k kube) *Endpoint { return at(k.BatchV1().CronJobs(all)) }),
		list("Rollout", namespaced, []string{"argoproj.io/v1alpha1"}, "Argo Rollouts' replicas before their ReplicaSet has them",
			func(s *state) *[]*cluster.Rollout { return &s.Rollouts }),
		list("ScaledObject", namespaced, []string{"keda.sh/v1alpha1"}, "KEDA's autoscalers before their HPA exists",
			func(s *state) *[]*cluster.ScaledObject { return &s.ScaledObjects }),
		list("ScaledJob", namespaced, []string{"keda.sh/v1alpha1"}, "KEDA's Jobs before they start",
			func(s *state) *[]*cluster.ScaledJob { return &s.ScaledJobs }),
		list("PodTemplate", namespaced, core, "the pods of CapacityBuffers and ProvisioningRequests",
			func(s *state) *[]*corev1.PodTemplate { return &s.PodTemplates }).via(func(k kube) *Endpoint { return at(k.CoreV1().PodTemplates(all)) }),
		list(cluster.KindProvisioningRequest, namespaced, cluster.ProvisioningRequestVersions(), "--enable-provisioning-requests",
			func(s *state) *[]*cluster.ProvisioningRequest { return &s.ProvisioningRequests }),
		list(cluster.KindPodGroup, namespaced, cluster.PodGroupVersions(), "nodes for whole gangs or none",
			func(s *state) *[]*cluster.PodGroup { return &s.PodGroups }),
		list("ResourceQuota", namespaced, core, "nodes for replicas before they are created",
			func(s *state) *[]*corev1.ResourceQuota { return &s.ResourceQuotas }).via(func(k kube) *Endpoint { return at(k.CoreV1().ResourceQuotas(all)) }),
		list(cluster.KindCapacityBuffer, namespaced, cluster.CapacityBufferVersions(), "--capacity-buffer-pod-injection-enabled",
			func(s *state) *[]*cluster.CapacityBuffer { return &s.CapacityBuffers }),
		list(cluster.KindCapacityQuota, clusterWide, cluster.CapacityQuotaVersions(), "--capacity-quotas-enabled",
			func(s *state) *[]*cluster.CapacityQuota { return &s.CapacityQuotas }),
		list("PodDisruptionBudget", namespaced, []string{"policy/v1", budgetsBeta1}, needed,
			func(s *state) *[]*policyv1.PodDisruptionBudget { return &s.PodDisruptionBudgets }).via(func(k kube) *Endpoint { return at(k.PolicyV1().PodDisruptionBudgets(all)) }),
		list("LimitRange", namespaced, core, "default requests of pods that do not exist yet",
			func(s *state) *[]*corev1.LimitRange { return &s.LimitRanges }).via(func(k kube) *Endpoint { return at(k.CoreV1().LimitRanges(all)) }),
		list("PriorityClass", clusterWide, []string{"scheduling.k8s.io/v1", "scheduling.k8s.io/v1beta1"}, "priority of pods that do not exist yet",
			func(s *state) *[]*schedulingv1.PriorityClass { return &s.PriorityClasses }).via(func(k kube) *Endpoint { return at(k.SchedulingV1().PriorityClasses()) }),
		list("RuntimeClass", clusterWide, []string{"node.k8s.io/v1", "node.k8s.io/v1beta1"}, "overhead of pods that do not exist yet",
			func(s *state) *[]*nodev1.RuntimeClass { return &s.RuntimeClasses }).via(func(k kube) *Endpoint { return at(k.NodeV1().RuntimeClasses()) }),
		list("PersistentVolumeClaim", namespaced, core, needed,
			func(s *state) *[]*corev1.PersistentVolumeClaim { return &s.PersistentVolumeClaims }).via(func(k kube) *Endpoint { return at(k.CoreV1().PersistentVolumeClaims(all)) }),
		list("PersistentVolume", clusterWide, core, needed,
			func(s *state) *[]*corev1.PersistentVolume { return &s.PersistentVolumes }).via(func(k kube) *Endpoint { return at(k.CoreV1().PersistentVolumes()) }),
		list("StorageClass", clusterWide, storage, needed,
			func(s *state) *[]*storagev1.StorageClass { return &s.StorageClasses }).via(func(k kube) *Endpoint { return at(k.StorageV1().StorageClasses()) }),
		list("CSINode", clusterWide, storage, needed,
			func(s *state) *[]*storagev1.CSINode { return &s.CSINodes }).via(func(k kube) *Endpoint { return at(k.StorageV1().CSINodes()) }),
		list("CSIDriver", clusterWide, storage, "drivers' scheduling settings",
			func(s *state) *[]*storagev1.CSIDriver { return &s.CSIDrivers }).via(func(k kube) *Endpoint { return at(k.StorageV1().CSIDrivers()) }),
		list("CSIStorageCapacity", namespaced, storage, "room for new volumes",
			func(s *state) *[]*storagev1.CSIStorageCapacity { return &s.CSIStorageCapacities }).via(func(k kube) *Endpoint { return at(k.StorageV1().CSIStorageCapacities(all)) }),
		list("VolumeAttachment", clusterWide, storage, "volumes that are still detaching",
			func(s *state) *[]*storagev1.VolumeAttachment { return &s.VolumeAttachments }).via(func(k kube) *Endpoint { return at(k.StorageV1().VolumeAttachments()) }),
		list("ResourceClaim", namespaced, devices, "pods that claim devices",
			func(s *state) *[]*resourcev1.ResourceClaim { return &s.ResourceClaims }).via(func(k kube) *Endpoint { return at(k.ResourceV1().ResourceClaims(all)) }),
		list("ResourceClaimTemplate", namespaced, devices, "devices of pods that do not exist yet",
			func(s *state) *[]*resourcev1.ResourceClaimTemplate { return &s.ResourceClaimTemplates }).via(func(k kube) *Endpoint { return at(k.ResourceV1().ResourceClaimTemplates(all)) }),
		list("ResourceSlice", clusterWide, devices, "pods that claim devices",
			func(s *state) *[]*resourcev1.ResourceSlice { return &s.ResourceSlices }).via(func(k kube) *Endpoint { return at(k.ResourceV1().ResourceSlices()) }),
		list("DeviceClass", clusterWide, devices, "pods that claim devices",
			func(s *state) *[]*resourcev1.DeviceClass { return &s.DeviceClasses }).via(func(k kube) *Endpoint { return at(k.ResourceV1().DeviceClasses()) }),
		list("DeviceTaintRule", clusterWide, []string{"resource.k8s.io/v1", "resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3"}, "devices that an administrator has closed",
			func(s *state) *[]*resourcev1.DeviceTaintRule { return &s.DeviceTaintRules }),
		list("VerticalPodAutoscaler", namespaced, []string{"autoscaling.k8s.io/v1", "autoscaling.k8s.io/v1beta2"}, "pods at the size that the VPA gives them",
			func(s *state) *[]*vpav1.VerticalPodAutoscaler { return &s.VerticalPodAutoscalers }),
		autoscalers(hpa.NativeKind, []string{"autoscaling/v2", "autoscaling/v2beta2", autoscalingBeta1, autoscalingV1}, "ordering nodes ahead of replicas").
			via(func(k kube) *Endpoint { return at(k.AutoscalingV2().HorizontalPodAutoscalers(all)) }),
		autoscalers(hpa.Kind, []string{hpa.APIVersion}, "driving WorkloadAutoscalers"),
		priorities(),
	}
}
