package planner

import (
	"fmt"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
)

// CheckPeak refuses a state whose peak cannot be built, since that takes every node of the groups' minimum sizes.
func CheckPeak(state *cluster.State) error {
	total, largest := 0, 0
	for i, group := range state.NodeGroups {
		if total += min(group.MinSize, group.MaxSize, provision.MostForMinSize+1); group.MinSize > state.NodeGroups[largest].MinSize {
			largest = i
		}
	}
	if total <= provision.MostForMinSize {
		return nil
	}
	group := state.NodeGroups[largest]
	return fmt.Errorf("the groups' minimum sizes add up to more than the %s nodes that can be sized for; that of %q is %s",
		words.Whole(provision.MostForMinSize), group.ID, words.Whole(group.MinSize))
}
