package source

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/source/files"
	"github.com/tandem/tandem/nodegroups"
)

// addDeclared adds the groups of NodeGroup objects. Each replaces a provider's
// or a snapshot's group of the same name.
func addDeclared(state *cluster.State, groups []files.Group) error {
	state.NodeGroups = slices.DeleteFunc(state.NodeGroups, func(other nodegroups.Observation) bool {
		return slices.ContainsFunc(groups, func(group files.Group) bool { return group.Name == other.ID })
	})
	groupOf := map[string]string{}
	for _, group := range state.NodeGroups {
		for _, member := range group.Members {
			groupOf[member] = group.ID
		}
	}
	for _, group := range groups {
		seen := observeDeclared(group, state.Nodes)
		if seen.Template == nil && len(seen.Members) == 0 {
			return fmt.Errorf("%s: it needs a spec.template, since its spec.nodeSelector picks no node to learn from", group.Place)
		}
		for _, member := range seen.Members {
			if other, taken := groupOf[member]; taken {
				return fmt.Errorf("%s: spec.nodeSelector picks node %q, which is already a member of group %q", group.Place, member, other)
			}
			groupOf[member] = seen.ID
		}
		state.NodeGroups = append(state.NodeGroups, seen)
	}
	sortGroups(state.NodeGroups)
	return nil
}

func observeDeclared(group files.Group, nodes []*corev1.Node) nodegroups.Observation {
	var members []string
	selector := group.Selector()
	for _, node := range nodes {
		if selector.Matches(labels.Set(node.Labels)) {
			members = append(members, node.Name)
		}
	}
	return nodegroups.Observation{
		ID: group.Name, MinSize: group.Spec.MinSize, MaxSize: group.Spec.MaxSize,
		TargetSize: ptr.Deref(group.Status.TargetSize, len(members)), Members: members,
		Template: group.Template(), HourlyPrice: group.Spec.HourlyPrice, Options: group.Options(),
	}
}
