package grow

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// limit is a cap on growth, and how much of it is spoken for.
type limit struct {
	check     plan.Check
	used, max int64
	// use is what one node of a group takes of it.
	use func(group string, node *corev1.Node) int64
	// explain words the refusal, given what is used.
	explain func(used int64) (message, remedy string)
}

type limits []*limit

// limits returns every cap, with the registered nodes and the slots counted.
func (g *growth) limits(slots []*slot) limits {
	all := g.clusterLimits()
	for _, node := range g.State.Nodes {
		if state := g.Assessment.StateOf(node.Name); state != nodegroups.NodeBeingDeleted {
			all.count("", node)
		}
	}
	for _, s := range slots {
		if s.arrival != nil && s.arrival.Stage == nodegroups.StageOrdered {
			all.count("", s.arrival.Node)
		}
	}
	for i := range g.Assessment.Groups {
		all = append(all, g.groupLimits(&g.Assessment.Groups[i])...)
	}
	for _, s := range slots {
		if s.offer != nil {
			all.count(s.group, s.offer.template.Node)
		}
	}
	return all
}

// ExceededLimits warns of each limit on the whole cluster that these nodes would break.
func ExceededLimits(state *cluster.State, nodes []*simulator.Node, config Config) []plan.Finding {
	all := (&growth{Input: Input{State: state}, config: config}).clusterLimits()
	for _, node := range nodes {
		all.count("", node.Object())
	}
	var findings []plan.Finding
	for _, l := range all {
		if l.used > l.max {
			message, remedy := l.explain(l.used)
			findings = append(findings, plan.Finding{Code: plan.ClusterLimitTooSmall, Severity: plan.SeverityWarning, Object: "cluster", Message: message, Remedy: remedy})
		}
	}
	return findings
}

func (g *growth) clusterLimits() limits {
	var all limits
	add := func(flag string, most int64, format func(int64) string, use func(*corev1.Node) int64) {
		all = append(all, &limit{
			check: plan.CheckClusterLimit, max: most,
			use: func(_ string, node *corev1.Node) int64 { return use(node) },
			explain: func(used int64) (string, string) {
				return fmt.Sprintf("the cluster would have %s, and %s allows %s", format(used), flag, format(most)), "raise " + flag
			},
		})
	}
	if g.config.MaxNodesTotal > 0 {
		add("--max-nodes-total", int64(g.config.MaxNodesTotal), func(n int64) string { return countOf(int(n), "node") }, func(*corev1.Node) int64 { return 1 })
	}
	add("--cores-total", g.config.MaxCores, func(n int64) string { return countOf(int(n), "core") },
		func(node *corev1.Node) int64 { return (capacity(node, corev1.ResourceCPU) + 999) / 1000 })
	add("--memory-total", g.config.MaxMemoryBytes, func(n int64) string { return simulator.FormatAmount(corev1.ResourceMemory, n) },
		func(node *corev1.Node) int64 { return capacity(node, corev1.ResourceMemory) })
	for _, kind := range slices.Sorted(maps.Keys(g.config.MaxGPUs)) {
		add("--gpu-total", g.config.MaxGPUs[kind], func(n int64) string { return countOf(int(n), kind+" GPU") },
			func(node *corev1.Node) int64 { return cluster.CountAccelerators(node, g.State.GPULabel, kind) })
	}
	return all
}

func (g *growth) groupLimits(group *nodegroups.Group) limits {
	own := func(id string, _ *corev1.Node) int64 {
		if id == group.ID {
			return 1
		}
		return 0
	}
	all := limits{{
		check: plan.CheckMaxSize, used: int64(g.targetSize(group)), max: int64(group.MaxSize), use: own,
		explain: func(int64) (string, string) {
			return "the group is at its maximum of " + countOf(group.MaxSize, "node"), "raise the group's maximum size"
		},
	}}
	if most := g.config.MaxNodesPerScaleUp; most > 0 && most < group.MaxSize {
		all = append(all, &limit{
			check: plan.CheckClusterLimit, max: int64(most), use: own,
			explain: func(int64) (string, string) {
				return fmt.Sprintf("one order may add at most %s; the next plan continues", countOf(most, "node")), "raise --max-nodes-per-scaleup"
			},
		})
	}
	return all
}

func (g *growth) targetSize(group *nodegroups.Group) int {
	return group.TargetSize - g.unordered[group.ID]
}

func (ls limits) count(group string, node *corev1.Node) {
	for _, l := range ls {
		l.used += l.use(group, node)
	}
}

// blocking returns the limits that leave no room for n more nodes of an offer.
func (ls limits) blocking(o *offer, n int) limits {
	return slices.DeleteFunc(slices.Clone(ls), func(l *limit) bool {
		use := l.use(o.group.ID, o.template.Node) * int64(n)
		return use == 0 || l.used+use <= l.max
	})
}

// spend counts one more node of an offer, if there is room for it.
func (ls limits) spend(o *offer) bool {
	if len(ls.blocking(o, 1)) > 0 {
		return false
	}
	ls.count(o.group.ID, o.template.Node)
	return true
}

func (ls limits) quotas(offers []*offer) []packing.Quota {
	quotas := make([]packing.Quota, len(ls))
	for i, l := range ls {
		quotas[i].Left = l.max - l.used
		for _, o := range offers {
			quotas[i].Use = append(quotas[i].Use, l.use(o.group.ID, o.template.Node))
		}
	}
	return quotas
}

// smallestOrder is how many nodes the group must grow by if it grows at all.
func (g *growth) smallestOrder(group *nodegroups.Group) int {
	if growsAsOne(group) {
		return max(1, group.MaxSize-g.targetSize(group))
	}
	return 1
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
