package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

const (
	// maxSingleLosses bounds how many differently loaded nodes are lost in turn, the fullest first.
	maxSingleLosses = 300
	// maxSurvivalPasses bounds the repeats, which are needed because spare nodes can be lost too.
	maxSurvivalPasses = 8
)

// scenario is some nodes failing together.
type scenario struct {
	name string
	// No new node can be had in zone, or on spot.
	zone string
	spot bool
	// nodes is evaluated when the scenario is played, so that it can include spares.
	nodes func() []*simulator.Node
}

type survival struct {
	worst    string
	findings []plan.Finding
}

// survive plays each loss, and keeps as spares the nodes that the lost pods need.
func (p *peak) survive(loss Loss) survival {
	podsOn := p.placedByNode()
	var result survival
	var worst damage
	var inLostZones []lostVolume
	for range maxSurvivalPasses {
		result.findings, inLostZones = nil, nil
		added := false
		for _, s := range p.scenarios(loss, podsOn) {
			harm := p.damageOf(s, podsOn)
			spares, unplaced, volumes := p.play(s, podsOn)
			p.addSpares(spares)
			added, harm.unplaced = added || len(spares) > 0, len(unplaced)
			if result.worst == "" || harm.exceeds(worst) {
				result.worst, worst = s.name, harm
			}
			if len(unplaced) > 0 {
				result.findings = append(result.findings, cannotSurvive(s, unplaced))
			}
			if s.zone != "" && s.zone != unnamedZone {
				inLostZones = append(inLostZones, volumes...)
			} else if len(volumes) > 0 {
				result.findings = append(result.findings, volumesLostWithNodes(s, volumes))
			}
		}
		if !added {
			break
		}
	}
	if loss.Zone {
		result.findings = slices.Concat(result.findings, heldBySpread(p.grown.Placed), volumesLostWithZones(inLostZones))
	}
	return result
}

// damage is what a loss does, to rank it by. Spares are no measure: the first loss played buys those that the next would need.
type damage struct {
	unplaced, pods int
	// cost is that of the lost nodes that hold pods.
	cost float64
}

func (d damage) exceeds(other damage) bool {
	return cmp.Or(cmp.Compare(d.unplaced, other.unplaced), cmp.Compare(d.cost, other.cost), cmp.Compare(d.pods, other.pods)) > 0
}

func (p *peak) damageOf(s scenario, podsOn map[*simulator.Node][]*provision.Placement) (d damage) {
	for _, node := range s.nodes() {
		if len(podsOn[node]) > 0 {
			d.pods, d.cost = d.pods+len(podsOn[node]), provision.RoundCost(d.cost+p.costs[p.groupOf[node]])
		}
	}
	return d
}

// heldBySpread names the workloads for which a lost zone's unreachable Nodes are still the emptiest domain.
func heldBySpread(placed []provision.Placement) []plan.Finding {
	var findings []plan.Finding
	for _, p := range placed {
		if slices.ContainsFunc(p.Pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
			return c.TopologyKey == corev1.LabelTopologyZone && c.WhenUnsatisfiable == corev1.DoNotSchedule &&
				ptr.Deref(c.NodeTaintsPolicy, corev1.NodeInclusionPolicyIgnore) == corev1.NodeInclusionPolicyIgnore
		}) {
			findings = append(findings, plan.Finding{
				Code: plan.SpreadCountsLostZone, Severity: plan.SeverityInfo, Object: workloadName(p),
				Message: "its zone spread counts a lost zone until that zone's Nodes are deleted, so until then its pods cannot use the spare nodes",
				Remedy:  "set nodeTaintsPolicy: Honor on the constraint",
			})
		}
	}
	return findings
}

// workloadName is NAMESPACE/NAME of a pod's top controller, or of a bare pod itself.
func workloadName(placed provision.Placement) string {
	_, owner, _ := strings.Cut(placed.Pod.Owner, "/")
	return placed.Pod.Namespace + "/" + cmp.Or(owner, placed.Pod.Name)
}

func (p *peak) play(s scenario, podsOn map[*simulator.Node][]*provision.Placement) (spares []*provision.Slot, unplaced []plan.Unplaced, volumes []lostVolume) {
	p.sim.Try(func() bool {
		var pods []demand.Pod
		for _, node := range s.nodes() {
			for _, placed := range podsOn[node] {
				if claim, lost := p.confinedVolume(*placed, s.zone); lost {
					volumes = append(volumes, lostVolume{*placed, claim})
				} else {
					pods = append(pods, placed.Pod)
				}
			}
			p.sim.RemoveNode(node)
		}
		_, result := p.grow(pods, s)
		spares, unplaced = result.Nodes, result.Unplaced
		return false
	})
	return spares, unplaced, volumes
}

// addSpares adds, empty, nodes like those that a scenario needed.
func (p *peak) addSpares(spares []*provision.Slot) {
	for _, spare := range spares {
		name := fmt.Sprintf("%s-spare-%d", spare.Group, len(p.groupOf))
		p.groupOf[p.sim.AddNode(simulator.Machine(spare.Offer.Template.Stamp(name)))] = spare.Group
	}
}

func (p *peak) scenarios(loss Loss, podsOn map[*simulator.Node][]*provision.Placement) []scenario {
	switch {
	case loss.Zone:
		return p.zoneLosses()
	case loss.Spot:
		return p.spotLoss()
	case loss.Nodes > 1:
		return p.groupLosses(loss.Nodes)
	}
	var scenarios []scenario
	seen, numbers := map[string]bool{}, map[*simulator.Class]int{}
	for i, b := range p.grown.Batches {
		numbers[b.Class] = i
	}
	for _, node := range provision.FullestFirst(p.sim.Nodes()) {
		load := []string{p.groupOf[node], cluster.ZoneOf(node.Object())}
		for _, placed := range podsOn[node] {
			load = append(load, strconv.Itoa(numbers[placed.Batch.Class]))
		}
		if key := strings.Join(load, " "); len(podsOn[node]) > 0 && !seen[key] && len(scenarios) < maxSingleLosses {
			seen[key] = true
			name := "the node " + node.Name()
			if group := p.groupOf[node]; group != "" {
				name = "a node of " + group
			}
			scenarios = append(scenarios, scenario{name: name, nodes: func() []*simulator.Node { return []*simulator.Node{node} }})
		}
	}
	return scenarios
}

func (p *peak) zoneLosses() []scenario {
	zones := map[string]bool{}
	for _, node := range p.sim.Nodes() {
		zones[cluster.ZoneOf(node.Object())] = true
	}
	var scenarios []scenario
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		s := scenario{name: "zone " + zone, zone: zone, nodes: func() []*simulator.Node {
			return slices.DeleteFunc(p.sim.Nodes(), func(node *simulator.Node) bool { return cluster.ZoneOf(node.Object()) != zone })
		}}
		if zone == "" {
			s.name, s.zone = "the nodes that name no zone", unnamedZone
		}
		scenarios = append(scenarios, s)
	}
	return scenarios
}

func (p *peak) spotLoss() []scenario {
	nodes := slices.DeleteFunc(p.sim.Nodes(), func(node *simulator.Node) bool { return !grow.IsSpot(p.assessment, node.Object()) })
	if len(nodes) == 0 {
		return nil
	}
	return []scenario{{name: "every spot node", spot: true, nodes: func() []*simulator.Node { return nodes }}}
}

// unnamedZone stands for the zone of nodes without the label, which are taken to share one.
const unnamedZone = "(unnamed)"

// groupLosses takes n nodes from each group in turn, and from the others once it has no more.
func (p *peak) groupLosses(n int) []scenario {
	groups := map[string]bool{}
	for _, node := range p.sim.Nodes() {
		groups[p.groupOf[node]] = true
	}
	var scenarios []scenario
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		scenarios = append(scenarios, scenario{name: fmt.Sprintf("%d nodes, first those of %s", n, cmp.Or(group, "no group")), nodes: func() []*simulator.Node {
			others := slices.DeleteFunc(p.sim.Nodes(), func(node *simulator.Node) bool { return p.groupOf[node] == group })
			nodes := append(provision.FullestFirst(p.nodesOf(group)), provision.FullestFirst(others)...)
			return nodes[:min(n, len(nodes))]
		}})
	}
	return scenarios
}

func cannotSurvive(s scenario, unplaced []plan.Unplaced) plan.Finding {
	first := unplaced[0]
	reason, remedy := first.Reasons[0], "add a group in another zone"
	if s.spot {
		remedy = "add a group of on-demand nodes that suits the pod"
	}
	message := reason.Message
	if reason.NodeGroup != "" {
		message = "the closest group is " + reason.NodeGroup + ", and " + message
	}
	return plan.Finding{
		Code: plan.CannotSurvive, Severity: plan.SeverityWarning, Object: s.name,
		Message: fmt.Sprintf("after losing %s, no spare node helps %d of its pods; for %s: %s", s.name, len(unplaced), first.Pod, message),
		Remedy:  cmp.Or(reason.Remedy, remedy),
	}
}
