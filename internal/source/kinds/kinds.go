// Package kinds lists the kinds of object that a cluster.State holds, and turns
// their JSON into objects as the API server would store them.
package kinds

import (
	"cmp"
	"slices"
	"strings"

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

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/trim"
)

// PriorityConfigMap is the name of the priority expander's ConfigMap.
const PriorityConfigMap = "cluster-autoscaler-priority-expander"

// Kind is one kind of object.
type Kind struct {
	Name       string
	Namespaced bool
	// Versions are the apiVersions that are read. A live cluster is asked for the first.
	Versions []string
	// New returns an empty object of the type that a State holds.
	New func() metav1.Object
	// Of returns a State's objects of this kind.
	Of func(*cluster.State) []metav1.Object
	// Bind converts sorted objects once, for any number of States.
	Bind func([]metav1.Object) (addTo func(*cluster.State))
}

type state = cluster.State

const (
	namespaced  = true
	clusterWide = false
)

// All returns every kind.
func All() []*Kind {
	core := []string{"v1"}
	apps := []string{"apps/v1", "apps/v1beta2", "apps/v1beta1", "extensions/v1beta1"}
	storage := []string{"storage.k8s.io/v1", "storage.k8s.io/v1beta1"}
	devices := []string{"resource.k8s.io/v1", "resource.k8s.io/v1beta2", devicesBeta1}
	return []*Kind{
		list("Node", clusterWide, core, func(s *state) *[]*corev1.Node { return &s.Nodes }),
		list("Pod", namespaced, core, func(s *state) *[]*corev1.Pod { return &s.Pods }),
		list("Namespace", clusterWide, core, func(s *state) *[]*corev1.Namespace { return &s.Namespaces }),
		list("Service", namespaced, core, func(s *state) *[]*corev1.Service { return &s.Services }),
		list("Deployment", namespaced, apps, func(s *state) *[]*appsv1.Deployment { return &s.Deployments }),
		list("ReplicaSet", namespaced, apps, func(s *state) *[]*appsv1.ReplicaSet { return &s.ReplicaSets }),
		list("StatefulSet", namespaced, apps, func(s *state) *[]*appsv1.StatefulSet { return &s.StatefulSets }),
		list("DaemonSet", namespaced, apps, func(s *state) *[]*appsv1.DaemonSet { return &s.DaemonSets }),
		list("Job", namespaced, []string{"batch/v1"}, func(s *state) *[]*batchv1.Job { return &s.Jobs }),
		list("ReplicationController", namespaced, core, func(s *state) *[]*corev1.ReplicationController { return &s.ReplicationControllers }),
		list("PodDisruptionBudget", namespaced, []string{"policy/v1", budgetsBeta1}, func(s *state) *[]*policyv1.PodDisruptionBudget { return &s.PodDisruptionBudgets }),
		list("LimitRange", namespaced, core, func(s *state) *[]*corev1.LimitRange { return &s.LimitRanges }),
		list("PriorityClass", clusterWide, []string{"scheduling.k8s.io/v1", "scheduling.k8s.io/v1beta1"}, func(s *state) *[]*schedulingv1.PriorityClass { return &s.PriorityClasses }),
		list("RuntimeClass", clusterWide, []string{"node.k8s.io/v1", "node.k8s.io/v1beta1"}, func(s *state) *[]*nodev1.RuntimeClass { return &s.RuntimeClasses }),
		list("PersistentVolumeClaim", namespaced, core, func(s *state) *[]*corev1.PersistentVolumeClaim { return &s.PersistentVolumeClaims }),
		list("PersistentVolume", clusterWide, core, func(s *state) *[]*corev1.PersistentVolume { return &s.PersistentVolumes }),
		list("StorageClass", clusterWide, storage, func(s *state) *[]*storagev1.StorageClass { return &s.StorageClasses }),
		list("CSINode", clusterWide, storage, func(s *state) *[]*storagev1.CSINode { return &s.CSINodes }),
		list("CSIDriver", clusterWide, storage, func(s *state) *[]*storagev1.CSIDriver { return &s.CSIDrivers }),
		list("CSIStorageCapacity", namespaced, storage, func(s *state) *[]*storagev1.CSIStorageCapacity { return &s.CSIStorageCapacities }),
		list("VolumeAttachment", clusterWide, storage, func(s *state) *[]*storagev1.VolumeAttachment { return &s.VolumeAttachments }),
		list("ResourceClaim", namespaced, devices, func(s *state) *[]*resourcev1.ResourceClaim { return &s.ResourceClaims }),
		list("ResourceClaimTemplate", namespaced, devices, func(s *state) *[]*resourcev1.ResourceClaimTemplate { return &s.ResourceClaimTemplates }),
		list("ResourceSlice", clusterWide, devices, func(s *state) *[]*resourcev1.ResourceSlice { return &s.ResourceSlices }),
		list("DeviceClass", clusterWide, devices, func(s *state) *[]*resourcev1.DeviceClass { return &s.DeviceClasses }),
		list("VerticalPodAutoscaler", namespaced, []string{"autoscaling.k8s.io/v1", "autoscaling.k8s.io/v1beta2"}, func(s *state) *[]*vpav1.VerticalPodAutoscaler { return &s.VerticalPodAutoscalers }),
		autoscalers(hpa.NativeKind, "autoscaling/v2", "autoscaling/v2beta2", autoscalingBeta1, autoscalingV1),
		autoscalers(hpa.Kind, hpa.APIVersion),
		priorities(),
	}
}

type pointer[T any] interface {
	*T
	metav1.Object
}

// list describes a kind that has a list of the State to itself.
func list[T any, P pointer[T]](name string, namespaced bool, versions []string, field func(*state) *[]P) *Kind {
	return &Kind{
		Name: name, Namespaced: namespaced, Versions: versions,
		New: func() metav1.Object { return P(new(T)) },
		Of:  func(s *state) []metav1.Object { return widen(*field(s)) },
		Bind: func(objects []metav1.Object) func(*state) {
			typed := narrow[P](objects)
			return func(s *state) { *field(s) = typed }
		},
	}
}

// autoscalers describes one of the two kinds that share State.Autoscalers.
func autoscalers(name string, versions ...string) *Kind {
	return &Kind{
		Name: name, Namespaced: true, Versions: versions,
		New: func() metav1.Object { return &hpa.Autoscaler{} },
		Of: func(s *state) []metav1.Object {
			return widen(slices.DeleteFunc(slices.Clone(s.Autoscalers), func(a *hpa.Autoscaler) bool { return a.Kind != name }))
		},
		Bind: func(objects []metav1.Object) func(*state) {
			typed := narrow[*hpa.Autoscaler](objects)
			return func(s *state) { s.Autoscalers = mergeAutoscalers(s.Autoscalers, typed) }
		},
	}
}

func mergeAutoscalers(some, others []*hpa.Autoscaler) []*hpa.Autoscaler {
	switch {
	case len(some) == 0:
		return others
	case len(others) == 0:
		return some
	}
	all := slices.Concat(some, others)
	slices.SortFunc(all, func(a, b *hpa.Autoscaler) int { return cmp.Or(Compare(a, b), strings.Compare(a.Kind, b.Kind)) })
	return all
}

// priorities describes the one ConfigMap that matters. A State holds only its text.
func priorities() *Kind {
	return &Kind{
		Name: "ConfigMap", Namespaced: true, Versions: []string{"v1"},
		New: func() metav1.Object { return &corev1.ConfigMap{} },
		Of:  func(*state) []metav1.Object { return nil },
		Bind: func(objects []metav1.Object) func(*state) {
			return func(s *state) {
				for _, configMap := range narrow[*corev1.ConfigMap](objects) {
					if configMap.Name == PriorityConfigMap {
						s.ExpanderPriorities = configMap.Data[trim.PrioritiesKey]
					}
				}
			}
		},
	}
}

func widen[P metav1.Object](typed []P) []metav1.Object {
	objects := make([]metav1.Object, len(typed))
	for i, object := range typed {
		objects[i] = object
	}
	return objects
}

func narrow[P metav1.Object](objects []metav1.Object) []P {
	if len(objects) == 0 {
		return nil
	}
	typed := make([]P, len(objects))
	for i, object := range objects {
		typed[i] = object.(P)
	}
	return typed
}

// Compare orders objects as a State does: by namespace, then name.
func Compare(a, b metav1.Object) int {
	if order := strings.Compare(a.GetNamespace(), b.GetNamespace()); order != 0 {
		return order
	}
	return strings.Compare(a.GetName(), b.GetName())
}

// Describe names an object for a message: KIND NAMESPACE/NAME.
func (k *Kind) Describe(object metav1.Object) string {
	if k.Namespaced {
		return k.Name + " " + object.GetNamespace() + "/" + object.GetName()
	}
	return k.Name + " " + object.GetName()
}
