package grow

import (
	"cmp"
	"slices"

	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/tandem/tandem/internal/planner/provision"
)

// distance is how far a group is from taking a pod. Its fields are in order of weight.
type distance struct {
	// mismatches say that the group is not meant for the pod at all.
	mismatches, objections int
	// shortfall is the largest share of a request that a new node lacks.
	shortfall float64
	closures  int
}

func distanceOf(b *provision.Batch, refusal provision.Refusal) distance {
	group := refusal.Group
	d := distance{objections: len(refusal.Plugins), closures: len(group.Closed) + len(refusal.Limits)}
	if len(group.Offers) == 0 {
		// Nothing is known of its nodes, or none can be launched.
		d.objections, d.shortfall = 1, 1
		return d
	}
	for _, objection := range refusal.Plugins {
		switch objection.Plugin {
		case names.NodeAffinity, names.TaintToleration:
			d.mismatches++
		case names.NodeResourcesFit:
			for name, need := range b.Class.Needs().All() {
				d.shortfall = max(d.shortfall, float64(need-group.Offers[0].Free(name))/float64(max(1, need)))
			}
		}
	}
	return d
}

// closestFirst puts first the groups that come nearest to taking the batch's pods.
func closestFirst(b *provision.Batch, refusals []provision.Refusal) []provision.Refusal {
	distances := make(map[*provision.Group]distance, len(refusals))
	for _, refusal := range refusals {
		distances[refusal.Group] = distanceOf(b, refusal)
	}
	return slices.SortedStableFunc(slices.Values(refusals), func(first, second provision.Refusal) int {
		x, y := distances[first.Group], distances[second.Group]
		return cmp.Or(x.mismatches-y.mismatches, x.objections-y.objections, cmp.Compare(x.shortfall, y.shortfall), x.closures-y.closures)
	})
}
