package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/tandem/tandem/simulator/internal/topology"
)

// Node is a node in a simulation, with its pods.
type Node struct {
	entry   *topology.Node
	csiNode *storagev1.CSINode
	// slices and disks are the device slices and local volumes that come and go with the node.
	slices []*resourcev1.ResourceSlice
	disks  []*corev1.PersistentVolume

	allocatable Resources
	requested   Resources
	residents   []*resident

	// info is built when a plugin first asks, and holds the first infoPods residents.
	info     *framework.NodeInfo
	infoPods int
}

// resident is a pod on a node.
type resident struct {
	topology.Resident
	requests Resources
	info     *framework.PodInfo
	// mayClaim is set if the pod has volumes or device claims.
	mayClaim bool
	// volumes is set if placing the pod reserved volumes for its claims.
	volumes *volumeReservation
	// extraClaim is set if the DRA plugin made a claim for the pod's extended resources.
	extraClaim *types.NamespacedName
}

// Name returns the node's name.
func (n *Node) Name() string { return n.entry.Object.Name }

// Object returns the node as it was added.
func (n *Node) Object() *corev1.Node { return n.entry.Object }

// Pods returns the node's pods, in the order they came.
func (n *Node) Pods() []*corev1.Pod {
	pods := make([]*corev1.Pod, len(n.residents))
	for i, r := range n.residents {
		pods[i] = r.Pod
	}
	return pods
}

// Capacity returns everything that the node offers to pods.
func (n *Node) Capacity() Resources { return n.allocatable }

// Allocatable returns how much of a resource the node offers.
func (n *Node) Allocatable(name corev1.ResourceName) int64 { return n.allocatable.Get(name) }

// Requested returns how much of a resource the node's pods take.
func (n *Node) Requested(name corev1.ResourceName) int64 { return n.requested.Get(name) }

// Free returns how much of a resource is left.
func (n *Node) Free(name corev1.ResourceName) int64 {
	return max(0, n.Allocatable(name)-n.Requested(name))
}

func (n *Node) hasRoom(need *Resources) bool {
	have, used := &n.allocatable, &n.requested
	if need.cpu > 0 && need.cpu > have.cpu-used.cpu ||
		need.memory > 0 && need.memory > have.memory-used.memory ||
		need.pods > 0 && need.pods > have.pods-used.pods ||
		need.storage > 0 && need.storage > have.storage-used.storage {
		return false
	}
	for name, amount := range need.extended {
		if amount > 0 && amount > have.extended[name]-used.extended[name] {
			return false
		}
	}
	return true
}

func (n *Node) insert(at int, r *resident) {
	if at < n.infoPods {
		n.info, n.infoPods = nil, 0
	}
	n.residents = slices.Insert(n.residents, at, r)
	n.charge(&r.requests)
}

func (n *Node) delete(at int) {
	if at < n.infoPods {
		n.info, n.infoPods = nil, 0
	}
	gone := n.residents[at]
	n.residents = slices.Delete(n.residents, at, at+1)
	n.refund(&gone.requests)
}

// bareInfo is enough for the plugins that read only the Node object.
func (n *Node) bareInfo() *framework.NodeInfo {
	if n.info == nil {
		n.info = framework.NewNodeInfo()
		n.info.SetNode(n.Object())
	}
	return n.info
}

func (s *Simulator) fullInfo(n *Node) *framework.NodeInfo {
	info := n.bareInfo()
	info.Pods = slices.Grow(info.Pods, len(n.residents)-n.infoPods)
	for _, r := range n.residents[n.infoPods:] {
		if r.info == nil {
			r.info = s.podInfo(r)
		}
		info.AddPodInfo(r.info)
	}
	n.infoPods = len(n.residents)
	return info
}

// podInfo copies the PodInfo of an earlier pod with the same requests, whose
// cached sum is most of the cost of making one. Affinity terms stay unparsed:
// that plugin reads them from its own view.
func (s *Simulator) podInfo(r *resident) *framework.PodInfo {
	if len(r.requests.extended) > 0 {
		return &framework.PodInfo{Pod: r.Pod}
	}
	key := [3]int64{r.requests.cpu, r.requests.memory, r.requests.storage}
	info, ok := s.podInfos[key]
	if !ok {
		info = framework.PodInfo{Pod: r.Pod}
		info.CalculateResource()
		s.podInfos[key] = info
	}
	info.Pod = r.Pod
	return &info
}
