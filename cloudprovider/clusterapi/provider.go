package clusterapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/restmapper"

	"github.com/tandem/tandem/cloudprovider"
)

const gpuLabel = "cluster-api/accelerator"

type provider struct {
	management  *management
	machines    *machineWatch
	selection   selection
	defaultArch string

	// talking is held by Refresh and by every change of size, so that a listing
	// made before a change is never published after it. It also guards infrastructures.
	talking         sync.Mutex
	infrastructures map[infrastructureKey]infrastructureReading

	// mu guards the maps, which Refresh replaces and never edits.
	mu         sync.RWMutex
	groups     map[string]*group
	byInstance map[string]*group
}

// New finds Cluster API in the management cluster, and watches its Machines until Cleanup.
func New(ctx context.Context, config Config) (cloudprovider.CloudProvider, error) {
	selection, err := parseSelection(config.AutoDiscovery)
	if err != nil {
		return nil, err
	}
	restConfig, err := managementConfig(config)
	if err != nil {
		return nil, err
	}
	// Deleting a node takes several calls, which the default of 5 a second would queue.
	restConfig.QPS, restConfig.Burst = max(restConfig.QPS, 50), max(restConfig.Burst, 100)
	client, err := dynamic.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	return newProvider(ctx, client, restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds)), selection)
}

func newProvider(ctx context.Context, client dynamic.Interface, mapper meta.ResettableRESTMapper, selection selection) (cloudprovider.CloudProvider, error) {
	arch := cmp.Or(os.Getenv("CAPI_SCALE_ZERO_DEFAULT_ARCH"), "amd64")
	if !slices.Contains([]string{"amd64", "arm64", "ppc64le", "s390x"}, arch) {
		return nil, fmt.Errorf("CAPI_SCALE_ZERO_DEFAULT_ARCH=%q: want amd64, arm64, ppc64le or s390x", arch)
	}
	management, err := newManagement(client, mapper, cmp.Or(apiGroup(os.Getenv("CAPI_GROUP")), defaultAPIGroup), os.Getenv("CAPI_VERSION"))
	if err != nil {
		return nil, err
	}
	machines, err := watchMachines(ctx, management, selection.namespaces())
	if err != nil {
		return nil, err
	}
	return &provider{management: management, machines: machines, selection: selection, defaultArch: arch}, nil
}

func (*provider) Name() string { return Name }

func (*provider) GPULabel(context.Context) (string, error) { return gpuLabel, nil }

func (p *provider) Cleanup(context.Context) error {
	p.machines.close()
	return nil
}

func (p *provider) NodeGroups(context.Context) ([]cloudprovider.NodeGroup, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if p.groups == nil {
		return nil, errors.New("the management cluster has not been read yet")
	}
	groups := make([]cloudprovider.NodeGroup, 0, len(p.groups))
	for _, id := range slices.Sorted(maps.Keys(p.groups)) {
		groups = append(groups, p.groups[id])
	}
	return groups, nil
}

func (p *provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if g, ok := p.byInstance[node.Spec.ProviderID]; ok {
		return g, nil
	}
	return nil, nil
}
