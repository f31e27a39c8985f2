package cluster_test

import (
	"testing"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func TestSpotAndVirtualNodesAreKnownByTheirMarks(t *testing.T) {
	node := func() fixture.NodeBuilder { return fixture.Node("n", "4", "16Gi") }
	for name, c := range map[string]struct {
		node          fixture.NodeBuilder
		spot, virtual bool
	}{
		"plain":           {node: node()},
		"EKS spot":        {node: node().Label("eks.amazonaws.com/capacityType", "SPOT"), spot: true},
		"EKS on demand":   {node: node().Label("eks.amazonaws.com/capacityType", "ON_DEMAND")},
		"Cluster API":     {node: node().Label("cluster.x-k8s.io/interruptible", ""), spot: true},
		"virtual label":   {node: node().Label("type", "virtual-kubelet"), virtual: true},
		"virtual taint":   {node: node().Taint("virtual-kubelet.io/provider", "azure"), virtual: true},
		"some other type": {node: node().Label("type", "kwok")},
	} {
		if spot, virtual := cluster.IsSpot(c.node.Node), cluster.IsVirtual(c.node.Node); spot != c.spot || virtual != c.virtual {
			t.Errorf("%s: spot is %t and virtual is %t", name, spot, virtual)
		}
	}
}
