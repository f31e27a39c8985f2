package planner

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// describeGroups accounts for each group's nodes with the peak demand placed.
func (p *peak) describeGroups() []plan.GroupCapacity {
	placed := p.placedByNode()
	groups := make([]plan.GroupCapacity, len(p.assessment.Groups))
	for i, group := range p.assessment.Groups {
		nodes := p.nodesOf(group.ID)
		resources := p.usableOn(p.provisioner.Groups[i])
		samples := p.samplesOn(nodes, placed)
		for _, node := range nodes {
			takesMore := slices.ContainsFunc(samples, func(pod *corev1.Pod) bool { return p.hasRoom(node, pod) })
			account(resources, p.fillOf(node, placed[node]), len(samples) > 0 && !takesMore)
		}
		groups[i] = plan.GroupCapacity{
			Name: group.ID, MaxSize: group.MaxSize, NodesNow: len(group.Members) + len(group.Arriving), NodesAtPeak: len(nodes),
			HourlyCost: p.costs[group.ID], BindsFirst: fullest(resources), Resources: resources,
		}
	}
	return groups
}

// usableOn lists what a new node of the group has left after its DaemonSets.
func (p *peak) usableOn(group *provision.Group) []plan.ResourceCapacity {
	resources := []plan.ResourceCapacity{}
	if len(group.Offers) > 0 {
		p.provisioner.WithNode(group.Offers[0], func(node *simulator.Node) {
			for _, fill := range p.fillOf(node, nil) {
				resources = append(resources, plan.ResourceCapacity{Resource: fill.Resource, UsablePerNode: max(0, fill.Allocatable-fill.Running)})
			}
		})
	}
	return resources
}

// samplesOn returns one pod of each workload that is placed on the nodes.
func (p *peak) samplesOn(nodes []*simulator.Node, placed map[*simulator.Node][]*provision.Placement) []*corev1.Pod {
	seen := map[*simulator.Class]bool{}
	var samples []*corev1.Pod
	for _, node := range nodes {
		for _, pod := range placed[node] {
			if !seen[pod.Batch.Class] {
				seen[pod.Batch.Class] = true
				samples = append(samples, pod.Pod.Pod)
			}
		}
	}
	return samples
}

// hasRoom asks only about amounts: room that a spread rule blocks is not fragmented.
func (p *peak) hasRoom(node *simulator.Node, pod *corev1.Pod) bool {
	for name, amount := range simulator.Requests(pod).All() {
		if amount > node.Free(name) {
			return false
		}
	}
	for driver, need := range p.sim.Attachments(pod) {
		if limit, ok := node.AttachLimits()[driver]; ok && p.sim.Attachments(node.Pods()...)[driver]+need > limit {
			return false
		}
	}
	return true
}

func account(resources []plan.ResourceCapacity, fills []plan.Fill, stranded bool) {
	for _, fill := range fills {
		at := slices.IndexFunc(resources, func(r plan.ResourceCapacity) bool { return r.Resource == fill.Resource })
		if at < 0 {
			continue
		}
		r, usable, requested := &resources[at], max(0, fill.Allocatable-fill.Running), fill.Pending+fill.Forecast
		r.Usable += usable
		r.Requested += requested
		r.LargestPod = max(r.LargestPod, usable-requested)
		if stranded {
			r.Stranded += usable - requested
		}
	}
}

func fullest(resources []plan.ResourceCapacity) string {
	name, highest := "", 0.0
	for _, r := range resources {
		if share := float64(r.Requested) / float64(max(1, r.Usable)); share > highest {
			name, highest = r.Resource, share
		}
	}
	return name
}
