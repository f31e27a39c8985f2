package provision

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/planner/packing"
	"github.com/tandem/tandem/simulator"
)

// levelsOf finds the items that spread over hosts of which none is without such a pod.
// A new node may hold more than the skew of those, provided that every new node does.
func (p *proposal) levelsOf(items []item) (levels []packing.Level) {
	if p.cautious {
		return nil
	}
	var ids []int
	members, pods := map[int][]int{}, map[int]int{}
	for i, it := range items {
		if b := it.batch; b.hostSpread != nil && len(it.followers) == 0 && !b.oneToAHost && !b.countedByPlacing() {
			id := b.hostSpread.ID
			if members[id] == nil {
				ids = append(ids, id)
			}
			members[id], pods[id] = append(members[id], i), pods[id]+it.count
		}
	}
	for _, id := range ids {
		first := items[members[id][0]]
		spread := first.batch.hostSpread
		if pods[id] <= spread.MaxSkew || !p.mayExceedSkew(first) {
			continue
		}
		level := packing.Level{Items: members[id], MaxSkew: spread.MaxSkew, MaxFloor: packing.Unlimited, Counts: p.countedBy(first.batch)}
		if counts := spread.Counts(); len(counts) > 0 {
			// The emptiest host takes no more, or these pods would not be left.
			level.MaxFloor = slices.Min(slices.Collect(maps.Values(counts)))
			level.MinBins = spread.MinDomains - len(counts)
		} else {
			level.MinBins = spread.MinDomains
		}
		if b := first.batch; len(b.wideSpreads) > 0 && !slices.ContainsFunc(level.Items, func(i int) bool { return items[i].batch != b }) {
			level.ZoneSkew = b.wideSpreads[0].MaxSkew
		}
		for _, i := range level.Items {
			items[i].batch.level = true
			for bin, limit := range items[i].limit {
				level.Counts[bin] = level.Counts[bin] || limit > 0
			}
		}
		levels = append(levels, level)
	}
	return levels
}

// mayExceedSkew tries pods of no size on a new node, which is far cheaper than counting every host.
func (p *proposal) mayExceedSkew(it item) (may bool) {
	b := it.batch
	if b.hostSpread.MinDomains > 1 {
		return true
	}
	pod := *b.relaxedPod(b.Placed, it.awaitsLeader)
	pod.Spec.Containers, pod.Spec.InitContainers, pod.Spec.Overhead, pod.Spec.Resources, pod.Spec.Volumes = nil, nil, nil, nil, nil
	p.WithNode(p.offers[slices.IndexFunc(it.limit, func(n int) bool { return n > 0 })], func(node *simulator.Node) {
		for range b.hostSpread.MaxSkew + 1 {
			if may = p.sim.Place(&pod, node); !may {
				return
			}
		}
	})
	return may
}

// countedBy says which offers' nodes a batch's constraint counts as hosts, even if the pods cannot run there.
func (p *proposal) countedBy(b *Batch) []bool {
	pod := b.Pods[0].Pod
	var constraint corev1.TopologySpreadConstraint
	if at := slices.IndexFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.TopologyKey == corev1.LabelHostname && c.WhenUnsatisfiable == corev1.DoNotSchedule
	}); at >= 0 {
		constraint = pod.Spec.TopologySpreadConstraints[at]
	}
	anyLabels := ptr.Deref(constraint.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor) == corev1.NodeInclusionPolicyIgnore
	anyTaints := ptr.Deref(constraint.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyIgnore
	affinity, tolerating := nodeaffinity.GetRequiredNodeAffinity(pod), &corev1.Pod{Spec: corev1.PodSpec{Tolerations: pod.Spec.Tolerations}}
	counted := make([]bool, len(p.offers))
	for bin, o := range p.offers {
		selected, _ := affinity.Match(o.Template.Node)
		counted[bin] = (anyLabels || selected) && (anyTaints || simulator.Selects(tolerating, o.Template.Node))
	}
	return counted
}
