package plan

// Node shows how full a node is once the plan's pods are placed.
type Node struct {
	Name         string    `json:"name"`
	NodeGroup    string    `json:"nodeGroup"`
	Zone         string    `json:"zone,omitempty"`
	InstanceType string    `json:"instanceType,omitempty"`
	Spot         bool      `json:"spot,omitempty"`
	State        NodeState `json:"state"`
	Fill         []Fill    `json:"fill"`
}

// NodeState says whether a node exists yet.
type NodeState string

// The states of a Node.
const (
	NodePresent  NodeState = "Present"
	NodeArriving NodeState = "Arriving"
	NodeNew      NodeState = "New"
)

// Fill divides one resource of a node among its pods. CPU is in millicores,
// memory and storage in bytes, and the rest are counts.
type Fill struct {
	// Resource is a resource name, or AttachPrefix and a CSI driver's name.
	Resource    string `json:"resource"`
	Allocatable int64  `json:"allocatable"`
	// Running includes DaemonSet pods; Pending is all demand but the forecast.
	Running  int64 `json:"running"`
	Pending  int64 `json:"pending"`
	Forecast int64 `json:"forecast"`
	// Accelerator is set if the node has this resource, and it counts GPUs or their like.
	Accelerator bool `json:"accelerator,omitempty"`
}

// AttachPrefix starts the name of a resource that counts a CSI driver's attach slots.
const AttachPrefix = "attach/"
