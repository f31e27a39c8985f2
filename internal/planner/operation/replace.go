package operation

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
