package fakecloud

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"

	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

// Method is the name of a call in the protocol.
type Method string

// The methods that tests look for.
const (
	// Refresh starts each loop of an autoscaler.
	Refresh            Method = "Refresh"
	NodeGroupForNode   Method = "NodeGroupForNode"
	IncreaseSize       Method = "NodeGroupIncreaseSize"
	DecreaseTargetSize Method = "NodeGroupDecreaseTargetSize"
	DeleteNodes        Method = "NodeGroupDeleteNodes"

	machineFailure Method = "(machine)"
)

// Call is one entry of the call log.
type Call struct {
	At     time.Time
	Method Method
	Group  string
	Delta  int
	// Nodes names the nodes of a DeleteNodes.
	Nodes []string
	Err   error
}

func (c Call) String() string {
	text := fmt.Sprintf("%s %s %s", c.At.Format("15:04:05.000"), c.Method, c.Group)
	if c.Delta != 0 {
		text += fmt.Sprintf(" %+d", c.Delta)
	}
	if len(c.Nodes) > 0 {
		text += fmt.Sprint(" ", c.Nodes)
	}
	if c.Err != nil {
		text += ": " + c.Err.Error()
	}
	return text
}

// Calls returns the logged calls of these methods, or all of them. A call is
// logged when it has taken effect or been refused, even if its reply is held.
func (c *Cloud) Calls(methods ...Method) []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	var calls []Call
	for _, call := range c.calls {
		if len(methods) == 0 || slices.Contains(methods, call.Method) {
			calls = append(calls, call)
		}
	}
	return calls
}

// Orders returns the IncreaseSize calls, refused ones included.
func (c *Cloud) Orders() []Call { return c.Calls(IncreaseSize) }

// Writes returns every call that asked for a change.
func (c *Cloud) Writes() []Call { return c.Calls(IncreaseSize, DecreaseTargetSize, DeleteNodes) }

// Story returns the writes, and the failures of machines to boot or go.
func (c *Cloud) Story() []Call {
	return c.Calls(IncreaseSize, DecreaseTargetSize, DeleteNodes, machineFailure)
}

// Hook stands between a caller and the cloud. The call takes effect when the
// hook calls proceed, and the caller gets the hook's error. The context ends
// when the caller gives up or dies.
type Hook func(ctx context.Context, call Call, proceed func() error) error

// Intercept sets the hook for all calls to come. Nil removes it.
func (c *Cloud) Intercept(hook Hook) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hook = hook
}

// HoldReply lets the next call of a method take effect and never answers it.
// The channel delivers that call. It replaces any hook.
func (c *Cloud) HoldReply(method Method) <-chan Call {
	held := make(chan Call, 1)
	var first sync.Once
	c.Intercept(func(ctx context.Context, call Call, proceed func() error) error {
		err, hold := proceed(), false
		if call.Method == method {
			first.Do(func() { hold = true })
		}
		if !hold {
			return err
		}
		held <- call
		<-ctx.Done()
		return ctx.Err()
	})
	return held
}

func (c *Cloud) record(call Call) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
}

func (c *Cloud) intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
	call := describe(info.FullMethod, request)
	proceeded := false
	proceed := func() error {
		proceeded = true
		reply, call.Err = handle(ctx, request)
		c.record(call)
		return call.Err
	}
	c.mu.Lock()
	hook := c.hook
	c.mu.Unlock()
	if hook == nil {
		err = proceed()
		return reply, err
	}
	if err = hook(ctx, call, proceed); !proceeded {
		call.Err = err
		c.record(call)
	}
	return reply, err
}

func describe(fullMethod string, request any) Call {
	call := Call{At: time.Now(), Method: Method(path.Base(fullMethod))}
	if r, ok := request.(interface{ GetId() string }); ok {
		call.Group = r.GetId()
	}
	if r, ok := request.(interface{ GetDelta() int32 }); ok {
		call.Delta = int(r.GetDelta())
	}
	if r, ok := request.(*protos.NodeGroupDeleteNodesRequest); ok {
		for _, node := range r.GetNodes() {
			call.Nodes = append(call.Nodes, node.GetName())
		}
	}
	return call
}
