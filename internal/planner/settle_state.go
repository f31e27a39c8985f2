package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/shrink"
	"github.com/tandem/tandem/nodegroups"
)

// edit is what one plan does to a settler's cluster.
type edit struct {
	added   map[string][]nodegroups.Machine
	removed sets.Set[string]
	// pods replace any of the same name.
	pods   []*corev1.Pod
	claims demand.Claims
}

func newEdit() *edit {
	return &edit{added: map[string][]nodegroups.Machine{}, removed: sets.New[string]()}
}

// adoptSimulation makes the nodes and pods that growth has simulated real, and ends the drains that were under way.
func (s *settler) adoptSimulation(t *step) {
	e := newEdit()
	e.claims = t.demand.Claims
	for _, slot := range t.grown.Nodes {
		if slot.Arrival != nil {
			e.added[slot.Group] = append(e.added[slot.Group], slot.Arrival.Machine)
		} else {
			e.added[slot.Group] = append(e.added[slot.Group], slot.Offer.Template.Stamp(slot.Node.Name()))
		}
	}
	gone := sets.New[types.UID]()
	for _, placed := range t.grown.Placed {
		if !becomesPod(placed.Pod) {
			gone.Insert(placed.Pod.UID)
		} else if placed.Pod.Replaces != nil {
			gone.Insert(placed.Pod.Replaces.UID)
		}
	}
	stay := make(map[*corev1.Pod]bool, len(s.state.Pods))
	s.unchecked = sets.New[types.UID]()
	for _, node := range t.state.Nodes {
		if t.assessment.StateOf(node.Name) == nodegroups.NodeBeingDeleted {
			e.removed.Insert(node.Name)
		}
	}
	for _, node := range t.sim.Nodes() {
		for _, pod := range node.Pods() {
			if gone.Has(pod.UID) || pod.DeletionTimestamp != nil {
				continue
			}
			if pod.Spec.NodeName == "" || pod.Status.NominatedNodeName != "" {
				pod = s.running(pod, node.Name())
			}
			stay[pod] = true
		}
	}
	// Most pods stay as they are, and so in order.
	s.state.Pods = slices.DeleteFunc(slices.Clone(s.state.Pods), func(pod *corev1.Pod) bool {
		stays := stay[pod]
		delete(stay, pod)
		return !stays
	})
	e.pods = slices.SortedFunc(maps.Keys(stay), func(a, b *corev1.Pod) int {
		return cmp.Or(compareNames(a, b), strings.Compare(a.Spec.NodeName, b.Spec.NodeName))
	})
	s.apply(e)
}

func (s *settler) carryOut(t *step, result shrink.Result) {
	e, renamed := newEdit(), map[string]string{}
	for _, r := range result.Replacements {
		for _, node := range r.NewNodes {
			// The plan may have reused the name of a node that it removes.
			s.replacements++
			renamed[node.Name] = fmt.Sprintf("%s-replacement-%d", node.NodeGroup, s.replacements)
			templates := t.assessment.Group(node.NodeGroup).Templates
			at := slices.IndexFunc(templates, func(template nodegroups.Template) bool { return template.Zone == node.Zone })
			e.added[node.NodeGroup] = append(e.added[node.NodeGroup], templates[max(0, at)].Stamp(renamed[node.Name]))
		}
	}
	move := func(moves []plan.Move) {
		for _, move := range moves {
			if pod := s.state.Pod(move.Pod); pod != nil && move.Node != "" {
				again, claims := t.workloads.Recreate(pod)
				e.pods = append(e.pods, s.running(again.Pod, cmp.Or(renamed[move.Node], move.Node)))
				e.claims.Volumes, e.claims.Devices = append(e.claims.Volumes, claims.Volumes...), append(e.claims.Devices, claims.Devices...)
			}
		}
	}
	for _, down := range result.ScaleDowns {
		e.removed.Insert(down.Node)
		move(down.Moves)
	}
	for _, r := range result.Replacements {
		e.removed.Insert(r.Remove...)
		move(r.Moves)
	}
	s.apply(e)
}

// longAgo is before any timer that a node's or pod's age starts.
func (s *settler) longAgo() metav1.Time { return metav1.NewTime(s.state.Now.Add(-24 * time.Hour)) }

func (s *settler) running(unbound *corev1.Pod, node string) *corev1.Pod {
	pod := *unbound
	pod.Spec.NodeName, pod.CreationTimestamp = node, s.longAgo()
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: &pod.CreationTimestamp, ResourceClaimStatuses: unbound.Status.ResourceClaimStatuses,
		Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: pod.CreationTimestamp}},
	}
	s.checkAgain(&pod)
	return &pod
}

func (s *settler) ready(planned *corev1.Node) *corev1.Node {
	node := *planned
	node.CreationTimestamp = s.longAgo()
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: node.CreationTimestamp}}
	return &node
}

func (s *settler) apply(e *edit) {
	state := &s.state
	var nodes []*corev1.Node
	var csiNodes []*storagev1.CSINode
	var devices []*resourcev1.ResourceSlice
	var volumes []*corev1.PersistentVolume
	state.NodeGroups = slices.Clone(state.NodeGroups)
	for i := range state.NodeGroups {
		group := &state.NodeGroups[i]
		members := sets.New(group.Members...).Difference(e.removed)
		for _, machine := range e.added[group.ID] {
			members.Insert(machine.Node.Name)
			nodes, devices, volumes = append(nodes, s.ready(machine.Node)), append(devices, machine.ResourceSlices...), append(volumes, machine.PersistentVolumes...)
			e.claims.Devices = append(slices.Clip(e.claims.Devices), machine.ResourceClaims...)
			if machine.CSINode != nil {
				csiNodes = append(csiNodes, machine.CSINode)
			}
			for _, pod := range machine.Pods {
				e.pods = append(e.pods, s.running(pod, machine.Node.Name))
			}
		}
		group.Members, group.TargetSize = sets.List(members), len(members)
	}
	state.Nodes = edited(state.Nodes, nodes, func(n *corev1.Node) bool { return e.removed.Has(n.Name) })
	state.Pods = edited(state.Pods, e.pods, func(p *corev1.Pod) bool { return e.removed.Has(p.Spec.NodeName) })
	state.CSINodes = edited(state.CSINodes, csiNodes, func(n *storagev1.CSINode) bool { return e.removed.Has(n.Name) })
	state.ResourceSlices = edited(state.ResourceSlices, devices, func(r *resourcev1.ResourceSlice) bool { return e.removed.Has(ptr.Deref(r.Spec.NodeName, "")) })
	state.VolumeAttachments = edited(state.VolumeAttachments, nil, func(a *storagev1.VolumeAttachment) bool { return e.removed.Has(a.Spec.NodeName) })
	state.PersistentVolumes = edited(state.PersistentVolumes, volumes, nil)
	state.PersistentVolumeClaims = edited(state.PersistentVolumeClaims, e.claims.Volumes, nil)
	state.ResourceClaims = edited(state.ResourceClaims, e.claims.Devices, nil)
}

// edited returns a new sorted list, in which the newer objects replace their namesakes. drop may be nil.
func edited[T metav1.Object](sorted, newer []T, drop func(T) bool) []T {
	list := slices.Clone(sorted)
	for _, object := range newer {
		if at, found := cluster.Position(sorted, object.GetNamespace(), object.GetName()); found {
			list[at] = object
		} else {
			list = append(list, object)
		}
	}
	if len(list) > len(sorted) {
		sortByName(list)
		list = slices.CompactFunc(list, func(a, b T) bool { return compareNames(a, b) == 0 })
	}
	if drop != nil {
		list = slices.DeleteFunc(list, drop)
	}
	return list
}

func sortByName[T metav1.Object](list []T) { slices.SortFunc(list, compareNames) }

func compareNames[T metav1.Object](a, b T) int {
	return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
}
