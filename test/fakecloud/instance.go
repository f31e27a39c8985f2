package fakecloud

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
	"github.com/tandem/tandem/test/kubelet"
)

// instance is one machine. A goroutine sees it through its life, which keeps
// its boot and its removal in order.
type instance struct {
	group      *group
	name, id   string
	state      protos.InstanceStatus_InstanceState
	failed     bool
	terminated chan struct{}
}

func (c *Cloud) addInstance(g *group, name, id string) *instance {
	i := &instance{group: g, name: name, id: id, state: protos.InstanceStatus_instanceCreating, terminated: make(chan struct{})}
	g.instances = append(g.instances, i)
	c.instances[id] = i
	return i
}

// launch starts a machine. The caller holds the lock.
func (c *Cloud) launch(g *group, stock Stock, bootTime time.Duration) {
	g.launched++
	name := fmt.Sprintf("%s-%d", g.Name, g.launched)
	i := c.addInstance(g, name, "fake://"+name)
	i.failed = stock == FailsLaunches
	var booted <-chan time.Time
	if stock == InStock {
		booted = time.After(bootTime)
	}
	gate := c.bootGate
	c.running.Go(func() {
		if !survivesUntil(c, i, booted) || !survivesUntil(c, i, gate) {
			c.forget(i)
			return
		}
		c.boot(i)
		c.retire(i)
	})
}

func survivesUntil[E any](c *Cloud, i *instance, event <-chan E) bool {
	select {
	case <-event:
		return true
	case <-i.terminated:
	case <-c.ctx.Done():
	}
	return false
}

func (c *Cloud) boot(i *instance) {
	c.mu.Lock()
	if i.state == protos.InstanceStatus_instanceCreating {
		i.state = protos.InstanceStatus_instanceRunning
	}
	c.mu.Unlock()
	shape := i.group.Shape
	if i.group.Actual != nil {
		shape = *i.group.Actual
	}
	c.persist(func(ctx context.Context) error { return c.machines.Boot(ctx, i.name, i.id, i.group.labelled(shape)) })
}

// retire waits for the machine's termination, and takes it out of the cluster.
func (c *Cloud) retire(i *instance) {
	select {
	case <-i.terminated:
		c.persist(func(ctx context.Context) error { return c.machines.Remove(ctx, i.name) })
		c.forget(i)
	case <-c.ctx.Done():
	}
}

func (c *Cloud) forget(i *instance) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.instances, i.id)
	i.group.instances = slices.DeleteFunc(i.group.instances, func(other *instance) bool { return other == i })
}

// persist repeats a step until it works, as a machine would through an API
// server's restart. Each failure goes into the call log.
func (c *Cloud) persist(step func(context.Context) error) {
	_ = wait.PollUntilContextCancel(c.ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := step(ctx)
		if err != nil && ctx.Err() == nil {
			c.record(Call{At: time.Now(), Method: machineFailure, Err: err})
		}
		return err == nil, nil
	})
}

func (i *instance) terminate() {
	if i.state != protos.InstanceStatus_instanceDeleting {
		i.state = protos.InstanceStatus_instanceDeleting
		close(i.terminated)
	}
}

func (g *group) labelled(shape kubelet.Shape) kubelet.Shape {
	shape.Labels = labels.Merge(shape.Labels, labels.Set{GroupLabel: g.Name})
	return shape
}
