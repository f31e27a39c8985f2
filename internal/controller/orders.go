package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/planner/provision"
)

const (
	// writeAheadWait is how long one plan's orders wait to be saved. Then they are planned afresh.
	writeAheadWait = 5 * time.Second
	// writeAheadPatience is the longest that orders are held back so. Pods matter more than a rare surplus.
	writeAheadPatience = time.Minute
)

// hiddenOrderWait is how long the loop waits for news of a group with open orders. After
// that the group has probably been taken out of Tandem's care.
const hiddenOrderWait = 2 * time.Minute

// awaitHiddenOrders fails, for a while, if a reading leaves out nodes that are on their way.
func (t *term) awaitHiddenOrders(state *cluster.State) error {
	group, hidden := t.memory.HiddenOrder(state.NodeGroups)
	if t.hiddenFor.observe(hidden, t.Monotonic()) < hiddenOrderWait && hidden {
		return fmt.Errorf("the provider does not describe node group %s, which has nodes on their way", group)
	}
	return nil
}

// confirmOrders records what a reading shows of the orders whose outcome was not known.
func (t *term) confirmOrders(ctx context.Context, readAt time.Time) {
	taken, failed := t.memory.ConfirmOrders(t.state.NodeGroups, readAt)
	for _, order := range taken {
		t.orderTaken(ctx, order)
	}
	for _, order := range failed {
		t.orderFailed(ctx, order, order.Resize.Failure)
	}
}

// order sends the planned orders, one to a group. They are saved first, so that a
// successor counts them even if this process dies while the cloud is still at work.
func (t *term) order(ctx context.Context, p *plan.Plan) Urgency {
	var orders []operation.Operation
	for _, order := range t.memory.Operations.Of(operation.Order, operation.Planned) {
		if !slices.ContainsFunc(orders, func(o operation.Operation) bool { return o.Group == order.Group }) {
			order.Resize.HourlyCost = costOf(order, p)
			t.memory.Operations, orders = t.memory.Operations.Put(order), append(orders, order)
		}
	}
	if len(orders) == 0 {
		t.unsavedFor = stopwatch{}
		return Idle
	}
	defer t.metrics.Time(telemetry.ScaleUpPhase)()
	// Orders that begin together land as one: see package grow.
	before, now := t.memory, t.clock.now()
	for _, order := range orders {
		t.record(planner.OrderSent{Order: order.ID, At: now})
	}
	if !t.writeAhead(ctx) {
		t.memory = before
		return Prompt
	}

	urgency := Soon
	var taken []plan.ScaleUp
	for i, receipt := range t.cloud.Place(t.leading, orders, t.state.NodeGroups) {
		switch order := orders[i]; {
		case receipt.Err == nil:
			t.orderTaken(ctx, order)
			taken = append(taken, scaleUpOf(order))
			continue
		case receipt.Unconfirmed:
			t.record(planner.OrderUnconfirmed{Order: order.ID, Err: receipt.Err, Until: t.clock.now().Add(receipt.Wait)})
		default:
			t.orderFailed(ctx, order, receipt.Err)
		}
		urgency = Prompt
	}
	t.announcer.triggered(t.state, p, taken)
	return urgency
}

// writeAhead saves the memory, and reports whether the operations in it may act.
func (t *term) writeAhead(ctx context.Context) bool {
	if t.store == nil {
		return true
	}
	t.unsavedFor.observe(true, t.Monotonic())
	select {
	case err := <-t.save():
		if err == nil {
			t.unsavedFor = stopwatch{}
			return true
		}
	case <-time.After(writeAheadWait):
	case <-ctx.Done():
		return false
	}
	if t.unsavedFor.observe(true, t.Monotonic()) < writeAheadPatience {
		return false
	}
	klog.FromContext(ctx).Info("Ordering although the memory cannot be saved; a crash now could buy the nodes twice")
	return true
}

func costOf(order operation.Operation, p *plan.Plan) *float64 {
	for _, group := range p.NodeGroups {
		if group.Name == order.Group && p.Cost.Priced {
			return new(provision.RoundCost(group.HourlyCost * float64(order.Resize.Add)))
		}
	}
	return nil
}

func scaleUpOf(order operation.Operation) plan.ScaleUp {
	r := order.Resize
	return plan.ScaleUp{NodeGroup: order.Group, From: r.From, Add: r.Add, ForForecast: r.ForForecast, ForMinSize: r.ForMinSize}
}

func orderLog(ctx context.Context, order operation.Operation) klog.Logger {
	return klog.FromContext(ctx).WithValues("nodeGroup", order.Group, "add", order.Resize.Add, "from", order.Resize.From, "operation", order.ID)
}

func (t *term) orderTaken(ctx context.Context, order operation.Operation) {
	t.announceOrder(ctx, order)
	t.record(planner.OrderTaken{Order: order.ID, At: t.clock.now()})
	t.metrics.ScaledUp(scaleUpOf(order), telemetry.GroupHardware(t.state, order.Group))
}

func (t *term) orderFailed(ctx context.Context, order operation.Operation, err error) {
	orderLog(ctx, order).Error(err, "An order failed")
	t.record(planner.OrderFailed{Group: order.Group, Order: order.ID, Err: err, At: t.clock.now()})
	t.metrics.Error(telemetry.CloudError)
	t.events.Status(telemetry.FailedToScaleUpGroup, fmt.Sprintf("Scale-up failed for group %s: %v", order.Group, err))
}

// announceBans tells of the orders that the last plan found not to have helped.
func (t *term) announceBans() {
	for _, ban := range t.memory.Grow.Bans {
		if ban.Since.Equal(t.state.Now) && ban.Until.After(ban.Since) {
			t.metrics.OrderDidNotHelp(ban.Group, string(ban.Cause))
			t.events.Status(telemetry.OrderDidNotHelp, fmt.Sprintf("An order to group %s did not help, and is not repeated for %s: %s", ban.Group, ban.Until.Sub(ban.Since), ban.Message))
		}
	}
}

// steer hands on the reservations of the orders that have gone out.
func (t *term) steer(p *plan.Plan) {
	sent := map[string]bool{}
	for _, order := range t.memory.Operations.Of(operation.Order) {
		sent[string(order.ID)] = order.Phase != operation.Planned
	}
	t.steerer.Follow(t.state, slices.DeleteFunc(slices.Clone(p.Reservations), func(r plan.Reservation) bool { return !sent[r.Order] && !r.Present }))
}
