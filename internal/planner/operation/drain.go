package operation

// The phases of a drain. Its deadline is the last moment at which a new leader goes on with it.
const (
	// Tainting keeps new pods off the nodes, and waits for the scheduler to see that.
	Tainting Phase = "Tainting"
	// Evicting has passed the second look, and lasts until the cloud is asked to delete the machines.
	Evicting Phase = "Evicting"
)
