package provision

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/planner/packing"
)

// balancer gives each new node to the smallest of the offers that are as good
// as the one chosen: the other zones of its group, and similar groups if asked.
type balancer struct {
	*proposal
	model *model
	// peers lists each offer's alternatives, itself first.
	peers map[int][]int
	// inZone counts the new nodes of each offer.
	inZone map[*Offer]int
}

func (p *proposal) newBalancer(m *model) *balancer {
	b := &balancer{proposal: p, model: m, peers: map[int][]int{}, inZone: map[*Offer]int{}}
	for _, slot := range p.round.slots {
		b.inZone[slot.Offer]++
	}
	return b
}

func (b *balancer) peersOf(bin int) []int {
	if b.peers[bin] == nil {
		o, balance := b.offers[bin], b.Config.Balance
		b.peers[bin] = []int{bin}
		for j, other := range b.offers {
			if j != bin && (other.Group == o.Group || balance.Enabled && balance.similar(o, other)) {
				b.peers[bin] = append(b.peers[bin], j)
			}
		}
	}
	return b.peers[bin]
}

// pick returns the offer for one node of a load and counts it, or nil if the limits allow none.
func (b *balancer) pick(load packing.Load) *Offer {
	var best *Offer
	for _, peer := range b.peersOf(load.Bin) {
		o := b.offers[peer]
		if peer != load.Bin && !b.model.problem.Holds(peer, load) || !b.used.allows(o, 1) {
			continue
		}
		if best == nil || b.used.size(o.Group) < b.used.size(best.Group) || o.Group == best.Group && o.members+b.inZone[o] < best.members+b.inZone[best] {
			best = o
		}
	}
	if best != nil {
		b.used.count(best)
		b.inZone[best]++
	}
	return best
}

// similar is Cluster Autoscaler's test for groups that growth may be split over.
func (c Balance) similar(a, b *Offer) bool {
	x, y := a.Template.Node, b.Template.Node
	if a.Group.ZeroOrMax || b.Group.ZeroOrMax {
		return false
	}
	if c.BySize {
		return a.Group.Cost == b.Group.Cost && maps.Equal(maps.Collect(capacityOf(x)), maps.Collect(capacityOf(y)))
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
		if !within(Capacity(x, name), Capacity(y, name), slack) ||
			!within(allocatable(x, name), allocatable(y, name), c.AllocatableRatio) || !within(a.Free(name), b.Free(name), c.FreeRatio) {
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
