package plan

// ScaleDown is a node that can go. All of a plan's can go together.
type ScaleDown struct {
	Node      string `json:"node"`
	NodeGroup string `json:"nodeGroup"`
	// After is what is left of the node's timer and of any cooldown.
	After Duration `json:"after"`
	// WaitsFor is what must happen first, if anything. After is then only the least wait.
	WaitsFor    string         `json:"waitsFor,omitempty"`
	Cause       ScaleDownCause `json:"cause"`
	Utilization float64        `json:"utilization"`
	HourlyCost  float64        `json:"hourlyCost"`
	// Moves lists the pods to evict, and where each would go.
	Moves []Move `json:"moves"`
}

// ScaleDownCause is why a node is not needed.
type ScaleDownCause string

// The causes of a ScaleDown, spelled as in Cluster Autoscaler's metrics.
const (
	CauseEmpty         ScaleDownCause = "empty"
	CauseUnderutilized ScaleDownCause = "underutilized"
	CauseUnready       ScaleDownCause = "unready"
)

// Move is an evicted pod's simulated destination.
type Move struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	// Surge is set if the pod's successor is ready before the pod is evicted.
	Surge bool `json:"surge,omitempty"`
}

// KeptNode is an underused node that must stay, with every blocker.
type KeptNode struct {
	Node        string   `json:"node"`
	NodeGroup   string   `json:"nodeGroup"`
	Utilization float64  `json:"utilization"`
	HourlyCost  float64  `json:"hourlyCost"`
	Reasons     []Reason `json:"reasons"`
}

// DeletionCost is a value for a pod's controller.kubernetes.io/pod-deletion-cost annotation.
type DeletionCost struct {
	Pod  string `json:"pod"`
	Node string `json:"node"`
	Cost int32  `json:"cost"`
}

// The checks that keep a node.
const (
	CheckScaleDownDisabled   Check = "ScaleDownDisabled"
	CheckScaleInProtection   Check = "ScaleInProtection"
	CheckNodeGroup           Check = "NodeGroup"
	CheckUtilization         Check = "Utilization"
	CheckUnready             Check = "Unready"
	CheckRecentFailure       Check = "RecentFailure"
	CheckMinSize             Check = "MinSize"
	CheckClusterMinimum      Check = "ClusterMinimum"
	CheckZoneBalance         Check = "ZoneBalance"
	CheckZeroOrMax           Check = "ZeroOrMax"
	CheckAwaitedPods         Check = "AwaitedPods"
	CheckRollout             Check = "Rollout"
	CheckControllerNotFound  Check = "ControllerNotFound"
	CheckMinReplicas         Check = "MinReplicas"
	CheckNotReplicated       Check = "NotReplicated"
	CheckSystemPod           Check = "SystemPod"
	CheckNotSafeToEvict      Check = "NotSafeToEvict"
	CheckToleratesRemoval    Check = "ToleratesRemoval"
	CheckLocalStorage        Check = "LocalStorage"
	CheckPodDisruptionBudget Check = "PodDisruptionBudget"
	CheckJobWouldFail        Check = "JobWouldFail"
	CheckAvailability        Check = "Availability"
	CheckSurge               Check = "Surge"
	CheckNoPlaceToMove       Check = "NoPlaceToMove"
)
