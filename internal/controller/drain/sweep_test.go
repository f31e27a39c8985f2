package drain

import (
	"testing"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func TestAMachineWithNoStateIsTakenAsGoingWhileItsGroupHasTooMany(t *testing.T) {
	node := fixture.Node("a-1", "1", "1Gi").Node
	for _, c := range []struct {
		state  cloudprovider.InstanceState
		target int
		live   bool
	}{{"", 1, false}, {"", 2, true}, {cloudprovider.InstanceRunning, 1, true}} {
		group := nodegroups.Observation{
			Members: []string{node.Name}, TargetSize: c.target, InstancesListed: true,
			Instances: []cloudprovider.Instance{{ID: node.Spec.ProviderID, State: c.state}, {ID: "other", State: c.state}},
		}
		if got := hasLiveMachine([]nodegroups.Observation{group}, node); got != c.live {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
