package worldtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// Stock is how a group answers an order.
type Stock int

// The kinds of Stock.
const (
	InStock Stock = iota
	// RefusesOrders fails the call itself.
	RefusesOrders
	// FailsLaunches lists the machines with a capacity error.
	FailsLaunches
	// NeverRegisters starts machines that never become nodes.
	NeverRegisters
	// NeverLaunches raises the target, and lists no machine until the group is in stock again.
	NeverLaunches
)

// Group is a node group.
type Group struct {
	Name     string
	Min, Max int
	Price    float64
	BootTime time.Duration
	Stock    Stock
	Machines []*Machine

	template *cloudprovider.Template
	launched int
}

// Machine is one unit of a group's target, or a machine on its way out.
type Machine struct {
	// Name is its node's too.
	Name string
	// Stock is the group's when the machine was asked for.
	Stock     Stock
	Protected bool
	// It registers at BootsAt, and is gone at GoneAt if that is set.
	BootsAt, GoneAt time.Time
	Registered      bool
}

// ID is the machine's provider ID.
func (m *Machine) ID() string { return "fixture://" + m.Name }

// Going reports whether the machine has been deleted.
func (m *Machine) Going() bool { return !m.GoneAt.IsZero() }

// AddGroup adds a group with so many registered nodes, named NAME-1 and so on.
func (w *World) AddGroup(name string, nodes int) *Group {
	g := &Group{Name: name, Max: 20, Price: 1, BootTime: 30 * time.Second, template: fixture.Group(name, nodeCPU, nodeMemory).Template}
	w.Groups = append(w.Groups, g)
	for range nodes {
		w.register(g, g.Launch(), time.Now().Add(-time.Hour))
	}
	return g
}

// Group returns the group of this name.
func (w *World) Group(name string) *Group {
	return w.Groups[slices.IndexFunc(w.Groups, func(g *Group) bool { return g.Name == name })]
}

// Launch raises the target by one.
func (g *Group) Launch() *Machine {
	g.launched++
	m := &Machine{Name: fmt.Sprintf("%s-%d", g.Name, g.launched), Stock: g.Stock, BootsAt: time.Now().Add(g.BootTime)}
	g.Machines = append(g.Machines, m)
	return m
}

// Target counts the machines that are not going.
func (g *Group) Target() int {
	target := 0
	for _, m := range g.Machines {
		if !m.Going() {
			target++
		}
	}
	return target
}

// Machine returns the machine with this provider ID, or nil.
func (g *Group) Machine(id string) *Machine {
	if i := slices.IndexFunc(g.Machines, func(m *Machine) bool { return m.ID() == id }); i >= 0 {
		return g.Machines[i]
	}
	return nil
}

// StockOut is the cloud's refusal.
func StockOut() *cloudprovider.LaunchError {
	return &cloudprovider.LaunchError{Code: "OutOfStock", Message: "no machines are left", OutOfResources: true}
}

// Provider returns the process's cloud provider.
func (p *Process) Provider() cloudprovider.CloudProvider { return provider{p} }

type provider struct{ p *Process }

func (provider) Name() string                  { return "world" }
func (provider) Refresh(context.Context) error { return nil }
func (provider) Cleanup(context.Context) error { return nil }

func (c provider) NodeGroups(ctx context.Context) ([]cloudprovider.NodeGroup, error) {
	return send(ctx, c.p, Call{Verb: ListGroups}, func(fate Fate) (list []cloudprovider.NodeGroup, _ error) {
		for _, g := range c.p.world.Groups {
			list = append(list, handle{c.p, g})
		}
		return shortened(list, fate), nil
	})
}

func (c provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (found cloudprovider.NodeGroup, _ error) {
	c.p.world.Do(func() {
		for _, g := range c.p.world.Groups {
			if g.Machine(node.Spec.ProviderID) != nil {
				found = handle{c.p, g}
			}
		}
	})
	return found, nil
}

// handle is a process's hold on a Group.
type handle struct {
	p *Process
	g *Group
}

func (h handle) Id() string { return h.g.Name }

func (h handle) MinSize() (size int) {
	h.p.world.Do(func() { size = h.g.Min })
	return size
}

func (h handle) MaxSize() (size int) {
	h.p.world.Do(func() { size = h.g.Max })
	return size
}

func (h handle) HourlyPrice(context.Context) (float64, error) { return h.g.Price, nil }

func (h handle) TemplateNodeInfo(context.Context) (*cloudprovider.Template, error) {
	return h.g.template, nil
}

func (h handle) TargetSize(ctx context.Context) (int, error) {
	return send(ctx, h.p, Call{Verb: ReadTarget, Name: h.g.Name}, func(Fate) (int, error) { return h.g.Target(), nil })
}

func (h handle) Nodes(ctx context.Context) ([]cloudprovider.Instance, error) {
	return send(ctx, h.p, Call{Verb: ListMachines, Name: h.g.Name}, func(fate Fate) (list []cloudprovider.Instance, _ error) {
		for _, m := range h.g.Machines {
			instance := cloudprovider.Instance{ID: m.ID(), State: cloudprovider.InstanceCreating, Protected: m.Protected}
			switch {
			case m.Stock == NeverLaunches:
				continue
			case m.Going():
				instance.State = cloudprovider.InstanceDeleting
			case m.Registered:
				instance.State = cloudprovider.InstanceRunning
			case m.Stock == FailsLaunches:
				instance.Error = StockOut()
			}
			list = append(list, instance)
		}
		return shortened(list, fate), nil
	})
}

func (h handle) IncreaseSize(ctx context.Context, delta int) error {
	return do(ctx, h.p, Call{Verb: IncreaseSize, Name: h.g.Name, Count: delta}, func() error {
		if h.g.Stock == RefusesOrders {
			return StockOut()
		}
		for range delta {
			h.g.Launch()
		}
		return nil
	})
}

func (h handle) DecreaseTargetSize(ctx context.Context, delta int) error {
	return do(ctx, h.p, Call{Verb: DecreaseTarget, Name: h.g.Name, Count: delta}, func() error {
		unfilled := slices.DeleteFunc(slices.Clone(h.g.Machines), func(m *Machine) bool { return m.Stock != NeverLaunches || m.Going() })
		if -delta > len(unfilled) {
			return fmt.Errorf("only %d requests are unfilled", len(unfilled))
		}
		for _, m := range unfilled[:-delta] {
			m.GoneAt = time.Now()
		}
		return nil
	})
}

func (h handle) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	call := Call{Verb: DeleteMachines, Name: h.g.Name, Count: -len(nodes)}
	for _, node := range nodes {
		call.Machines = append(call.Machines, node.Spec.ProviderID)
	}
	return do(ctx, h.p, call, func() error {
		for _, id := range call.Machines {
			if m := h.g.Machine(id); m != nil && !m.Going() {
				m.GoneAt = time.Now().Add(shutdownTime)
			}
		}
		return nil
	})
}
