package learn

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Mismatch is how the nodes of the latest order fell short of their template. It
// overrules both the declaration and the older nodes, which predicted wrongly.
type Mismatch struct {
	// Node is one of the nodes, and At is when the mismatch was seen.
	Node string    `json:"node"`
	At   time.Time `json:"at"`
	// Allocatable holds the real amounts that were lower.
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	// Labels holds the real values that differed, and "" for a missing label.
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are those that the template lacked.
	Taints []corev1.Taint `json:"taints,omitempty"`
}

// Empty reports whether the nodes were as predicted.
func (m Mismatch) Empty() bool { return len(m.Allocatable)+len(m.Labels)+len(m.Taints) == 0 }

// Compare finds where a node falls short of a prediction. Labels and taints are
// compared only on a ready node, and a device that has yet to appear is no mismatch.
func Compare(predicted *corev1.Node, s Sample) Mismatch {
	m := Mismatch{Node: s.Node.Name, Allocatable: corev1.ResourceList{}, Labels: map[string]string{}}
	for name, expected := range predicted.Status.Allocatable {
		if actual := s.Node.Status.Allocatable[name]; actual.Sign() > 0 && actual.Cmp(expected) < 0 {
			m.Allocatable[name] = actual
		}
	}
	if !s.Ready {
		return m
	}
	for key, expected := range predicted.Labels {
		if actual := s.Node.Labels[key]; actual != expected {
			m.Labels[key] = actual
		}
	}
	for _, taint := range s.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.Contains(predicted.Spec.Taints, taint) {
			m.Taints = append(m.Taints, taint)
		}
	}
	return m
}

// Shared keeps what another node's mismatch has in common with this one.
func (m Mismatch) Shared(other Mismatch) Mismatch {
	m.Allocatable = maps.Clone(m.Allocatable)
	for name, amount := range m.Allocatable {
		if theirs, short := other.Allocatable[name]; !short {
			delete(m.Allocatable, name)
		} else if theirs.Cmp(amount) < 0 {
			m.Allocatable[name] = theirs
		}
	}
	m.Labels = maps.Clone(m.Labels)
	maps.DeleteFunc(m.Labels, func(key, value string) bool {
		theirs, differs := other.Labels[key]
		return !differs || theirs != value
	})
	m.Taints = slices.DeleteFunc(slices.Clone(m.Taints), func(t corev1.Taint) bool { return !slices.Contains(other.Taints, t) })
	return m
}

// StillShownBy drops the labels and taints that have been put right on the node since.
func (m Mismatch) StillShownBy(s Sample) Mismatch {
	m.Labels = maps.Clone(m.Labels)
	maps.DeleteFunc(m.Labels, func(key, value string) bool { return s.Node.Labels[key] != value })
	m.Taints = slices.DeleteFunc(slices.Clone(m.Taints), func(t corev1.Taint) bool { return !slices.Contains(s.Taints, t) })
	return m
}

// WithoutCordon keeps all of the mismatch but that its nodes were cordoned.
func (m Mismatch) WithoutCordon() Mismatch {
	m.Taints = slices.DeleteFunc(slices.Clone(m.Taints), func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
	return m
}
