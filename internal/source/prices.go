package source

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/prices"
	"github.com/tandem/tandem/nodegroups"
)

// applyPrices lets the file's prices beat those that the groups came with.
func applyPrices(state *cluster.State, file prices.File) {
	if file.Empty() {
		return
	}
	for i, group := range state.NodeGroups {
		price, known := file.Groups[group.ID]
		if !known {
			price, known = averagePrice(machinesOf(state, group), file)
		}
		if known {
			state.NodeGroups[i].HourlyPrice = &price
		}
	}
}

// machinesOf returns the group's members, or else its template.
func machinesOf(state *cluster.State, group nodegroups.Observation) []*corev1.Node {
	var nodes []*corev1.Node
	for _, name := range group.Members {
		if node, found := cluster.Find(state.Nodes, "", name); found && cluster.InstanceTypeOf(node) != "" {
			nodes = append(nodes, node)
		}
	}
	if nodes == nil && group.Template != nil {
		return []*corev1.Node{group.Template.Node}
	}
	return nodes
}

// averagePrice is known only if every node's is.
func averagePrice(nodes []*corev1.Node, file prices.File) (average float64, known bool) {
	for i, node := range nodes {
		price, known := file.Quote(cluster.InstanceTypeOf(node), cluster.IsSpot(node))
		if !known {
			return 0, false
		}
		average += (price - average) / float64(i+1)
	}
	return average, len(nodes) > 0
}

// Gaps says what a dry run's input lacks for a full answer, and what to pass for it.
func Gaps(state *cluster.State, file prices.File) []plan.Finding {
	if len(state.NodeGroups) == 0 {
		return []plan.Finding{{
			Code: plan.NoNodeGroups, Severity: plan.SeverityInfo, Object: "input",
			Message: "no node group is known, so no node can be added, removed or priced",
			Remedy:  "pass --infer-node-groups to make groups from the nodes' labels, --cloud-provider, or a file of NodeGroup objects",
		}}
	}
	var findings []plan.Finding
	var unpriced []string
	unused := maps.Clone(file.Groups)
	for _, group := range state.NodeGroups {
		delete(unused, group.ID)
		if group.HourlyPrice == nil {
			unpriced = append(unpriced, group.ID+machineNote(machinesOf(state, group)))
		}
	}
	if len(unpriced) > 0 {
		findings = append(findings, plan.Finding{
			Code: plan.NoPrices, Severity: plan.SeverityInfo, Object: "input",
			Message: fmt.Sprintf("no price is known for %s, so a node's size stands in for its cost", someOf(unpriced)),
			Remedy:  "pass --price-file, with hourly prices such as {onDemand: {TYPE: 0.19}, spot: {TYPE: 0.07}, groups: {NAME: 0.4}}",
		})
	}
	if len(unused) > 0 {
		findings = append(findings, plan.Finding{
			Code: plan.UnusedPrice, Severity: plan.SeverityInfo, Object: "--price-file",
			Message: "it has prices for groups that the input lacks: " + someOf(slices.Sorted(maps.Keys(unused))), Remedy: "check their spelling",
		})
	}
	return findings
}

func machineNote(nodes []*corev1.Node) string {
	switch {
	case len(nodes) == 0 || cluster.InstanceTypeOf(nodes[0]) == "":
		return ""
	case cluster.IsSpot(nodes[0]):
		return " (spot " + cluster.InstanceTypeOf(nodes[0]) + ")"
	}
	return " (" + cluster.InstanceTypeOf(nodes[0]) + ")"
}
