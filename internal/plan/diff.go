package plan

import "time"

// KindDiffReport is the kind of a DiffReport.
const KindDiffReport Kind = "DiffReport"

// DiffReport says what a change costs.
type DiffReport struct {
	APIVersion string    `json:"apiVersion"`
	Kind       Kind      `json:"kind"`
	Time       time.Time `json:"time"`
	// Priced is false if a node's size stands in for its cost. The amounts then only compare with one another.
	Priced bool     `json:"priced"`
	Before DiffSide `json:"before"`
	After  DiffSide `json:"after"`
	// NodeGroups, Workloads, Unplaced and Findings hold only what the change touches or brings.
	NodeGroups []GroupChange    `json:"nodeGroups"`
	Workloads  []WorkloadChange `json:"workloads"`
	Unplaced   []Unplaced       `json:"unplaced"`
	Findings   []Finding        `json:"findings"`
	// Skipped counts the kinds in the change that were not planned.
	Skipped []SkippedKind `json:"skipped"`
	// GroupedUnplaced holds the reasons of Unplaced under --grouped, the largest set of pods first.
	GroupedUnplaced []UnplacedSet `json:"groupedUnplaced,omitempty"`
}

// DiffSide is the cluster without the change, or with it.
type DiffSide struct {
	// SettledHourly is the cost once plans change nothing more, and Unplaced the pods that then have no node.
	SettledHourly float64 `json:"settledHourly"`
	SettledNodes  int     `json:"settledNodes"`
	Unplaced      int     `json:"unplaced"`
	// PeakHourly is the cost with every autoscaler at its maximum and every CronJob running. It is never below SettledHourly.
	PeakHourly   float64 `json:"peakHourly"`
	PeakNodes    int     `json:"peakNodes"`
	PeakUnplaced int     `json:"peakUnplaced"`
}

// GroupChange is a group's number of nodes once the cluster has settled.
type GroupChange struct {
	Name   string `json:"name"`
	Before int    `json:"before"`
	After  int    `json:"after"`
}

// WorkloadChange is a workload whose pods differ in number, size or rules.
type WorkloadChange struct {
	Namespace string       `json:"namespace"`
	Kind      string       `json:"kind"`
	Name      string       `json:"name"`
	Before    WorkloadSize `json:"before"`
	After     WorkloadSize `json:"after"`
}

// WorkloadSize is a workload's pods. It is all zeros for one that does not exist.
type WorkloadSize struct {
	Replicas     int `json:"replicas"`
	PeakReplicas int `json:"peakReplicas"`
	// PodRequests is the size of one pod, such as "500m cpu, 1Gi memory".
	PodRequests string `json:"podRequests"`
	// CPU and Memory are what all the replicas request, in millicores and bytes.
	CPU    int64 `json:"cpu"`
	Memory int64 `json:"memory"`
	// RequestsHourly prices the replicas' requests at the average rate of the nodes before the change.
	RequestsHourly float64 `json:"requestsHourly"`
}
