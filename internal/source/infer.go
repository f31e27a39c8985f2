package source

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups"
)

// Inference says when groups are made from the labels of the nodes that are in none.
type Inference int

// The kinds of Inference.
const (
	InferNever Inference = iota
	InferIfNoGroups
	InferAlways
)

// inferredHeadroom is how many nodes an inferred group may add, since labels tell no bounds.
const inferredHeadroom = 1000

// poolOf reads the label with which a node's provisioner names its pool.
func poolOf(node *corev1.Node) (pool string, picksZone bool) {
	labels := node.Labels
	if pool := cmp.Or(labels["karpenter.sh/nodepool"], labels["karpenter.sh/provisioner-name"]); pool != "" {
		return pool, true
	}
	pool = cmp.Or(labels["eks.amazonaws.com/nodegroup"], labels["alpha.eksctl.io/nodegroup-name"], labels["cloud.google.com/gke-nodepool"],
		labels["kubernetes.azure.com/agentpool"], labels["agentpool"], labels["kops.k8s.io/instancegroup"])
	// GKE has an instance group for each of a pool's zones.
	return pool, pool == "" || labels["cloud.google.com/gke-nodepool"] != ""
}

// traits tell one inferred group from another. A pool of mixed machines is several groups, each with one size and one price.
type traits struct{ machine, market, zone, taints string }

func traitsOf(node *corev1.Node) (pool string, t traits) {
	pool, picksZone := poolOf(node)
	t.machine = cluster.InstanceTypeOf(node)
	if t.machine == "" {
		size := node.Status.Capacity
		t.machine = fmt.Sprintf("%scpu-%.0fGi", size.Cpu(), math.Round(size.Memory().AsApproximateFloat64()/(1<<30)))
		if gpu := cluster.AcceleratorOf(node); gpu != "" {
			t.machine += fmt.Sprintf("-%dgpu", size.Name(gpu, "").Value())
		}
	}
	if cluster.IsSpot(node) {
		t.market = "spot"
	}
	if picksZone {
		t.zone = cluster.ZoneOf(node)
	}
	if pool == "" {
		t.taints = lastingTaints(node)
	}
	return pool, t
}

// lastingTaints leaves out those that tell of a node's state rather than of its purpose.
func lastingTaints(node *corev1.Node) string {
	var taints []string
	for _, taint := range node.Spec.Taints {
		domain, _, _ := strings.Cut(taint.Key, "/")
		passing := slices.Contains([]string{"node.kubernetes.io", "node.cloudprovider.kubernetes.io", "tandem.autoscaling"}, domain) ||
			taint.Key == nodegroups.TaintToBeDeleted || strings.HasSuffix(domain, ".cluster-autoscaler.kubernetes.io")
		if !passing && taint.Effect != corev1.TaintEffectPreferNoSchedule {
			taints = append(taints, strings.TrimSuffix(taint.Key+"="+taint.Value, "="))
		}
	}
	slices.Sort(taints)
	return strings.Join(taints, ",")
}

func isWorker(node *corev1.Node) bool {
	_, current := node.Labels["node-role.kubernetes.io/control-plane"]
	_, older := node.Labels["node-role.kubernetes.io/master"]
	return !current && !older && !cluster.IsVirtual(node) && node.Labels["eks.amazonaws.com/compute-type"] != "fargate"
}

// inferGroups adds groups for the worker nodes that are in none, and returns their names.
func inferGroups(state *cluster.State) (names []string) {
	grouped, taken := sets.New[string](), sets.New[string]()
	for _, group := range state.NodeGroups {
		grouped.Insert(group.Members...)
		taken.Insert(group.ID)
	}
	pools := map[string]map[traits][]string{}
	for _, node := range state.Nodes {
		if grouped.Has(node.Name) || !isWorker(node) {
			continue
		}
		pool, t := traitsOf(node)
		if pools[pool] == nil {
			pools[pool] = map[traits][]string{}
		}
		pools[pool][t] = append(pools[pool][t], node.Name)
	}
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		parts := pools[pool]
		for _, t := range slices.SortedFunc(maps.Keys(parts), func(a, b traits) int { return strings.Compare(parts[a][0], parts[b][0]) }) {
			name, members := nameOf(pool, t, parts), parts[t]
			for taken.Has(name) {
				name += "-inferred"
			}
			taken.Insert(name)
			names = append(names, name)
			state.NodeGroups = append(state.NodeGroups, nodegroups.Observation{
				ID: name, MaxSize: len(members) + inferredHeadroom, TargetSize: len(members), Members: members,
			})
		}
	}
	if added := len(names); added > 0 {
		state.Findings = append(state.Findings, plan.Finding{
			Code: plan.InferredNodeGroups, Severity: plan.SeverityInfo, Object: "input",
			Message: words.Count(added, "node group") + words.Pick(added, " is", " are") + " inferred from the nodes' labels, which tell no minimum or maximum size",
			Remedy:  "for the real bounds, and for groups with no node now, pass --cloud-provider or a file of NodeGroup objects",
		})
	}
	sortGroups(state.NodeGroups)
	return names
}

// nameOf adds to the pool's name the traits in which its parts differ.
func nameOf(pool string, t traits, parts map[traits][]string) string {
	name := []string{pool}
	add := func(trait func(traits) string) {
		for other := range parts {
			if pool == "" || trait(other) != trait(t) {
				name = append(name, trait(t))
				return
			}
		}
	}
	add(func(t traits) string { return t.machine })
	add(func(t traits) string { return t.market })
	add(func(t traits) string { return t.zone })
	add(func(t traits) string { return t.taints })
	return strings.Join(slices.DeleteFunc(name, func(part string) bool { return part == "" }), "/")
}
