package learn

import "slices"

// agreed reports whether enough nodes share a trait: both of two, or two in three.
func agreed(votes, voters int) bool { return votes > 0 && 3*votes >= 2*voters }

// equipped reports whether the group's nodes have a device or driver. Those that
// lack it vote only once settled, and a tie keeps it: a broken plugin is likelier
// than a spare device.
func equipped(voters []Sample, has func(Sample) bool) bool {
	balance, seen := 0, false
	for _, s := range voters {
		if has(s) {
			balance++
			seen = true
		} else if s.settled() {
			balance--
		}
	}
	return seen && balance >= 0
}

func (s Sample) settled() bool { return s.Ready && !s.Young }

// allYoung reports whether no node is old enough to deny what was known before.
func allYoung(voters []Sample) bool { return !slices.ContainsFunc(voters, Sample.settled) }

// cautious picks an amount that most nodes reach: the lower quartile, and of three
// or more never the lowest alone. It sorts the values, and needs at least one.
func cautious[T any](values []T, compare func(a, b T) int) T {
	slices.SortFunc(values, compare)
	if len(values) < 3 {
		return values[0]
	}
	return values[max(1, len(values)/4)]
}
