package reference

import (
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// Members draws a cluster whose nodes are in one group, and whose pods are replicated.
func (r *Random) Members(group string, nodes int) fixture.Part {
	drawn := r.Cluster(nodes)
	return fixture.Edit(func(s *cluster.State) {
		for _, node := range drawn.Nodes {
			fixture.NodeBuilder{Node: node}.In(group).AddTo(s)
		}
		for _, pod := range drawn.Pods {
			fixture.Insert(&s.Pods, fixture.PodBuilder{Pod: pod}.OwnedBy("ReplicaSet", "app").Pod)
		}
		for _, claim := range drawn.PersistentVolumeClaims {
			fixture.Insert(&s.PersistentVolumeClaims, claim)
		}
		s.Namespaces, s.CSINodes, s.CSIDrivers = drawn.Namespaces, drawn.CSINodes, drawn.CSIDrivers
		s.StorageClasses, s.PersistentVolumes = drawn.StorageClasses, drawn.PersistentVolumes
	})
}
