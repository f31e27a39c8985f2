package grow

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// Limits returns the caps on the whole cluster, with the registered nodes and those on their way counted.
func Limits(state *cluster.State, a nodegroups.Assessment, config Config) []provision.Limit {
	nodes := slices.DeleteFunc(slices.Clone(state.Nodes), func(node *corev1.Node) bool { return a.StateOf(node.Name) == nodegroups.NodeBeingDeleted })
	for _, group := range a.Groups {
		for _, arrival := range group.Arriving {
			if arrival.Stage == nodegroups.StageOrdered {
				nodes = append(nodes, arrival.Node)
			}
		}
	}
	return slices.Concat(limitsWith(state, nodes, config), quotaLimits(state, a.Groups, nodes, config), SpotLimit(a, config))
}

// ExceededLimits warns of each limit on the whole cluster that these nodes would break.
func ExceededLimits(state *cluster.State, nodes []*simulator.Node, config Config) []plan.Finding {
	objects := make([]*corev1.Node, len(nodes))
	for i, node := range nodes {
		objects[i] = node.Object()
	}
	var findings []plan.Finding
	for _, l := range append(limitsWith(state, objects, config), quotaLimits(state, nil, objects, config)...) {
		if l.Used > l.Max {
			reason := l.Reason(l.Used)
			findings = append(findings, plan.Finding{Code: plan.ClusterLimitTooSmall, Severity: plan.SeverityWarning, Object: "cluster", Message: reason.Message, Remedy: reason.Remedy})
		}
	}
	return findings
}

func limitsWith(state *cluster.State, nodes []*corev1.Node, config Config) []provision.Limit {
	nodes = slices.DeleteFunc(slices.Clone(nodes), cluster.IsVirtual)
	var all []provision.Limit
	add := func(flag plan.Limit, most int64, format func(int64) string, use func(*corev1.Node) int64) {
		limit := provision.Limit{Max: most, Use: use, Reason: func(used int64) plan.Reason {
			message := fmt.Sprintf("the cluster would have %s, and %s allows %s", format(used), flag, format(most))
			return plan.Reason{Check: plan.CheckClusterLimit, Message: message, Remedy: "raise " + string(flag), Limit: flag}
		}}
		for _, node := range nodes {
			limit.Used = min(limit.Used+use(node), math.MaxInt64/2)
		}
		all = append(all, limit)
	}
	if config.MaxNodesTotal > 0 {
		add(plan.MaxNodesTotal, int64(config.MaxNodesTotal), func(n int64) string { return words.Count(n, "node") }, func(*corev1.Node) int64 { return 1 })
	}
	add("--cores-total", config.MaxCores, func(n int64) string { return words.Count(n, "core") },
		func(node *corev1.Node) int64 { return (provision.Capacity(node, corev1.ResourceCPU) + 999) / 1000 })
	add("--memory-total", config.MaxMemoryBytes, func(n int64) string { return simulator.FormatAmount(corev1.ResourceMemory, n) },
		func(node *corev1.Node) int64 { return provision.Capacity(node, corev1.ResourceMemory) })
	for _, kind := range slices.Sorted(maps.Keys(config.MaxGPUs)) {
		add("--gpu-total", config.MaxGPUs[kind], func(n int64) string { return words.Count(n, kind+" GPU") },
			func(node *corev1.Node) int64 { return cluster.CountAccelerators(node, state.GPULabel, kind) })
	}
	return all
}
