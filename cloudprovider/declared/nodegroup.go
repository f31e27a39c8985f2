// Package declared holds the NodeGroup object, which describes a node group in
// a file. Dry runs plan with it, and the kwok provider makes nodes from it.
package declared

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
)

// The type of a NodeGroup object.
const (
	APIVersion = "tandem.autoscaling/v1alpha1"
	Kind       = "NodeGroup"
)

// NodeGroup declares a set of alike nodes. It has no namespace.
type NodeGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is what a group is.
type Spec struct {
	MinSize int `json:"minSize,omitempty"`
	MaxSize int `json:"maxSize"`
	// HourlyPrice is the price of one node. Without it, size stands in for cost.
	HourlyPrice *float64 `json:"hourlyPrice,omitempty"`
	// BootTime runs from an order to a usable node.
	BootTime *metav1.Duration `json:"bootTime,omitempty"`
	// NodeSelector picks the members among existing nodes. Without it there are none.
	NodeSelector *metav1.LabelSelector `json:"nodeSelector,omitempty"`
	// Template is optional if the group has members.
	Template *NodeTemplate `json:"template,omitempty"`
}

// NodeTemplate describes the group's next node.
type NodeTemplate struct {
	Labels       map[string]string   `json:"labels,omitempty"`
	Taints       []corev1.Taint      `json:"taints,omitempty"`
	Allocatable  corev1.ResourceList `json:"allocatable,omitempty"`
	AttachLimits csi.Limits          `json:"attachLimits,omitempty"`
}

// Status is where a group stands.
type Status struct {
	// TargetSize defaults to the number of members. Any excess is on its way.
	TargetSize *int `json:"targetSize,omitempty"`
}

// Selector returns the test for membership. It matches nothing if the group has
// no valid node selector.
func (g *NodeGroup) Selector() labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(g.Spec.NodeSelector)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// Selects reports whether the node is a member. To test many nodes, use Selector.
func (g *NodeGroup) Selects(node *corev1.Node) bool {
	return g.Selector().Matches(labels.Set(node.Labels))
}

// Options returns the settings that the group declares.
func (g *NodeGroup) Options() cloudprovider.Options {
	return cloudprovider.Options{BootTime: g.Spec.BootTime}
}
