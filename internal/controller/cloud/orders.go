package cloud

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

// Receipt is what became of an order. Err is nil if the cloud took it.
type Receipt struct {
	plan.ScaleUp
	Err error
}

// Orders places orders, and follows up those whose call failed. A failed call may
// have taken effect all the same, and ordering elsewhere at once would then buy
// the demand twice. It is for one goroutine.
type Orders struct {
	Cloud  *Cloud
	doubts []doubt
}

// doubt is an order that has failed for sure if the group does not show it by the deadline.
type doubt struct {
	Receipt
	deadline time.Time
}

// Place sends all orders at once, given the reading that they were planned on. It
// returns the receipts of those whose fate is known; Settle returns the others'.
func (o *Orders) Place(ctx context.Context, orders []plan.ScaleUp, groups []nodegroups.Observation) []Receipt {
	sent := make([]Receipt, len(orders))
	var calls sync.WaitGroup
	for i, order := range orders {
		calls.Go(func() { sent[i] = o.send(ctx, order) })
	}
	calls.Wait()

	var known []Receipt
	for _, receipt := range sent {
		_, refused := errors.AsType[*cloudprovider.LaunchError](receipt.Err)
		switch {
		case receipt.Err == nil:
			known = append(known, receipt)
		case errors.Is(receipt.Err, ErrInDoubt), followsUnshownOrder(receipt.ScaleUp, groups):
			o.doubts = append(o.doubts, doubt{receipt, time.Now().Add(DoubtPeriod)})
		case refused:
			known = append(known, receipt)
		default:
			o.doubts = append(o.doubts, doubt{receipt, time.Now()})
		}
	}
	return known
}

// followsUnshownOrder reports whether the order counts on an earlier one that the cloud has yet
// to show. A reading cannot tell the two apart, so they are given up together, when neither can land.
func followsUnshownOrder(order plan.ScaleUp, groups []nodegroups.Observation) bool {
	return slices.ContainsFunc(groups, func(g nodegroups.Observation) bool {
		return g.ID == order.NodeGroup && g.TargetSize < order.From
	})
}

func (o *Orders) send(ctx context.Context, order plan.ScaleUp) Receipt {
	group, err := o.Cloud.group(ctx, order.NodeGroup)
	if err == nil {
		err = o.Cloud.change(ctx, func(ctx context.Context) error { return group.IncreaseSize(ctx, order.Add) })
	}
	return Receipt{order, err}
}

// Settle judges the orders in doubt by a reading of the groups that began at readAt.
func (o *Orders) Settle(groups []nodegroups.Observation, readAt time.Time) []Receipt {
	var known []Receipt
	o.doubts = slices.DeleteFunc(o.doubts, func(d doubt) bool {
		i := slices.IndexFunc(groups, func(g nodegroups.Observation) bool { return g.ID == d.NodeGroup })
		readable := i >= 0 && groups[i].ReadError == ""
		switch {
		case readable && groups[i].TargetSize >= d.From+d.Add:
			known = append(known, Receipt{ScaleUp: d.ScaleUp})
		case readable && !readAt.Before(d.deadline), readAt.After(d.deadline.Add(DoubtPeriod)):
			known = append(known, d.Receipt)
		default:
			return false
		}
		return true
	})
	return known
}
