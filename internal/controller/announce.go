package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/telemetry"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

const (
	priorityConfigMap = "cluster-autoscaler-priority-expander"
	// maxReasons is how many groups' reasons fit a pod's event.
	maxReasons = 5
	// maxRefusalEvents is how many unplaced pods get an event in one loop. More would
	// overflow the recorder's queue, and always with the same pods.
	maxRefusalEvents = 400
)

// newEvents returns a recorder that lasts as long as ctx.
func (c *Controller) newEvents(ctx context.Context) *telemetry.Events {
	if c.Events != nil {
		return c.Events
	}
	o := c.options
	return telemetry.SendEvents(ctx, c.EventClient, telemetry.EventsConfig{
		Namespace: o.Namespace, StatusConfigMap: o.StatusConfigMap, Duplicates: o.RecordDuplicatedEvents, Decisions: c.routes.Decisions,
	})
}

// announcer turns what a plan says into events, counters and log lines.
type announcer struct {
	events   *telemetry.Events
	metrics  *telemetry.Metrics
	findings findingLog
	// backoffs holds the end of each group's backoff that has been announced.
	backoffs map[string]time.Time
	// told holds the pending pods that the last plan had a coming node for.
	told sets.Set[string]
	// consolidating holds the nodes whose consolidation has been announced.
	consolidating sets.Set[string]
	// nextRefused is the place among the unplaced pods where the next loop's events begin.
	nextRefused int
}

func (a *announcer) announce(ctx context.Context, state *cluster.State, p *plan.Plan) {
	a.findings.logNew(ctx, p.Findings)
	a.newBackoffs(state, p)
	a.unplaced(state, p)
	a.awaiting(state, p)
	a.replacements(ctx, state, p)
	if !p.Health.Healthy {
		a.events.Status(telemetry.ClusterUnhealthy, "Scaling has stopped: "+p.Health.Message)
	}
	a.priorities(p)
}

func (a *announcer) priorities(p *plan.Plan) {
	unmatched := 0
	for _, finding := range p.Findings {
		switch finding.Code {
		case plan.PriorityConfigMapInvalid:
			a.events.ConfigMap(priorityConfigMap, telemetry.PriorityConfigMapInvalid, finding.Message)
		case plan.PriorityConfigMapNotMatchedGroup:
			a.events.ConfigMap(priorityConfigMap, telemetry.PriorityConfigMapNotMatchedGroup, finding.Object+": "+finding.Message)
			if unmatched++; unmatched == len(p.NodeGroups) {
				a.events.ConfigMap(priorityConfigMap, telemetry.PriorityConfigMapNoGroupMatched, "no priority matches any node group")
			}
		}
	}
}

// triggered tells the pods whose nodes the cloud has agreed to make.
func (a *announcer) triggered(state *cluster.State, p *plan.Plan, orders []plan.ScaleUp) {
	taken := map[string]plan.ScaleUp{}
	for _, up := range orders {
		taken[up.NodeGroup] = up
	}
	a.predicted(p, taken)
	for _, placement := range p.Placements {
		up, ordered := taken[placement.NodeGroup]
		if !ordered || !placement.New || placement.Origin != plan.OriginPending {
			continue
		}
		if pod := state.Pod(placement.Pod); pod != nil {
			a.events.Pod(pod, telemetry.TriggeredScaleUp, func() string {
				return fmt.Sprintf("pod triggered scale-up: group %s grows from %d to %d nodes", up.NodeGroup, up.From, up.From+up.Add)
			})
		}
	}
}

// awaiting tells the pods that did not exist yet when their nodes were ordered.
func (a *announcer) awaiting(state *cluster.State, p *plan.Plan) {
	told := sets.New[string]()
	for _, placement := range p.Placements {
		if placement.Origin != plan.OriginPending || !placement.Arriving && !placement.New {
			continue
		}
		told.Insert(placement.Pod)
		if !placement.Arriving || a.told.Has(placement.Pod) {
			continue
		}
		if pod := state.Pod(placement.Pod); pod != nil {
			a.events.Pod(pod, telemetry.TriggeredScaleUp, func() string {
				return "pod triggered scale-up: a node of group " + placement.NodeGroup + " is already on its way"
			})
		}
	}
	a.told = told
}

func (a *announcer) unplaced(state *cluster.State, p *plan.Plan) {
	limits := sets.New[string]()
	var refused []*plan.Unplaced
	for i, unplaced := range p.Unplaced {
		if unplaced.Origin != plan.OriginPending || isPostponed(unplaced) {
			continue
		}
		for _, reason := range unplaced.Reasons {
			if reason.Limit == plan.MaxNodesTotal {
				limits.Insert(reason.Message)
			}
		}
		refused = append(refused, &p.Unplaced[i])
	}
	for range min(len(refused), maxRefusalEvents) {
		unplaced := refused[a.nextRefused%len(refused)]
		a.nextRefused++
		if pod := state.Pod(unplaced.Pod); pod != nil {
			a.events.Pod(pod, telemetry.NotTriggerScaleUp, func() string { return "pod didn't trigger scale-up: " + summarise(unplaced.Reasons) })
		}
	}
	if len(limits) > 0 {
		a.events.Status(telemetry.MaxNodesTotalReached, sets.List(limits)[0])
	}
}

// isPostponed reports a pod that has not been refused, only left for a later plan.
func isPostponed(pod plan.Unplaced) bool {
	return len(pod.Reasons) > 0 && (pod.Reasons[0].Check == plan.CheckSettling || pod.Reasons[0].Check == plan.CheckTimeBudget)
}

func summarise(reasons []plan.Reason) string {
	var parts []string
	for _, reason := range reasons[:min(len(reasons), maxReasons)] {
		parts = append(parts, strings.TrimPrefix(reason.NodeGroup+": "+reason.Message, ": "))
	}
	if more := len(reasons) - maxReasons; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, "; ")
}

func (a *announcer) newBackoffs(state *cluster.State, p *plan.Plan) {
	current := map[string]time.Time{}
	for _, group := range p.NodeGroups {
		backoff := group.Backoff
		if backoff == nil {
			continue
		}
		current[group.Name] = backoff.Until
		if a.backoffs[group.Name].Equal(backoff.Until) {
			continue
		}
		reason, fault := telemetry.ScaleUpFailed, telemetry.CloudError
		if backoff.Code == nodegroups.CodeTimeout {
			reason, fault = telemetry.ScaleUpTimedOut, telemetry.Timeout
		}
		a.metrics.ScaleUpFailed(fault, telemetry.GroupHardware(state, group.Name))
		a.events.Status(reason, fmt.Sprintf("Group %s takes no orders until %s: %s: %s", group.Name, backoff.Until.Format(time.RFC3339), backoff.Code, backoff.Message))
	}
	a.backoffs = current
}

// findingLog logs each warning when it first shows, not in every loop.
type findingLog struct{ logged sets.Set[findingKey] }

type findingKey struct {
	code   plan.FindingCode
	object string
}

func (f *findingLog) logNew(ctx context.Context, findings []plan.Finding) {
	current := sets.New[findingKey]()
	for _, finding := range findings {
		key := findingKey{finding.Code, finding.Object}
		if finding.Severity == plan.SeverityWarning && !f.logged.Has(key) {
			klog.FromContext(ctx).Info("Finding", "code", finding.Code, "object", finding.Object, "message", finding.Message, "remedy", finding.Remedy)
		}
		current.Insert(key)
	}
	f.logged = current
}
