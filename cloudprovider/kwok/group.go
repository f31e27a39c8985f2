package kwok

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/declared"
)

type group struct {
	cloud    *provider
	declared *declared.NodeGroup
	template *cloudprovider.Template
}

func (g *group) Id() string   { return g.declared.Name }
func (g *group) MinSize() int { return g.declared.Spec.MinSize }
func (g *group) MaxSize() int { return g.declared.Spec.MaxSize }

// machines names the group's nodes and open orders. The caller holds the lock.
func (g *group) machines() sets.Set[string] {
	names := g.cloud.nodes.Union(sets.KeySet(g.cloud.orders))
	maps.DeleteFunc(names, func(name string, _ sets.Empty) bool { return groupOf(name) != g.Id() })
	return names
}

func (g *group) TargetSize(context.Context) (int, error) {
	if target := g.declared.Status.TargetSize; g.cloud.Client == nil && target != nil {
		return *target, nil
	}
	g.cloud.mu.Lock()
	defer g.cloud.mu.Unlock()
	return g.machines().Len(), nil
}

func (g *group) Nodes(context.Context) ([]cloudprovider.Instance, error) {
	g.cloud.mu.Lock()
	defer g.cloud.mu.Unlock()
	var instances []cloudprovider.Instance
	for _, name := range sets.List(g.machines()) {
		state := cloudprovider.InstanceCreating
		if g.cloud.nodes.Has(name) {
			state = cloudprovider.InstanceRunning
		}
		instances = append(instances, cloudprovider.Instance{ID: providerIDPrefix + name, State: state})
	}
	return instances, nil
}

func (g *group) IncreaseSize(ctx context.Context, delta int) error {
	g.cloud.mu.Lock()
	defer g.cloud.mu.Unlock()
	names := g.machines()
	if delta <= 0 || delta > g.MaxSize()-names.Len() {
		return fmt.Errorf("cannot grow %s by %d: it has %d nodes of at most %d", g.Id(), delta, names.Len(), g.MaxSize())
	}
	due := time.Now()
	if boot := g.declared.Spec.BootTime; boot != nil {
		due = due.Add(boot.Duration)
	}
	placed := orders{}
	for len(placed) < delta {
		if name := newNodeName(g.Id()); !names.Has(name) {
			placed[name] = due
		}
	}
	defer g.cloud.wakeBootLoop()
	return g.cloud.changeOrders(ctx, placed, nil)
}

func (g *group) DecreaseTargetSize(ctx context.Context, delta int) error {
	g.cloud.mu.Lock()
	defer g.cloud.mu.Unlock()
	unfilled := sets.List(g.machines().Difference(g.cloud.nodes))
	if delta >= 0 || delta < -len(unfilled) {
		return fmt.Errorf("cannot change the target of %s by %d: it has %d unfilled orders to cancel", g.Id(), delta, len(unfilled))
	}
	slices.SortStableFunc(unfilled, func(a, b string) int { return g.cloud.orders[b].Compare(g.cloud.orders[a]) })
	return g.cloud.changeOrders(ctx, nil, unfilled[:-delta])
}

func (g *group) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteDownTo(ctx, nodes, g.MinSize())
}

func (g *group) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteDownTo(ctx, nodes, 0)
}

func (g *group) deleteDownTo(ctx context.Context, nodes []*corev1.Node, floor int) error {
	g.cloud.mu.Lock()
	defer g.cloud.mu.Unlock()
	doomed := sets.New[string]()
	for _, node := range nodes {
		name, ok := machineName(node)
		if !ok || groupOf(name) != g.Id() {
			return fmt.Errorf("node %s is not a member of %s", cmp.Or(node.Name, node.Spec.ProviderID), g.Id())
		}
		doomed.Insert(name)
	}
	standing := g.machines()
	names := sets.List(doomed.Intersection(standing))
	if len(names) > 0 && standing.Len()-len(names) < floor {
		return fmt.Errorf("cannot delete %d of the %d nodes of %s: its minimum size is %d", len(names), standing.Len(), g.Id(), floor)
	}
	// An order left open would boot its node again.
	if err := g.cloud.changeOrders(ctx, nil, names); err != nil {
		return err
	}
	for _, name := range names {
		if err := g.cloud.deleteNode(ctx, name); err != nil {
			return fmt.Errorf("kwok: deleting node %s: %w", name, err)
		}
		g.cloud.nodes.Delete(name)
	}
	return nil
}

func (g *group) TemplateNodeInfo(context.Context) (*cloudprovider.Template, error) {
	return g.template, nil
}

func (g *group) HourlyPrice(context.Context) (float64, error) {
	if price := g.declared.Spec.HourlyPrice; price != nil {
		return *price, nil
	}
	return 0, cloudprovider.ErrNotImplemented
}

func (g *group) Options(context.Context, cloudprovider.Options) (cloudprovider.Options, error) {
	return g.declared.Options(), nil
}
