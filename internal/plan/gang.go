package plan

import "time"

// Gang is a set of pods that gets room for all or for none: a PodGroup's, or a ProvisioningRequest's.
type Gang struct {
	Kind GangKind `json:"kind"`
	// Name is NAMESPACE/NAME.
	Name  string    `json:"name"`
	State GangState `json:"state"`
	// Pods counts those that have yet to get a node, and MinCount how many of them must get one together.
	Pods     int `json:"pods"`
	MinCount int `json:"minCount"`
	// Domain is the node label, as KEY=VALUE, that a topology constraint keeps the pods to.
	Domain string `json:"domain,omitempty"`
	// Awaits counts the new and arriving nodes that its pods are planned onto, by group.
	Awaits map[string]int `json:"awaits,omitempty"`
	// Until is when a booking lapses, or when a refused request is tried again.
	Until time.Time `json:"until,omitzero"`
	// Cause is the reason of the condition that a ProvisioningRequest gets.
	Cause   GangCause `json:"cause,omitempty"`
	Message string    `json:"message"`
	// Reasons say what keeps out the pods that would be left over.
	Reasons []Reason `json:"reasons,omitempty"`
}

// GangKind is the kind of the object that a gang is named after.
type GangKind string

// The kinds of gang.
const (
	GangPodGroup GangKind = "PodGroup"
	GangRequest  GangKind = "ProvisioningRequest"
)

// GangState is how far a gang has come.
type GangState string

// The states of a gang. The last four are a ProvisioningRequest's alone.
const (
	// GangWaiting has room on nodes of which some are new or arriving.
	GangWaiting GangState = "Waiting"
	// GangReady has room on usable nodes.
	GangReady GangState = "Ready"
	// GangRefused cannot have room for enough of its pods, and gets none.
	GangRefused GangState = "Refused"
	// GangPostponed is left for a later plan to judge.
	GangPostponed GangState = "Postponed"
	// GangBooked has been told that it is provisioned, and its room is held.
	GangBooked GangState = "Booked"
	// GangReleased has just lost its booking, to time or to its own pods.
	GangReleased GangState = "Released"
	// GangFailed will not be tried again.
	GangFailed GangState = "Failed"
	// GangObsolete ended so long ago that it is to be deleted.
	GangObsolete GangState = "Obsolete"
)

// GangCause is a reason in a ProvisioningRequest's conditions.
type GangCause string

// The causes. All but the last two are spelled as Cluster Autoscaler's.
const (
	CapacityIsFound                GangCause = "CapacityIsFound"
	CapacityIsProvisioned          GangCause = "CapacityIsProvisioned"
	CapacityIsNotFound             GangCause = "CapacityIsNotFound"
	FailedToCheckCapacity          GangCause = "FailedToCheckCapacity"
	FailedToCreatePods             GangCause = "FailedToCreatePods"
	FailedToBookCapacity           GangCause = "FailedToBookCapacity"
	RequestExpired                 GangCause = "Expired"
	CapacityReservationTimeExpired GangCause = "CapacityReservationTimeExpired"
	CapacityBookingConsumed        GangCause = "CapacityBookingConsumed"
	WaitingForNodes                GangCause = "WaitingForNodes"
	InvalidParameter               GangCause = "InvalidParameter"
)

// OriginRequested pods stand for those that a ProvisioningRequest asks room for.
const OriginRequested Origin = "Requested"

// The checks on gangs.
const (
	// CheckGang keeps a pod from a node that the rest of its gang would lack, and a node for a gang that runs on it.
	CheckGang Check = "Gang"
	// CheckGangTopology is a PodGroup's topology constraint.
	CheckGangTopology Check = "GangTopology"
	// CheckConsumesRequest says that a pod's nodes are its ProvisioningRequest's business.
	CheckConsumesRequest Check = "ConsumesRequest"
)

// Findings about gangs.
const (
	ProvisioningRequestIgnored FindingCode = "ProvisioningRequestIgnored"
	ProvisioningRequestInvalid FindingCode = "ProvisioningRequestInvalid"
	GangsUnread                FindingCode = "GangsUnread"
)
