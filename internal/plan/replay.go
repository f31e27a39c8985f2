package plan

// KindReplayReport is the kind of a ReplayReport.
const KindReplayReport Kind = "ReplayReport"

// ReplayReport compares runs of the same load.
type ReplayReport struct {
	APIVersion string `json:"apiVersion"`
	Kind       Kind   `json:"kind"`
	// Trace names the trace, and Workload the NAMESPACE/NAME it loads. Several are joined by commas.
	Trace    string   `json:"trace"`
	Workload string   `json:"workload"`
	Duration Duration `json:"duration"`
	// ScoreFrom is how much of that was played and not scored.
	ScoreFrom Duration `json:"scoreFrom,omitempty"`
	Priced    bool     `json:"priced"`
	// CapacityKnown is set if the runs' TimeSaturated means something.
	CapacityKnown bool `json:"capacityKnown,omitempty"`
	// WithForecast is the run under the flags given, --predict included.
	// WithoutForecast is Tandem with its forecast off, not Cluster Autoscaler.
	WithForecast    ReplayRun `json:"withForecast"`
	WithoutForecast ReplayRun `json:"withoutForecast"`
	// WithHeadroom has spare replicas in place of predictions.
	WithHeadroom *ReplayHeadroom `json:"withHeadroom,omitempty"`
	Variants     []ReplayVariant `json:"variants"`
	// Predictions are those of WithForecast's last plan, with their scores.
	Predictions []Prediction  `json:"predictions"`
	Events      []ReplayEvent `json:"events"`
	Findings    []Finding     `json:"findings"`
	Skipped     []SkippedKind `json:"skipped"`
}

// ReplayHeadroom is a run with room for a fixed share more than the present replicas.
type ReplayHeadroom struct {
	Share float64   `json:"share"`
	Run   ReplayRun `json:"run"`
}

// ReplayVariant is WithForecast with one setting changed.
type ReplayVariant struct {
	Setting string    `json:"setting"`
	Value   string    `json:"value"`
	Run     ReplayRun `json:"run"`
}

// ReplayWorkload is one workload's part of a run that loads several.
type ReplayWorkload struct {
	Workload          string   `json:"workload"`
	TimeUnderCapacity Duration `json:"timeUnderCapacity"`
	TimeUntilReady    Duration `json:"timeUntilReady"`
	TimeSaturated     Duration `json:"timeSaturated"`
	PeakReplicas      int      `json:"peakReplicas"`
}

// ReplayRun is the score of one run.
type ReplayRun struct {
	PendingPodSeconds float64 `json:"pendingPodSeconds"`
	// TimeUnderCapacity is how long the ready replicas were fewer than the load called for.
	TimeUnderCapacity Duration `json:"timeUnderCapacity"`
	// TimeUntilReady is the longest unbroken stretch of it with fewer than maxReplicas ready.
	TimeUntilReady Duration `json:"timeUntilReady"`
	// TimeSaturated is how long the load was more than the ready replicas can take at all.
	TimeSaturated Duration `json:"timeSaturated"`
	// PredictedPodSeconds sums the room that was planned for predicted and scheduled pods.
	PredictedPodSeconds float64 `json:"predictedPodSeconds"`
	NodeHours           float64 `json:"nodeHours"`
	Cost                float64 `json:"cost"`
	Evictions           int     `json:"evictions"`
	// ReplicaReversals and NodeReversals count changes of direction.
	ReplicaReversals int `json:"replicaReversals"`
	NodeReversals    int `json:"nodeReversals"`
	PeakReplicas     int `json:"peakReplicas"`
	PeakNodes        int `json:"peakNodes"`
	// UnplacedPods were still without a node at the end.
	UnplacedPods int `json:"unplacedPods"`
	// Workloads is set if there are several. The times above then count when any of them is short.
	Workloads []ReplayWorkload `json:"workloads,omitempty"`
	Samples   []ReplaySample   `json:"samples"`
}

// ReplaySample is the state of a run at one moment.
type ReplaySample struct {
	At            Duration `json:"at"`
	Load          float64  `json:"load"`
	Replicas      int      `json:"replicas"`
	ReadyReplicas int      `json:"readyReplicas"`
	PendingPods   int      `json:"pendingPods"`
	PredictedPods int      `json:"predictedPods,omitempty"`
	Nodes         int      `json:"nodes"`
	ArrivingNodes int      `json:"arrivingNodes"`
}

// ReplayEvent is a scripted event, as it was played.
type ReplayEvent struct {
	At      Duration `json:"at"`
	Message string   `json:"message"`
}
