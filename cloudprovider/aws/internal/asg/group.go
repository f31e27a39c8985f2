// Package asg holds Auto Scaling groups as plain values: which to manage, how their
// capacity units count as machines, what their activities mean, and the node that
// their next instance will be. It does no I/O.
package asg

import "strings"

// Group is one reading of an Auto Scaling group. Sizes are in capacity units.
type Group struct {
	Name              string
	Min, Max, Desired int
	// CapacityType is what a unit is: ByVCPU, ByMemory, or else an instance or its weight.
	CapacityType string
	// Zones are sorted. ZoneID is set for a group in one zone, if AWS gives it.
	Zones     []string
	ZoneID    string
	Instances []Instance
	Tags      map[string]string
	// Choices are what the group may launch, in its order of priority.
	Choices []Choice
	// Mix is nil without a mixed instances policy.
	Mix *Mix

	Suspended            []string
	ProtectsNewInstances bool
	RunningWarmPool      bool
	Deleting             bool
	// Operator is the service that alone may change the group, if any.
	Operator string
}

// The capacity types that weigh an instance by its size.
const (
	ByVCPU   = "vcpu"
	ByMemory = "memory-mib"
)

// Choice is a launch configuration or template, and a policy's overrides of it.
type Choice struct {
	Configuration string
	Template      TemplateRef
	InstanceType  string
	Requirements  Requirements
	ImageID       string
	// Weight is 0 in a group without weights.
	Weight int
}

// TemplateRef names a version of a launch template, by ID or else by name.
type TemplateRef struct{ ID, Name, Version string }

// Requirements are attribute-based instance requirements in JSON, so that they can key a cache.
type Requirements string

// Mix is how a mixed instances policy divides capacity between on-demand and spot.
type Mix struct {
	OnDemandBase    int
	OnDemandPercent int
	// Prioritized groups launch the first type that is to be had on demand, not the cheapest.
	Prioritized bool
}

// Instance is a machine in the group's service, or entering or leaving it.
type Instance struct {
	ID, Zone, Type string
	Phase          Phase
	Protected      bool
	// Weight is its capacity units; 0 until they are known.
	Weight int
}

// Phase is what a lifecycle state means for the group's size.
type Phase int

// The phases. Pending and InService instances count towards the desired capacity.
const (
	InService Phase = iota
	Pending
	Leaving
	// Outside instances are in standby, detached or in the warm pool: not Tandem's to count or remove.
	Outside
)

// PhaseOf classifies a lifecycle state. An unknown state counts as in service.
func PhaseOf(lifecycleState string) Phase {
	state, _, _ := strings.Cut(lifecycleState, ":")
	switch state {
	case "Pending":
		return Pending
	case "Terminating", "Terminated":
		return Leaving
	case "Warmed", "Standby", "EnteringStandby", "Detaching", "Detached":
		return Outside
	default:
		return InService
	}
}

// ProviderID is the spec.providerID of the instance's node.
func (i Instance) ProviderID() string {
	return "aws:///" + i.Zone + "/" + i.ID
}

// InstanceID returns the instance that a provider ID names, or "" for any other
// form, such as Fargate's.
func InstanceID(providerID string) string {
	path, isAWS := strings.CutPrefix(providerID, "aws:///")
	_, id, _ := strings.Cut(path, "/")
	if !isAWS || !strings.HasPrefix(id, "i-") || strings.Contains(id, "/") {
		return ""
	}
	return id
}
