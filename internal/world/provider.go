package world

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
)

// NewProvider returns the world's cloud, as seen through a link.
func NewProvider(w *World, link Link) cloudprovider.CloudProvider { return provider{w, link} }

type provider struct {
	w    *World
	link Link
}

func (p provider) Name() string                { return p.w.Name }
func (provider) Refresh(context.Context) error { return nil }
func (provider) Cleanup(context.Context) error { return nil }

func (p provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	return Send(ctx, p.link, Call{Verb: ListGroups}, func(omit int) (list []cloudprovider.NodeGroup, _ error) {
		for _, g := range shortened(p.w.Groups, omit) {
			list = append(list, handle{p, g})
		}
		return list, nil
	})
}

func (p provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (found cloudprovider.NodeGroup, _ error) {
	p.w.Do(func() {
		if _, g := p.w.MachineOf(node); g != nil {
			found = handle{p, g}
		}
	})
	return found, nil
}

// handle is a caller's hold on a Group.
type handle struct {
	provider
	g *Group
}

func (h handle) Id() string { return h.g.Name }

func (h handle) MinSize() (size int) {
	h.w.Do(func() { size = h.g.Min })
	return size
}

func (h handle) MaxSize() (size int) {
	h.w.Do(func() { size = h.g.Max })
	return size
}

func (h handle) HourlyPrice(context.Context) (float64, error) {
	if h.g.Price < 0 {
		return 0, cloudprovider.ErrNotImplemented
	}
	return h.g.Price, nil
}

func (h handle) Options(context.Context, cloudprovider.Options) (cloudprovider.Options, error) {
	return h.g.Options, nil
}

func (h handle) TemplateNodeInfo(context.Context) (declared *cloudprovider.Template, _ error) {
	h.w.Do(func() { declared = h.g.Declared })
	return declared, nil
}

func (h handle) TargetSize(ctx context.Context) (int, error) {
	return Send(ctx, h.link, Call{Verb: ReadTarget, Name: h.g.Name}, func(int) (int, error) { return h.g.Target(), nil })
}

func (h handle) Nodes(ctx context.Context) ([]cloudprovider.Instance, error) {
	return Send(ctx, h.link, Call{Verb: ListMachines, Name: h.g.Name}, func(omit int) ([]cloudprovider.Instance, error) {
		return shortened(h.g.instances(), omit), nil
	})
}

func (h handle) IncreaseSize(ctx context.Context, delta int) error {
	return h.link(ctx, Call{Verb: IncreaseSize, Name: h.g.Name, Count: delta}, func(int) error {
		if h.g.Stock == RefusesOrders || h.g.nextTemplate() == nil {
			return StockOut()
		}
		for range delta {
			h.g.Launch()
		}
		return nil
	})
}

func (h handle) DecreaseTargetSize(ctx context.Context, delta int) error {
	return h.link(ctx, Call{Verb: DecreaseTarget, Name: h.g.Name, Count: delta}, func(int) error {
		unfilled := slices.DeleteFunc(slices.Clone(h.g.Machines), func(m *Machine) bool { return m.Stock != NeverLaunches || m.Going() })
		if -delta > len(unfilled) {
			return fmt.Errorf("only %d requests are unfilled", len(unfilled))
		}
		for _, m := range unfilled[:-delta] {
			m.GoneAt = h.w.Clock()
		}
		h.w.Revision++
		return nil
	})
}

func (h handle) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	call := Call{Verb: DeleteMachines, Name: h.g.Name, Count: -len(nodes)}
	for _, node := range nodes {
		call.Machines = append(call.Machines, node.Spec.ProviderID)
	}
	return h.link(ctx, call, func(int) error {
		for _, id := range call.Machines {
			if m := h.g.Machine(id); m != nil && !m.Going() {
				m.GoneAt = h.w.Clock().Add(h.w.ShutdownTime)
			}
		}
		h.w.Revision++
		return nil
	})
}
