// Package learn works out what a group's real nodes agree on, so that no single
// odd node defines the group.
package learn

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// sampleSize bounds how many nodes vote on labels, resources and pods. The newest
// do, as they are most like the next.
const sampleSize = 32

// Sample is one registered node.
type Sample struct {
	Node *corev1.Node
	// Taints are the node's lasting ones.
	Taints  []corev1.Taint
	CSINode *storagev1.CSINode
	Slices  []*resourcev1.ResourceSlice
	// Volumes are the node's static local ones, free or not.
	Volumes []*corev1.PersistentVolume
	// LocalPods are the node's own pods that no known DaemonSet accounts for.
	LocalPods []*corev1.Pod
	// Ready nodes vote on everything; others only on the size of the machine.
	Ready bool
	// Young nodes may still be gaining devices and drivers, so that lacking one is no vote against it.
	Young bool
}

// Prior is what is believed before the nodes are asked.
type Prior struct {
	// Declared is the provider's node, or nil.
	Declared *corev1.Node
	// Mixed groups launch several machine types.
	Mixed bool
	// Previous is the last observed template, or nil.
	Previous *Observed
	// LimitFalls reports whether a CSI driver lowers its limit as a node fills.
	LimitFalls func(driver string) bool
}

// Observed is the template that a group's nodes agree on. It is never modified once made.
type Observed struct {
	// Nodes is how many voted, and ReadyNodes how many of those were ready.
	Nodes      int `json:"nodes"`
	ReadyNodes int `json:"readyNodes,omitempty"`
	// Newest is when the youngest ready node was created.
	Newest time.Time `json:"newest,omitzero"`

	Labels      Labels              `json:"labels,omitzero"`
	Taints      []corev1.Taint      `json:"taints,omitempty"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	Capacity    corev1.ResourceList `json:"capacity,omitempty"`
	Features    []string            `json:"features,omitempty"`
	LocalPods   []*corev1.Pod       `json:"residents,omitempty"`
	Drivers     []Driver            `json:"drivers,omitempty"`
	// DriversComplete is set if settled nodes show that there are no other drivers.
	DriversComplete bool `json:"driversComplete,omitempty"`
	// KeptTaints says of each declared taint, by key, whether any settled node has it.
	KeptTaints map[string]bool `json:"keptTaints,omitempty"`
	// Pools are a node's dynamic resource devices.
	Pools []Pool  `json:"pools,omitempty"`
	Disks []Disks `json:"disks,omitempty"`
}

// From makes an observed template from the samples, in whatever order they come. It returns
// the previous one if they are too few to improve on it.
func From(samples []Sample, prior Prior) *Observed {
	all := slices.Clone(samples)
	slices.SortFunc(all, func(a, b Sample) int {
		return cmp.Or(b.Node.CreationTimestamp.Compare(a.Node.CreationTimestamp.Time), strings.Compare(a.Node.Name, b.Node.Name))
	})
	ready := filter(all, func(s Sample) bool { return s.Ready })
	if len(all) == 0 || prior.outweighs(ready) {
		return prior.Previous
	}
	previous := cmp.Or(prior.Previous, &Observed{})
	sized, voters := newest(all), newest(ready)
	p := &Observed{
		Nodes:       len(sized),
		ReadyNodes:  len(voters),
		Labels:      agreeOnLabels(voters, ready, prior.Mixed, previous.Labels),
		Taints:      agreeOnTaints(voters, prior),
		KeptTaints:  keptTaints(ready, prior.Declared, previous.KeptTaints),
		Allocatable: agreeOnResources(sized, allocatable, prior, previous.Allocatable),
		Capacity:    agreeOnResources(sized, capacity, prior, previous.Capacity),
		Features:    agreeOnFeatures(voters),
		LocalPods:   agreeOnLocalPods(voters, previous.LocalPods),
		Pools:       agreeOnPools(voters, previous.Pools),
		Disks:       agreeOnDisks(voters, previous.Disks),
	}
	p.Drivers, p.DriversComplete = agreeOnDrivers(ready, prior, previous.Drivers)
	if len(ready) > 0 {
		p.Newest = ready[0].Node.CreationTimestamp.UTC()
	}
	return p
}

// outweighs reports whether the nodes are only the remnant of those that made the
// previous observed template. The last node of a shrinking group is often its odd one.
func (p Prior) outweighs(ready []Sample) bool {
	return p.Previous != nil && len(ready) < min(p.Previous.ReadyNodes, 3) && !p.hasNewcomer(ready)
}

func (p Prior) hasNewcomer(ready []Sample) bool {
	return len(ready) > 0 && (p.Previous.ReadyNodes == 0 || ready[0].Node.CreationTimestamp.After(p.Previous.Newest))
}

func newest(samples []Sample) []Sample { return samples[:min(len(samples), sampleSize)] }

func filter(samples []Sample, keep func(Sample) bool) []Sample {
	kept := make([]Sample, 0, len(samples))
	for _, s := range samples {
		if keep(s) {
			kept = append(kept, s)
		}
	}
	return kept
}

func agreeOnFeatures(voters []Sample) []string {
	votes := map[string]int{}
	for _, s := range voters {
		for _, feature := range s.Node.Status.DeclaredFeatures {
			votes[feature]++
		}
	}
	var features []string
	for feature, n := range votes {
		if agreed(n, len(voters)) {
			features = append(features, feature)
		}
	}
	slices.Sort(features)
	return features
}
