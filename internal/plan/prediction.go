package plan

// The origins of pods that nothing asks for yet.
const (
	// OriginPredicted pods are replicas that a workload's past load says it is about to need.
	OriginPredicted Origin = "Predicted"
	// OriginScheduled pods are due at a known time.
	OriginScheduled Origin = "Scheduled"
)

// Findings about predictions.
const (
	InvalidSchedule  FindingCode = "InvalidSchedule"
	TooManyWorkloads FindingCode = "TooManyWorkloads"
)

// Prediction is what is expected of one workload within a node's boot, beyond what its autoscaler asks for.
type Prediction struct {
	Namespace string           `json:"namespace"`
	Kind      string           `json:"kind"`
	Name      string           `json:"name"`
	Source    PredictionSource `json:"source"`
	// Replicas is the count that is expected, and Pods how many more have room planned for it.
	Replicas int32 `json:"replicas"`
	Pods     int   `json:"pods"`
	// Why is a short phrase, such as "the load is expected to rise from 41.2 to 47 replicas' worth".
	Why string `json:"why"`
	// Score is set for the source Load.
	Score *PredictionScore `json:"score,omitempty"`
}

// Origin is that of the prediction's pods.
func (p Prediction) Origin() Origin {
	if p.Source == SourceLoad || p.Source == SourceHeadroom {
		return OriginPredicted
	}
	return OriginScheduled
}

// PredictionSource is what a Prediction goes by.
type PredictionSource string

// The sources.
const (
	SourceLoad     PredictionSource = "Load"
	SourceSchedule PredictionSource = "Schedule"
	SourceCronJob  PredictionSource = "CronJob"
	SourceKEDACron PredictionSource = "KEDACron"
	// SourceHeadroom is the fixed share of spare replicas that a replay compares predictions with.
	SourceHeadroom PredictionSource = "Headroom"
)

// PredictionScore compares a workload's recent predictions, acted on or not, with "the same as now".
type PredictionScore struct {
	// History is how much load has been recorded.
	History Duration `json:"history"`
	// Wins is set while the waiting that is saved is worth the room.
	Wins bool `json:"wins"`
	// WaitingPodSeconds is a day's wait for nodes without predictions, and SavedPodSeconds the part that they save.
	WaitingPodSeconds float64 `json:"waitingPodSeconds"`
	SavedPodSeconds   float64 `json:"savedPodSeconds"`
	// IdlePodSeconds is a day's room that they add, and IdleShare the same over the room that the replicas take.
	IdlePodSeconds float64 `json:"idlePodSeconds"`
	IdleShare      float64 `json:"idleShare"`
}
