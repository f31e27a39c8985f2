// Package demand works out which pods need a node: those that are pending,
// those that controllers have yet to create, those that an autoscaler is about
// to ask for, and those about to be evicted or to grow. A pod that does not
// exist yet is built as the API server would admit it, and counted once.
package demand

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tandem/tandem/internal/plan"
)

// Pod is one pod that needs a node. It has no node name and a UID of its own.
// Pods of one workload share their specs' slices and maps, so nobody modifies them.
type Pod struct {
	*corev1.Pod
	Origin plan.Origin
	// Owner is the top controller as KIND/NAME, empty for a bare pod.
	Owner string
	// SizedBy names the VerticalPodAutoscaler that sets the pod's requests.
	SizedBy string
	// Replaces is the running pod that this one supersedes, for the origins
	// Evicted and Resized, or the terminating one that a Missing pod waits for.
	// It gives up its room.
	Replaces *corev1.Pod
}

// Claims do not exist yet, or lack a default that they are about to get. They
// take the place of any of the same name in the State.
type Claims struct {
	Volumes []*corev1.PersistentVolumeClaim
	Devices []*resourcev1.ResourceClaim
}

// Demand is everything that needs or holds room on a node.
type Demand struct {
	// Pods need a node. Those that exist come first, and forecast pods last.
	Pods []Pod
	// Pinned are pending DaemonSet pods, which no new node can help.
	Pinned []Pod
	Claims Claims
	// Tenants are bound or nominated to a node, unfinished and not expendable. A
	// nominated pod is a copy with its node name filled in.
	Tenants   []*corev1.Pod
	Workloads []plan.Workload
	Findings  []plan.Finding
}
