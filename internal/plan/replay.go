package plan

// KindReplayReport is the kind of a ReplayReport.
const KindReplayReport Kind = "ReplayReport"

// ReplayReport compares two runs of one load trace.
type ReplayReport struct {
	APIVersion string `json:"apiVersion"`
	Kind       Kind   `json:"kind"`
	// Trace names the trace, and Workload the NAMESPACE/NAME it loads.
	Trace    string   `json:"trace"`
	Workload string   `json:"workload"`
	Duration Duration `json:"duration"`
	Priced   bool     `json:"priced"`
	// WithoutForecast is Tandem with its forecast off, not Cluster Autoscaler.
	WithForecast    ReplayRun     `json:"withForecast"`
	WithoutForecast ReplayRun     `json:"withoutForecast"`
	Events          []ReplayEvent `json:"events"`
	Findings        []Finding     `json:"findings"`
	Skipped         []SkippedKind `json:"skipped"`
}

// ReplayRun is the score of one run.
type ReplayRun struct {
	PendingPodSeconds float64 `json:"pendingPodSeconds"`
	// TimeUnderCapacity is how long the ready replicas were fewer than the load called for.
	TimeUnderCapacity Duration `json:"timeUnderCapacity"`
	// TimeUntilReady is the longest unbroken stretch of it with fewer than maxReplicas ready.
	TimeUntilReady Duration `json:"timeUntilReady"`
	NodeHours      float64  `json:"nodeHours"`
	Cost           float64  `json:"cost"`
	Evictions      int      `json:"evictions"`
	// ReplicaReversals and NodeReversals count changes of direction.
	ReplicaReversals int `json:"replicaReversals"`
	NodeReversals    int `json:"nodeReversals"`
	PeakReplicas     int `json:"peakReplicas"`
	PeakNodes        int `json:"peakNodes"`
	// UnplacedPods were still without a node at the end.
	UnplacedPods int            `json:"unplacedPods"`
	Samples      []ReplaySample `json:"samples"`
}

// ReplaySample is the state of a run at one moment.
type ReplaySample struct {
	At            Duration `json:"at"`
	Load          float64  `json:"load"`
	Replicas      int      `json:"replicas"`
	ReadyReplicas int      `json:"readyReplicas"`
	PendingPods   int      `json:"pendingPods"`
	Nodes         int      `json:"nodes"`
	ArrivingNodes int      `json:"arrivingNodes"`
}

// ReplayEvent is a scripted event, as it was played.
type ReplayEvent struct {
	At      Duration `json:"at"`
	Message string   `json:"message"`
}
