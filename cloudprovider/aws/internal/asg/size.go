package asg

// Size converts between a group's capacity units and machines. Capacity that is
// still to come is counted in the group's lightest machines.
type Size struct {
	Bounds
	Desired int
	// Unit is the weight of the lightest machine that the group may launch.
	Unit int
	// Weighted is set unless every machine weighs one unit.
	Weighted bool
	// Machines count towards Desired, and together weigh Filled.
	Machines, Filled int
	Heaviest         int
}

// Add counts an instance.
func (s *Size) Add(instance Instance) {
	if instance.Phase == InService || instance.Phase == Pending {
		s.Machines++
		s.Filled += instance.Weight
		s.Heaviest = max(s.Heaviest, instance.Weight)
	}
}

// Unfilled is the number of machines asked for that AWS has not launched.
func (s Size) Unfilled() int {
	return ceilDiv(max(s.Desired-s.Filled, 0), s.Unit)
}

// Target is the number of machines asked for.
func (s Size) Target() int {
	if !s.Weighted {
		return s.Desired
	}
	return s.Machines + s.Unfilled()
}

// Grown is the desired capacity that brings that many more machines. Weights let
// AWS overshoot, and raising the capacity within the overshoot launches nothing.
func (s Size) Grown(machines int) int {
	if !s.Weighted {
		return s.Desired + machines
	}
	return max(s.Desired, s.Filled) + machines*s.Unit
}

// MaxMachines is the target at which no more machines fit within Max.
func (s Size) MaxMachines() int {
	if !s.Weighted {
		return s.Max
	}
	return s.Target() + max(s.Max-s.Grown(0), 0)/s.Unit
}

// MinMachines is the lowest target that keeps Min, whichever machines go.
func (s Size) MinMachines() int {
	switch {
	case !s.Weighted || s.Min == 0:
		return s.Min
	case s.Desired < s.Min:
		return min(s.Target()+ceilDiv(s.Min-s.Desired, s.Unit), s.MaxMachines())
	default:
		return max(s.Target()-(s.Desired-s.Min)/max(s.Heaviest, s.Unit), 1)
	}
}

func ceilDiv(a, b int) int {
	return (a + b - 1) / b
}
