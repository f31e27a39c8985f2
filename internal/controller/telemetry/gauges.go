package telemetry

import (
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

// Config holds the settings that the gauges show or depend on.
type Config struct {
	// PerGroup adds Cluster Autoscaler's gauges for each node group.
	PerGroup bool
	// The limits of the whole cluster.
	MaxNodes                       int
	MinCores, MaxCores             int64
	MinMemoryBytes, MaxMemoryBytes int64
}

// planCollector makes gauges of the latest plan when they are scraped. So a loop pays
// nothing for them, a scrape sees one plan, and a vanished group leaves no series.
type planCollector struct {
	config Config
	latest atomic.Pointer[planned]
	loads  atomic.Pointer[savedLoads]
}

type planned struct {
	*plan.Plan
	state *cluster.State
}

// Observe makes the gauges show this plan. Nobody modifies the arguments afterwards.
func (m *Metrics) Observe(state *cluster.State, p *plan.Plan) {
	m.plans.latest.Store(&planned{p, state})
}

// Describe sends nothing, since the series depend on the plan.
func (*planCollector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (p *planCollector) Collect(out chan<- prometheus.Metric) {
	g := gauges(out)
	g.one(ca+"max_nodes_count", "The most nodes that the cluster may have; 0 is no limit.", float64(p.config.MaxNodes))
	by(g, ca+"cpu_limits_cores", "Bounds on the cluster's cores.", "direction", map[string]int64{"minimum": p.config.MinCores, "maximum": p.config.MaxCores})
	by(g, ca+"memory_limits_bytes", "Bounds on the cluster's memory.", "direction", map[string]int64{"minimum": p.config.MinMemoryBytes, "maximum": p.config.MaxMemoryBytes})
	latest := p.latest.Load()
	if latest == nil {
		return
	}
	g.nodes(latest)
	g.pods(latest)
	g.gangs(latest)
	g.scaleDown(latest)
	g.outlook(latest)
	g.predictions(latest, p.loads.Load())
	if p.config.PerGroup {
		g.groups(latest)
	}
}

type gauges chan<- prometheus.Metric

// one sends a gauge. Labels are pairs of name and value.
func (g gauges) one(name, help string, value float64, labels ...string) {
	pairs := prometheus.Labels{}
	for i := 0; i < len(labels); i += 2 {
		pairs[labels[i]] = labels[i+1]
	}
	desc := prometheus.NewDesc(name, help, nil, pairs)
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	g <- metric
}

func by[K ~string, V int | int64 | float64](g gauges, name, help, label string, values map[K]V) {
	for key, value := range values {
		g.one(name, help, float64(value), label, string(key))
	}
}

func (g gauges) nodes(p *planned) {
	counts := p.Health.Nodes
	g.one(ca+"cluster_safe_to_autoscale", "1 if few enough nodes are unready for scaling to go on.", oneIf(p.Health.Healthy))
	by(g, ca+"nodes_count", "Nodes by state.", "state", map[string]int{
		"ready": counts.Ready, "unready": counts.Unready, "notStarted": counts.NotStarted, "suspended": counts.Suspended,
		"unregistered": counts.Unregistered, "longUnregistered": counts.LongUnregistered,
	})
	by(g, ca+"node_groups_count", "Managed node groups.", "node_group_type", map[string]int{"autoscaled": len(p.NodeGroups), "autoprovisioned": 0})

	var cores, memory float64
	kinds := map[string]int{nodegroups.TaintToBeDeleted: 0, nodegroups.TaintDeletionCandidate: 0}
	for _, node := range p.state.Nodes {
		if !cluster.IsVirtual(node) && !cluster.HasTaint(node, nodegroups.TaintToBeDeleted) {
			cores += node.Status.Capacity.Cpu().AsApproximateFloat64()
			memory += node.Status.Capacity.Memory().AsApproximateFloat64()
		}
		for _, taint := range node.Spec.Taints {
			kinds[taintKind(taint.Key)]++
		}
	}
	g.one(ca+"cluster_cpu_current_cores", "Cores of the nodes that are not being deleted.", cores)
	g.one(ca+"cluster_memory_current_bytes", "Memory of the nodes that are not being deleted.", memory)
	by(g, ca+"node_taints_count", "Taints on nodes, by kind.", "type", kinds)
}

func taintKind(key string) string {
	prefix, _, _ := strings.Cut(key, "/")
	switch prefix {
	case nodegroups.TaintToBeDeleted, nodegroups.TaintDeletionCandidate, "node.kubernetes.io", "node.cloudprovider.kubernetes.io":
		return key
	case "ignore-taint.cluster-autoscaler.kubernetes.io":
		return prefix + "/"
	case "startup-taint.cluster-autoscaler.kubernetes.io":
		return "startup-taint"
	case "status-taint.cluster-autoscaler.kubernetes.io":
		return "status-taint"
	default:
		return "other"
	}
}

func (g gauges) pods(p *planned) {
	waiting := map[string]int{"unschedulable": 0, "scheduler_unprocessed": 0}
	for _, pod := range p.state.Pods {
		if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 || pod.Status.Phase != corev1.PodPending {
			continue
		}
		kind := "scheduler_unprocessed"
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
				kind = "unschedulable"
			}
		}
		waiting[kind]++
	}
	by(g, ca+"unschedulable_pods_count", "Pods that wait for a node.", "type", waiting)

	placed, unplaced := map[plan.Origin]int{}, map[plan.Origin]int{}
	for _, origin := range []plan.Origin{plan.OriginPending, plan.OriginMissing, plan.OriginRequested, plan.OriginForecast, plan.OriginScheduled, plan.OriginPredicted, plan.OriginResized, plan.OriginEvicted, plan.OriginPreempted, plan.OriginBuffer} {
		placed[origin], unplaced[origin] = 0, 0
	}
	for _, placement := range p.Placements {
		placed[placement.Origin]++
	}
	for _, pod := range p.Unplaced {
		unplaced[pod.Origin]++
	}
	by(g, tandem+"placed_pods", "Pods of the demand that the plan has a node for.", "origin", placed)
	by(g, tandem+"unplaced_pods", "Pods of the demand that no node can take.", "origin", unplaced)
}

func (g gauges) scaleDown(p *planned) {
	g.one(ca+"unneeded_nodes_count", "Nodes that can go once their timers run out.", float64(len(p.ScaleDowns)))
	g.one(ca+"scale_down_in_cooldown", "1 while a recent action holds removals back.", oneIf(p.Health.ScaleDownCooldown))
	replacing, saving := map[string]int{"planned": 0, "underWay": 0}, 0.0
	for _, r := range p.Replacements {
		if saving += r.SavingHourly; r.Operation == "" {
			replacing["planned"] += len(r.Remove)
		} else {
			replacing["underWay"] += len(r.Remove)
		}
	}
	by(g, tandem+"consolidating_nodes", "Nodes that consolidation would remove or replace.", "stage", replacing)
	g.one(tandem+"consolidation_hourly_saving", "What those moves would save.", saving)
	numbered, named := map[string]int{}, map[plan.Check]int{}
	for _, kept := range p.KeptNodes {
		if len(kept.Reasons) > 0 {
			numbered[strconv.Itoa(unremovableReason(kept.Reasons[0].Check))]++
			named[kept.Reasons[0].Check]++
		}
	}
	by(g, ca+"unremovable_nodes_count", "Underused nodes that must stay, by Cluster Autoscaler's number for the first reason.", "reason", numbered)
	by(g, tandem+"kept_nodes", "Underused nodes that must stay, by the first reason.", "check", named)
}

// unremovableReason gives the value of Cluster Autoscaler's enum that is nearest to a check.
func unremovableReason(check plan.Check) int {
	switch check {
	case plan.CheckScaleDownDisabled, plan.CheckScaleInProtection:
		return 1
	case plan.CheckUnready:
		return 2
	case plan.CheckMinSize:
		return 6
	case plan.CheckZeroOrMax:
		return 8
	case plan.CheckClusterMinimum:
		return 9
	case plan.CheckUtilization:
		return 11
	case plan.CheckRecentFailure:
		return 13
	case plan.CheckNoPlaceToMove, plan.CheckCapacityBuffer:
		return 14
	case plan.CheckControllerNotFound, plan.CheckMinReplicas, plan.CheckNotReplicated, plan.CheckSystemPod,
		plan.CheckNotSafeToEvict, plan.CheckLocalStorage, plan.CheckPodDisruptionBudget, plan.CheckJobWouldFail, plan.CheckAvailability:
		return 15
	case plan.CheckAwaitedPods:
		return 100 // Cluster Autoscaler has no such reason, and its numbers end far below.
	default:
		return 12
	}
}

func (g gauges) outlook(p *planned) {
	arriving, backedOff := 0, 0
	for _, group := range p.NodeGroups {
		arriving += len(group.Arriving)
		if group.Backoff != nil {
			backedOff++
		}
	}
	g.one(tandem+"arriving_nodes", "Nodes on their way.", float64(arriving))
	g.one(tandem+"backed_off_node_groups", "Groups that take no orders after a failure.", float64(backedOff))
	if p.Cost.Priced {
		by(g, tandem+"hourly_cost", "Cost of the managed nodes, and of what the plan adds and removes.", "part", map[string]float64{
			"current": p.Cost.CurrentHourly, "added": p.Cost.AddedHourly, "removed": p.Cost.RemovedHourly,
		})
	}
	findings := map[[2]string]int{}
	for _, finding := range p.Findings {
		findings[[2]string{string(finding.Code), string(finding.Severity)}]++
	}
	for kind, count := range findings {
		g.one(tandem+"findings", "Findings of the plan.", float64(count), "code", kind[0], "severity", kind[1])
	}
	replicas := map[string]int64{"current": 0, "recommended": 0, "desired": 0, "planned": 0}
	for _, workload := range p.Workloads {
		replicas["current"] += int64(workload.CurrentReplicas)
		replicas["recommended"] += int64(workload.RecommendedReplicas)
		replicas["desired"] += int64(workload.DesiredReplicas)
		replicas["planned"] += int64(workload.PlannedReplicas)
	}
	by(g, tandem+"replicas", "Replicas of all autoscaled workloads.", "stage", replicas)
}

func (g gauges) groups(p *planned) {
	for _, group := range p.NodeGroups {
		g.one(ca+"node_group_min_count", "A group's minimum size.", float64(group.MinSize), "node_group", group.Name)
		g.one(ca+"node_group_max_count", "A group's maximum size.", float64(group.MaxSize), "node_group", group.Name)
		g.one(ca+"node_group_target_count", "A group's target size.", float64(group.TargetSize), "node_group", group.Name)
		g.one(ca+"node_group_healthiness", "1 if a group is healthy.", oneIf(group.Healthy), "node_group", group.Name)
		reason := ""
		if group.Backoff != nil {
			reason = group.Backoff.Code
		}
		g.one(ca+"node_group_backoff_status", "1 while a group is in backoff.", oneIf(group.Backoff != nil), "node_group", group.Name, "reason", reason)
	}
}
