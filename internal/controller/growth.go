package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/cloud"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/nodegroups"
)

const (
	// writeAheadWait is how long one plan's orders wait to be saved. Then they are planned afresh.
	writeAheadWait = 5 * time.Second
	// writeAheadPatience is the longest that orders are held back so. Pods matter more than a rare surplus.
	writeAheadPatience = time.Minute
)

// blindWait is how long the loop waits for news of a group with open orders. After
// that the group has probably been taken out of Tandem's care.
const blindWait = 2 * time.Minute

// checkOpenOrdersShow fails if a reading leaves out the nodes that a group has on
// their way, as a new leader's first may. A plan would buy them again elsewhere.
func (t *term) checkOpenOrdersShow(state *cluster.State) error {
	for id, remembered := range t.memory.Groups.Groups {
		shown := len(remembered.Requests) == 0 || slices.ContainsFunc(state.NodeGroups, func(g nodegroups.Observation) bool {
			return g.ID == id && (g.ReadError == "" || g.Template != nil || len(g.Members) > 0)
		})
		if shown {
			continue
		}
		if t.blindSince.IsZero() {
			t.blindSince = time.Now()
		}
		if time.Since(t.blindSince) < blindWait {
			return fmt.Errorf("the provider does not describe node group %s, which has nodes on their way", id)
		}
		return nil
	}
	t.blindSince = time.Time{}
	return nil
}

// order places the plan's orders. They are recorded and saved first, so that a
// successor counts them even if this process dies while the cloud is still at work.
func (t *term) order(ctx context.Context, p *plan.Plan) Urgency {
	if len(p.ScaleUps) == 0 {
		t.unsavedSince = time.Time{}
		return Idle
	}
	defer t.metrics.Time(telemetry.ScaleUpPhase)()
	before := t.memory
	for _, up := range p.ScaleUps {
		t.record(planner.OrderSent{Group: up.NodeGroup, Add: up.Add, From: up.From, At: t.clock.now()})
	}
	if !t.writeAhead(ctx) {
		t.memory = before
		return Prompt
	}

	receipts := t.orders.Place(t.authority, p.ScaleUps, t.state.NodeGroups)
	t.account(ctx, receipts)
	t.announcer.triggered(t.state, p, receipts)
	if len(receipts) < len(p.ScaleUps) || slices.ContainsFunc(receipts, func(r cloud.Receipt) bool { return r.Err != nil }) {
		return Prompt
	}
	return Soon
}

// writeAhead saves the memory, and reports whether the orders in it may be sent.
func (t *term) writeAhead(ctx context.Context) bool {
	began := time.Now()
	select {
	case err := <-t.save():
		if err == nil {
			t.unsavedSince = time.Time{}
			return true
		}
	case <-time.After(writeAheadWait):
	case <-ctx.Done():
		return false
	}
	if t.unsavedSince.IsZero() {
		t.unsavedSince = began
	}
	if time.Since(t.unsavedSince) < writeAheadPatience {
		return false
	}
	klog.FromContext(ctx).Info("Ordering although the memory cannot be saved; a crash now could buy the nodes twice")
	return true
}

// account takes note of orders whose fate is known.
func (t *term) account(ctx context.Context, receipts []cloud.Receipt) {
	for _, r := range receipts {
		log := klog.FromContext(ctx).WithValues("nodeGroup", r.NodeGroup, "add", r.Add, "from", r.From)
		if r.Err != nil {
			log.Error(r.Err, "An order failed")
			t.record(planner.OrderFailed{Group: r.NodeGroup, Err: r.Err, At: t.clock.now()})
			t.metrics.Error(telemetry.CloudError)
			t.events.Status(telemetry.FailedToScaleUpGroup, fmt.Sprintf("Scale-up failed for group %s: %v", r.NodeGroup, r.Err))
			continue
		}
		log.Info("Ordered nodes", "forForecast", r.ForForecast)
		t.record(planner.OrderTaken{Group: r.NodeGroup, At: t.clock.now()})
		t.metrics.ScaledUp(r.ScaleUp, telemetry.GroupHardware(t.state, r.NodeGroup))
		t.events.Status(telemetry.ScaledUpGroup, fmt.Sprintf("Scale-up: raised group %s from %d to %d nodes", r.NodeGroup, r.From, r.From+r.Add))
	}
}

// repair carries out the first repair of each group, all groups at once. The
// next loop, which follows promptly, plans the others against the new size.
func (t *term) repair(ctx context.Context, all []plan.Repair) Urgency {
	var repairs []plan.Repair
	for _, repair := range all {
		if !slices.ContainsFunc(repairs, func(r plan.Repair) bool { return r.NodeGroup == repair.NodeGroup }) {
			repairs = append(repairs, repair)
		}
	}
	errs := make([]error, len(repairs))
	var calls sync.WaitGroup
	for i, repair := range repairs {
		calls.Go(func() {
			if errs[i] = t.confirmUnregistered(ctx, repair); errs[i] == nil {
				errs[i] = t.cloud.Repair(t.authority, repair)
			}
		})
	}
	calls.Wait()

	urgency := Idle
	for i, repair := range repairs {
		if !errors.Is(errs[i], cloud.ErrBusy) {
			t.accountRepair(ctx, repair, errs[i])
			urgency = Prompt
		}
	}
	return urgency
}

// confirmUnregistered asks the API server, since a stale cache would have a working node deleted undrained.
func (t *term) confirmUnregistered(ctx context.Context, repair plan.Repair) error {
	if repair.Action != plan.RepairDeleteUnregistered {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, t.options.CloudTimeout)
	defer cancel()
	nodes, err := t.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing nodes: %w", err)
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; slices.Contains(repair.Instances, node.Spec.ProviderID) {
			return fmt.Errorf("machine %s has registered after all, as node %s", node.Spec.ProviderID, node.Name)
		}
	}
	return nil
}

func (t *term) accountRepair(ctx context.Context, repair plan.Repair, err error) {
	log := klog.FromContext(ctx).WithValues("nodeGroup", repair.NodeGroup, "action", repair.Action, "count", repair.Count, "why", repair.Message)
	t.metrics.Repaired(repair, err)
	unregistered := repair.Action == plan.RepairDeleteUnregistered
	if err != nil {
		log.Error(err, "A repair failed")
		t.metrics.Error(faultOf(err))
		reason := telemetry.FailedToRevertScaleUp
		if unregistered {
			reason = telemetry.DeleteUnregisteredFailed
		}
		t.events.Status(reason, fmt.Sprintf("Could not withdraw %d from group %s: %v", repair.Count, repair.NodeGroup, err))
		return
	}
	log.Info("Withdrew requests that will not become nodes")
	t.record(planner.Repaired{Repair: repair, At: t.clock.now()})
	if unregistered {
		t.events.Status(telemetry.DeleteUnregistered, fmt.Sprintf("Deleted %d from group %s: %s", len(repair.Instances), repair.NodeGroup, repair.Message))
	}
}
