package operation

import (
	"slices"
	"time"
)

// Replace launches nodes, through orders whose parent it is, and then has others drained.
// Its Nodes are those that go. It is Planned, then Launching, then Draining.
const Replace Kind = "Replace"

// Draining has all of its new nodes usable.
const Draining Phase = "Draining"

// The purposes of a replacement.
const (
	ForSaving   Purpose = "saving"
	ForPriority Purpose = "priority"
)

// LastMove returns when a drain of one of a replacement's nodes last began, and zero if none has.
func (s Set) LastMove(replacement Operation) time.Time {
	last := replacement.LandedAt
	for _, drain := range s.Of(Drain) {
		if drain.Began.After(last) && slices.ContainsFunc(drain.Nodes, func(node Node) bool {
			return slices.ContainsFunc(replacement.Nodes, func(old Node) bool { return old.Name == node.Name })
		}) {
			last = drain.Began
		}
	}
	return last
}
