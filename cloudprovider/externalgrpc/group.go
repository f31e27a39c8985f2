package externalgrpc

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

const (
	errorClassOutOfResources = 1
	// deletionMemory covers providers that go on listing a deleted machine as running.
	deletionMemory = 10 * time.Minute
	// longestTermination covers those that list it with no state. AWS lets a lifecycle hook hold it for two days.
	longestTermination = 48 * time.Hour
)

// deletion is a node that the server has agreed to delete.
type deletion struct {
	group string
	node  types.UID
}

// group caches its instances and template until the next Refresh replaces it.
type group struct {
	provider         *provider
	id               string
	minSize, maxSize int

	instances lazy[[]cloudprovider.Instance]
	template  lazy[*cloudprovider.Template]
	// member stands in for a missing template when a price is asked.
	member atomic.Pointer[corev1.Node]
}

func (g *group) Id() string   { return g.id }
func (g *group) MinSize() int { return g.minSize }
func (g *group) MaxSize() int { return g.maxSize }

func (g *group) TargetSize(ctx context.Context) (int, error) {
	reply, err := g.provider.client.NodeGroupTargetSize(ctx, &protos.NodeGroupTargetSizeRequest{Id: g.id})
	if size := reply.GetTargetSize(); size < 0 {
		return 0, fmt.Errorf("externalgrpc NodeGroupTargetSize: group %s has the negative size %d", g.id, size)
	}
	return int(reply.GetTargetSize()), err
}

func (g *group) IncreaseSize(ctx context.Context, delta int) error {
	if delta <= 0 || delta > g.maxSize {
		return fmt.Errorf("cannot grow %s by %d: the increase must be from 1 to the maximum size, %d", g.id, delta, g.maxSize)
	}
	defer g.instances.forget()
	_, err := g.provider.client.NodeGroupIncreaseSize(ctx, &protos.NodeGroupIncreaseSizeRequest{Id: g.id, Delta: int32(delta)})
	if status.Code(err) == codes.ResourceExhausted {
		return &cloudprovider.LaunchError{Code: codes.ResourceExhausted.String(), Message: err.Error(), OutOfResources: true}
	}
	return err
}

func (g *group) DecreaseTargetSize(ctx context.Context, delta int) error {
	if delta >= 0 || delta < math.MinInt32 {
		return fmt.Errorf("cannot lower the target of %s by %d: the change must be a negative 32-bit number", g.id, delta)
	}
	defer g.instances.forget()
	_, err := g.provider.client.NodeGroupDecreaseTargetSize(ctx, &protos.NodeGroupDecreaseTargetSizeRequest{Id: g.id, Delta: int32(delta)})
	return err
}

// DeleteNodes leaves out machines that are already going, because the protocol
// does not promise that a repeated call is harmless.
func (g *group) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	doomed, err := g.stillStanding(ctx, nodes)
	if err != nil || len(doomed) == 0 {
		return err
	}
	request := &protos.NodeGroupDeleteNodesRequest{Id: g.id}
	for _, node := range doomed {
		request.Nodes = append(request.Nodes, wireNode(node))
	}
	defer g.instances.forget()
	if _, err := g.provider.client.NodeGroupDeleteNodes(ctx, request); err != nil {
		return err
	}
	for _, node := range doomed {
		// Stubs are not remembered: providers reuse the IDs of unfilled requests.
		if node.UID != "" {
			g.provider.deleted.set(node.UID, struct{}{}, deletionMemory)
			g.provider.leaving.set(node.Spec.ProviderID, deletion{g.id, node.UID}, longestTermination)
		}
	}
	return nil
}

func (g *group) stillStanding(ctx context.Context, nodes []*corev1.Node) ([]*corev1.Node, error) {
	instances, err := g.listInstances(ctx)
	if err != nil {
		return nil, err
	}
	states := map[string]cloudprovider.InstanceState{}
	for _, instance := range instances {
		states[instance.ID] = instance.State
	}
	var standing []*corev1.Node
	for _, node := range nodes {
		state, listed := states[node.Spec.ProviderID]
		if _, deleted := g.provider.deleted.get(node.UID); deleted || state == cloudprovider.InstanceDeleting {
			continue
		}
		if !listed {
			switch answer := g.provider.askOwner(ctx, node); {
			case answer.err != nil:
				return nil, answer.err
			case answer.groupID == "":
				continue // The machine is gone.
			case answer.groupID != g.id:
				return nil, fmt.Errorf("node %s belongs to %s, not to %s", wireNode(node).GetName(), answer.groupID, g.id)
			}
		}
		if node.Spec.ProviderID != "" {
			states[node.Spec.ProviderID] = cloudprovider.InstanceDeleting // It may be named twice.
		}
		standing = append(standing, node)
	}
	return standing, nil
}

func (g *group) Nodes(ctx context.Context) ([]cloudprovider.Instance, error) {
	instances, err := g.instances.get(func() ([]cloudprovider.Instance, error) { return g.listInstances(ctx) })
	return slices.Clone(instances), err
}

func (g *group) listInstances(ctx context.Context) ([]cloudprovider.Instance, error) {
	reply, err := g.provider.client.NodeGroupNodes(ctx, &protos.NodeGroupNodesRequest{Id: g.id})
	if err != nil {
		return nil, err
	}
	instances := make([]cloudprovider.Instance, len(reply.GetInstances()))
	for i, listed := range reply.GetInstances() {
		instances[i] = cloudprovider.Instance{
			ID:    listed.GetId(),
			State: instanceState(listed.GetStatus().GetInstanceState()),
			Error: launchError(listed.GetStatus().GetErrorInfo()),
		}
	}
	g.markLeaving(instances)
	return instances, nil
}

// markLeaving shows the deleted machines as such, for as long as the server lists them and does not say otherwise.
func (g *group) markLeaving(instances []cloudprovider.Instance) {
	for id, deleted := range g.provider.leaving.all() {
		if deleted.group != g.id {
			continue
		}
		at := slices.IndexFunc(instances, func(instance cloudprovider.Instance) bool { return instance.ID == id })
		_, recent := g.provider.deleted.get(deleted.node)
		if at < 0 || instances[at].State == cloudprovider.InstanceCreating || instances[at].State == cloudprovider.InstanceRunning && !recent {
			g.provider.leaving.delete(id)
		} else {
			instances[at].State = cloudprovider.InstanceDeleting
		}
	}
}

func instanceState(state protos.InstanceStatus_InstanceState) cloudprovider.InstanceState {
	switch state {
	case protos.InstanceStatus_instanceRunning:
		return cloudprovider.InstanceRunning
	case protos.InstanceStatus_instanceCreating:
		return cloudprovider.InstanceCreating
	case protos.InstanceStatus_instanceDeleting:
		return cloudprovider.InstanceDeleting
	default:
		return ""
	}
}

func launchError(info *protos.InstanceErrorInfo) *cloudprovider.LaunchError {
	if info.GetErrorCode() == "" {
		return nil
	}
	return &cloudprovider.LaunchError{
		Code:           info.GetErrorCode(),
		Message:        info.GetErrorMessage(),
		OutOfResources: info.GetInstanceErrorClass() == errorClassOutOfResources,
	}
}
