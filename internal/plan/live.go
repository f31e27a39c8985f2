package plan

import "time"

// KindLiveReport is the kind of a LiveReport.
const KindLiveReport Kind = "LiveReport"

// LiveReport is what a running Tandem is doing, and has lately done.
type LiveReport struct {
	APIVersion string `json:"apiVersion"`
	Kind       Kind   `json:"kind"`

	Plan *Plan `json:"plan"`
	// Operations are the open ones, oldest first.
	Operations []Operation `json:"operations"`
	// Decisions are the latest, newest first.
	Decisions []Decision `json:"decisions"`
	// Shadow is present under --dry-run.
	Shadow *Tally `json:"shadow,omitempty"`
}

// Operation is work that lasts across loops, such as an order or a drain.
type Operation struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	Purpose   string    `json:"purpose,omitempty"`
	Phase     string    `json:"phase"`
	NodeGroup string    `json:"nodeGroup,omitempty"`
	Began     time.Time `json:"began,omitzero"`
	Deadline  time.Time `json:"deadline,omitzero"`
	// Nodes names those that have registered, and Awaited counts the others.
	Nodes   []string `json:"nodes"`
	Awaited int      `json:"awaited"`
	// Message says why a replacement is made, or why an order went to its group.
	Message string `json:"message,omitempty"`
}

// Decision is something that Tandem did, or that a shadow would have done.
type Decision struct {
	Time time.Time `json:"time"`
	// Reason is that of the event which tells of it.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

// Party is who did something first, or alone.
type Party string

// The parties. The acting autoscaler is the one that the shadow runs beside.
const (
	PartyTandem Party = "tandem"
	PartyActing Party = "acting"
	// PartyBoth acted within one loop of each other.
	PartyBoth Party = "both"
)

// Tally sets what the acting autoscaler did beside what a shadow would have done.
type Tally struct {
	Since time.Time `json:"since"`
	// Priced is false if a node's size stands in for its cost.
	Priced bool `json:"priced"`

	// Tandem and Acting sum all scale-ups since the start, the open one included.
	Tandem Totals `json:"tandem"`
	Acting Totals `json:"acting"`
	// RemovalsAgreed counts the nodes that went, and that Tandem would have removed too.
	RemovalsAgreed int `json:"removalsAgreed"`

	// ScaleUps and Disagreements are the latest, newest first.
	ScaleUps      []ComparedScaleUp `json:"scaleUps"`
	Disagreements []Disagreement    `json:"disagreements"`
}

// Totals is one party's side of a Tally.
type Totals struct {
	// Nodes is how many it ordered, and Hourly what they cost together.
	Nodes  int     `json:"nodes"`
	Hourly float64 `json:"hourly"`
	// Earlier counts the scale-ups in which it ordered first, and Lead sums by how much.
	Earlier int      `json:"earlier"`
	Lead    Duration `json:"lead"`
	// Alone counts the scale-ups in which only it ordered.
	Alone int `json:"alone"`
	// RemovedAlone counts the nodes that only it removed, or would have.
	RemovedAlone int `json:"removedAlone"`
	// KeptCost, for the acting autoscaler, is what nodes have cost after Tandem would have removed them.
	KeptCost float64 `json:"keptCost,omitempty"`
}

// ComparedScaleUp is one need for nodes, from its first order until all have arrived.
type ComparedScaleUp struct {
	Time time.Time `json:"time"`
	// Open is set while nodes are still wanted or on their way.
	Open bool `json:"open,omitempty"`
	// Tandem is what the shadow would have ordered for the same pods, in place of Acting.
	Tandem []GroupOrder `json:"tandem"`
	Acting []GroupOrder `json:"acting"`
	// First ordered Lead before the other, or alone.
	First Party    `json:"first"`
	Lead  Duration `json:"lead"`
}

// GroupOrder is some nodes of one group.
type GroupOrder struct {
	NodeGroup  string  `json:"nodeGroup"`
	Add        int     `json:"add"`
	HourlyCost float64 `json:"hourlyCost"`
}

// Disagreement is a node that one party removed, or would remove, and the other keeps.
type Disagreement struct {
	Time       time.Time `json:"time"`
	Node       string    `json:"node"`
	NodeGroup  string    `json:"nodeGroup"`
	HourlyCost float64   `json:"hourlyCost"`
	RemovedBy  Party     `json:"removedBy"`
	// Message gives Tandem's reasons.
	Message string `json:"message"`
}
