package planner

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/simulator"
)

// cluster is the state as the simulator takes it, with the claims that the demand will bring.
func (d *decision) cluster() simulator.Cluster {
	s := d.state
	c := simulator.Cluster{
		Nodes: s.Nodes, Pods: d.demand.Bound, Namespaces: s.Namespaces,

		PersistentVolumeClaims: overlay(s.PersistentVolumeClaims, d.demand.Claims.Volumes),
		PersistentVolumes:      s.PersistentVolumes,
		StorageClasses:         s.StorageClasses,
		CSINodes:               d.assessment.CSINodes,
		CSIDrivers:             s.CSIDrivers,
		CSIStorageCapacities:   s.CSIStorageCapacities,
		VolumeAttachments:      s.VolumeAttachments,

		ResourceClaims: overlay(s.ResourceClaims, d.demand.Claims.Devices),
		ResourceSlices: s.ResourceSlices,
		DeviceClasses:  s.DeviceClasses,

		Services: s.Services, ReplicaSets: s.ReplicaSets, StatefulSets: s.StatefulSets, ReplicationControllers: s.ReplicationControllers,
	}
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
