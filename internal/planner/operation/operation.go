// Package operation holds the records of work that lasts across loops. An
// operation is saved before it acts, and a new leader goes on with it.
package operation

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/cloudprovider"
)

// ID names an operation, as in "order-17".
type ID string

// Kind is what an operation does.
type Kind string

// The kinds of operation.
const (
	// Order raises a group's target, and lasts until the scheduler has filled its nodes.
	Order Kind = "Order"
	// Drain empties nodes and has their machines deleted.
	Drain Kind = "Drain"
)

// Purpose is why an operation was begun. A drain's is its plan.ScaleDownCause.
type Purpose string

// The purposes of an order.
const (
	ForPods     Purpose = "pods"
	ForForecast Purpose = "forecast"
	ForMinSize  Purpose = "minSize"
	// Adopted holds a group's arriving nodes that no remembered order asked for.
	Adopted Purpose = "adopted"
)

// Phase is how far an operation has come. Each kind has its own.
type Phase string

// The phases of an order.
const (
	// Planned has not been acted on. The next plan drops it.
	Planned Phase = "Planned"
	// Sent has gone to the cloud, or is about to.
	Sent Phase = "Sent"
	// Unknown had a call that failed, but that the cloud may carry out all the same.
	Unknown Phase = "Unknown"
	// Launching has been accepted by the cloud.
	Launching Phase = "Launching"
	// Joining has brought its first usable node.
	Joining Phase = "Joining"
)

// Operation is one piece of work.
type Operation struct {
	ID      ID      `json:"id"`
	Kind    Kind    `json:"kind"`
	Purpose Purpose `json:"purpose,omitempty"`
	// Parent is the operation that this one is a step of. An order keeps its nodes while its parent lasts.
	Parent ID        `json:"parent,omitempty"`
	Phase  Phase     `json:"phase"`
	Began  time.Time `json:"began,omitzero"`
	// Deadline is when the phase is given up.
	Deadline time.Time `json:"deadline,omitzero"`

	// Subject is set for a gang.
	Subject Subject `json:"subject,omitzero"`

	Group string `json:"group,omitempty"`
	// Nodes belong to the operation: no other may remove them.
	Nodes []Node `json:"nodes,omitempty"`
	// Pods are the pods that the operation acts on. An order's are those that
	// need a zone which the cloud does not guarantee.
	Pods []Pod `json:"pods,omitempty"`
	// Classes counts the pods that an order is for. They go by class, since many do not exist yet.
	Classes map[string]int `json:"classes,omitempty"`

	// Hosts are the present nodes that a replacement's pods go to, and its old nodes, which are to take none.
	Hosts []Node `json:"hosts,omitempty"`
	// Moved has the workloads whose pods a replacement evicts, as NAMESPACE/KIND/NAME.
	Moved []string `json:"moved,omitempty"`
	// Unsteered is set for a replacement that reserves no node.
	Unsteered bool `json:"unsteered,omitempty"`

	// LandedAt is when a node of an order last became usable, or when a replacement last began a drain.
	LandedAt time.Time `json:"landedAt,omitzero"`
	// Resize is set for an order that Tandem placed.
	Resize Resize `json:"resize,omitzero"`
	// Saving is what a replacement saves by the hour, and Message why it is made.
	Saving  float64 `json:"saving,omitempty"`
	Message string  `json:"message,omitempty"`
}

// Adopt returns the order that holds a group's arriving nodes which no other asked for.
func Adopt(group string, at time.Time) Operation {
	return Operation{ID: ID("adopted-" + group), Kind: Order, Purpose: Adopted, Phase: Launching, Began: at, Group: group}
}

// Node is a node that an operation brings or takes away.
type Node struct {
	// Name is empty until an ordered node registers.
	Name string    `json:"name,omitempty"`
	UID  types.UID `json:"uid,omitempty"`
	// Zone is where an ordered node is expected.
	Zone string `json:"zone,omitempty"`
	// PlannedAs is what the pods of its order's parent call an ordered node.
	PlannedAs string `json:"plannedAs,omitempty"`
	// UsableAt is when an ordered node was first seen able to take pods.
	UsableAt time.Time `json:"usableAt,omitzero"`
	// Reservation is set while an ordered node is kept for its pods.
	Reservation string `json:"reservation,omitempty"`
	// Classes counts the pods that are planned onto it.
	Classes map[string]int `json:"classes,omitempty"`
}

// Pod names one pod, and no later namesake.
type Pod struct {
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
	// To is the node that a replacement has planned it onto.
	To string `json:"to,omitempty"`
}

// Resize is what an order asks of the cloud.
type Resize struct {
	// From is the group's target before the order.
	From int `json:"from"`
	Add  int `json:"add"`
	// ForForecast and ForMinSize are as in the plan's ScaleUp.
	ForForecast int `json:"forForecast,omitempty"`
	ForMinSize  int `json:"forMinSize,omitempty"`
	// Workloads, HourlyCost and Why are for those who are told of the order. The cost is nil without prices.
	Workloads  []Workload `json:"workloads,omitempty"`
	HourlyCost *float64   `json:"hourlyCost,omitempty"`
	Why        string     `json:"why,omitempty"`
	// Failure is how the call ended, in the phase Unknown.
	Failure *cloudprovider.LaunchError `json:"failure,omitempty"`
}

// Workload counts the pods of one workload that an order has room for.
type Workload struct {
	Namespace string `json:"namespace"`
	// Owner is KIND/NAME.
	Owner string `json:"owner"`
	Pods  int    `json:"pods"`
}
