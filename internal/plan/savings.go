package plan

import "time"

// KindSavingsReport is the kind of a SavingsReport.
const KindSavingsReport Kind = "SavingsReport"

// SavingsReport says what a cluster costs, what it could cost, and where the rest goes.
type SavingsReport struct {
	APIVersion string    `json:"apiVersion"`
	Kind       Kind      `json:"kind"`
	Time       time.Time `json:"time"`
	// Priced is false if a node's size stands in for its cost. The amounts then only compare with one another.
	Priced  bool        `json:"priced"`
	Current ClusterCost `json:"current"`
	// Settled is the cluster once plans under the flags given change nothing more.
	Settled ClusterCost `json:"settled"`
	// Consolidated is the same with --consolidate.
	Consolidated ClusterCost `json:"consolidated"`
	// LowerBoundHourly is a cost that no set of the groups' nodes holding these pods can undercut.
	LowerBoundHourly float64        `json:"lowerBoundHourly"`
	NodeGroups       []GroupSavings `json:"nodeGroups"`
	// Blockers say what the consolidated cluster still pays for and does not need, the costliest first.
	Blockers []Blocker `json:"blockers"`
	// Namespaces share out today's cost by requests, the costliest first. IdleHourly is the part that no pod requests.
	Namespaces []NamespaceCost `json:"namespaces"`
	IdleHourly float64         `json:"idleHourly"`
	// Unplaced pods have no node even once the cluster has settled, so no cost includes them.
	Unplaced []Unplaced    `json:"unplaced"`
	Findings []Finding     `json:"findings"`
	Skipped  []SkippedKind `json:"skipped"`
	// GroupedUnplaced holds the reasons of Unplaced under --grouped, the largest set of pods first.
	GroupedUnplaced []UnplacedSet `json:"groupedUnplaced,omitempty"`
}

// ClusterCost counts every node, and prices those of the groups.
type ClusterCost struct {
	Nodes  int     `json:"nodes"`
	Hourly float64 `json:"hourly"`
}

// GroupSavings is one group's number of nodes at each stage of a SavingsReport.
type GroupSavings struct {
	Name string `json:"name"`
	// HourlyCost is one node's.
	HourlyCost   float64 `json:"hourlyCost"`
	Spot         bool    `json:"spot,omitempty"`
	Current      int     `json:"current"`
	Settled      int     `json:"settled"`
	Consolidated int     `json:"consolidated"`
}

// Blocker is one cause of cost.
type Blocker struct {
	// Check is a check that keeps nodes, or DaemonSet, Fragmentation, IdleGPU or OverRequested.
	Check Check `json:"check"`
	// Object is NAMESPACE/NAME, or a node's or group's name.
	Object string  `json:"object"`
	Hourly float64 `json:"hourly"`
	// Nodes is how many nodes it bears on.
	Nodes   int    `json:"nodes"`
	Message string `json:"message"`
	Remedy  string `json:"remedy"`
}

// The causes of cost that keep no particular node.
const (
	CheckDaemonSet     Check = "DaemonSet"
	CheckFragmentation Check = "Fragmentation"
	CheckIdleGPU       Check = "IdleGPU"
	CheckOverRequested Check = "OverRequested"
)

// NamespaceCost is what a namespace's pods request, in millicores and bytes, and that share of their nodes' cost.
type NamespaceCost struct {
	Name   string  `json:"name"`
	Pods   int     `json:"pods"`
	CPU    int64   `json:"cpu"`
	Memory int64   `json:"memory"`
	Hourly float64 `json:"hourly"`
}

// NotSettled is the code of the finding that plans went on changing the cluster.
const NotSettled FindingCode = "NotSettled"
