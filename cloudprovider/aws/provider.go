package aws

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/aws/internal/api"
	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

const gpuLabel = "k8s.amazonaws.com/accelerator"

type provider struct {
	client    *api.Client
	clock     clock.PassiveClock
	selection asg.Selection
	settings  asg.Settings

	// refreshing guards the fields that only Refresh uses.
	refreshing sync.Mutex
	catalog    *api.Catalog
	prices     *api.Prices
	pause      time.Duration
	pauseEnds  time.Time

	// mu guards the maps, which Refresh replaces and never edits.
	mu         sync.RWMutex
	groups     map[string]*group
	byInstance map[string]*group
}

// New checks the configuration and returns the provider. The first call to AWS
// is made by Refresh.
func New(ctx context.Context, config Config) (cloudprovider.CloudProvider, error) {
	return newProvider(ctx, config, clock.RealClock{})
}

func newProvider(ctx context.Context, config Config, clock clock.PassiveClock) (cloudprovider.CloudProvider, error) {
	selection, err := asg.ParseSelection(config.AutoDiscovery, config.Nodes)
	if err != nil {
		return nil, err
	}
	settings, err := asg.ParseSettings(config.PodLimit, config.MemoryOverhead)
	if err != nil {
		return nil, err
	}
	client, err := api.New(ctx, config.CloudConfig)
	if err != nil {
		return nil, err
	}
	prices, err := api.NewPrices(client, config.PriceFile, clock.Now)
	if err != nil {
		return nil, err
	}
	settings.Region = client.Region
	return &provider{client: client, clock: clock, selection: selection, settings: settings, catalog: api.NewCatalog(client), prices: prices}, nil
}

func (*provider) Name() string { return Name }

func (*provider) GPULabel(context.Context) (string, error) { return gpuLabel, nil }

func (*provider) Cleanup(context.Context) error { return nil }

func (p *provider) NodeGroups(context.Context) ([]cloudprovider.NodeGroup, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.groups == nil {
		return nil, errors.New("the Auto Scaling groups have not been read yet")
	}
	groups := make([]cloudprovider.NodeGroup, 0, len(p.groups))
	for _, name := range slices.Sorted(maps.Keys(p.groups)) {
		groups = append(groups, p.groups[name])
	}
	return groups, nil
}

func (p *provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	g := p.byInstance[asg.InstanceID(node.Spec.ProviderID)]
	if name, ok := groupOfRequest(node.Spec.ProviderID); ok {
		g = p.groups[name]
	}
	if g == nil {
		return nil, nil
	}
	return g, nil
}
