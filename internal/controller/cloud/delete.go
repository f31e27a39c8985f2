package cloud

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
)

// showDelay gives a cloud time to show a deletion that it reported as failed.
const showDelay = 2 * time.Second

// CanDelete says why a group cannot spare these nodes now, or returns nil.
func (c *Cloud) CanDelete(ctx context.Context, groupID string, nodes []*corev1.Node) error {
	_, err := c.sparing(ctx, groupID, nodes)
	return err
}

func (c *Cloud) sparing(ctx context.Context, groupID string, nodes []*corev1.Node) (cloudprovider.NodeGroup, error) {
	group, err := c.group(ctx, groupID)
	if err != nil {
		return nil, err
	}
	instances, err := ask(ctx, c, group.Nodes)
	if err != nil && !errors.Is(err, cloudprovider.ErrNotImplemented) {
		return nil, fmt.Errorf("listing the machines of node group %s: %w", groupID, err)
	}
	for _, instance := range instances {
		if instance.Protected && isOneOf(instance, nodes) {
			return nil, fmt.Errorf("machine %s is protected from scale-in", instance.ID)
		}
	}
	return group, c.checkMinimum(ctx, group, len(nodes))
}

// Delete removes the nodes' machines, if their group can spare them and lastLook,
// which runs right before the call, agrees. After an error that wraps ErrUnconfirmed
// the machines may be going, so no pod must be let onto the nodes. Cutting the call
// short would leave its fate unknown, so it runs under term, which outlasts ctx.
func (c *Cloud) Delete(ctx, term context.Context, groupID string, nodes []*corev1.Node, lastLook func() error) (err error) {
	turn := c.turn(groupID)
	select {
	case turn <- struct{}{}:
		defer func() { endTurn(turn, err) }()
	case <-ctx.Done():
		return ctx.Err()
	}

	group, err := c.sparing(ctx, groupID, nodes)
	if err != nil {
		return err
	}
	if err := lastLook(); err != nil {
		return err
	}
	failure := c.change(term, func(ctx context.Context) error { return group.DeleteNodes(ctx, nodes) })
	if failure == nil || errors.Is(failure, ErrUnconfirmed) {
		return failure
	}
	// A cloud may do the work and still report an error, and a short list of machines
	// proves nothing. Only seeing them all alive makes the failure certain.
	select {
	case <-term.Done():
	case <-time.After(showDelay):
	}
	if term.Err() != nil || !c.allAlive(term, group, nodes) {
		return fmt.Errorf("%w (%w)", failure, ErrUnconfirmed)
	}
	return failure
}

func (c *Cloud) allAlive(ctx context.Context, group cloudprovider.NodeGroup, nodes []*corev1.Node) bool {
	instances, err := ask(ctx, c, func(ctx context.Context) ([]cloudprovider.Instance, error) {
		if err := c.provider.Refresh(ctx); err != nil {
			return nil, err
		}
		fresh, err := c.group(ctx, group.Id())
		if err != nil {
			return nil, err
		}
		return fresh.Nodes(ctx)
	})
	alive := 0
	for _, instance := range instances {
		if instance.State != cloudprovider.InstanceDeleting && isOneOf(instance, nodes) {
			alive++
		}
	}
	return err == nil && alive == len(nodes)
}

func isOneOf(instance cloudprovider.Instance, nodes []*corev1.Node) bool {
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Spec.ProviderID == instance.ID })
}
