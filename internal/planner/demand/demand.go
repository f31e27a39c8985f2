// Package demand works out which pods need a node: those that are pending,
// those that controllers have yet to create, those that an autoscaler is about
// to ask for, and those about to be evicted or to grow. A pod that does not
// exist yet is built as the API server would admit it, and counted once.
package demand

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
)

// Pod is one pod that needs a node. It has no node name and a UID of its own.
// Pods of one workload share their specs' slices and maps, so nobody modifies them.
type Pod struct {
	*corev1.Pod
	// Origin is for reports. Planning goes by the fields that follow.
	Origin plan.Origin
	// MayOrder says whether a node may be ordered for the pod. Without it, the
	// pod only takes room that exists or is on its way.
	MayOrder bool
	// HoldsNode says whether the node that the pod is placed on must stay for it.
	HoldsNode bool
	Urgency   Urgency
	// Gang is the pod's PodGroup as NAMESPACE/NAME, and empty if it has none. Package gang puts its own ID here.
	Gang string
	// BookedUntil is how long the node that it is placed on is kept for its gang, if it is.
	BookedUntil time.Time
	// Exists says whether the scheduler can see the pod, and so may bind it at any moment.
	Exists bool
	// MayPreempt says whether a scheduler like the default one will evict pods of a lower priority for it, sooner than wait for a node.
	MayPreempt bool

	// Owner is the top controller as KIND/NAME, empty for a bare pod.
	Owner string
	// SizedBy names the VerticalPodAutoscaler that sets the pod's requests.
	SizedBy string
	// Replaces is the running pod that this one supersedes, for the origins
	// Evicted, Preempted and Resized, or the terminating one that a Missing pod waits for.
	// It gives up its room.
	Replaces *corev1.Pod
	// AsItIs is a pending pod itself, when this one has the size that the VPA's updater is about to give it.
	AsItIs *corev1.Pod
	// Where pods preempt, Nominated is the node that the scheduler finds for this one in its Turn, after evicting its Victims.
	Nominated string
	Turn      int
	Victims   []*corev1.Pod
}

// Urgency is how certain it is that a pod will need room. The lowest is served first.
type Urgency int

const (
	// Needed pods exist, or are about to be created.
	Needed Urgency = iota
	// Resizing pods supersede one that keeps running, and keeps its room, until they have a place.
	Resizing
	// Spare pods stand for the room of a CapacityBuffer. They never come, and scale-down may move them.
	Spare
	// Expected pods come only if a forecast holds.
	Expected
)

// NewPod is the one place that says what each origin means for planning.
func NewPod(pod *corev1.Pod, origin plan.Origin, owner string) Pod {
	p := Pod{Pod: pod, Origin: origin, Owner: owner, MayOrder: true, HoldsNode: true, Urgency: urgencyOf(origin), Exists: origin == plan.OriginPending}
	p.MayPreempt = mayPreempt(pod, origin)
	if group := cluster.PodGroupOf(pod); group != "" {
		p.Gang = pod.Namespace + "/" + group
	}
	return p
}

func urgencyOf(origin plan.Origin) Urgency {
	switch origin {
	case plan.OriginResized:
		return Resizing
	case plan.OriginBuffer:
		return Spare
	case plan.OriginForecast, plan.OriginPredicted, plan.OriginScheduled:
		return Expected
	}
	return Needed
}

// as gives the same pod another origin.
func (p Pod) as(origin plan.Origin) Pod {
	changed := NewPod(p.Pod, origin, p.Owner)
	changed.SizedBy, changed.Replaces = p.SizedBy, p.Replaces
	return changed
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
	// Expendable pods are bound, but hold no room against a pod that may preempt them.
	Expendable []*corev1.Pod
	// Prospects need no node yet. They are next pods whose size is to be checked.
	Prospects []Pod
	Claims    Claims
	// Bound pods are bound or nominated to a node, unfinished and not expendable. A
	// nominated pod is a copy with its node name filled in.
	Bound []*corev1.Pod
	// Terminating are those of Bound that have been deleted.
	Terminating []*corev1.Pod
	Workloads   []plan.Workload
	Predictions []plan.Prediction
	// Expectations are for the next plan.
	Expectations
	Buffers  []plan.Buffer
	Findings []plan.Finding
}
