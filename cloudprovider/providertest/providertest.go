// Package providertest is the conformance suite for cloud providers. It checks
// the contracts of cloudprovider.CloudProvider and cloudprovider.NodeGroup that
// Tandem relies on to neither buy nor delete a machine twice.
package providertest

import (
	"testing"

	"github.com/tandem/tandem/cloudprovider"
)

// Group is a node group that the suite asks for.
type Group struct {
	// Name is a DNS label.
	Name             string
	MinSize, MaxSize int
	// Size is the target to start with. The machines may still be on their way.
	Size int
	// Stalled groups accept orders and never deliver a machine.
	Stalled bool
}

// Cloud is a place that holds just the groups that the suite asked for.
type Cloud struct {
	// Open returns a new provider, as after a restart. The suite calls Cleanup.
	Open func() cloudprovider.CloudProvider
	// ID maps a Group's name to its NodeGroup.Id. If nil, they are the same.
	ID func(name string) string
	// Step, if set, lets the cloud make progress. The suite calls it while it
	// waits, and never between a call and its repetition.
	Step func()
	// BreakLookups, if set, makes whatever only describes machines or prices them fail from now on.
	BreakLookups func()
}

// Setup makes a Cloud for one test. It may skip the test if it cannot make such
// groups, as an emulator that fills every order at once cannot stall.
type Setup func(t *testing.T, groups []Group) Cloud

// Run checks a provider, each contract in a subtest with a Cloud of its own.
func Run(t *testing.T, setup Setup) {
	t.Helper()
	for _, contract := range contracts() {
		t.Run(contract.name, func(t *testing.T) {
			contract.check(newSubject(t, setup(t, contract.groups), contract.groups))
		})
	}
}
