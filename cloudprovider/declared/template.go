package declared

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
)

const (
	fromTemplate = "the NodeGroup's template"
	fromSelector = "the NodeGroup's nodeSelector"
)

// Template returns a fresh description of the group's next node, or nil if the
// group declares none. The node also gets the labels that the node selector
// asks for, since it will be a member.
func (g *NodeGroup) Template() *cloudprovider.Template {
	declared := g.Spec.Template
	if declared == nil {
		return nil
	}
	nodeLabels, origins := map[string]string{}, map[string]string{}
	if g.Spec.NodeSelector != nil {
		for key, value := range g.Spec.NodeSelector.MatchLabels {
			nodeLabels[key], origins["labels/"+key] = value, fromSelector
		}
	}
	for key, value := range declared.Labels {
		nodeLabels[key], origins["labels/"+key] = value, fromTemplate
	}
	for _, taint := range declared.Taints {
		origins["taints/"+taint.Key] = fromTemplate
	}
	for name := range declared.Allocatable {
		origins["allocatable/"+string(name)] = fromTemplate
	}
	for driver := range declared.AttachLimits {
		origins["attachLimits/"+driver] = fromTemplate
	}
	return &cloudprovider.Template{
		Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: g.Name, Labels: nodeLabels},
			Spec:       corev1.NodeSpec{Taints: slices.Clone(declared.Taints)},
			Status: corev1.NodeStatus{
				Capacity:    declared.Allocatable.DeepCopy(),
				Allocatable: declared.Allocatable.DeepCopy(),
			},
		},
		AttachLimits: maps.Clone(declared.AttachLimits),
		Origins:      origins,
	}
}
