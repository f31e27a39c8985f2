package externalgrpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

// How long the server's word on one node stands.
const (
	ownerLife        = 10 * time.Minute
	ownerFailureLife = time.Minute
)

// view is the groups as of one Refresh.
type view struct {
	groups []*group
	byID   map[string]*group

	indexOnce  sync.Once
	byInstance map[string]*group
	// outage spares the remaining nodes a timeout each, once the server has gone silent.
	outage atomic.Pointer[error]
}

type nodeKey struct{ name, providerID string }

// owner is the server's answer about one node. An empty groupID means unmanaged.
type owner struct {
	groupID string
	err     error
}

func (p *provider) newView(listed []*protos.NodeGroup) (*view, error) {
	v := &view{byID: map[string]*group{}}
	for _, g := range listed {
		id := g.GetId()
		if id == "" {
			return nil, errors.New("externalgrpc NodeGroups: a group has no id")
		}
		if v.byID[id] != nil {
			return nil, fmt.Errorf("externalgrpc NodeGroups: group %q is listed twice", id)
		}
		v.byID[id] = &group{provider: p, id: id, minSize: int(g.GetMinSize()), maxSize: int(g.GetMaxSize())}
		v.groups = append(v.groups, v.byID[id])
	}
	slices.SortFunc(v.groups, func(a, b *group) int { return cmp.Compare(a.id, b.id) })
	return v, nil
}

// NodeGroupForNode answers from the groups' instance lists. Only a node that is
// on none of them costs a call, and its answer is kept.
func (p *provider) NodeGroupForNode(ctx context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	v, err := p.currentView(ctx)
	if err != nil {
		return nil, err
	}
	v.indexOnce.Do(func() { v.index(ctx) })
	g := v.byInstance[node.Spec.ProviderID]
	if g == nil {
		answer := p.rememberedOwner(ctx, v, node)
		if g = v.byID[answer.groupID]; g == nil {
			return nil, answer.err
		}
	}
	if deleted, leaving := p.leaving.get(node.Spec.ProviderID); leaving && node.UID != "" && node.UID != deleted.node {
		// The ID has gone to a new machine.
		p.leaving.delete(node.Spec.ProviderID)
		g.instances.forget()
	}
	g.member.CompareAndSwap(nil, node)
	return g, nil
}

// index skips a group that cannot be listed: its Nodes reports the error, and
// its members are asked about one by one.
func (v *view) index(ctx context.Context) {
	v.byInstance = map[string]*group{}
	for _, g := range v.groups {
		instances, err := g.Nodes(ctx)
		if v.noteOutage(err) {
			return
		}
		for _, instance := range instances {
			v.byInstance[instance.ID] = g
		}
	}
	delete(v.byInstance, "")
}

func (v *view) noteOutage(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled:
		v.outage.Store(&err)
		return true
	default:
		return false
	}
}

func (p *provider) rememberedOwner(ctx context.Context, v *view, node *corev1.Node) owner {
	key := nodeKey{node.Name, node.Spec.ProviderID}
	if answer, ok := p.owners.get(key); ok {
		return answer
	}
	if err := v.outage.Load(); err != nil {
		return owner{err: *err}
	}
	answer := p.askOwner(ctx, node)
	switch {
	case answer.err == nil:
		p.owners.set(key, answer, ownerLife)
	case !v.noteOutage(answer.err):
		p.owners.set(key, answer, ownerFailureLife)
	}
	return answer
}

func (p *provider) askOwner(ctx context.Context, node *corev1.Node) owner {
	reply, err := p.client.NodeGroupForNode(ctx, &protos.NodeGroupForNodeRequest{Node: wireNode(node)})
	return owner{reply.GetNodeGroup().GetId(), err}
}

// wireNode names a stub after its instance, as providers have come to expect.
func wireNode(node *corev1.Node) *protos.ExternalGrpcNode {
	return &protos.ExternalGrpcNode{
		ProviderID:  node.Spec.ProviderID,
		Name:        cmp.Or(node.Name, node.Spec.ProviderID),
		Labels:      node.Labels,
		Annotations: node.Annotations,
	}
}
