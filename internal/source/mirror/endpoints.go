package mirror

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/source/kinds"
)

// endpoint is where one kind is served.
type endpoint struct {
	resource string
	// adds says what reading an optional kind is good for.
	adds          string
	fieldSelector string
	list          func(context.Context, metav1.ListOptions) (runtime.Object, error)
	watch         func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// needed stands in for what a kind adds if planning is unsafe without it.
// Cluster Autoscaler's own role may read every such kind.
const needed = ""

func (e endpoint) required() bool { return e.adds == needed }

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func at[List runtime.Object](client listWatcher[List], resource, adds string) endpoint {
	return endpoint{
		resource: resource, adds: adds, watch: client.Watch,
		list: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
	}
}

// endpoints returns the endpoint of each kind, by its name.
func endpoints(config Config) map[string]endpoint {
	const all, devices = metav1.NamespaceAll, "pods that claim devices"
	kube := config.Kube
	core, apps, storage, resource := kube.CoreV1(), kube.AppsV1(), kube.StorageV1(), kube.ResourceV1()
	priorities := at(core.ConfigMaps(config.Namespace), "configmaps", "the priority expander")
	priorities.fieldSelector = fields.OneTermEqualSelector("metadata.name", kinds.PriorityConfigMap).String()
	served := map[string]endpoint{
		"Node":                  at(core.Nodes(), "nodes", needed),
		"Pod":                   at(core.Pods(all), "pods", needed),
		"Namespace":             at(core.Namespaces(), "namespaces", needed),
		"ReplicationController": at(core.ReplicationControllers(all), "replicationcontrollers", needed),
		"PersistentVolumeClaim": at(core.PersistentVolumeClaims(all), "persistentvolumeclaims", needed),
		"PersistentVolume":      at(core.PersistentVolumes(), "persistentvolumes", needed),
		"ReplicaSet":            at(apps.ReplicaSets(all), "replicasets.apps", needed),
		"StatefulSet":           at(apps.StatefulSets(all), "statefulsets.apps", needed),
		"DaemonSet":             at(apps.DaemonSets(all), "daemonsets.apps", needed),
		"Job":                   at(kube.BatchV1().Jobs(all), "jobs.batch", needed),
		"PodDisruptionBudget":   at(kube.PolicyV1().PodDisruptionBudgets(all), "poddisruptionbudgets.policy", needed),
		"StorageClass":          at(storage.StorageClasses(), "storageclasses.storage.k8s.io", needed),
		"CSINode":               at(storage.CSINodes(), "csinodes.storage.k8s.io", needed),

		"ConfigMap":             priorities,
		"Service":               at(core.Services(all), "services", "the scheduler's default spreading"),
		"Deployment":            at(apps.Deployments(all), "deployments.apps", "replicas before their ReplicaSet has them, and rollouts"),
		"LimitRange":            at(core.LimitRanges(all), "limitranges", "default requests of pods that do not exist yet"),
		"PriorityClass":         at(kube.SchedulingV1().PriorityClasses(), "priorityclasses.scheduling.k8s.io", "priority of pods that do not exist yet"),
		"RuntimeClass":          at(kube.NodeV1().RuntimeClasses(), "runtimeclasses.node.k8s.io", "overhead of pods that do not exist yet"),
		"CSIDriver":             at(storage.CSIDrivers(), "csidrivers.storage.k8s.io", "drivers' scheduling settings"),
		"CSIStorageCapacity":    at(storage.CSIStorageCapacities(all), "csistoragecapacities.storage.k8s.io", "room for new volumes"),
		"VolumeAttachment":      at(storage.VolumeAttachments(), "volumeattachments.storage.k8s.io", "volumes that are still detaching"),
		"ResourceClaim":         at(resource.ResourceClaims(all), "resourceclaims.resource.k8s.io", devices),
		"ResourceClaimTemplate": at(resource.ResourceClaimTemplates(all), "resourceclaimtemplates.resource.k8s.io", "devices of pods that do not exist yet"),
		"ResourceSlice":         at(resource.ResourceSlices(), "resourceslices.resource.k8s.io", devices),
		"DeviceClass":           at(resource.DeviceClasses(), "deviceclasses.resource.k8s.io", devices),
		hpa.NativeKind:          at(kube.AutoscalingV2().HorizontalPodAutoscalers(all), "horizontalpodautoscalers.autoscaling", "ordering nodes ahead of replicas"),
	}
	if config.Dynamic != nil {
		custom := func(resource schema.GroupVersionResource, adds string) endpoint {
			return at(config.Dynamic.Resource(resource), resource.GroupResource().String(), adds)
		}
		served["VerticalPodAutoscaler"] = custom(vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalers"), "pods at the size that the VPA gives them")
		served[hpa.Kind] = custom(schema.GroupVersionResource{Group: hpa.Group, Version: hpa.Version, Resource: hpa.Resource}, "driving WorkloadAutoscalers")
	}
	return served
}
