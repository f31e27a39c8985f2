package plan

import "time"

// Health is the state of Cluster Autoscaler's gate: while too many nodes are
// unready, nothing is scaled.
type Health struct {
	Healthy bool       `json:"healthy"`
	Message string     `json:"message,omitempty"`
	Nodes   NodeCounts `json:"nodes"`
	// ScaleDownCooldown is set while a recent action holds removals back.
	ScaleDownCooldown bool `json:"scaleDownCooldown"`
}

// NodeCounts counts nodes by state, as Cluster Autoscaler's status does.
type NodeCounts struct {
	Ready            int `json:"ready"`
	NotStarted       int `json:"notStarted"`
	Unready          int `json:"unready"`
	BeingDeleted     int `json:"beingDeleted"`
	Unregistered     int `json:"unregistered"`
	LongUnregistered int `json:"longUnregistered"`
	Suspended        int `json:"suspended,omitempty"`
}

// NodeGroup is a group's state before the plan.
type NodeGroup struct {
	Name       string `json:"name"`
	MinSize    int    `json:"minSize"`
	MaxSize    int    `json:"maxSize"`
	TargetSize int    `json:"targetSize"`
	// HourlyCost is one node's.
	HourlyCost float64    `json:"hourlyCost"`
	BootTime   Duration   `json:"bootTime"`
	Healthy    bool       `json:"healthy"`
	Nodes      NodeCounts `json:"nodes"`
	Arriving   []Arrival  `json:"arriving"`
	Backoff    *Backoff   `json:"backoff,omitempty"`
}

// Arrival is a node on its way.
type Arrival struct {
	Node       string    `json:"node"`
	WaitingFor string    `json:"waitingFor"`
	Since      time.Time `json:"since"`
	Deadline   time.Time `json:"deadline"`
}

// Backoff says why and until when a group takes no orders.
type Backoff struct {
	Until          time.Time `json:"until"`
	Code           string    `json:"code"`
	Message        string    `json:"message"`
	OutOfResources bool      `json:"outOfResources"`
}

// Repair puts a group's target back in step with reality.
type Repair struct {
	NodeGroup string       `json:"nodeGroup"`
	Action    RepairAction `json:"action"`
	// Instances are the provider IDs to delete; Count is how many requests to cancel.
	Instances []string `json:"instances,omitempty"`
	Count     int      `json:"count"`
	// Force permits going below the group's minimum size.
	Force   bool   `json:"force,omitempty"`
	Message string `json:"message"`
}

// RepairAction is the kind of a Repair.
type RepairAction string

// The kinds of Repair.
const (
	RepairDeleteFailed       RepairAction = "DeleteFailed"
	RepairDeleteUnregistered RepairAction = "DeleteUnregistered"
	RepairDecreaseTarget     RepairAction = "DecreaseTarget"
)
