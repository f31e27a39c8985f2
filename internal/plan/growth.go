package plan

// ScaleUp is one order.
type ScaleUp struct {
	NodeGroup string `json:"nodeGroup"`
	Add       int    `json:"add"`
	// From is the group's target size before the order.
	From int `json:"from"`
	// ForForecast is how many of the nodes hold only pods that an autoscaler has yet to ask for.
	ForForecast int `json:"forForecast"`
	// ForMinSize is how many of the nodes only bring the group up to its minimum.
	ForMinSize int     `json:"forMinSize,omitempty"`
	HourlyCost float64 `json:"hourlyCost"`
	// ZoneNotGuaranteed is set when pods need one zone and the cloud may pick another.
	ZoneNotGuaranteed bool `json:"zoneNotGuaranteed,omitempty"`
}

// Origin says why a pod is part of the demand.
type Origin string

// The origins of demand.
const (
	// OriginPending pods exist and have no node.
	OriginPending Origin = "Pending"
	// OriginMissing pods are wanted by a controller that has yet to create them.
	OriginMissing Origin = "Missing"
	// OriginForecast pods are replicas that an autoscaler is about to ask for.
	OriginForecast Origin = "Forecast"
	// OriginResized pods run now and are about to grow, in place or by being recreated.
	OriginResized Origin = "Resized"
	// OriginEvicted pods run on a node that is being drained.
	OriginEvicted Origin = "Evicted"
	// OriginPreempted pods run now, and the scheduler is about to evict them for a pod of a higher priority.
	OriginPreempted Origin = "Preempted"
)

// Placement gives a pod of the demand its node.
type Placement struct {
	// Pod is NAMESPACE/NAME.
	Pod       string `json:"pod"`
	Node      string `json:"node"`
	NodeGroup string `json:"nodeGroup"`
	// New is set if this plan orders the node, Arriving if it is already on its way.
	New      bool   `json:"new"`
	Arriving bool   `json:"arriving,omitempty"`
	Origin   Origin `json:"origin"`
	// Owner is the pod's top controller as KIND/NAME, empty for a bare pod.
	Owner string `json:"owner,omitempty"`
	// Step numbers the placements in the order they were simulated. Affinity and
	// spread rules hold for that order.
	Step int `json:"step"`
	// Waits is set if the step was simulated with the arriving and new nodes in the
	// cluster. Such steps come last.
	Waits bool `json:"waits,omitempty"`
	// Preempts names the pods that the scheduler will evict from the node for this one, as NAMESPACE/NAME.
	Preempts []string `json:"preempts,omitempty"`
}

// Unplaced is a pod that no node can take, with the reasons for each group.
type Unplaced struct {
	Pod     string   `json:"pod"`
	Origin  Origin   `json:"origin"`
	Owner   string   `json:"owner,omitempty"`
	Reasons []Reason `json:"reasons"`
}

// Tandem's own checks on growth. A closed group gives its cause, such as Backoff.
const (
	CheckMaxSize       Check = "MaxSize"
	CheckClusterLimit  Check = "ClusterLimit"
	CheckForecastLimit Check = "ForecastLimit"
	CheckClusterHealth Check = "ClusterHealth"
	CheckNoNodeGroups  Check = "NoNodeGroups"
	CheckPinnedToNode  Check = "PinnedToNode"
	CheckZoneAttempts  Check = "ZoneAttempts"
	CheckSettling      Check = "Settling"
	CheckNoGain        Check = "NoGain"
	CheckPresentNodes  Check = "PresentNodes"
	CheckTimeBudget    Check = "TimeBudget"
)
