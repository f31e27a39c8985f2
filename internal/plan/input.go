package plan

// SkippedKind counts the input's objects of a kind that is not planned.
type SkippedKind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Count      int    `json:"count"`
}

// Findings about what a dry run was given.
const (
	UnknownKind        FindingCode = "UnknownKind"
	NoNodeGroups       FindingCode = "NoNodeGroups"
	InferredNodeGroups FindingCode = "InferredNodeGroups"
	NoPrices           FindingCode = "NoPrices"
	UnusedPrice        FindingCode = "UnusedPrice"
)
