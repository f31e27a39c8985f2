package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

// fewCases is how many different cases are told one by one. Past it, cases that
// fail the same checks are told together, with one example.
const fewCases = 6

// groupBy gathers items with equal keys, in order of first appearance.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		at, seen := index[k]
		if !seen {
			at = len(groups)
			index[k] = at
			groups = append(groups, nil)
		}
		groups[at] = append(groups[at], item)
	}
	return groups
}

func largestFirst[T any](groups [][]T) [][]T {
	slices.SortStableFunc(groups, func(a, b []T) int { return cmp.Compare(len(b), len(a)) })
	return groups
}

func each[T, U any](items []T, convert func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = convert(item)
	}
	return out
}

// distinct drops repeats, and keeps the order.
func distinct(names []string) []string {
	return each(groupBy(names, func(name string) string { return name }), func(same []string) string { return same[0] })
}

func sum[T any, N int | float64](items []T, value func(T) N) N {
	var total N
	for _, item := range items {
		total += value(item)
	}
	return total
}

// groupByReasons gathers items that are refused alike, the largest group first.
func groupByReasons[T any](items []T, reasons func(T) []plan.Reason, exact bool) [][]T {
	groups := groupBy(items, func(item T) string { return reasonsKey(reasons(item)) })
	if len(groups) > fewCases && !exact {
		groups = groupBy(items, func(item T) string { return checksKey(reasons(item)) })
	}
	return largestFirst(groups)
}

// sameReasons reports whether the first item's reasons are every item's.
func sameReasons[T any](items []T, reasons func(T) []plan.Reason) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !slices.Equal(reasons(item), reasons(items[0])) })
}

func reasonsKey(reasons []plan.Reason) string {
	var key strings.Builder
	for _, r := range reasons {
		for _, part := range []string{r.NodeGroup, string(r.Check), r.Message} {
			key.WriteString(part)
			key.WriteByte(0)
		}
	}
	return key.String()
}

func checksKey(reasons []plan.Reason) string {
	checks := each(reasons, func(r plan.Reason) string { return r.NodeGroup + "\x00" + string(r.Check) })
	slices.Sort(checks)
	return strings.Join(slices.Compact(checks), "\x00")
}

func sameButForGroup(reasons []plan.Reason) [][]plan.Reason {
	return groupBy(reasons, func(r plan.Reason) plan.Reason { r.NodeGroup = ""; return r })
}

// reasonDetails tells each reason once, naming all the groups that give it.
func reasonDetails(reasons []plan.Reason) []detail {
	return each(sameButForGroup(reasons), func(alike []plan.Reason) detail {
		first := alike[0]
		if first.NodeGroup == "" {
			return detail{Label: string(first.Check), Text: first.Message, Remedy: first.Remedy}
		}
		groups := distinct(each(alike, func(r plan.Reason) string { return r.NodeGroup }))
		return detail{Label: some(groups), Text: first.Message + " [" + string(first.Check) + "]", Remedy: first.Remedy}
	})
}

// podFamily names what a pod belongs to: its controller, or for a bare pod, its namespace.
type podFamily struct{ namespace, owner string }

func familyOf(pod, owner string) podFamily {
	namespace, _, _ := strings.Cut(pod, "/")
	return podFamily{namespace, owner}
}

// name words the family of size pods, of which first is one.
func (f podFamily) name(first string, size int) string {
	if kind, name, owned := strings.Cut(f.owner, "/"); owned {
		return ownerName(f.namespace, kind, name)
	}
	if size == 1 {
		return first
	}
	return first + " and " + words.Count(size-1, "other")
}
