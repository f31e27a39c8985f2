package csi

import (
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NodeDriver is a driver's registration on a node, apart from the node's identity.
type NodeDriver struct {
	Name string `json:"name"`
	// Limit is nil if the driver reports none.
	Limit        *int32   `json:"limit,omitempty"`
	TopologyKeys []string `json:"topologyKeys,omitempty"`
}

// DriversOf lists the drivers registered in a CSINode, which may be nil.
func DriversOf(node *storagev1.CSINode) []NodeDriver {
	if node == nil {
		return nil
	}
	drivers := make([]NodeDriver, len(node.Spec.Drivers))
	for i, d := range node.Spec.Drivers {
		drivers[i] = NodeDriver{Name: d.Name, TopologyKeys: d.TopologyKeys}
		if d.Allocatable != nil {
			drivers[i].Limit = d.Allocatable.Count
		}
	}
	return drivers
}

// NewNode returns the CSINode that a node would have once these drivers had
// registered. Without one, the scheduler takes a node's attach slots as unlimited.
func NewNode(name string, drivers []NodeDriver) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID("csinode-" + name)}}
	node.Spec.Drivers = make([]storagev1.CSINodeDriver, len(drivers))
	for i, d := range drivers {
		node.Spec.Drivers[i] = storagev1.CSINodeDriver{Name: d.Name, NodeID: name, TopologyKeys: d.TopologyKeys}
		if d.Limit != nil {
			node.Spec.Drivers[i].Allocatable = &storagev1.VolumeNodeResources{Count: d.Limit}
		}
	}
	return node
}

// Merge adds the expected drivers that have yet to register. Where both give a
// limit the lower holds, since a young node's falls as network interfaces attach.
func Merge(registered, expected []NodeDriver) []NodeDriver {
	merged := slices.Clone(registered)
	for _, want := range expected {
		i := slices.IndexFunc(merged, func(d NodeDriver) bool { return d.Name == want.Name })
		switch {
		case i < 0:
			merged = append(merged, want)
		case want.Limit != nil && merged[i].Limit != nil && *want.Limit < *merged[i].Limit:
			merged[i].Limit = want.Limit
		}
	}
	return merged
}
