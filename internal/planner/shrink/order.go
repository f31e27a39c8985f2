package shrink

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/nodegroups"
)

// tier ranks candidates coarsely: broken nodes go first, then empty ones. Of each
// kind, those whose timer is running go before the rest, so that a reshuffle does not restart it.
func (c *candidate) tier() int {
	tier := 4
	switch {
	case c.unready:
		tier = 0
	case len(c.finishing) > 0:
		tier = 6
	case len(c.evict) == 0:
		tier = 2
	}
	if !c.timed {
		tier++
	}
	return tier
}

// urgency is the part of the tier that no saving overrides.
func (c *candidate) urgency() int {
	switch {
	case c.unready:
		return 0
	case len(c.finishing) > 0:
		return 2
	}
	return 1
}

// inOrder returns the candidates that nothing blocks yet, best first.
func (p *planner) inOrder() []*candidate {
	open := slices.DeleteFunc(slices.Clone(p.candidates), func(c *candidate) bool { return len(c.reasons) > 0 })
	slices.SortFunc(open, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.tier(), b.tier()), a.since.Compare(b.since), cmp.Compare(a.utilization.share, b.utilization.share),
			cmp.Compare(p.Costs[b.group.ID], p.Costs[a.group.ID]), strings.Compare(a.name(), b.name()))
	})
	p.levelZones(open)
	return open
}

// family is a set of nodes that stand in for each other across zones: one group
// that spans zones, or one-zone groups of the same machine size.
type family struct {
	group       string
	cores, gibs int64
}

func familyOf(group *nodegroups.Group, node *corev1.Node) family {
	if len(group.Templates) > 1 {
		return family{group: group.ID}
	}
	const gib = 1 << 30
	return family{cores: capacityOf(node, corev1.ResourceCPU), gibs: (capacityOf(node, corev1.ResourceMemory) + gib/2) / gib}
}

// levelZones reorders each family's candidates, among their own places and within
// their tiers, so that the zone with the most nodes gives first.
func (p *planner) levelZones(ordered []*candidate) {
	type familyZone struct {
		family
		zone string
	}
	remaining := map[familyZone]int{}
	for i := range p.Assessment.Groups {
		group := &p.Assessment.Groups[i]
		for _, node := range group.Members {
			if p.Assessment.StateOf(node.Name) != nodegroups.NodeBeingDeleted {
				remaining[familyZone{familyOf(group, node), cluster.ZoneOf(node)}]++
			}
		}
	}
	height := make(map[*candidate]int, len(ordered))
	places := map[family][]int{}
	for i, c := range ordered {
		key := familyZone{familyOf(c.group, c.node), cluster.ZoneOf(c.node)}
		height[c] = remaining[key]
		remaining[key]--
		places[key.family] = append(places[key.family], i)
	}
	for _, indexes := range places {
		members := make([]*candidate, len(indexes))
		for i, at := range indexes {
			members[i] = ordered[at]
		}
		slices.SortStableFunc(members, func(a, b *candidate) int {
			return cmp.Or(cmp.Compare(a.tier(), b.tier()), cmp.Compare(height[b], height[a]))
		})
		for i, at := range indexes {
			ordered[at] = members[i]
		}
	}
}
