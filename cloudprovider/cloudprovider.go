// Package cloudprovider is the boundary between Tandem and whatever makes
// machines. The core methods keep Cluster Autoscaler's names and contracts;
// optional abilities are small separate interfaces.
package cloudprovider

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// CloudProvider lists the node groups that Tandem may resize. It and its
// groups are safe for concurrent use, because drains run beside the loop.
type CloudProvider interface {
	// Name is the value of --cloud-provider that selects this provider.
	Name() string
	// Refresh is called once a loop, before any other read. After an error the
	// loop does not act.
	Refresh(ctx context.Context) error
	// NodeGroups returns every managed group. A failed read is an error, never
	// an empty list.
	NodeGroups(ctx context.Context) ([]NodeGroup, error)
	// NodeGroupForNode returns the node's group, or nil if it is unmanaged. It
	// accepts a stub that holds only a provider ID, and is called for every node
	// in every loop, so it answers from a cache.
	NodeGroupForNode(ctx context.Context, node *corev1.Node) (NodeGroup, error)
	// Cleanup releases connections and goroutines.
	Cleanup(ctx context.Context) error
}

// NodeGroup is a set of alike machines with a target size.
type NodeGroup interface {
	// Id is stable across restarts.
	Id() string
	MinSize() int
	MaxSize() int
	// TargetSize is the number of machines asked for, booting ones included.
	TargetSize(ctx context.Context) (int, error)
	// IncreaseSize raises the target by a positive delta before it returns.
	IncreaseSize(ctx context.Context, delta int) error
	// DeleteNodes removes exactly these members and lowers the target by one for
	// each. A node may be a stub that holds only an Instance's ID. Repeating the
	// call for a machine that is already going lowers nothing.
	DeleteNodes(ctx context.Context, nodes []*corev1.Node) error
	// DecreaseTargetSize takes a negative delta and cancels only requests that
	// no machine has filled.
	DecreaseTargetSize(ctx context.Context, delta int) error
	// Nodes lists the group's machines, registered in the cluster or not.
	Nodes(ctx context.Context) ([]Instance, error)
	// TemplateNodeInfo describes the node that one more machine would be. It
	// returns ErrNotImplemented if the provider cannot say.
	TemplateNodeInfo(ctx context.Context) (*Template, error)
}

// InstanceState is where a machine is in its life.
type InstanceState string

// The states of an Instance. The zero value means that the provider does not say.
const (
	InstanceCreating InstanceState = "Creating"
	InstanceRunning  InstanceState = "Running"
	InstanceDeleting InstanceState = "Deleting"
)

// Instance is a machine, or a request for one that the cloud has not filled.
type Instance struct {
	// ID equals the Node's spec.providerID once the machine registers.
	ID    string        `json:"id"`
	State InstanceState `json:"state,omitempty"`
	// Zone is empty if unknown.
	Zone string `json:"zone,omitempty"`
	// Protected machines are shielded from scale-in by their owner.
	Protected bool `json:"protected,omitempty"`
	// Error is set when the machine failed to launch. Deleting the instance
	// withdraws the request.
	Error *LaunchError `json:"error,omitempty"`
}
