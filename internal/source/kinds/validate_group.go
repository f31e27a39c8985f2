package kinds

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tandem/tandem/nodegroups"
)

// ValidateGroup returns what is impossible in a reading of a node group, or nil.
func ValidateGroup(group nodegroups.Observation) error {
	switch price := group.HourlyPrice; {
	case group.ID == "":
		return errors.New("it has no name")
	case group.MinSize < 0 || group.MaxSize < 0:
		return fmt.Errorf("its bounds, %d to %d, are negative", group.MinSize, group.MaxSize)
	case group.TargetSize < 0 || group.TargetSize > MaxReplicas:
		return fmt.Errorf("its target size, %d, is not between 0 and %d", group.TargetSize, MaxReplicas)
	case price != nil && (*price < 0 || math.IsNaN(*price) || math.IsInf(*price, 0)):
		return fmt.Errorf("its price is %v", *price)
	case group.Template == nil:
		return nil
	case group.Template.Node == nil || slices.Contains(group.Template.StaticPods, nil):
		return errors.New("its template is incomplete")
	}
	if err := Validate(group.Template.Node).ToAggregate(); err != nil {
		return fmt.Errorf("its template: %w", err)
	}
	return nil
}
