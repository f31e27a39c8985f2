// Package plan holds the reports that Tandem produces, as plain data. Their
// JSON is a contract: fields are added, never renamed or removed. Lists at the
// top of a report are always present, and sorted.
package plan

import "time"

// APIVersion is the version of every report.
const APIVersion = "tandem.autoscaling/v1alpha1"

// Kind names a report.
type Kind string

// KindPlan is the kind of a Plan.
const KindPlan Kind = "Plan"

// Plan is what Tandem would do now, and why.
type Plan struct {
	APIVersion string    `json:"apiVersion"`
	Kind       Kind      `json:"kind"`
	Time       time.Time `json:"time"`

	Workloads  []Workload  `json:"workloads"`
	ScaleUps   []ScaleUp   `json:"scaleUps"`
	Placements []Placement `json:"placements"`
	Unplaced   []Unplaced  `json:"unplaced"`
	ScaleDowns []ScaleDown `json:"scaleDowns"`
	// Replacements is empty without --consolidate.
	Replacements      []Replacement      `json:"replacements"`
	EndedReplacements []EndedReplacement `json:"-"`
	KeptNodes         []KeptNode         `json:"keptNodes"`
	// Predictions say which pods are predicted or scheduled, and why.
	Predictions []Prediction `json:"predictions"`
	// DeletionCosts steer a coming scale-in towards emptying whole nodes.
	DeletionCosts []DeletionCost `json:"deletionCosts"`
	Repairs       []Repair       `json:"repairs"`
	Cost          Cost           `json:"cost"`
	Findings      []Finding      `json:"findings"`
	// Skipped counts the kinds in the input that were not planned.
	Skipped []SkippedKind `json:"skipped"`

	// Gangs are there only while a PodGroup has pods without a node, or a ProvisioningRequest is open.
	Gangs []Gang `json:"gangs,omitempty"`
	// Buffers are there only with a flag for CapacityBuffers. BufferNodes hold more for them than for pods.
	Buffers     []Buffer `json:"buffers,omitempty"`
	BufferNodes []string `json:"bufferNodes,omitempty"`

	// Reservations are there only with --steer-pods.
	Reservations []Reservation `json:"reservations,omitempty"`

	Health     Health      `json:"health"`
	NodeGroups []NodeGroup `json:"nodeGroups"`
	Nodes      []Node      `json:"nodes"`
	// GroupedUnplaced holds the reasons of Unplaced under --grouped, the largest set of pods first.
	GroupedUnplaced []UnplacedSet `json:"groupedUnplaced,omitempty"`
}

// Cost prices the plan. Without prices for every group, a node's size stands in
// for its cost and Priced is false.
type Cost struct {
	AddedHourly float64 `json:"addedHourly"`
	// LowerBoundHourly is a cost that no set of new nodes holding the placed pods can undercut.
	LowerBoundHourly float64 `json:"lowerBoundHourly"`
	RemovedHourly    float64 `json:"removedHourly"`
	// CurrentHourly covers the groups' present and arriving nodes.
	CurrentHourly float64 `json:"currentHourly"`
	Priced        bool    `json:"priced"`
}

// Reason is one cause of a "no", with the amounts.
type Reason struct {
	NodeGroup string `json:"nodeGroup,omitempty"`
	Check     Check  `json:"check"`
	Message   string `json:"message"`
	// Object is what keeps a node, if that is a budget, a workload or a bare pod, as NAMESPACE/NAME, or the node itself.
	Object string `json:"object,omitempty"`
	// Remedy is the smallest change that would lift this reason.
	Remedy string `json:"remedy,omitempty"`
	// Limit says which limit it was, under CheckClusterLimit. Readers find it in Message.
	Limit Limit `json:"-"`
}

// Limit is a cap on the whole cluster, by the name of its flag.
type Limit string

// MaxNodesTotal is the limit that has an event of its own.
const MaxNodesTotal Limit = "--max-nodes-total"

// Check is a scheduler plugin's name, or one of Tandem's own rules.
type Check string
