package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/words"
)

// namedWorkloads is how many workloads fit a log line or an event.
const namedWorkloads = 5

// announceOrder says whom an order that the cloud took is for, what it costs, and why it went to its group.
func (t *term) announceOrder(ctx context.Context, order operation.Operation) {
	r := order.Resize
	details := []any{"forForecast", r.ForForecast}
	text := fmt.Sprintf("Scale-up: raised group %s from %d to %d nodes", order.Group, r.From, r.From+r.Add)
	if workloads := describeWorkloads(r.Workloads); workloads != "" {
		details, text = append(details, "workloads", workloads), text+", for "+workloads
	}
	price := ""
	if r.HourlyCost != nil {
		details, price = append(details, "hourlyCost", *r.HourlyCost), fmt.Sprintf(", at $%.4g an hour", *r.HourlyCost)
	}
	if text += price; r.Why != "" {
		details, text = append(details, "why", r.Why), text+". Why this group: "+r.Why
	}
	orderLog(ctx, order).Info("Ordered nodes", details...)
	t.events.Status(telemetry.ScaledUpGroup, text)

	for _, a := range t.state.Autoscalers {
		target := a.Spec.ScaleTargetRef.Kind + "/" + a.Spec.ScaleTargetRef.Name
		if i := slices.IndexFunc(r.Workloads, func(w operation.Workload) bool { return w.Namespace == a.Namespace && w.Owner == target }); i >= 0 {
			t.events.Autoscaler(a, telemetry.TriggeredScaleUp, fmt.Sprintf("ordered %s of group %s%s, with room for %s of %s",
				words.Count(r.Add, "node"), order.Group, price, words.Count(r.Workloads[i].Pods, "pod"), target))
		}
	}
}

func describeWorkloads(workloads []operation.Workload) string {
	var parts []string
	for _, w := range workloads[:min(len(workloads), namedWorkloads)] {
		parts = append(parts, fmt.Sprintf("%s/%s (%s)", w.Namespace, w.Owner, words.Count(w.Pods, "pod")))
	}
	if len(workloads) > namedWorkloads {
		parts = append(parts, "and others")
	}
	return strings.Join(parts, ", ")
}
