package nodegroups

import (
	"slices"
	"strings"
	"time"

	storagev1 "k8s.io/api/storage/v1"
)

// Assessment is the state of every group, and of the cluster's nodes as a whole.
type Assessment struct {
	// Groups is sorted by ID.
	Groups   []Group
	Health   Health
	Repairs  []Repair
	Warnings []Warning
	// CSINodes is the input's list, sorted, with each group's attach limits filled in
	// for members that have no CSINode, or are young and have no driver in it yet.
	CSINodes []*storagev1.CSINode

	nodes map[string]placedNode
}

// placedNode is what an Assessment knows of one registered node.
type placedNode struct {
	group string
	state NodeState
	// virtual nodes have no machine, so their state says nothing of the cluster's health.
	virtual bool
}

// Group returns the group with this ID, or nil.
func (a Assessment) Group(id string) *Group {
	i, found := slices.BinarySearchFunc(a.Groups, id, func(g Group, id string) int { return strings.Compare(g.ID, id) })
	if !found {
		return nil
	}
	return &a.Groups[i]
}

// GroupOf returns the ID of a registered node's group, or "" if it is unmanaged.
func (a Assessment) GroupOf(node string) string { return a.nodes[node].group }

// StateOf returns the state of a registered node, managed or not, and "" for any other name.
func (a Assessment) StateOf(node string) NodeState { return a.nodes[node].state }

// NodeState is where a registered node is in its life.
type NodeState string

// The states of a registered node.
const (
	NodeReady NodeState = "Ready"
	// NodeNotStarted has never been usable, and is within its deadline.
	NodeNotStarted NodeState = "NotStarted"
	NodeUnready    NodeState = "Unready"
	// NodeBeingDeleted is being drained, or its machine is going or gone. No pod
	// should be planned onto it.
	NodeBeingDeleted NodeState = "BeingDeleted"
	// NodeSuspended has the condition Suspended. It takes no pods, is not broken, and is not removed.
	NodeSuspended NodeState = "Suspended"
)

// Health says whether few enough nodes are broken for scaling to make sense.
type Health struct {
	Healthy bool
	// Message says why not.
	Message string
	Nodes   Counts
}

// Counts counts nodes by state, and machines that have no Node.
type Counts struct {
	Ready        int
	NotStarted   int
	Unready      int
	BeingDeleted int
	Unregistered int
	// LongUnregistered machines have missed their deadline.
	LongUnregistered int
	Suspended        int
}

// Backoff says why a group takes no orders, and until when.
type Backoff struct {
	Until time.Time `json:"until"`
	Code  string    `json:"code"`
	// Message is the cloud's own text, if the cloud gave any.
	Message        string `json:"message,omitempty"`
	OutOfResources bool   `json:"outOfResources,omitempty"`
}

// The codes of a Backoff that the cloud did not name itself.
const (
	CodeTimeout    = "timeout"
	CodeCloudError = "cloudProviderError"
)

// Repair puts a group's target back in step with reality.
type Repair struct {
	Group  string
	Action RepairAction
	// Instances are the IDs to delete. Count is how far the target will fall.
	Instances []string
	Count     int
	// Force permits going below the group's minimum size.
	Force   bool
	Message string
}

// RepairAction is the kind of a Repair.
type RepairAction string

// The kinds of Repair.
const (
	DeleteFailed       RepairAction = "DeleteFailed"
	DeleteUnregistered RepairAction = "DeleteUnregistered"
	DecreaseTarget     RepairAction = "DecreaseTarget"
)

// Warning is something about a group or node that an operator should know.
type Warning struct {
	// Code is one of the constants below, or a provider's Notice code.
	Code WarningCode
	// Object is the name of a group or a node.
	Object  string
	Message string
	Remedy  string
}

// WarningCode is the kind of a Warning.
type WarningCode string

// The kinds of Warning.
const (
	// WarnTemplateMismatch: real nodes have less than the provider declares.
	WarnTemplateMismatch WarningCode = "TemplateMismatch"
	// WarnAttachLimitUnguarded: the scheduler may fill a node before its CSI driver registers.
	WarnAttachLimitUnguarded WarningCode = "AttachLimitUnguarded"
	WarnNoTemplate           WarningCode = "NoTemplate"
	WarnGroupUnreadable      WarningCode = "GroupUnreadable"
	WarnGroupBackoff         WarningCode = "GroupBackoff"
	WarnGroupUnhealthy       WarningCode = "GroupUnhealthy"
	WarnClusterUnhealthy     WarningCode = "ClusterUnhealthy"
	WarnForeignMachines      WarningCode = "ForeignMachines"
	// WarnNodeNeverStarted: a node registered, but missed its deadline to become usable.
	WarnNodeNeverStarted WarningCode = "NodeNeverStarted"
)
