package plan

import "time"

// KindCapacityReport is the kind of a CapacityReport.
const KindCapacityReport Kind = "CapacityReport"

// CapacityReport is what the cluster needs at peak, and after a loss.
type CapacityReport struct {
	APIVersion string    `json:"apiVersion"`
	Kind       Kind      `json:"kind"`
	Time       time.Time `json:"time"`
	// Survive is the loss planned for: "node", "zone", "spot" or a number of nodes.
	Survive string `json:"survive"`
	// Load is how many times today's load the peak is. Without it, every autoscaler is at its maximum.
	Load float64 `json:"load,omitempty"`
	// WorstLoss describes the loss that strands the most pods, or else takes the most capacity.
	WorstLoss  string          `json:"worstLoss"`
	Workloads  []Workload      `json:"workloads"`
	NodeGroups []GroupCapacity `json:"nodeGroups"`
	// NodesInNoGroup counts today's nodes that no group has.
	NodesInNoGroup int `json:"nodesInNoGroup"`
	// Zones counts all nodes, those of no group too.
	Zones []ZoneCapacity `json:"zones"`
	// Nodes shows the fill at peak.
	Nodes    []Node        `json:"nodes"`
	Cost     CapacityCost  `json:"cost"`
	Unplaced []Unplaced    `json:"unplaced"`
	Findings []Finding     `json:"findings"`
	Skipped  []SkippedKind `json:"skipped"`
	// GroupedUnplaced holds the reasons of Unplaced under --grouped, the largest set of pods first.
	GroupedUnplaced []UnplacedSet `json:"groupedUnplaced,omitempty"`
}

// GroupCapacity is one group's share of a CapacityReport.
type GroupCapacity struct {
	Name           string `json:"name"`
	MaxSize        int    `json:"maxSize"`
	NodesNow       int    `json:"nodesNow"`
	NodesAtPeak    int    `json:"nodesAtPeak"`
	NodesToSurvive int    `json:"nodesToSurvive"`
	// HourlyCost is one node's.
	HourlyCost float64 `json:"hourlyCost"`
	// BindsFirst is the resource or attach limit that is fullest at peak.
	BindsFirst string             `json:"bindsFirst"`
	Resources  []ResourceCapacity `json:"resources"`
}

// ZoneCapacity is one zone's share of a CapacityReport.
type ZoneCapacity struct {
	// Name is empty for the nodes that name no zone.
	Name           string `json:"name"`
	NodesNow       int    `json:"nodesNow"`
	NodesAtPeak    int    `json:"nodesAtPeak"`
	NodesToSurvive int    `json:"nodesToSurvive"`
}

// ResourceCapacity accounts for one resource of a group at peak, in Fill's units.
type ResourceCapacity struct {
	Resource string `json:"resource"`
	// UsablePerNode is what a node has left after its DaemonSets.
	UsablePerNode int64 `json:"usablePerNode"`
	// Usable and Requested are totals over the nodes at peak.
	Usable    int64 `json:"usable"`
	Requested int64 `json:"requested"`
	// Stranded is free on nodes that have no room for any of the group's pods.
	Stranded int64 `json:"stranded"`
	// LargestPod is the room on the emptiest node: the largest pod that still fits.
	LargestPod int64 `json:"largestPod"`
}

// CapacityCost prices the three sizes of a CapacityReport.
type CapacityCost struct {
	NowHourly       float64 `json:"nowHourly"`
	AtPeakHourly    float64 `json:"atPeakHourly"`
	ToSurviveHourly float64 `json:"toSurviveHourly"`
	Priced          bool    `json:"priced"`
}

// Findings that only a CapacityReport has.
const (
	VolumeInLostZone FindingCode = "VolumeInLostZone"
	LoadUnknown      FindingCode = "LoadUnknown"
)
