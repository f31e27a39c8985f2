package asg

import (
	"fmt"
	"slices"

	"github.com/tandem/tandem/cloudprovider"
)

// Notices lists the group's settings that work against an autoscaler. The
// bounds are those that Tandem keeps it within.
func (g Group) Notices(bounds Bounds) []cloudprovider.Notice {
	var notices []cloudprovider.Notice
	add := func(applies bool, notice cloudprovider.Notice) {
		if applies {
			notices = append(notices, notice)
		}
	}
	add(slices.Contains(g.Suspended, "Launch"), cloudprovider.Notice{
		Code: "ProcessSuspended", BlocksScaleUp: true,
		Message: "the Launch process is suspended, so the group cannot grow; resume it",
	})
	add(slices.Contains(g.Suspended, "Terminate"), cloudprovider.Notice{
		Code: "ProcessSuspended", BlocksScaleDown: true,
		Message: "the Terminate process is suspended, so the group cannot shrink; resume it",
	})
	add(len(g.Zones) > 1 && !slices.Contains(g.Suspended, "AZRebalance"), cloudprovider.Notice{
		Code:        "ZoneRebalancing",
		LevelsZones: true,
		Message:     "the group spans zones, and AWS may terminate a busy node to level them; suspend the AZRebalance process, or use one group for each zone",
	})
	add(g.ProtectsNewInstances, cloudprovider.Notice{
		Code:    "ScaleInProtection",
		Message: "new instances are protected from scale-in, so Tandem will not remove them; turn the protection off",
	})
	add(g.RunningWarmPool, cloudprovider.Notice{
		Code:    "RunningWarmPool",
		Message: "the warm pool keeps instances running, and any that join the cluster are not managed; keep them stopped, or start the kubelet only in service",
	})
	add(g.Deleting, cloudprovider.Notice{
		Code: "GroupDeleting", BlocksScaleUp: true, BlocksScaleDown: true,
		Message: "the group is being deleted",
	})
	add(g.Operator != "", cloudprovider.Notice{
		Code: "GroupHasOperator", BlocksScaleUp: true, BlocksScaleDown: true,
		Message: fmt.Sprintf("only %s may resize the group", g.Operator),
	})
	add(bounds.Min < g.Min || bounds.Max > g.Max, cloudprovider.Notice{
		Code:    "BoundsExceedGroup",
		Message: fmt.Sprintf("--nodes allows %d to %d, but AWS refuses sizes outside %d to %d; change one of them", bounds.Min, bounds.Max, g.Min, g.Max),
	})
	return notices
}
