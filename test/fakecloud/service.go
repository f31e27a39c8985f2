package fakecloud

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tandem/tandem/cloudprovider/externalgrpc"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
	"github.com/tandem/tandem/test/kubelet"
)

// StockOutMessage is the cloud's text for a capacity error.
const StockOutMessage = "no machines of this type are left in the zone"

type service struct {
	protos.UnimplementedCloudProviderServer
	cloud *Cloud
}

// inGroup answers a call about one group, under the lock.
func inGroup[R any](c *Cloud, name string, answer func(*group) (*R, error)) (*R, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.find(name)
	if g == nil {
		return nil, status.Errorf(codes.NotFound, "no group %q", name)
	}
	return answer(g)
}

func (g *group) wire() *protos.NodeGroup {
	return &protos.NodeGroup{Id: g.Name, MinSize: int32(g.MinSize), MaxSize: int32(g.MaxSize)}
}

func (service) Refresh(context.Context, *protos.RefreshRequest) (*protos.RefreshResponse, error) {
	return &protos.RefreshResponse{}, nil
}

func (service) Cleanup(context.Context, *protos.CleanupRequest) (*protos.CleanupResponse, error) {
	return &protos.CleanupResponse{}, nil
}

func (service) GPULabel(context.Context, *protos.GPULabelRequest) (*protos.GPULabelResponse, error) {
	return &protos.GPULabelResponse{Label: "test.tandem.autoscaling/accelerator"}, nil
}

func (service) GetAvailableGPUTypes(context.Context, *protos.GetAvailableGPUTypesRequest) (*protos.GetAvailableGPUTypesResponse, error) {
	return &protos.GetAvailableGPUTypesResponse{}, nil
}

func (s service) NodeGroups(context.Context, *protos.NodeGroupsRequest) (*protos.NodeGroupsResponse, error) {
	reply := &protos.NodeGroupsResponse{}
	for _, g := range s.cloud.groups {
		reply.NodeGroups = append(reply.NodeGroups, g.wire())
	}
	return reply, nil
}

func (s service) NodeGroupForNode(_ context.Context, r *protos.NodeGroupForNodeRequest) (*protos.NodeGroupForNodeResponse, error) {
	s.cloud.mu.Lock()
	defer s.cloud.mu.Unlock()
	if i := s.cloud.instances[r.GetNode().GetProviderID()]; i != nil {
		return &protos.NodeGroupForNodeResponse{NodeGroup: i.group.wire()}, nil
	}
	return &protos.NodeGroupForNodeResponse{NodeGroup: &protos.NodeGroup{}}, nil
}

func (s service) PricingNodePrice(_ context.Context, r *protos.PricingNodePriceRequest) (*protos.PricingNodePriceResponse, error) {
	return inGroup(s.cloud, r.GetNode().GetLabels()[GroupLabel], func(g *group) (*protos.PricingNodePriceResponse, error) {
		if g.HourlyPrice == 0 {
			return nil, status.Error(codes.Unimplemented, "no price")
		}
		hours := r.GetEndTimestamp().AsTime().Sub(r.GetStartTimestamp().AsTime()).Hours()
		return &protos.PricingNodePriceResponse{Price: g.HourlyPrice * hours}, nil
	})
}

func (s service) NodeGroupTargetSize(_ context.Context, r *protos.NodeGroupTargetSizeRequest) (*protos.NodeGroupTargetSizeResponse, error) {
	return inGroup(s.cloud, r.GetId(), func(g *group) (*protos.NodeGroupTargetSizeResponse, error) {
		return &protos.NodeGroupTargetSizeResponse{TargetSize: int32(g.target())}, nil
	})
}

func (s service) NodeGroupNodes(_ context.Context, r *protos.NodeGroupNodesRequest) (*protos.NodeGroupNodesResponse, error) {
	return inGroup(s.cloud, r.GetId(), func(g *group) (*protos.NodeGroupNodesResponse, error) {
		reply := &protos.NodeGroupNodesResponse{}
		for _, i := range g.instances {
			state := &protos.InstanceStatus{InstanceState: i.state}
			if i.failed {
				state.ErrorInfo = &protos.InstanceErrorInfo{ErrorCode: "OutOfStock", ErrorMessage: StockOutMessage, InstanceErrorClass: 1}
			}
			reply.Instances = append(reply.Instances, &protos.Instance{Id: i.id, Status: state})
		}
		return reply, nil
	})
}

func (s service) NodeGroupTemplateNodeInfo(_ context.Context, r *protos.NodeGroupTemplateNodeInfoRequest) (*protos.NodeGroupTemplateNodeInfoResponse, error) {
	return inGroup(s.cloud, r.GetId(), func(g *group) (*protos.NodeGroupTemplateNodeInfoResponse, error) {
		node := kubelet.Node(g.Name+"-template", "", g.labelled(g.Shape))
		var limits []string
		for _, driver := range slices.Sorted(maps.Keys(g.Shape.AttachLimits)) {
			limits = append(limits, fmt.Sprintf("%s=%d", driver, g.Shape.AttachLimits[driver]))
		}
		if len(limits) > 0 {
			node.Annotations = map[string]string{externalgrpc.AttachLimitsAnnotation: strings.Join(limits, ",")}
		}
		encoded, err := node.Marshal()
		return &protos.NodeGroupTemplateNodeInfoResponse{NodeInfo: encoded, NodeBytes: encoded}, err
	})
}

func (s service) NodeGroupIncreaseSize(_ context.Context, r *protos.NodeGroupIncreaseSizeRequest) (*protos.NodeGroupIncreaseSizeResponse, error) {
	return inGroup(s.cloud, r.GetId(), func(g *group) (*protos.NodeGroupIncreaseSizeResponse, error) {
		delta := int(r.GetDelta())
		if delta <= 0 || g.target()+delta > g.MaxSize {
			return nil, status.Errorf(codes.InvalidArgument, "cannot add %d to %d of at most %d", delta, g.target(), g.MaxSize)
		}
		if g.Stock == RefusesOrders {
			return nil, status.Error(codes.ResourceExhausted, StockOutMessage)
		}
		for range delta {
			s.cloud.launch(g, g.Stock, g.BootTime)
		}
		return &protos.NodeGroupIncreaseSizeResponse{}, nil
	})
}

func (s service) NodeGroupDecreaseTargetSize(_ context.Context, r *protos.NodeGroupDecreaseTargetSizeRequest) (*protos.NodeGroupDecreaseTargetSizeResponse, error) {
	return inGroup(s.cloud, r.GetId(), func(g *group) (*protos.NodeGroupDecreaseTargetSizeResponse, error) {
		unfilled := slices.DeleteFunc(slices.Clone(g.instances), func(i *instance) bool { return i.state != protos.InstanceStatus_instanceCreating })
		cancelled := -int(r.GetDelta())
		if cancelled <= 0 || cancelled > len(unfilled) {
			return nil, status.Errorf(codes.InvalidArgument, "cannot cancel %d of %d unfilled requests", cancelled, len(unfilled))
		}
		for _, i := range unfilled[len(unfilled)-cancelled:] {
			i.terminate()
		}
		return &protos.NodeGroupDecreaseTargetSizeResponse{}, nil
	})
}

func (s service) NodeGroupDeleteNodes(_ context.Context, r *protos.NodeGroupDeleteNodesRequest) (*protos.NodeGroupDeleteNodesResponse, error) {
	return inGroup(s.cloud, r.GetId(), func(g *group) (*protos.NodeGroupDeleteNodesResponse, error) {
		var doomed []*instance
		remaining := g.target()
		for _, node := range r.GetNodes() {
			i := s.cloud.instances[node.GetProviderID()]
			if i == nil || i.group != g || i.state == protos.InstanceStatus_instanceDeleting {
				return nil, status.Errorf(codes.InvalidArgument, "%s is not a standing member of %s", node.GetName(), g.Name)
			}
			doomed = append(doomed, i)
			remaining--
		}
		if remaining < g.MinSize {
			return nil, status.Errorf(codes.FailedPrecondition, "%s would fall below its minimum size of %d", g.Name, g.MinSize)
		}
		for _, i := range doomed {
			i.terminate()
		}
		return &protos.NodeGroupDeleteNodesResponse{}, nil
	})
}
