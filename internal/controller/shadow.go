package controller

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/drain"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner"
)

// shadowLoop logs what a leader would do. It holds nothing that can write, and it
// records no outcome, since nothing has happened.
type shadowLoop struct {
	*loop
	findings findingLog
	// logged is what the last plan would do. An intent is logged when it first shows.
	logged     sets.Set[intent]
	comparison tally
	gauges     telemetry.TallyGauges
}

// intent is one action of a plan.
type intent struct {
	action      string
	group, node string
	count       int
}

func (i intent) String() string {
	if i.node != "" {
		return fmt.Sprintf("Would %s: %s of %s", i.action, i.node, i.group)
	}
	return fmt.Sprintf("Would %s: %d of %s", i.action, i.count, i.group)
}

func (c *Controller) shadow(ctx context.Context) {
	klog.FromContext(ctx).Info("Running in shadow mode: no Lease is taken, and nothing is written")
	s := &shadowLoop{loop: c.newLoop()}
	s.comparison.replan = func(state *cluster.State, memory planner.Memory) *plan.Plan {
		// The loop's own plan has reported a server that fails.
		decision, _ := s.Expander.Decide(ctx, state, memory, s.budgeted(ctx))
		return decision.Plan
	}
	// It describes no metric in advance, so nothing can clash.
	c.Registry.MustRegister(&s.gauges)
	s.repeat(ctx, nil, s.once)
	s.background.Wait()
}

func (s *shadowLoop) once(ctx context.Context) (Urgency, error) {
	state, err := s.read(ctx)
	if err != nil {
		return Idle, err
	}
	p := s.decide(ctx, state)
	s.findings.logNew(ctx, p.Findings)
	s.tally = s.comparison.observe(reading{state, p, s.memory})
	s.gauges.Store(s.tally)

	current := sets.New[intent]()
	would := func(i intent, details ...any) {
		if current.Insert(i); !s.logged.Has(i) {
			klog.FromContext(ctx).Info("Would "+i.action, append([]any{"nodeGroup", i.group}, details...)...)
			s.routes.Decisions.Add(plan.Decision{Reason: "DryRun", Message: i.String()})
		}
	}
	for _, up := range p.ScaleUps {
		would(intent{action: "order nodes", group: up.NodeGroup, count: up.Add}, "add", up.Add, "from", up.From, "forForecast", up.ForForecast)
	}
	for _, repair := range p.Repairs {
		would(intent{action: "repair a group", group: repair.NodeGroup, count: repair.Count}, "action", repair.Action, "count", repair.Count, "why", repair.Message)
	}
	due := slices.Concat(drain.Due(state, p.ScaleDowns)...)
	for _, down := range due {
		would(intent{action: "remove a node", group: down.NodeGroup, node: down.Node}, "node", down.Node, "cause", down.Cause, "podsToEvict", len(down.Moves))
	}
	for _, down := range slices.DeleteFunc(slices.Clone(p.ScaleDowns), func(d plan.ScaleDown) bool { return d.After <= 0 }) {
		would(intent{action: "mark a node as unneeded", group: down.NodeGroup, node: down.Node}, "node", down.Node, "removeAfter", down.After)
	}
	for _, r := range p.Replacements {
		action := "replace a node"
		if r.After > 0 {
			action = "mark a node for replacement"
		}
		for _, down := range r.Drains {
			would(intent{action: action, group: down.NodeGroup, node: down.Node}, "node", down.Node, "add", r.Add, "savingHourly", r.SavingHourly, "why", r.Message)
		}
	}
	s.logged = current
	return Idle, nil
}
