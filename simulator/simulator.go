// Package simulator answers "does this pod fit on that node?" with the real
// kube-scheduler plugins, on a cluster that can be changed and changed back.
//
// Pods that the plugins cannot tell apart form a Class, and work is done once
// for each class. Arithmetic and topology counts only choose which nodes to
// ask about: a pod is placed only after every Filter plugin has accepted it.
//
// A Simulator is not safe for concurrent use, and modifies no object given to it.
package simulator

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/tandem/tandem/simulator/internal/engine"
	"github.com/tandem/tandem/simulator/internal/topology"
)

// Cluster is what a simulation starts from.
type Cluster struct {
	Nodes []*corev1.Node
	// Pods are charged to the node they name. Those that name none of Nodes are left out.
	Pods       []*corev1.Pod
	Namespaces []*corev1.Namespace

	PersistentVolumeClaims []*corev1.PersistentVolumeClaim
	PersistentVolumes      []*corev1.PersistentVolume
	StorageClasses         []*storagev1.StorageClass
	CSINodes               []*storagev1.CSINode
	CSIDrivers             []*storagev1.CSIDriver
	CSIStorageCapacities   []*storagev1.CSIStorageCapacity
	VolumeAttachments      []*storagev1.VolumeAttachment

	ResourceClaims []*resourcev1.ResourceClaim
	ResourceSlices []*resourcev1.ResourceSlice
	DeviceClasses  []*resourcev1.DeviceClass
	// DeviceTaintRules also apply to the devices of nodes that are added later.
	DeviceTaintRules []*resourcev1.DeviceTaintRule

	// These are read only by a profile with hard default spread constraints.
	Services               []*corev1.Service
	ReplicaSets            []*appsv1.ReplicaSet
	StatefulSets           []*appsv1.StatefulSet
	ReplicationControllers []*corev1.ReplicationController
}

// Machine is a node to add, with everything that comes with it.
type Machine struct {
	Node           *corev1.Node
	CSINode        *storagev1.CSINode
	Pods           []*corev1.Pod
	ResourceSlices []*resourcev1.ResourceSlice
	ResourceClaims []*resourcev1.ResourceClaim
	// PersistentVolumes are free local disks, which come and go with the node.
	PersistentVolumes []*corev1.PersistentVolume
}

// Simulator is a cluster that pods can be tried on.
type Simulator struct {
	profile *Profile
	engine  *engine.Engine
	plugins []*pluginSet
	index   *topology.Index

	nodes  []*Node
	byName map[string]*Node
	// freed lists the nodes that have gained room or come back, oldest first.
	freed []*Node

	namespaces namespaces
	volumes    volumes
	devices    devices
	classes    classTable
	podInfos   map[[3]int64]framework.PodInfo

	forks   int
	undoLog []func()
}

// New starts a simulation. A nil profile is the scheduler's default. Close releases it.
func New(cluster Cluster, profile *Profile) (*Simulator, error) {
	if profile == nil {
		var err error
		if profile, err = defaultProfile(); err != nil {
			return nil, err
		}
	}
	e, err := profile.engine()
	if err != nil {
		return nil, err
	}
	s := &Simulator{profile: profile, engine: e, byName: make(map[string]*Node, len(cluster.Nodes))}
	for i, plugins := range e.Profiles {
		s.plugins = append(s.plugins, newPluginSet(&profile.configs[i], plugins))
	}
	s.podInfos = map[[3]int64]framework.PodInfo{}
	s.namespaces.init(e, cluster.Namespaces)
	s.index = topology.NewIndex(&s.namespaces)
	s.volumes.init(e, &cluster)
	s.devices.init(e, &cluster)
	if slices.ContainsFunc(s.plugins, func(p *pluginSet) bool { return len(p.defaultSpread) > 0 }) {
		storeSelectorOwners(e, &cluster)
	}
	s.load(&cluster)
	return s, nil
}

func (s *Simulator) load(cluster *Cluster) {
	csiNodes := make(map[string]*storagev1.CSINode, len(cluster.CSINodes))
	for _, csiNode := range cluster.CSINodes {
		csiNodes[csiNode.Name] = csiNode
	}
	for _, node := range cluster.Nodes {
		s.AddNode(Machine{Node: node, CSINode: csiNodes[node.Name]})
	}
	for _, slice := range cluster.ResourceSlices {
		if slice.Spec.NodeName == nil {
			s.engine.Devices.Slices = append(s.engine.Devices.Slices, slice)
		} else if node := s.byName[*slice.Spec.NodeName]; node != nil {
			node.slices = append(node.slices, slice)
			s.engine.Devices.Slices = append(s.engine.Devices.Slices, slice)
		}
	}
	residents := make([]resident, len(cluster.Pods))
	s.index.Grow(len(residents))
	for _, node := range s.nodes {
		node.residents = slices.Grow(node.residents, len(residents)/len(s.nodes))
	}
	for i, pod := range cluster.Pods {
		if node := s.byName[pod.Spec.NodeName]; node != nil {
			residents[i].Pod, residents[i].requests = pod, Requests(pod)
			s.admit(node, &residents[i])
		}
	}
}

// Close releases the scheduler framework. No pod may be tried, and nothing changed, afterwards.
func (s *Simulator) Close() {
	if s.engine != nil && s.engine.Reset() {
		s.profile.idle.Put(s.engine)
	}
	s.engine = nil
}

// Nodes returns the nodes, in the order they were added.
func (s *Simulator) Nodes() []*Node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *Node) bool { return !n.entry.Live })
}

// Node returns the node of that name, or nil.
func (s *Simulator) Node(name string) *Node { return s.byName[name] }

// Try runs change in a fork, and reverts all that it did unless it returns
// true. Forks nest, and cost only what they change.
func (s *Simulator) Try(change func() (keep bool)) bool {
	mark := len(s.undoLog)
	s.forks++
	keep := change()
	s.forks--
	if !keep {
		for _, undo := range slices.Backward(s.undoLog[mark:]) {
			undo()
		}
		s.undoLog = slices.Delete(s.undoLog, mark, len(s.undoLog))
	} else if s.forks == 0 {
		s.undoLog = nil
	}
	return keep
}

func (s *Simulator) onRevert(undo func()) {
	if s.forks > 0 {
		s.undoLog = append(s.undoLog, undo)
	}
}
