// Package externalgrpc attaches any provider that serves Cluster Autoscaler's
// externalgrpc protocol, whichever version it was built against.
package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

// Name is the value of --cloud-provider that selects this provider.
const Name = "externalgrpc"

const (
	maxReplyBytes = 64 << 20
	// gRPC's own ceiling of two minutes would outlast a provider's restart by far.
	maxReconnectDelay = 5 * time.Second
)

type provider struct {
	conn   *grpc.ClientConn
	client protos.CloudProviderClient

	view     atomic.Pointer[view]
	gpuLabel lazy[string]
	owners   *expiring[nodeKey, owner]
	prices   *expiring[string, float64]
	deleted  *expiring[types.UID, struct{}]
	// leaving has the deleted machines that their group still lists, by provider ID.
	leaving *expiring[string, deletion]
	// zones has the zonal labels of each zone that a group's template has lately named.
	zones *expiring[groupZone, map[string]string]
}

// New returns a provider for the server that the --cloud-config file names. It
// connects at the first call.
func New(configFile string) (cloudprovider.CloudProvider, error) {
	if configFile == "" {
		return nil, errors.New("externalgrpc needs --cloud-config, a file with the provider's address")
	}
	p, err := dial(configFile, clock.RealClock{})
	if err != nil {
		return nil, fmt.Errorf("externalgrpc config %s: %w", configFile, err)
	}
	return p, nil
}

func dial(configFile string, clock clock.PassiveClock) (*provider, error) {
	c, err := readConfig(configFile)
	if err != nil {
		return nil, err
	}
	creds, err := c.credentials()
	if err != nil {
		return nil, err
	}
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = maxReconnectDelay
	conn, err := grpc.NewClient(c.Address,
		grpc.WithTransportCredentials(creds),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)),
		grpc.WithUnaryInterceptor(boundedCalls(c.Timeout.Duration)),
	)
	if err != nil {
		return nil, err
	}
	return &provider{
		conn: conn, client: protos.NewCloudProviderClient(conn),
		owners:  newExpiring[nodeKey, owner](clock),
		prices:  newExpiring[string, float64](clock),
		deleted: newExpiring[types.UID, struct{}](clock),
		leaving: newExpiring[string, deletion](clock),
		zones:   newExpiring[groupZone, map[string]string](clock),
	}, nil
}

// boundedCalls gives each call its deadline, and each error the call's name.
func boundedCalls(timeout time.Duration) grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := invoke(ctx, method, req, reply, conn, opts...)
		if err == nil {
			return nil
		}
		// Cluster Autoscaler's own wrapper says so in words alone for some providers.
		refusal := status.Convert(err)
		if refusal.Code() == codes.Unimplemented || refusal.Code() == codes.Unknown && strings.HasSuffix(strings.ToLower(refusal.Message()), "not implemented") {
			err = cloudprovider.ErrNotImplemented
		}
		return fmt.Errorf("externalgrpc %s: %w", method[strings.LastIndex(method, "/")+1:], err)
	}
}

func (p *provider) Name() string { return Name }

func (p *provider) Refresh(ctx context.Context) error {
	if _, err := p.client.Refresh(ctx, &protos.RefreshRequest{}); err != nil {
		return err
	}
	reply, err := p.client.NodeGroups(ctx, &protos.NodeGroupsRequest{})
	if err != nil {
		return err
	}
	next, err := p.newView(reply.GetNodeGroups())
	if err != nil {
		return err
	}
	sameID := func(a, b *group) bool { return a.id == b.id }
	if last := p.view.Swap(next); last != nil && !slices.EqualFunc(last.groups, next.groups, sameID) {
		p.owners.clear()
	}
	p.owners.sweep()
	p.prices.sweep()
	p.deleted.sweep()
	p.leaving.sweep()
	p.zones.sweep()
	return nil
}

func (p *provider) currentView(ctx context.Context) (*view, error) {
	if p.view.Load() == nil {
		if err := p.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	return p.view.Load(), nil
}

func (p *provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	v, err := p.currentView(ctx)
	if err != nil {
		return nil, err
	}
	groups := make([]cloudprovider.NodeGroup, len(v.groups))
	for i, g := range v.groups {
		groups[i] = g
	}
	return groups, nil
}

func (p *provider) GPULabel(ctx context.Context) (string, error) {
	return p.gpuLabel.get(func() (string, error) {
		reply, err := p.client.GPULabel(ctx, &protos.GPULabelRequest{})
		if errors.Is(err, cloudprovider.ErrNotImplemented) {
			return "", nil
		}
		return reply.GetLabel(), err
	})
}

// Cleanup only hangs up. The protocol's Cleanup call shuts the provider down,
// and a dry run or a standby shares its server with the autoscaler in charge.
func (p *provider) Cleanup(context.Context) error {
	if err := p.conn.Close(); status.Code(err) != codes.Canceled {
		return err
	}
	return nil
}
