package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// AddNode adds a node with its pods, unchecked. If a node of that name exists,
// it is replaced and its pods move to the new one.
func (s *Simulator) AddNode(m Machine) *Node {
	pods := m.Pods
	if old := s.byName[m.Node.Name]; old != nil {
		pods = append(old.Pods(), pods...)
		// The pods stay, so their device claims stay allocated.
		s.takeOut(old, func(*resident) {})
	}
	node := &Node{entry: s.index.NewNode(m.Node), csiNode: m.CSINode, slices: m.ResourceSlices}
	for rank, disk := range m.PersistentVolumes {
		node.disks = append(node.disks, s.volumes.forPlugins(disk, rank))
	}
	node.allocatable.addList(m.Node.Status.Allocatable, mostOffered)
	s.nodes = append(s.nodes, node)
	s.setNodeLive(node, true)
	s.onRevert(func() { s.setNodeLive(node, false) })
	s.AddClaims(nil, m.ResourceClaims)
	for i, pod := range pods {
		// Only the plugins can allocate the devices that the machine's own pods claim.
		claims := len(m.ResourceClaims) > 0 && len(pod.Spec.ResourceClaims) > 0 && i >= len(pods)-len(m.Pods)
		if !claims || !s.Place(pod, node) {
			s.AddPod(pod, node)
		}
	}
	return node
}

// RemoveNode takes a node out, with its pods.
func (s *Simulator) RemoveNode(node *Node) {
	if node.entry.Live {
		s.takeOut(node, s.release)
	}
}

func (s *Simulator) takeOut(node *Node, afterEviction func(*resident)) {
	for at := len(node.residents) - 1; at >= 0; at-- {
		afterEviction(s.evict(node, at))
	}
	s.setNodeLive(node, false)
	s.onRevert(func() {
		s.setNodeLive(node, true)
		s.noteFreed(node)
	})
}

// AddPod puts a pod on a node without asking the plugins.
func (s *Simulator) AddPod(pod *corev1.Pod, node *Node) {
	r := &resident{requests: Requests(pod)}
	r.Pod = pod
	s.admit(node, r)
}

// RemovePod takes a pod off the node that it names, and says whether it was there.
func (s *Simulator) RemovePod(pod *corev1.Pod) bool { return s.RemovePodFrom(pod, pod.Spec.NodeName) }

// RemovePodFrom is RemovePod for a pod that may only be planned onto the node, and so need not name it.
func (s *Simulator) RemovePodFrom(pod *corev1.Pod, nodeName string) bool {
	node := s.byName[nodeName]
	if node == nil {
		return false
	}
	at := slices.IndexFunc(node.residents, func(r *resident) bool {
		return r.Pod.Name == pod.Name && r.Pod.Namespace == pod.Namespace
	})
	if at < 0 {
		return false
	}
	s.release(s.evict(node, at))
	s.noteFreed(node)
	return true
}

// AddClaims adds the claims of pods that do not exist yet. A claim whose name is taken is left out.
func (s *Simulator) AddClaims(volumes []*corev1.PersistentVolumeClaim, devices []*resourcev1.ResourceClaim) {
	for _, claim := range volumes {
		if s.volumes.addClaim(claim) {
			s.onRevert(func() { s.volumes.deleteClaim(claim) })
		}
	}
	for _, claim := range devices {
		if key := keyOf(claim); s.engine.Devices.Claim(key) == nil {
			s.setDeviceClaim(key, claim)
		}
	}
}

func (s *Simulator) setNodeLive(node *Node, live bool) {
	s.index.SetNodeLive(node.entry, live)
	s.volumes.setCSINode(node.csiNode, live)
	s.volumes.setDisks(node.disks, live)
	s.devices.setSlices(node.slices, live)
	if live {
		s.byName[node.Name()] = node
	} else {
		delete(s.byName, node.Name())
	}
}

func (s *Simulator) admit(node *Node, r *resident) {
	r.Node, r.mayClaim = node.entry, len(r.Pod.Spec.Volumes)+len(r.Pod.Spec.ResourceClaims) > 0
	s.index.Register(&r.Resident)
	s.namespaces.ensure(r.Pod.Namespace)
	node.insert(len(node.residents), r)
	s.setLive(r, true)
	if s.forks > 0 {
		s.onRevert(func() {
			node.delete(len(node.residents) - 1)
			s.setLive(r, false)
			s.noteFreed(node)
		})
	}
}

func (s *Simulator) evict(node *Node, at int) *resident {
	r := node.residents[at]
	node.delete(at)
	s.setLive(r, false)
	s.onRevert(func() {
		node.insert(at, r)
		s.setLive(r, true)
	})
	return r
}

func (s *Simulator) setLive(r *resident, live bool) {
	s.index.SetLive(&r.Resident, live)
	if r.mayClaim {
		s.volumes.countUser(r.Pod, live)
		s.devices.countUser(r.Pod, live)
	}
}

// release gives up the volumes and devices that an evicted pod held.
func (s *Simulator) release(r *resident) {
	if r.volumes != nil {
		r.volumes.cancel()
		s.onRevert(r.volumes.make)
	}
	s.releaseDevices(r)
}

func (s *Simulator) noteFreed(node *Node) { s.freed = append(s.freed, node) }
