// Package fakecloud is a cloud behind the externalgrpc protocol, on loopback.
// It boots machines after a delay, runs out of stock on request, logs every
// call, and lets a test step into any call.
package fakecloud

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
	"github.com/tandem/tandem/test/kubelet"
)

// GroupLabel is on every node and template, and holds the group's name.
const GroupLabel = "test.tandem.autoscaling/group"

// Stock is how a group answers an order.
type Stock int

// The kinds of Stock.
const (
	// InStock machines register after the boot time.
	InStock Stock = iota
	// NeverBoots leaves machines creating for ever.
	NeverBoots
	// FailsLaunches accepts an order, and lists its machines with a capacity error.
	FailsLaunches
	// RefusesOrders fails the call itself, with ResourceExhausted.
	RefusesOrders
)

// Group describes a node group.
type Group struct {
	Name             string
	MinSize, MaxSize int
	// Size machines boot at the start, with no delay.
	Size int
	// HourlyPrice is unknown if zero.
	HourlyPrice float64
	BootTime    time.Duration
	Stock       Stock
	// Shape is the template, and what boots unless Actual is set.
	Shape  kubelet.Shape
	Actual *kubelet.Shape
}

// Machines is where the cloud's machines appear. *kubelet.Kubelet is one.
type Machines interface {
	Boot(ctx context.Context, name, providerID string, shape kubelet.Shape) error
	Remove(ctx context.Context, name string) error
}

// Cloud is a running fake cloud.
type Cloud struct {
	machines Machines
	server   *grpc.Server
	address  string
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	mu        sync.Mutex
	groups    []*group
	instances map[string]*instance // by provider ID
	calls     []Call
	hook      Hook
	// bootGate is closed when machines may register.
	bootGate chan struct{}
}

type group struct {
	Group
	instances []*instance
	launched  int
}

// Start serves the groups on a free loopback port.
func Start(machines Machines, groups []Group, options ...grpc.ServerOption) (*Cloud, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	c := &Cloud{machines: machines, address: listener.Addr().String(), instances: map[string]*instance{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.bootGate = make(chan struct{})
	close(c.bootGate)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, spec := range groups {
		g := &group{Group: spec}
		c.groups = append(c.groups, g)
		for range spec.Size {
			c.launch(g, InStock, 0)
		}
	}
	c.server = grpc.NewServer(append(options, grpc.UnaryInterceptor(c.intercept))...)
	protos.RegisterCloudProviderServer(c.server, service{cloud: c})
	c.running.Go(func() { _ = c.server.Serve(listener) })
	return c, nil
}

// Address is the host and port that the cloud listens on.
func (c *Cloud) Address() string { return c.address }

// Stop ends the server and all booting. Nodes stay in the cluster.
func (c *Cloud) Stop() {
	c.server.Stop()
	c.cancel()
	c.running.Wait()
}

// Target returns a group's target size.
func (c *Cloud) Target(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.mustFind(name).target()
}

// SetStock decides how a group answers the orders to come.
func (c *Cloud) SetStock(name string, stock Stock) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mustFind(name).Stock = stock
}

// Launch adds machines to a group, as an order does that was placed before the test began.
func (c *Cloud) Launch(name string, count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	g := c.mustFind(name)
	for range count {
		c.launch(g, g.Stock, g.BootTime)
	}
}

// HoldBoots keeps the machines ordered from now on from registering, however
// long the test takes, until the returned function is called.
func (c *Cloud) HoldBoots() (release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	gate := make(chan struct{})
	c.bootGate = gate
	return func() { close(gate) }
}

// Adopt makes a node that is already in the cluster a running member of a group.
func (c *Cloud) Adopt(name string, node *corev1.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := c.addInstance(c.mustFind(name), node.Name, node.Spec.ProviderID)
	i.state = protos.InstanceStatus_instanceRunning
	c.running.Go(func() { c.retire(i) })
}

func (c *Cloud) find(name string) *group {
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return g.Name == name }); i >= 0 {
		return c.groups[i]
	}
	return nil
}

func (c *Cloud) mustFind(name string) *group {
	g := c.find(name)
	if g == nil {
		panic(fmt.Sprintf("the fake cloud has no group %q", name))
	}
	return g
}

func (g *group) target() int {
	target := 0
	for _, i := range g.instances {
		if i.state != protos.InstanceStatus_instanceDeleting {
			target++
		}
	}
	return target
}
