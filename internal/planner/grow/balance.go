package grow

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// balancer gives each new node to the smallest of the offers that are as good
// as the one chosen: the other zones of its group, and similar groups if asked.
type balancer struct {
	model  *model
	limits limits
	// peers lists each offer's alternatives, itself first.
	peers [][]int
	// groupSize and zoneSize count the nodes of each group and offer.
	groupSize map[string]int
	zoneSize  map[*offer]int
}

func (g *growth) newBalancer(m *model, slots []*slot, limits limits) *balancer {
	b := &balancer{model: m, limits: limits, groupSize: map[string]int{}, zoneSize: map[*offer]int{}}
	for i, o := range m.offers {
		peers := []int{i}
		for j, other := range m.offers {
			if j != i && (other.group == o.group || g.config.Balance.Enabled && g.config.Balance.similar(o, other)) {
				peers = append(peers, j)
			}
		}
		b.peers = append(b.peers, peers)
		b.groupSize[o.group.ID] = g.targetSize(o.group)
		for _, member := range o.group.Members {
			if member.Labels[corev1.LabelTopologyZone] == o.template.Zone {
				b.zoneSize[o]++
			}
		}
	}
	for _, s := range slots {
		if s.offer != nil {
			b.groupSize[s.group]++
			b.zoneSize[s.offer]++
		}
	}
	return b
}

// pick returns the offer for one node of a load and counts it, or nil if the limits allow none.
func (b *balancer) pick(load packing.Load) *offer {
	var best *offer
	for _, peer := range b.peers[load.Bin] {
		o := b.model.offers[peer]
		if !b.model.problem.Holds(peer, load.Shares) || len(b.limits.blocking(o, 1)) > 0 {
			continue
		}
		if best == nil || b.groupSize[o.group.ID] < b.groupSize[best.group.ID] || o.group == best.group && b.zoneSize[o] < b.zoneSize[best] {
			best = o
		}
	}
	if best != nil {
		b.limits.spend(best)
		b.groupSize[best.group.ID]++
		b.zoneSize[best]++
	}
	return best
}

// similar is Cluster Autoscaler's test for groups that growth may be split over.
func (c Balance) similar(a, b *offer) bool {
	x, y := a.template.Node, b.template.Node
	if growsAsOne(a.group) || growsAsOne(b.group) {
		return false
	}
	if c.BySize {
		return a.cost == b.cost && maps.Equal(maps.Collect(capacityOf(x)), maps.Collect(capacityOf(y)))
	}
	if len(c.OnlyLabels) > 0 {
		return !slices.ContainsFunc(c.OnlyLabels, func(key string) bool {
			value, ok := x.Labels[key]
			other, otherOK := y.Labels[key]
			return !ok || !otherOK || value != other
		})
	}
	if len(x.Status.Allocatable) != len(y.Status.Allocatable) || !maps.Equal(c.comparedLabels(x), c.comparedLabels(y)) {
		return false
	}
	for name := range x.Status.Allocatable {
		slack := 0.0
		if name == corev1.ResourceMemory {
			slack = c.MemoryRatio
		}
		if !within(capacity(x, name), capacity(y, name), slack) ||
			!within(allocatable(x, name), allocatable(y, name), c.AllocatableRatio) || !within(freeOn(a, name), freeOn(b, name), c.FreeRatio) {
			return false
		}
	}
	return true
}

func (c Balance) comparedLabels(node *corev1.Node) map[string]string {
	labels := maps.Clone(node.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return differsBetweenSimilarGroups(key) || slices.Contains(c.IgnoreLabels, key)
	})
	return labels
}

func differsBetweenSimilarGroups(label string) bool {
	switch label {
	case corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
		corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
		"kops.k8s.io/instancegroup", "beta.kubernetes.io/fluentd-ds-ready",
		"alpha.eksctl.io/instance-id", "alpha.eksctl.io/nodegroup-name", "eks.amazonaws.com/nodegroup",
		"k8s.amazonaws.com/eniConfig", "lifecycle", "topology.k8s.aws/zone-id":
		return true
	}
	// CSI drivers name the zone again under a key of their own.
	return strings.HasPrefix(label, "topology.") && strings.HasSuffix(label, "/zone")
}

func within(a, b int64, ratio float64) bool {
	return math.Abs(float64(a-b)) <= float64(max(a, b))*ratio
}

func freeOn(o *offer, name corev1.ResourceName) int64 {
	free := allocatable(o.template.Node, name)
	for _, pod := range o.template.Pods {
		free -= simulator.Requests(pod).Get(name)
	}
	return free
}
