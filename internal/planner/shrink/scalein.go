package shrink

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/nodegroups"
)

// scaleIn is a workload whose autoscaler is about to remove replicas.
type scaleIn struct {
	// surplus is how many of its pods have yet to be chosen.
	surplus int
	// spreadKey is the topology key that its pods spread over, if any but the hostname.
	spreadKey string
	// domains counts its remaining pods by that key, and share is what each must keep.
	domains map[string]int
	share   int
	// perHost workloads spread over nodes, so only a node that goes may lose more than its turn.
	perHost bool
}

// site is a node, and the pods of shrinking workloads on it.
type site struct {
	*candidate
	pods map[*scaleIn][]*corev1.Pod
	// others counts the pods that would still have to be evicted.
	others int
}

// deletionCosts chooses the pods that coming scale-ins should take, so that they
// empty whole nodes. Each node's pods share one cost, the first node's the lowest:
// a scale-in that stops short then still finishes one node before the next.
func (p *planner) deletionCosts() []plan.DeletionCost {
	if !p.config.SetDeletionCosts {
		return nil
	}
	sites := p.sites(p.scaleIns())
	if len(sites) == 0 {
		return nil
	}
	bounds := newLimits(p.Input, p.config)
	var chosen [][]*corev1.Pod
	sites = slices.DeleteFunc(sites, func(s *site) bool {
		node := []*candidate{s.candidate}
		if s.others > 0 || !s.canSpareAll() || len(bounds.refusals(node)) > 0 {
			return false
		}
		bounds.take(node)
		chosen = append(chosen, s.take(func(*scaleIn) bool { return true }))
		return true
	})
	// What is left of the surplus brings further nodes nearer to being drained.
	for _, s := range sites {
		if pods := s.take(func(w *scaleIn) bool { return !w.perHost && w.isFullest(s.node) }); len(pods) > 0 {
			chosen = append(chosen, pods)
		}
	}
	var costs []plan.DeletionCost
	for rank, pods := range chosen {
		for _, pod := range pods {
			costs = append(costs, plan.DeletionCost{Pod: nameOf(pod), Node: pod.Spec.NodeName, Cost: int32(rank - len(chosen))})
		}
	}
	slices.SortFunc(costs, func(a, b plan.DeletionCost) int { return strings.Compare(a.Pod, b.Pod) })
	return costs
}

// scaleIns maps each pod of a shrinking workload to it. Only ReplicaSets read deletion costs.
func (p *planner) scaleIns() map[*corev1.Pod]*scaleIn {
	targets := map[workloadKey]int{}
	for _, w := range p.Demand.Workloads {
		if w.RecommendedReplicas < w.CurrentReplicas && (w.Kind == "Deployment" || w.Kind == "ReplicaSet") {
			targets[workloadKey{w.Namespace, w.Kind + "/" + w.Name}] = int(w.RecommendedReplicas)
		}
	}
	if len(targets) == 0 {
		return nil
	}
	pods := map[workloadKey][]*corev1.Pod{}
	for _, pod := range p.Demand.Bound {
		k := workloadKey{pod.Namespace, p.Workloads.Owner(pod)}
		if _, shrinks := targets[k]; shrinks && pod.DeletionTimestamp == nil && !p.Workloads.RollingOut(pod) {
			pods[k] = append(pods[k], pod)
		}
	}
	byPod := map[*corev1.Pod]*scaleIn{}
	for k, own := range pods {
		w := p.newScaleIn(own, targets[k])
		for _, pod := range own {
			byPod[pod] = w
		}
	}
	return byPod
}

func (p *planner) newScaleIn(pods []*corev1.Pod, target int) *scaleIn {
	w := &scaleIn{surplus: len(pods) - target, domains: map[string]int{}}
	for _, constraint := range pods[0].Spec.TopologySpreadConstraints {
		if constraint.TopologyKey == corev1.LabelHostname {
			w.perHost = true
		} else if w.spreadKey == "" || constraint.WhenUnsatisfiable == corev1.DoNotSchedule {
			w.spreadKey = constraint.TopologyKey
		}
	}
	for _, pod := range pods {
		if node, found := cluster.Find(p.State.Nodes, "", pod.Spec.NodeName); found {
			w.domains[node.Labels[w.spreadKey]]++
		}
	}
	w.share = target / max(1, len(w.domains))
	return w
}

// spare is how many pods the workload can give up on a node.
func (w *scaleIn) spare(node *corev1.Node) int {
	return max(0, min(w.surplus, w.domains[node.Labels[w.spreadKey]]-w.share))
}

func (w *scaleIn) isFullest(node *corev1.Node) bool {
	return w.domains[node.Labels[w.spreadKey]] == slices.Max(slices.Collect(maps.Values(w.domains)))
}

// sites lists the nodes that could go once their pods had, the nearest to empty first.
func (p *planner) sites(byPod map[*corev1.Pod]*scaleIn) []*site {
	if len(byPod) == 0 {
		return nil
	}
	var sites []*site
	for i := range p.Assessment.Groups {
		group := &p.Assessment.Groups[i]
		for _, node := range group.Members {
			if s := p.siteOf(node, group, byPod); s != nil {
				sites = append(sites, s)
			}
		}
	}
	slices.SortFunc(sites, func(a, b *site) int {
		return cmp.Or(cmp.Compare(a.others, b.others), cmp.Compare(len(a.evict), len(b.evict)),
			cmp.Compare(p.Costs[b.group.ID], p.Costs[a.group.ID]), strings.Compare(a.name(), b.name()))
	})
	return sites
}

func (p *planner) siteOf(node *corev1.Node, group *nodegroups.Group, byPod map[*corev1.Pod]*scaleIn) *site {
	_, protected := slices.BinarySearch(group.Protected, node.Name)
	if protected || cluster.ZeroOrMax(group.Options) || p.Assessment.StateOf(node.Name) != nodegroups.NodeReady ||
		node.Annotations[scaleDownDisabled] == "true" || len(p.awaited[node.Name]) > 0 {
		return nil
	}
	d := p.inspect(node, p.boundTo(node.Name))
	if len(d.Finishing) > 0 {
		return nil
	}
	s := &site{candidate: &candidate{node: node, group: group, evict: d.Evict, surge: d.Surge}, pods: map[*scaleIn][]*corev1.Pod{}}
	for _, pod := range s.evict {
		if w := byPod[pod]; w != nil {
			s.pods[w] = append(s.pods[w], pod)
		} else if s.others++; len(p.blockers(pod, node)) > 0 {
			return nil
		}
	}
	if len(s.pods) == 0 {
		return nil
	}
	return s
}

func (s *site) canSpareAll() bool {
	for w, pods := range s.pods {
		if w.spare(s.node) < len(pods) {
			return false
		}
	}
	return true
}

// take chooses as many of the node's pods as the willing workloads can spare.
func (s *site) take(willing func(*scaleIn) bool) []*corev1.Pod {
	var taken []*corev1.Pod
	for w, pods := range s.pods {
		if n := min(len(pods), w.spare(s.node)); n > 0 && willing(w) {
			w.surplus -= n
			w.domains[s.node.Labels[w.spreadKey]] -= n
			taken = append(taken, pods[:n]...)
		}
	}
	return taken
}
