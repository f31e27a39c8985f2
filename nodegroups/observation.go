// Package nodegroups turns what a provider and a cluster say about a node group
// into a value to plan with: its template, members, arriving nodes, health and
// backoff. It does no I/O and reads no clock.
package nodegroups

import "github.com/tandem/tandem/cloudprovider"

// Observation is one reading of a group, from a provider or a NodeGroup file.
type Observation struct {
	ID         string `json:"id"`
	MinSize    int    `json:"minSize"`
	MaxSize    int    `json:"maxSize"`
	TargetSize int    `json:"targetSize"`
	// Members names the registered nodes of the group, sorted.
	Members []string `json:"members,omitempty"`
	// Instances are the cloud's machines. They mean something only if
	// InstancesListed is set: a file lists none.
	Instances       []cloudprovider.Instance `json:"instances,omitempty"`
	InstancesListed bool                     `json:"instancesListed,omitempty"`
	// Template is nil if the provider declares none.
	Template *cloudprovider.Template `json:"template,omitempty"`
	// HourlyPrice is nil if unknown.
	HourlyPrice *float64               `json:"hourlyPrice,omitempty"`
	Options     cloudprovider.Options  `json:"options,omitzero"`
	Notices     []cloudprovider.Notice `json:"notices,omitempty"`
	// CanForceDelete is set if the provider can delete machines below the group's minimum.
	CanForceDelete bool `json:"canForceDelete,omitempty"`
	// ReadError is set when the group could not be read whole in this loop. Such
	// a group is neither grown, shrunk nor repaired.
	ReadError string `json:"readError,omitempty"`
}
