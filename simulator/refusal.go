package simulator

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/tandem/tandem/simulator/internal/topology"
)

// Refusal is one plugin's reason for keeping a pod off a node.
type Refusal struct {
	Plugin string
	// Message says what is needed and what there is.
	Message string
	// Remedy is the smallest change that would lift the refusal, if one is known.
	Remedy string
}

// Refusals returns every plugin's objection to the pod on the node, and none if
// it fits. The messages call the node by the noun given, such as "a new node".
func (s *Simulator) Refusals(pod *corev1.Pod, node *Node, noun string) []Refusal {
	a := s.attempt(pod)
	w := wording{sim: s, pod: pod, class: a.class, node: node, noun: noun}
	var all []Refusal
	for _, stage := range slices.AppendSeq([]*preFiltered{a.class.nodeFilter.preFiltered}, a.stages(node)) {
		for plugin, status := range s.refusals(stage, s.fullInfo(node)) {
			refusal := Refusal{Plugin: plugin}
			refusal.Message, refusal.Remedy = w.describe(plugin)
			if refusal.Message == "" {
				refusal.Message = strings.ReplaceAll(status.Message(), "node(s)", noun)
			}
			// Several volume plugins report the same missing claim.
			if !slices.ContainsFunc(all, func(r Refusal) bool { return r.Message == refusal.Message }) {
				all = append(all, refusal)
			}
		}
	}
	return all
}

// Margin says what the pod needs and what the node has, for a plugin that
// counts amounts. For other plugins it returns "".
func (s *Simulator) Margin(plugin string, pod *corev1.Pod, node *Node, noun string) string {
	var needs, has []string
	switch plugin {
	case names.NodeResourcesFit:
		for name, amount := range s.classOf(pod).need.All() {
			if name != corev1.ResourcePods {
				needs = append(needs, FormatAmount(name, amount)+" "+string(name))
				has = append(has, FormatAmount(name, node.Free(name)))
			}
		}
	case names.NodeVolumeLimits:
		counts, used, limits := s.Attachments(pod), s.attachedTo(node), node.AttachLimits()
		for _, driver := range slices.Sorted(maps.Keys(counts)) {
			free := "an unknown number"
			if limit, ok := limits[driver]; ok {
				free = strconv.FormatInt(limit-used[driver], 10)
			}
			needs, has = append(needs, fmt.Sprintf("%d %s attachments", counts[driver], driver)), append(has, free)
		}
	}
	if len(needs) == 0 {
		return ""
	}
	return fmt.Sprintf("needs %s; %s has %s free", strings.Join(needs, " and "), noun, strings.Join(has, " and "))
}

// Summary says why none of the pool's nodes takes the pod, counting each node
// under the first plugin that refuses it.
func (p *Pool) Summary(pod *corev1.Pod) string {
	a := p.sim.attempt(pod)
	counts, total := map[string]int{}, 0
	for _, node := range p.nodes {
		if node.entry.Live {
			counts[a.firstObjection(node)]++
			total++
		}
	}
	if total == 0 {
		return "there is no other node"
	}
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%d %s", counts[cause], cause)
	}
	noun := "nodes"
	if total == 1 {
		noun = "node"
	}
	return fmt.Sprintf("of %d %s, %s", total, noun, strings.Join(causes, ", "))
}

// firstObjection uses arithmetic where it can, since it runs on every node.
func (a *attempt) firstObjection(node *Node) string {
	s, class := a.sim, a.class
	if !s.suits(class.nodeFilter, node) {
		if topology.UntoleratedTaint(a.pod, node.Object()) != nil || node.Object().Spec.Unschedulable {
			return "tainted or cordoned"
		}
		return "not selected by the pod"
	}
	if !node.hasRoom(&class.need) {
		for name, amount := range class.need.All() {
			if amount > node.Free(name) {
				return "short of " + string(name)
			}
		}
	}
	if class.rules.Obstacle(node.entry) != topology.NoObstacle {
		return "ruled out by spread or affinity"
	}
	for stage := range a.stages(node) {
		for plugin := range s.refusals(stage, s.fullInfo(node)) {
			switch plugin {
			case names.NodePorts:
				return "with the host port in use"
			case names.NodeVolumeLimits:
				return "at the attach limit"
			case names.VolumeBinding, names.VolumeZone, names.VolumeRestrictions:
				return "unable to mount its volumes"
			}
			return "refused by " + plugin
		}
	}
	return "with room"
}
