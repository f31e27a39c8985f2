package plan

// OriginBuffer pods stand for the spare room that a CapacityBuffer asks for. They never exist.
const OriginBuffer Origin = "Buffer"

// The findings on CapacityBuffers.
const (
	CapacityBufferInvalid FindingCode = "CapacityBufferInvalid"
	CapacityBufferIgnored FindingCode = "CapacityBufferIgnored"
	CapacityBufferLimited FindingCode = "CapacityBufferLimited"
)

// Buffer is one CapacityBuffer, and how much of its room there is. All its counts are of pods.
type Buffer struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// ShapedLike is the PodTemplate or workload, as KIND/NAME.
	ShapedLike  string `json:"shapedLike"`
	PodRequests string `json:"podRequests,omitempty"`
	// Replicas is its size, and Why a short phrase such as "20% of 12 replicas".
	Replicas int    `json:"replicas"`
	Why      string `json:"why"`
	// Invalid is set if Why tells why it has no size.
	Invalid bool `json:"invalid,omitempty"`
	// Quota names the ResourceQuota that has cut its size, and the limit.
	Quota string `json:"quota,omitempty"`
	// Ready have room now, and Coming once new or arriving nodes are there.
	Ready  int `json:"ready"`
	Coming int `json:"coming"`
	// Shared counts the predicted and scheduled pods that need no other room than this.
	Shared int `json:"shared"`
}

// CheckCapacityBuffer keeps a node whose part of a buffer fits nowhere else.
const CheckCapacityBuffer Check = "CapacityBuffer"
