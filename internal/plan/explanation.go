package plan

// KindExplanation is the kind of an Explanation.
const KindExplanation Kind = "Explanation"

// Explanation answers "why?" for one pod, node or workload.
type Explanation struct {
	APIVersion string `json:"apiVersion"`
	Kind       Kind   `json:"kind"`
	// Subject is pod/NAMESPACE/NAME, node/NAME or a workload, as it was asked for.
	Subject string `json:"subject"`
	// Answer is the outcome in one line.
	Answer string `json:"answer"`
	// Groups holds each group's verdict on a pod, or a node's own group.
	Groups []GroupVerdict `json:"groups"`
	// Checks are a node's scale-down checks, or a pod's on the present nodes.
	Checks []CheckResult `json:"checks"`
	// Moves says where each of a node's or workload's pods would go; an empty node means nowhere.
	Moves []Move `json:"moves"`
	// Remedies are the changes that would help, the smallest first.
	Remedies []string      `json:"remedies"`
	Skipped  []SkippedKind `json:"skipped"`
}

// GroupVerdict is how a pod fares on a new node of one group.
type GroupVerdict struct {
	NodeGroup string          `json:"nodeGroup"`
	Zone      string          `json:"zone,omitempty"`
	Fits      bool            `json:"fits"`
	Checks    []CheckResult   `json:"checks"`
	Template  []TemplateValue `json:"template"`
}

// CheckResult is one check, with what is needed and what there is.
type CheckResult struct {
	Check   Check  `json:"check"`
	Passed  bool   `json:"passed"`
	Message string `json:"message"`
}

// TemplateValue is one value of a group's template, and where it came from.
type TemplateValue struct {
	Field  string `json:"field"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}
