package telemetry

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
)

// Hardware is the accelerators of a node, as label values. The zero value is a node with none.
type Hardware struct{ gpuResource, gpuName, draDrivers string }

func (h Hardware) labels(first ...string) []string {
	return slices.Concat(first, []string{h.gpuResource, h.gpuName, h.draDrivers})
}

// NodeHardware describes a node.
func NodeHardware(state *cluster.State, node *corev1.Node) Hardware {
	var h Hardware
	if name := cluster.AcceleratorOf(node); name != "" {
		h.gpuResource, h.gpuName = string(name), strings.ToValidUTF8(node.Labels[state.GPULabel], "")
	}
	drivers := sets.New[string]()
	for _, slice := range state.ResourceSlices {
		if slice.Spec.NodeName != nil && *slice.Spec.NodeName == node.Name {
			drivers.Insert(slice.Spec.Driver)
		}
	}
	h.draDrivers = strings.Join(sets.List(drivers), ",")
	return h
}

// GroupHardware describes a group by its first member, or else by its declaration.
func GroupHardware(state *cluster.State, id string) Hardware {
	for _, group := range state.NodeGroups {
		if group.ID != id {
			continue
		}
		for _, node := range state.Nodes {
			if len(group.Members) > 0 && node.Name == group.Members[0] {
				return NodeHardware(state, node)
			}
		}
		if group.Template != nil && group.Template.Node != nil {
			return NodeHardware(state, group.Template.Node)
		}
	}
	return Hardware{}
}
