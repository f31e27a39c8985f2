package plan

// UnplacedSet is the unplaced pods that have the same reasons.
type UnplacedSet struct {
	Pods []string `json:"pods"`
	// Reasons start with the groups that came closest.
	Reasons []SharedReason `json:"reasons"`
	// OmittedReasons counts those that only --all lists.
	OmittedReasons int `json:"omittedReasons"`
}

// SharedReason is one Reason, with all the groups that give it.
type SharedReason struct {
	NodeGroups []string `json:"nodeGroups"`
	Check      Check    `json:"check"`
	Message    string   `json:"message"`
	Remedy     string   `json:"remedy,omitempty"`
}
