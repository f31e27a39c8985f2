package cloud

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/nodegroups"
)

// Receipt is the cloud's answer to an order.
type Receipt struct {
	// Err is nil if the cloud took the order.
	Err error
	// Unconfirmed is set if the call failed, but may have taken effect all the same.
	// Only a reading that begins after Wait can tell that it has not.
	Unconfirmed bool
	Wait        time.Duration
}

// Place sends orders to different groups all at once, given the reading that they were planned on.
func (c *Cloud) Place(ctx context.Context, orders []operation.Operation, groups []nodegroups.Observation) []Receipt {
	receipts := make([]Receipt, len(orders))
	var calls sync.WaitGroup
	for i, order := range orders {
		calls.Go(func() { receipts[i] = receiptOf(c.increase(ctx, order), followsUnshownOrder(order, groups)) })
	}
	calls.Wait()
	return receipts
}

func (c *Cloud) increase(ctx context.Context, order operation.Operation) error {
	group, err := c.group(ctx, order.Group)
	if err != nil {
		return err
	}
	return c.change(ctx, func(ctx context.Context) error { return group.IncreaseSize(ctx, order.Resize.Add) })
}

func receiptOf(err error, followsUnshown bool) Receipt {
	if err != nil && (followsUnshown || errors.Is(err, ErrUnconfirmed)) {
		return Receipt{Err: err, Unconfirmed: true, Wait: LateEffectTime}
	}
	_, refused := errors.AsType[*cloudprovider.LaunchError](err)
	return Receipt{Err: err, Unconfirmed: err != nil && !refused}
}

// followsUnshownOrder reports whether the order counts on an earlier one that the cloud has yet
// to show. A reading cannot tell the two apart, so they are given up together, when neither can land.
func followsUnshownOrder(order operation.Operation, groups []nodegroups.Observation) bool {
	return slices.ContainsFunc(groups, func(g nodegroups.Observation) bool {
		return g.ID == order.Group && g.TargetSize < order.Resize.From
	})
}
