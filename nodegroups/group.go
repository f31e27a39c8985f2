package nodegroups

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/tandem/tandem/cloudprovider"
)

// Group is a node group as the planner sees it.
type Group struct {
	ID      string
	MinSize int
	MaxSize int
	// TargetSize counts orders and removals that the provider does not show yet.
	TargetSize  int
	HourlyPrice *float64
	// BootTime runs from an order to a usable node: measured, else declared, else the default.
	BootTime time.Duration
	Options  cloudprovider.Options
	// Templates has one entry for each zone the group may launch in, and none if
	// nothing is known about its nodes.
	Templates []Template
	// Members are the registered nodes that are not still arriving, sorted by name.
	// Some may be unready or being deleted: see Assessment.StateOf.
	Members  []*corev1.Node
	Arriving []Arrival
	// Newcomers holds the awaited nodes that have registered since the last assessment,
	// each with the ID of its order, or "" if that has none.
	Newcomers map[string]string
	// Closed lists why the group cannot be grown now.
	Closed []Closure
	// Failures counts the launch failures still remembered. Growth prefers
	// groups with fewer, so that failing groups do not take turns for ever.
	Failures int
	// Backoff is nil unless a recent failure has closed the group.
	Backoff *Backoff
	Health  Health
	// Undeletable says why no node can be removed from the group now, if that is so.
	Undeletable string
	// Protected names the members that their owner shields from scale-in, sorted.
	Protected []string
	// LevelsZones is set if the cloud terminates machines to keep the zones level.
	LevelsZones bool
}

// Machine is everything that a node brings into a simulation.
type Machine struct {
	Node    *corev1.Node
	CSINode *storagev1.CSINode
	// Pods are the static and DaemonSet pods that do not exist yet.
	Pods           []*corev1.Pod
	ResourceSlices []*resourcev1.ResourceSlice
	ResourceClaims []*resourcev1.ResourceClaim
	// PersistentVolumes are the local disks that the node will publish.
	PersistentVolumes []*corev1.PersistentVolume
}

// Template is the corrected description of a group's next node in one zone.
type Template struct {
	Machine
	Zone string
	// Origins says where each value came from, keyed like cloudprovider.Template's.
	Origins map[string]string

	// perNodeLabels are the keys whose value is the node's name.
	perNodeLabels []string
	// unknownLimits are the drivers on the CSINode whose limit is absent or only assumed.
	unknownLimits []string
	// A node must have the awaited drivers and resources before it counts as started.
	awaitedDrivers   []string
	awaitedResources []corev1.ResourceName
	// prediction holds the labels, taints and amounts that a launched node is checked against.
	prediction *corev1.Node
}

// Arrival is a node on its way, as it will be once usable. If it has registered,
// Machine.Node has its real name and replaces the real object in a simulation.
type Arrival struct {
	Machine
	// Order is the ID given to OrderedAs. It is set only until the node registers.
	Order    string
	Stage    Stage
	Since    time.Time
	Deadline time.Time
	// WaitingFor names what the node still lacks.
	WaitingFor string
	// ZoneGuessed is set while the cloud has yet to choose among the group's zones.
	ZoneGuessed bool
}

// Stage is how far an Arrival has come.
type Stage string

// The stages of an Arrival.
const (
	StageOrdered  Stage = "Ordered"
	StageNotReady Stage = "NotReady"
	// StageStarting is ready, but without its GPUs, drivers or startup-taint removal.
	StageStarting Stage = "Starting"
)

// Closure is one reason that a group takes no orders.
type Closure struct {
	Cause   ClosureCause
	Message string
}

// ClosureCause is the kind of a Closure. It is the `check` in a plan's reasons.
type ClosureCause string

// The causes of a Closure.
const (
	ClosedBackoff    ClosureCause = "Backoff"
	ClosedUnhealthy  ClosureCause = "Unhealthy"
	ClosedUnreadable ClosureCause = "Unreadable"
	ClosedSuspended  ClosureCause = "Suspended"
	ClosedNoTemplate ClosureCause = "NoTemplate"
)
