// Package cluster holds State, everything that planning reads, as plain data.
package cluster

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

// State is the cluster and the cloud at one moment.
//
// Every list is sorted by namespace and name. Every object has its API
// defaults, a namespace if its kind takes one, and a UID that its dependants'
// owner references match, even if it was written by hand. Objects are shared
// with caches, so nobody modifies them.
type State struct {
	Now time.Time

	NodeGroups []nodegroups.Observation
	// GPULabel is the provider's label for a node's GPU type, if it has one.
	GPULabel string
	// ExpanderPriorities is the `priorities` text of the priority expander's
	// ConfigMap, and empty if there is none.
	ExpanderPriorities string
	// ExpanderAnswers has the groups that the gRPC expander has chosen, by the sorted IDs of those on offer, with commas between.
	ExpanderAnswers map[string][]string

	Nodes      []*corev1.Node
	Pods       []*corev1.Pod
	Namespaces []*corev1.Namespace
	Services   []*corev1.Service

	Deployments            []*appsv1.Deployment
	ReplicaSets            []*appsv1.ReplicaSet
	StatefulSets           []*appsv1.StatefulSet
	DaemonSets             []*appsv1.DaemonSet
	Jobs                   []*batchv1.Job
	ReplicationControllers []*corev1.ReplicationController
	CronJobs               []*batchv1.CronJob
	Rollouts               []*Rollout
	ScaledJobs             []*ScaledJob
	ScaledObjects          []*ScaledObject
	PodTemplates           []*corev1.PodTemplate
	PodGroups              []*PodGroup
	ProvisioningRequests   []*ProvisioningRequest
	PodDisruptionBudgets   []*policyv1.PodDisruptionBudget

	CapacityBuffers []*CapacityBuffer
	CapacityQuotas  []*CapacityQuota

	ResourceQuotas  []*corev1.ResourceQuota
	LimitRanges     []*corev1.LimitRange
	PriorityClasses []*schedulingv1.PriorityClass
	RuntimeClasses  []*nodev1.RuntimeClass

	PersistentVolumeClaims []*corev1.PersistentVolumeClaim
	PersistentVolumes      []*corev1.PersistentVolume
	StorageClasses         []*storagev1.StorageClass
	CSINodes               []*storagev1.CSINode
	CSIDrivers             []*storagev1.CSIDriver
	CSIStorageCapacities   []*storagev1.CSIStorageCapacity
	VolumeAttachments      []*storagev1.VolumeAttachment

	ResourceClaims         []*resourcev1.ResourceClaim
	ResourceClaimTemplates []*resourcev1.ResourceClaimTemplate
	ResourceSlices         []*resourcev1.ResourceSlice
	DeviceClasses          []*resourcev1.DeviceClass
	DeviceTaintRules       []*resourcev1.DeviceTaintRule

	// Autoscalers holds both kinds, valid, and sorted by namespace, name and kind.
	Autoscalers []*hpa.Autoscaler
	// Readings holds their metrics, by Autoscaler.Key. One without an entry is judged by its status.
	Readings map[string]hpa.Readings
	// Usage holds what pods use, by NAMESPACE/NAME, where a dry run has been told.
	Usage map[string]corev1.ResourceList
	// Scales holds, by Autoscaler.Key, the targets that are of none of the kinds above.
	Scales map[string]Scale

	VerticalPodAutoscalers []*vpav1.VerticalPodAutoscaler

	// Unapplied holds the objects that no API server has seen, such as a manifest about to be
	// applied: they have not been admitted, and no controller has acted on them. The file
	// reader tells them from the objects themselves, so a snapshot does not list them.
	Unapplied sets.Set[types.UID]

	// Unread names the kinds that the cluster has, but did not let Tandem list. Their lists are empty.
	Unread []string

	// Skipped counts the objects in files that are of no kind above, sorted.
	Skipped []plan.SkippedKind
	// Findings name what the source had to leave out or guess.
	Findings []plan.Finding
}

// MarkUnapplied adds an object to Unapplied.
func (s *State) MarkUnapplied(object metav1.Object) {
	if s.Unapplied == nil {
		s.Unapplied = sets.New[types.UID]()
	}
	s.Unapplied.Insert(object.GetUID())
}

// IsUnapplied reports whether an object is in Unapplied.
func (s *State) IsUnapplied(object metav1.Object) bool {
	return len(s.Unapplied) > 0 && s.Unapplied.Has(object.GetUID())
}

// ZoneRemoved is the code of the notice on a group whose zones a what-if has all taken out.
const ZoneRemoved = "ZoneRemoved"

// Scale is what a workload's scale subresource says.
type Scale struct {
	// Error says why it could not be read.
	Error          string `json:"error,omitempty"`
	Replicas       int32  `json:"replicas"`
	StatusReplicas int32  `json:"statusReplicas"`
	Selector       string `json:"selector,omitempty"`
}
