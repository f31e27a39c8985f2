// Package cloud makes every call that changes a node group. It gives each a
// deadline, and tells a refusal from a call whose fate is unknown.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tandem/tandem/cloudprovider"
)

// LateEffectTime is how long after its failure an unanswered call may still take effect.
const LateEffectTime = time.Minute

// ErrUnconfirmed marks a failed call that the cloud may have carried out, or may yet.
var ErrUnconfirmed = errors.New("the cloud may still carry it out")

// Cloud is safe for concurrent use.
type Cloud struct {
	provider cloudprovider.CloudProvider
	timeout  time.Duration

	mu sync.Mutex
	// shrinking lets one call at a time lower a group, so that checks of its minimum hold.
	shrinking map[string]chan struct{}
}

// New returns a Cloud whose calls each take at most timeout.
func New(provider cloudprovider.CloudProvider, timeout time.Duration) *Cloud {
	return &Cloud{provider: provider, timeout: timeout, shrinking: map[string]chan struct{}{}}
}

// ask calls the provider, and returns by the deadline even if the provider does not.
func ask[T any](ctx context.Context, c *Cloud, call func(context.Context) (T, error)) (T, error) {
	type answer struct {
		value T
		err   error
	}
	var none T
	// Not every provider looks at its context, and a deposed leader must send nothing.
	if err := ctx.Err(); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	answered := make(chan answer, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				answered <- answer{err: fmt.Errorf("the provider panicked: %v", cause)}
			}
		}()
		value, err := call(ctx)
		answered <- answer{value, err}
	}()
	select {
	case a := <-answered:
		return a.value, a.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// change is ask for a call with effects. A failure with no answer wraps ErrUnconfirmed.
func (c *Cloud) change(ctx context.Context, call func(context.Context) error) error {
	_, err := ask(ctx, c, func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) })
	if err != nil && unanswered(err) {
		return fmt.Errorf("%w (%w)", err, ErrUnconfirmed)
	}
	return err
}

func unanswered(err error) bool {
	if _, refused := errors.AsType[*cloudprovider.LaunchError](err); refused {
		return false
	}
	if _, broken := errors.AsType[net.Error](err); broken {
		return true
	}
	switch grpcstatus.Code(err) {
	case codes.DeadlineExceeded, codes.Canceled, codes.Unavailable:
		return true
	default:
		return errors.Is(err, cloudprovider.ErrOutcomeUnknown) || errors.Is(err, context.Canceled) ||
			errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
			apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err)
	}
}

func (c *Cloud) group(ctx context.Context, id string) (cloudprovider.NodeGroup, error) {
	groups, err := ask(ctx, c, c.provider.NodeGroups)
	if err != nil {
		return nil, fmt.Errorf("listing node groups: %w", err)
	}
	for _, group := range groups {
		if group.Id() == id {
			return group, nil
		}
	}
	return nil, fmt.Errorf("the provider no longer lists node group %s", id)
}

// turn returns the semaphore that a call holds while it lowers a group.
func (c *Cloud) turn(group string) chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.shrinking[group] == nil {
		c.shrinking[group] = make(chan struct{}, 1)
	}
	return c.shrinking[group]
}

// endTurn lets the next call lower the group, once this one can have no further effect.
func endTurn(turn chan struct{}, err error) {
	if errors.Is(err, ErrUnconfirmed) {
		time.AfterFunc(LateEffectTime, func() { <-turn })
		return
	}
	<-turn
}

func (c *Cloud) checkMinimum(ctx context.Context, group cloudprovider.NodeGroup, fewer int) error {
	target, err := ask(ctx, c, group.TargetSize)
	if err != nil {
		return fmt.Errorf("reading the size of node group %s: %w", group.Id(), err)
	}
	if target-fewer < group.MinSize() {
		return fmt.Errorf("node group %s would fall from %d to %d, below its minimum of %d", group.Id(), target, target-fewer, group.MinSize())
	}
	return nil
}
