package shrink

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
)

// limits follows what would be left as nodes are taken out.
type limits struct {
	// sizes counts each group's registered nodes. Those on their way do not count:
	// they may never come.
	sizes map[string]int
	zones map[string]map[string]int
	// registered counts by group and zone too, but still has the nodes whose removal is planned or under way.
	registered map[string]map[string]int
	minimums   []*minimum
}

// minimum is a lower bound on a total over the whole cluster.
type minimum struct {
	flag   string
	bound  int64
	total  int64
	amount func(*corev1.Node) int64
	format func(int64) string
}

func newLimits(in Input, config Config) *limits {
	l := &limits{sizes: map[string]int{}, zones: map[string]map[string]int{}, registered: map[string]map[string]int{}}
	l.minimums = minimums(config, in.State.GPULabel)
	for _, group := range in.Assessment.Groups {
		l.zones[group.ID], l.registered[group.ID] = map[string]int{}, map[string]int{}
		for _, node := range group.Members {
			l.registered[group.ID][cluster.ZoneOf(node)]++
			if in.Assessment.StateOf(node.Name) != nodegroups.NodeBeingDeleted {
				l.sizes[group.ID]++
				l.zones[group.ID][cluster.ZoneOf(node)]++
			}
		}
		l.sizes[group.ID] = min(l.sizes[group.ID], group.TargetSize)
	}
	for _, m := range l.minimums {
		for _, node := range in.State.Nodes {
			if in.Assessment.StateOf(node.Name) != nodegroups.NodeBeingDeleted && !cluster.IsVirtual(node) {
				m.total += m.amount(node)
			}
		}
	}
	return l
}

func minimums(config Config, gpuLabel string) []*minimum {
	all := []*minimum{
		{
			flag: "--cores-total", bound: config.MinCores,
			amount: func(n *corev1.Node) int64 { return capacityOf(n, corev1.ResourceCPU) },
			format: func(n int64) string { return words.Count(int(n), "core") },
		},
		{
			flag: "--memory-total", bound: config.MinMemoryBytes,
			amount: func(n *corev1.Node) int64 { return capacityOf(n, corev1.ResourceMemory) },
			format: func(n int64) string { return resource.NewQuantity(n, resource.BinarySI).String() + " of memory" },
		},
	}
	for _, gpuType := range slices.Sorted(maps.Keys(config.MinGPUs)) {
		all = append(all, &minimum{
			flag: "--gpu-total", bound: config.MinGPUs[gpuType],
			amount: func(n *corev1.Node) int64 { return cluster.CountAccelerators(n, gpuLabel, gpuType) },
			format: func(n int64) string { return words.Count(int(n), gpuType+" GPU") },
		})
	}
	return slices.DeleteFunc(all, func(m *minimum) bool { return m.bound <= 0 })
}

func capacityOf(node *corev1.Node, name corev1.ResourceName) int64 {
	amount, stated := node.Status.Capacity[name]
	if !stated {
		amount = node.Status.Allocatable[name]
	}
	return amount.Value()
}

// refusals lists the bounds that removing these nodes, all of one group, would break.
func (l *limits) refusals(nodes []*candidate) []plan.Reason {
	var reasons []plan.Reason
	if group := nodes[0].group; l.sizes[group.ID]-len(nodes) < group.MinSize {
		reasons = append(reasons, plan.Reason{
			Check:   plan.CheckMinSize,
			Message: fmt.Sprintf("group %s would be left with %s, and its minimum is %d", group.ID, words.Count(max(0, l.sizes[group.ID]-len(nodes)), "node"), group.MinSize),
			Remedy:  "lower the group's minimum size",
		})
	}
	for _, m := range l.minimums {
		if lost := m.sum(nodes); lost > 0 && m.total-lost < m.bound {
			reasons = append(reasons, plan.Reason{
				Check:   plan.CheckClusterMinimum,
				Message: fmt.Sprintf("the cluster would be left with %s, and its minimum is %s", m.format(m.total-lost), m.format(m.bound)),
				Remedy:  "lower the minimum in " + m.flag,
			})
		}
	}
	return reasons
}

func (m *minimum) sum(nodes []*candidate) int64 {
	var sum int64
	for _, c := range nodes {
		sum += m.amount(c.node)
	}
	return sum
}

// imbalance refuses a node whose removal would make the cloud level the group's
// zones, which it does by terminating a node of its own choice.
func (l *limits) imbalance(c *candidate) []plan.Reason {
	zones, zone := l.zones[c.group.ID], cluster.ZoneOf(c.node)
	other := l.fullerZone(c, zones)
	if other == "" {
		return nil
	}
	return []plan.Reason{{
		Check: plan.CheckZoneBalance,
		Message: fmt.Sprintf("group %s would be left with %s in %s and %d in %s, and the cloud would terminate one of those to level them",
			c.group.ID, words.Count(zones[zone]-1, "node"), zone, zones[other], other),
		Remedy: "switch off the group's zone rebalancing, or use one group for each zone",
	}}
}

// followsOtherZones reports whether the zones stay level only once other zones' removals are complete.
func (l *limits) followsOtherZones(c *candidate) bool {
	return l.fullerZone(c, l.registered[c.group.ID]) != ""
}

// fullerZone names a zone with more nodes, by these counts, than are left in the
// candidate's. It is empty if there is none, or if the cloud would not mind.
func (l *limits) fullerZone(c *candidate, counts map[string]int) string {
	zone := cluster.ZoneOf(c.node)
	if !c.group.LevelsZones || zone == "" || c.unready {
		return ""
	}
	for _, other := range slices.Sorted(maps.Keys(counts)) {
		if other != "" && other != zone && counts[other] > l.zones[c.group.ID][zone] {
			return other
		}
	}
	return ""
}

// allowAll reports whether nodes of any groups can go, in any order.
func (l *limits) allowAll(nodes []*candidate) bool {
	for i, c := range nodes {
		if len(l.refusals(nodes[i:i+1])) > 0 || l.followsOtherZones(c) {
			l.add(nodes[:i], 1)
			return false
		}
		l.take(nodes[i : i+1])
	}
	l.add(nodes, 1)
	return true
}

func (l *limits) take(nodes []*candidate) { l.add(nodes, -1) }

func (l *limits) add(nodes []*candidate, sign int) {
	for _, c := range nodes {
		l.sizes[c.group.ID] += sign
		l.zones[c.group.ID][cluster.ZoneOf(c.node)] += sign
	}
	for _, m := range l.minimums {
		m.total += int64(sign) * m.sum(nodes)
	}
}

func (l *limits) clone() *limits {
	c := &limits{sizes: maps.Clone(l.sizes), zones: maps.Clone(l.zones), registered: l.registered}
	for group, zones := range c.zones {
		c.zones[group] = maps.Clone(zones)
	}
	for _, m := range l.minimums {
		c.minimums = append(c.minimums, new(*m))
	}
	return c
}
