package simulator

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/tandem/tandem/simulator/internal/engine"
	"github.com/tandem/tandem/simulator/internal/topology"
)

// affinitySession runs InterPodAffinity's PreFilter on a view that holds only
// the pods that can decide one node, and keeps the state while they stay the same.
type affinitySession struct {
	state            *preFiltered
	witnesses, spare []*topology.Resident
}

func (as *affinitySession) forNode(s *Simulator, class *Class, node *Node) *preFiltered {
	as.spare = class.rules.Witnesses(as.spare[:0], node.entry)
	if as.state != nil && slices.Equal(as.spare, as.witnesses) {
		return as.state
	}
	as.witnesses, as.spare = as.spare, as.witnesses

	view := make([]fwk.NodeInfo, len(as.witnesses))
	for i, witness := range as.witnesses {
		info := framework.NewNodeInfo(witness.Pod)
		info.SetNode(witness.Node.Object)
		view[i] = info
	}
	s.engine.View.Nodes = view
	as.state = s.preFilter([]*engine.Plugin{s.plugins.affinity}, class.sample)
	s.engine.View.Nodes = nil
	return as.state
}
