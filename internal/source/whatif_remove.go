package source

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/nodegroups"
)

// removal takes nodes out of a State, and closes zones to new ones.
type removal struct {
	state *cluster.State
	zones sets.Set[string]
	nodes map[string]*corev1.Node
}

func remove(state *cluster.State, nodes, zones []string) error {
	names, known := sets.New(nodes...), zonesIn(state)
	r := removal{state: state, zones: sets.New(zones...), nodes: map[string]*corev1.Node{}}
	for _, node := range state.Nodes {
		if names.Has(node.Name) || r.zones.Has(cluster.ZoneOf(node)) {
			r.nodes[node.Name] = node
		}
	}
	if i := slices.IndexFunc(nodes, func(name string) bool { return !r.takes(name) }); i >= 0 {
		return fmt.Errorf("removing node %q: the input has no such node", nodes[i])
	}
	if i := slices.IndexFunc(zones, func(zone string) bool { return !known.Has(zone) }); i >= 0 {
		return fmt.Errorf("removing zone %q: no node or group is in it; the input has %s", zones[i], someOf(sets.List(known)))
	}
	for i := range state.NodeGroups {
		r.shrinkGroup(&state.NodeGroups[i])
	}
	r.unbindPods()
	state.Nodes = slices.DeleteFunc(state.Nodes, func(n *corev1.Node) bool { return r.takes(n.Name) })
	state.CSINodes = slices.DeleteFunc(state.CSINodes, func(n *storagev1.CSINode) bool { return r.takes(n.Name) })
	state.VolumeAttachments = slices.DeleteFunc(state.VolumeAttachments, func(a *storagev1.VolumeAttachment) bool { return r.takes(a.Spec.NodeName) })
	state.ResourceSlices = slices.DeleteFunc(state.ResourceSlices, func(s *resourcev1.ResourceSlice) bool { return r.takes(ptr.Deref(s.Spec.NodeName, "")) })
	return nil
}

func (r removal) takes(node string) bool { return r.nodes[node] != nil }

func zonesIn(state *cluster.State) sets.Set[string] {
	zones := sets.New[string]()
	for _, node := range state.Nodes {
		zones.Insert(cluster.ZoneOf(node))
	}
	for _, group := range state.NodeGroups {
		zones.Insert(declaredZones(group.Template)...)
	}
	return zones.Delete("")
}

func declaredZones(template *cloudprovider.Template) []string {
	if template == nil {
		return nil
	}
	var zones []string
	for _, zone := range template.Zones {
		zones = append(zones, zone.Name)
	}
	if zone := cluster.ZoneOf(template.Node); zone != "" && zones == nil {
		return []string{zone}
	}
	return zones
}

func (r removal) shrinkGroup(group *nodegroups.Observation) {
	var lost []*corev1.Node
	machines := sets.New[string]()
	for _, member := range group.Members {
		if node := r.nodes[member]; node != nil {
			lost = append(lost, node)
			machines.Insert(node.Spec.ProviderID)
		}
	}
	group.Members = slices.DeleteFunc(group.Members, r.takes)
	group.Instances = slices.DeleteFunc(group.Instances, func(i cloudprovider.Instance) bool { return machines.Has(i.ID) })
	group.TargetSize = max(0, group.TargetSize-len(lost))
	zones := declaredZones(group.Template)
	if len(lost) > 0 && len(group.Members) == 0 {
		group.Template = r.templateLike(lost[0], group.Template)
		if zones == nil {
			for _, node := range lost {
				zones = append(zones, cluster.ZoneOf(node))
			}
		}
	}
	if len(zones) > 0 && r.zones.HasAll(zones...) {
		closeGroup(group)
	} else if group.Template != nil {
		group.Template.Zones = slices.DeleteFunc(slices.Clone(group.Template.Zones), func(z cloudprovider.Zone) bool { return r.zones.Has(z.Name) })
	}
}

// closeGroup also calls off the nodes that were on their way.
func closeGroup(group *nodegroups.Observation) {
	group.MinSize, group.TargetSize, group.Instances, group.InstancesListed = 0, len(group.Members), nil, false
	group.Notices = append(group.Notices, cloudprovider.Notice{Code: cluster.ZoneRemoved, Message: "its zone is taken out", BlocksScaleUp: true})
}

// templateLike keeps what a group that declares no template knew from its last member.
func (r removal) templateLike(member *corev1.Node, declared *cloudprovider.Template) *cloudprovider.Template {
	if declared != nil {
		return declared
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(member.Labels)},
		Spec:       corev1.NodeSpec{Taints: member.Spec.Taints},
		Status:     corev1.NodeStatus{Capacity: member.Status.Capacity, Allocatable: member.Status.Allocatable},
	}
	delete(node.Labels, corev1.LabelHostname)
	limits := csi.Limits{}
	for _, csiNode := range r.state.CSINodes {
		for _, driver := range csiNode.Spec.Drivers {
			if csiNode.Name == member.Name && driver.Allocatable != nil && driver.Allocatable.Count != nil {
				limits[driver.Name] = *driver.Allocatable.Count
			}
		}
	}
	return &cloudprovider.Template{Node: node, AttachLimits: limits}
}

// unbindPods makes the lost nodes' pods wait for new places, but for those that belong to their node.
func (r removal) unbindPods() {
	index := cluster.NewIndex(r.state)
	r.state.Pods = slices.DeleteFunc(slices.Clone(r.state.Pods), func(pod *corev1.Pod) bool {
		return r.takes(pod.Spec.NodeName) && (index.TiedToNode(pod) || !cluster.Active(pod))
	})
	moved := sets.New[types.UID]()
	for _, pod := range r.state.Pods {
		if r.takes(pod.Spec.NodeName) {
			moved.Insert(pod.UID)
			// It stands for a successor that no scheduler has seen, and so may yet preempt.
			pod.Spec.NodeName, pod.ResourceVersion = "", ""
			pod.Status = corev1.PodStatus{
				Phase: corev1.PodPending, ResourceClaimStatuses: pod.Status.ResourceClaimStatuses,
				Conditions: []corev1.PodCondition{{
					Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
					Reason: corev1.PodReasonUnschedulable, LastTransitionTime: metav1.NewTime(r.state.Now),
				}},
			}
		}
	}
	for _, claim := range r.state.ResourceClaims {
		users := claim.Status.ReservedFor
		if len(users) > 0 && !slices.ContainsFunc(users, func(user resourcev1.ResourceClaimConsumerReference) bool { return !moved.Has(user.UID) }) {
			claim.Status = resourcev1.ResourceClaimStatus{}
		}
	}
}
