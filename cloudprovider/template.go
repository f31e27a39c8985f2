package cloudprovider

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tandem/tandem/csi"
)

// Template is a provider's declaration of a group's next node. Tandem corrects
// it with what the group's real nodes show. Callers do not modify it.
type Template struct {
	// Node carries the labels, taints, capacity and allocatable resources. A
	// resource that the provider does not know is left out, not set to zero.
	Node *corev1.Node `json:"node"`
	// GuessedLabels are the keys of Node's labels that the provider cannot promise.
	// Real nodes overrule them, and a node that differs in one is no fault. If the
	// zone is among them, the group also launches wherever its real nodes are.
	GuessedLabels []string `json:"guessedLabels,omitempty"`
	// StartupTaints are the keys of Node's taints that are set once, for an agent to
	// remove. They are awaited and not planned with, unless real nodes keep them.
	StartupTaints []string `json:"startupTaints,omitempty"`
	// ResourceSlices are the node's DRA devices, until real nodes show theirs.
	ResourceSlices []*resourcev1.ResourceSlice `json:"resourceSlices,omitempty"`
	// StaticPods run on every node without a DaemonSet.
	StaticPods   []*corev1.Pod `json:"staticPods,omitempty"`
	AttachLimits csi.Limits    `json:"attachLimits,omitempty"`
	// Zones lists where a machine may land when the cloud chooses among several.
	// A group in one zone puts that zone's labels on Node instead.
	Zones []Zone `json:"zones,omitempty"`
	// Mixed is set when the cloud chooses among machine types and Node has the
	// least of each resource. Real nodes then lower its amounts, but raise only those
	// that the type does not fix: pods, ephemeral storage and attach limits.
	Mixed bool `json:"mixed,omitempty"`
	// Approximate is set if some of a Mixed group's types may never launch. Real
	// nodes then decide every amount.
	Approximate bool `json:"approximate,omitempty"`
	// Revision changes when the group's definition does, which discards what was
	// learned from older nodes. If empty, the declaration's own content serves.
	Revision string `json:"revision,omitempty"`
	// Origins says where values came from, in words for a report. Keys are
	// "labels/KEY", "taints/KEY", "allocatable/RESOURCE" and "attachLimits/DRIVER".
	Origins map[string]string `json:"origins,omitempty"`
}

// Zone is one of the places where a group launches machines.
type Zone struct {
	Name string `json:"name"`
	// Labels are added to the template's for a node in this zone.
	Labels map[string]string `json:"labels"`
}
