// Package kwok is a cloud with no machines: it answers an order by creating
// Node and CSINode objects once the group's boot time has passed. All of its
// state is in the cluster, so a restart loses nothing.
package kwok

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/declared"
)

// Name is the value of --cloud-provider that selects this provider.
const Name = "kwok"

var errReadOnly = errors.New("the kwok provider was opened read-only")

// Options says where the provider keeps its nodes.
type Options struct {
	// Client may be nil. The provider is then read-only, and knows of the nodes
	// that NodeGroupForNode has been asked about.
	Client kubernetes.Interface
	// Namespace holds the ConfigMap of open orders. The default is kube-system.
	Namespace string
	// ReadOnly refuses every change, and boots no node.
	ReadOnly bool
}

type provider struct {
	Options
	groups map[string]*group

	wake     chan struct{}
	stopBoot context.CancelFunc
	booting  sync.WaitGroup

	// mu is held across API calls, which keeps a boot from racing a deletion.
	mu     sync.Mutex
	nodes  sets.Set[string]
	orders orders
}

// New returns a provider of these groups, each of which needs a template.
func New(groups []*declared.NodeGroup, options Options) (cloudprovider.CloudProvider, error) {
	if len(groups) == 0 {
		return nil, errors.New("kwok needs --cloud-config, a file with at least one NodeGroup")
	}
	options.Namespace = cmp.Or(options.Namespace, metav1.NamespaceSystem)
	options.ReadOnly = options.ReadOnly || options.Client == nil
	p := &provider{Options: options, groups: map[string]*group{}, nodes: sets.New[string](), orders: orders{}, wake: make(chan struct{}, 1)}
	for _, spec := range groups {
		if err := p.add(spec); err != nil {
			return nil, fmt.Errorf("kwok: NodeGroup %q: %w", spec.Name, err)
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.stopBoot = cancel
	if !p.ReadOnly {
		p.booting.Go(func() { p.bootLoop(ctx) })
	}
	return p, nil
}

func (p *provider) add(spec *declared.NodeGroup) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	if p.groups[spec.Name] != nil {
		return errors.New("declared twice")
	}
	sample := newNodeName(spec.Name)
	if problems := append(validation.IsDNS1123Subdomain(sample), validation.IsValidLabelValue(sample)...); len(problems) > 0 {
		return fmt.Errorf("its nodes cannot be named like %s: %s", sample, strings.Join(problems, "; "))
	}
	template := spec.Template()
	if template == nil {
		return errors.New("spec.template is needed to make nodes from")
	}
	addKubeletDefaults(template.Node)
	p.groups[spec.Name] = &group{cloud: p, declared: spec, template: template}
	return nil
}

func (p *provider) Name() string { return Name }

func (p *provider) Refresh(ctx context.Context) error {
	if p.Client == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// Orders first: one that another process fills in between is then seen twice, not lost.
	open, err := p.readOrders(ctx)
	if err != nil {
		return err
	}
	list, err := p.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: madeLabel})
	if err != nil {
		return fmt.Errorf("kwok: listing nodes: %w", err)
	}
	p.orders, p.nodes = open, sets.New[string]()
	for i := range list.Items {
		if name, ok := machineName(&list.Items[i]); ok {
			p.nodes.Insert(name)
		}
	}
	p.wakeBootLoop()
	return nil
}

func (p *provider) NodeGroups(context.Context) ([]cloudprovider.NodeGroup, error) {
	var groups []cloudprovider.NodeGroup
	for _, name := range slices.Sorted(maps.Keys(p.groups)) {
		groups = append(groups, p.groups[name])
	}
	return groups, nil
}

// NodeGroupForNode claims only nodes that this provider made. Going by
// nodeSelector would let it delete the Node of a real machine.
func (p *provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (cloudprovider.NodeGroup, error) {
	name, ok := machineName(node)
	g := p.groups[groupOf(name)]
	if !ok || g == nil {
		return nil, nil
	}
	if p.Client == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.nodes.Insert(name)
	}
	return g, nil
}

// Cleanup stops booting nodes. Nodes and open orders stay for the next process.
func (p *provider) Cleanup(context.Context) error {
	p.stopBoot()
	p.booting.Wait()
	return nil
}
