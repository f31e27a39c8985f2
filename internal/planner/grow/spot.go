package grow

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
)

const maxSpotShare plan.Limit = "--max-spot-share"

// CPUOf is a machine's capacity in millicores. A virtual node has none.
func CPUOf(node *corev1.Node) int64 {
	if cluster.IsVirtual(node) {
		return 0
	}
	return provision.Capacity(node, corev1.ResourceCPU)
}

// IsSpot reports whether a node is spot by its own labels, or by its group's template, which has its provider's word.
func IsSpot(a nodegroups.Assessment, node *corev1.Node) bool {
	group := a.Group(a.GroupOf(node.Name))
	return cluster.IsSpot(node) || group != nil && launchesSpot(group)
}

func launchesSpot(group *nodegroups.Group) bool {
	return len(group.Templates) > 0 && cluster.IsSpot(group.Templates[0].Node)
}

// SpotGroups says of each group whether its template is spot.
func SpotGroups(a nodegroups.Assessment) map[string]bool {
	spot := make(map[string]bool, len(a.Groups))
	for i := range a.Groups {
		spot[a.Groups[i].ID] = launchesSpot(&a.Groups[i])
	}
	return spot
}

// SpotCPUOf is CPUOf for a spot node, and otherwise 0.
func SpotCPUOf(a nodegroups.Assessment, node *corev1.Node) int64 {
	if IsSpot(a, node) {
		return CPUOf(node)
	}
	return 0
}

// SpotLimit returns the limit of --max-spot-share, if that is set.
func SpotLimit(a nodegroups.Assessment, config Config) []provision.Limit {
	if config.MaxSpotShare >= 1 {
		return nil
	}
	return []provision.Limit{{
		Share: &provision.Share{Most: config.MaxSpotShare, Whole: CPUOf},
		Use:   func(node *corev1.Node) int64 { return SpotCPUOf(a, node) },
		Reason: func(int64) plan.Reason {
			return plan.Reason{
				Check: plan.CheckClusterLimit, Limit: maxSpotShare,
				Message: fmt.Sprintf("spot nodes would have more than the %.4g%% of the cluster's cpu that %s allows", 100*config.MaxSpotShare, maxSpotShare),
				Remedy:  fmt.Sprintf("raise %s, or let the pod run on a group that is not spot", maxSpotShare),
			}
		},
	}}
}
