package controller

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
)

// announceReturns tells of the gangs whose nodes the latest plan has begun to give back.
func (t *term) announceReturns(ctx context.Context, before operation.Set, p *plan.Plan) {
	for _, o := range t.memory.Operations.Of(operation.Gang, operation.Returning) {
		if was, _ := before.Get(o.ID); was.Phase == operation.Returning {
			continue
		}
		why := "it no longer waits for them"
		if at := slices.IndexFunc(p.Gangs, func(g plan.Gang) bool { return g.Name == o.Subject.Name && string(g.Kind) == string(o.Purpose) }); at >= 0 {
			if why = p.Gangs[at].Message; p.Gangs[at].Domain != "" {
				why = "it has turned to " + p.Gangs[at].Domain
			}
		}
		klog.FromContext(ctx).Info("Giving a gang's nodes back", "operation", o.ID, "kind", o.Purpose, "name", o.Subject.Name, "why", why)
		t.metrics.GangGivenUp(plan.GangKind(o.Purpose))
		t.events.Status(telemetry.GangGivenUp, fmt.Sprintf("The nodes that were ordered for %s %s are given back: %s", o.Purpose, o.Subject.Name, why))
	}
}
