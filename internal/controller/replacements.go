package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
)

// replacements says why each is made, once it is under way or its drains are due, and how it ended.
func (a *announcer) replacements(ctx context.Context, state *cluster.State, p *plan.Plan) {
	tell := func(nodes []string, reason telemetry.Reason, message string) {
		for _, name := range nodes {
			if node, found := cluster.Find(state.Nodes, "", name); found {
				a.events.Node(node, reason, message)
			}
		}
	}
	current := sets.New[string]()
	for _, r := range p.Replacements {
		if r.Operation == "" && (r.After > 0 || len(r.Add) > 0) {
			continue
		}
		if current.Insert(r.Remove...); !a.consolidating.HasAll(r.Remove...) {
			klog.FromContext(ctx).Info("Consolidating nodes", "operation", r.Operation, "nodes", r.Remove, "why", r.Message)
			tell(r.Remove, telemetry.Consolidating, "consolidating the node: "+r.Message)
			a.events.Status(telemetry.Consolidating, fmt.Sprintf("Consolidating %s: %s", strings.Join(r.Remove, ", "), r.Message))
		}
	}
	a.consolidating = current
	for _, ended := range p.EndedReplacements {
		a.metrics.ReplacementEnded(ended)
		if ended.Failure == "" {
			klog.FromContext(ctx).Info("Finished a replacement", "operation", ended.Operation, "savingHourly", ended.SavingHourly)
			a.events.Status(telemetry.Consolidated, fmt.Sprintf("Finished %s, which saves %.4g an hour", ended.Operation, ended.SavingHourly))
			continue
		}
		klog.FromContext(ctx).Info("Called off a replacement", "operation", ended.Operation, "nodes", ended.Nodes, "reason", ended.Failure)
		tell(ended.Nodes, telemetry.ConsolidationFailed, "the node stays, and its replacement is called off: "+ended.Failure)
		a.events.Status(telemetry.ConsolidationFailed, fmt.Sprintf("Called off %s: %s", ended.Operation, ended.Failure))
	}
}

// steeringUrgency asks for a plan between the start of a replacement's drain and its evictions, to reserve the pods' places.
func (t *term) steeringUrgency() Urgency {
	open := t.memory.Operations
	if t.options.Planner.Grow.Steer && slices.ContainsFunc(open.Of(operation.Replace), func(o operation.Operation) bool { return open.LastMove(o).After(o.LandedAt) }) {
		return Soon
	}
	return Idle
}
