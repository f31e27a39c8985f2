package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/simulator"
)

// Cluster is a state as the simulator takes it, with these pods charged to their nodes.
func Cluster(s *cluster.State, bound []*corev1.Pod) simulator.Cluster {
	return simulator.Cluster{
		Nodes: s.Nodes, Pods: bound, Namespaces: s.Namespaces,

		PersistentVolumeClaims: s.PersistentVolumeClaims, PersistentVolumes: s.PersistentVolumes, StorageClasses: s.StorageClasses,
		CSINodes: s.CSINodes, CSIDrivers: s.CSIDrivers, CSIStorageCapacities: s.CSIStorageCapacities, VolumeAttachments: s.VolumeAttachments,

		ResourceClaims: s.ResourceClaims, ResourceSlices: s.ResourceSlices, DeviceClasses: s.DeviceClasses, DeviceTaintRules: s.DeviceTaintRules,

		Services: s.Services, ReplicaSets: s.ReplicaSets, StatefulSets: s.StatefulSets, ReplicationControllers: s.ReplicationControllers,
	}
}

// cluster adds the claims that the demand will bring, and the drivers that nodes are about to have.
func (d *decision) cluster() simulator.Cluster {
	c := Cluster(d.state, d.demand.Bound)
	c.CSINodes = d.assessment.CSINodes
	c.PersistentVolumeClaims = overlay(c.PersistentVolumeClaims, d.demand.Claims.Volumes)
	c.ResourceClaims = overlay(c.ResourceClaims, d.demand.Claims.Devices)
	expectImmediateBinding(&c)
	return c
}

// overlay returns the objects of both lists, taking the newer where names clash.
func overlay[T metav1.Object](older, newer []T) []T {
	if len(newer) == 0 {
		return older
	}
	key := func(object T) types.NamespacedName {
		return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
	}
	replaced := make(map[types.NamespacedName]bool, len(newer))
	for _, object := range newer {
		replaced[key(object)] = true
	}
	return append(slices.DeleteFunc(slices.Clone(older), func(object T) bool { return replaced[key(object)] }), newer...)
}
