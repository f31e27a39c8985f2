package engine

import (
	"fmt"

	fwk "k8s.io/kube-scheduler/framework"
)

// View is the snapshot that the plugins see: only the nodes and pods that can
// bear on the verdict being asked for.
type View struct {
	Nodes []fwk.NodeInfo
	// ClaimInUse says whether a pod anywhere in the cluster mounts the claim NAMESPACE/NAME.
	ClaimInUse func(key string) bool
}

var _ fwk.SharedLister = (*View)(nil)

// NodeInfos implements fwk.SharedLister.
func (v *View) NodeInfos() fwk.NodeInfoLister { return (*viewNodes)(v) }

// StorageInfos implements fwk.SharedLister.
func (v *View) StorageInfos() fwk.StorageInfoLister { return v }

// IsPVCUsedByPods implements fwk.StorageInfoLister.
func (v *View) IsPVCUsedByPods(key string) bool { return v.ClaimInUse(key) }

// PodGroupStates is unused while the pod group feature gates are off, as are the next three.
func (*View) PodGroupStates() fwk.PodGroupStateLister { return nil }

// PodGroups implements fwk.SharedLister.
func (*View) PodGroups() fwk.PodGroupLister { return nil }

// CompositePodGroupStates implements fwk.SharedLister.
func (*View) CompositePodGroupStates() fwk.CompositePodGroupStateLister { return nil }

// CompositePodGroups implements fwk.SharedLister.
func (*View) CompositePodGroups() fwk.CompositePodGroupLister { return nil }

// viewNodes answers every list with all the view's nodes: the filtered lists
// exist only to save the plugins time.
type viewNodes View

func (v *viewNodes) List() ([]fwk.NodeInfo, error)                     { return v.Nodes, nil }
func (v *viewNodes) HavePodsWithAffinityList() ([]fwk.NodeInfo, error) { return v.Nodes, nil }

func (v *viewNodes) HavePodsWithRequiredAntiAffinityList() ([]fwk.NodeInfo, error) {
	return v.Nodes, nil
}

func (v *viewNodes) HavePodsWithRequiredNonHostScopedAntiAffinityList() ([]fwk.NodeInfo, error) {
	return v.Nodes, nil
}

func (v *viewNodes) Get(name string) (fwk.NodeInfo, error) {
	for _, info := range v.Nodes {
		if info.Node().Name == name {
			return info, nil
		}
	}
	return nil, fmt.Errorf("node %q is not in the view", name)
}
