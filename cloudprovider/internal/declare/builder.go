// Package declare holds what providers share when they turn tags or annotations
// into a template and options: strict parsers, and a builder that notes origins.
package declare

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
)

// Builder assembles a template. A later value replaces an earlier one.
type Builder struct {
	Template *cloudprovider.Template
}

// NewBuilder starts an empty template.
func NewBuilder() Builder {
	return Builder{&cloudprovider.Template{
		Node: &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}},
			Status:     corev1.NodeStatus{Capacity: corev1.ResourceList{}, Allocatable: corev1.ResourceList{}},
		},
		AttachLimits: csi.Limits{},
		Origins:      map[string]string{},
	}}
}

// Label sets a label.
func (b Builder) Label(key, value, origin string) {
	b.Template.Node.Labels[key] = value
	b.Template.Origins["labels/"+key] = origin
	b.Template.GuessedLabels = slices.DeleteFunc(b.Template.GuessedLabels, func(guessed string) bool { return guessed == key })
}

// Guess sets a label that real nodes may overrule.
func (b Builder) Guess(key, value, origin string) {
	b.Label(key, value, origin)
	b.Template.GuessedLabels = append(b.Template.GuessedLabels, key)
}

// Taint sets the taint of that key and effect.
func (b Builder) Taint(taint corev1.Taint, origin string) {
	spec := &b.Template.Node.Spec
	spec.Taints = append(slices.DeleteFunc(spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
	b.Template.Origins["taints/"+taint.Key] = origin
}

// Resource sets a resource's capacity and allocatable amount.
func (b Builder) Resource(name corev1.ResourceName, capacity, allocatable resource.Quantity, origin string) {
	b.Template.Node.Status.Capacity[name] = capacity
	b.Template.Node.Status.Allocatable[name] = allocatable
	b.Template.Origins["allocatable/"+string(name)] = origin
}

// AttachLimit sets how many volumes of a CSI driver a node takes.
func (b Builder) AttachLimit(driver string, limit int32, origin string) {
	b.Template.AttachLimits[driver] = limit
	b.Template.Origins["attachLimits/"+driver] = origin
}

// Revision is a short digest of the things that define a group's nodes.
func Revision(parts ...string) string {
	digest := sha256.New()
	for _, part := range parts {
		digest.Write(append([]byte(part), 0))
	}
	return hex.EncodeToString(digest.Sum(nil)[:8])
}
