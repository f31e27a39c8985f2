package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/controller/cloud"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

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
				errs[i] = t.cloud.Repair(t.leading, repair)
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
