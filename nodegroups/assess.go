package nodegroups

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Input is what Assess reads. It modifies none of it.
type Input struct {
	Now          time.Time
	Observations []Observation
	// GPULabel is the provider's label for a node's GPU type, if it has one.
	GPULabel string

	Nodes []*corev1.Node
	// Pods are all the cluster's pods.
	Pods []*corev1.Pod
	// DaemonPods holds one pod for each DaemonSet, at its admitted size, with its
	// owner reference and no node.
	DaemonPods []*corev1.Pod

	CSINodes          []*storagev1.CSINode
	CSIDrivers        []*storagev1.CSIDriver
	StorageClasses    []*storagev1.StorageClass
	PersistentVolumes []*corev1.PersistentVolume

	ResourceSlices         []*resourcev1.ResourceSlice
	ResourceClaimTemplates []*resourcev1.ResourceClaimTemplate
}

// Assess works out each group's templates, members, arriving nodes and health.
func Assess(in Input, memory Memory, config Config) (Assessment, Memory) {
	return Assessment{}, memory
}

// Memory is what is kept about the groups between loops. Its zero value is valid.
type Memory struct{}

// Ordered records that a group's target was raised by add, from from.
func (m Memory) Ordered(group string, from, add int, at time.Time) Memory { return m }

// OrderFailed records that the cloud refused an order, and backs the group off.
func (m Memory) OrderFailed(group string, err error, at time.Time, config Config) Memory { return m }

// Withdrawn records a Repair that was carried out, given its Count and Instances.
func (m Memory) Withdrawn(group string, count int, instances []string, at time.Time) Memory { return m }

// Removed records that the cloud agreed to delete a node.
func (m Memory) Removed(group, node string, at time.Time) Memory { return m }

// Stamp returns the machine that the template describes, under a node name.
func (t Template) Stamp(name string) Machine { return t.Machine }

// Knows reports whether the template's amount of a resource is known, if only to be zero.
func (t Template) Knows(resource corev1.ResourceName) bool { return true }

// AttachLimit returns a CSI driver's limit on the template, and whether anything
// is known of it. A driver known to have no limit gives math.MaxInt32.
func (t Template) AttachLimit(driver string) (limit int32, known bool) { return 0, false }

// Value is one value of a Template, and where it came from.
type Value struct {
	// Field is a key of Origins.
	Field  string
	Value  string
	Origin string
}

// Values lists the template's labels, taints, resources, limits and pods, sorted by field.
func (t Template) Values() []Value { return nil }
