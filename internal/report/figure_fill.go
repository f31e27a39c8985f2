package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/words"
)

const (
	// A group with more nodes than this, or a cluster with more than manyNodes,
	// is drawn as skylines, with its cards folded away.
	manyInGroup = 24
	manyNodes   = 120
)

// nodesFigure shows how full each node is.
type nodesFigure struct {
	Title  string
	Groups []groupFigure
}

type groupFigure struct {
	Name, Summary string
	Cards         []nodeCard
	Skylines      []skyline
	// States divides the skylines' width among the states of the nodes.
	States []stateRun
}

type nodeCard struct {
	Name, State string
	// Facts are such as "m5.large, spot, $0.04/h, zone a".
	Facts string
	Bars  []fillBar
}

// fillBar holds cumulative percentages of allocatable.
type fillBar struct {
	Resource, Short, Amounts   string
	Running, Pending, Forecast float64
}

// skyline is one resource of a group, a column for each node, as SVG paths.
type skyline struct {
	Resource, Amounts          string
	Width                      int
	Running, Pending, Forecast string
}

type stateRun struct {
	State string
	Nodes int
}

// The states that only pictures have.
const (
	nodeLeaving plan.NodeState = "Leaving"
	// A capacity report starts each group from nothing, so its nodes are not new in a plan's sense.
	nodeNeeded plan.NodeState = "Needed"
)

func capacityFill(r *plan.CapacityReport) *nodesFigure {
	prices := map[string]float64{}
	for _, g := range r.NodeGroups {
		if r.Cost.Priced {
			prices[g.Name] = g.HourlyCost
		}
	}
	return fillFigure("Nodes at peak", prices, each(r.Nodes, func(node plan.Node) plan.Node {
		if node.State == plan.NodeNew {
			node.State = nodeNeeded
		}
		return node
	}))
}

func planFill(p *plan.Plan) *nodesFigure {
	leaving := map[string]bool{}
	for _, down := range p.Removals() {
		leaving[down.Node] = true
	}
	prices := map[string]float64{}
	for _, g := range p.NodeGroups {
		if p.Cost.Priced {
			prices[g.Name] = g.HourlyCost
		}
	}
	return fillFigure("Nodes", prices, each(p.Nodes, func(node plan.Node) plan.Node {
		if leaving[node.Name] {
			node.State = nodeLeaving
		}
		return node
	}))
}

func fillFigure(title string, prices map[string]float64, nodes []plan.Node) *nodesFigure {
	if len(nodes) == 0 {
		return nil
	}
	states := []plan.NodeState{plan.NodePresent, nodeLeaving, plan.NodeArriving, plan.NodeNew, nodeNeeded}
	nodes = slices.Clone(nodes)
	slices.SortStableFunc(nodes, func(a, b plan.Node) int {
		return cmp.Or(cmp.Compare(a.NodeGroup, b.NodeGroup), slices.Index(states, a.State)-slices.Index(states, b.State),
			cmp.Compare(len(a.Name), len(b.Name)))
	})
	f := &nodesFigure{Title: title}
	for _, members := range groupBy(nodes, func(n plan.Node) string { return n.NodeGroup }) {
		f.Groups = append(f.Groups, drawGroup(members, prices[members[0].NodeGroup], len(members) > manyInGroup || len(nodes) > manyNodes))
	}
	return f
}

func drawGroup(nodes []plan.Node, price float64, crowded bool) groupFigure {
	resources := resourcesInUse(nodes)
	g := groupFigure{Name: cmp.Or(nodes[0].NodeGroup, "In no group")}
	for _, node := range nodes {
		g.Cards = append(g.Cards, drawCard(node, price, resources))
	}
	byState := groupBy(nodes, func(n plan.Node) plan.NodeState { return n.State })
	for _, same := range byState {
		g.States = append(g.States, stateRun{strings.ToLower(string(same[0].State)), len(same)})
	}
	g.Summary = strings.Join(each(g.States, func(run stateRun) string { return words.Whole(run.Nodes) + " " + run.State }), ", ")
	if crowded {
		g.Skylines = each(resources, func(resource string) skyline { return drawSkyline(byState, resource) })
	}
	return g
}

// resourcesInUse leaves out what no pod asks for, but for GPUs and attach slots, which people look for.
func resourcesInUse(nodes []plan.Node) []string {
	var resources []string
	for _, node := range nodes {
		for _, f := range node.Fill {
			always := f.Resource == "cpu" || f.Resource == "memory" || strings.HasPrefix(f.Resource, plan.AttachPrefix) || f.Accelerator
			if (always || used(f) > 0) && !slices.Contains(resources, f.Resource) {
				resources = append(resources, f.Resource)
			}
		}
	}
	return resources
}

func used(f plan.Fill) int64 { return f.Running + f.Pending + f.Forecast }

// factsOf takes a price of zero for unknown.
func factsOf(node plan.Node, price float64) string {
	var facts []string
	add := func(known bool, fact string) {
		if known {
			facts = append(facts, fact)
		}
	}
	add(node.InstanceType != "", node.InstanceType)
	add(node.Spot, "spot")
	add(price > 0, hourly(price))
	add(node.Zone != "", "zone "+node.Zone)
	return strings.Join(facts, ", ")
}

func drawCard(node plan.Node, price float64, resources []string) nodeCard {
	card := nodeCard{Name: node.Name, State: strings.ToLower(string(node.State)), Facts: factsOf(node, price)}
	for _, f := range node.Fill {
		if slices.Contains(resources, f.Resource) {
			card.Bars = append(card.Bars, drawBar(f))
		}
	}
	return card
}

func drawBar(f plan.Fill) fillBar {
	of := func(part int64) float64 { return share(float64(part), float64(f.Allocatable)) }
	return fillBar{
		Resource: resourceName(f.Resource), Short: shortName(f.Resource),
		Amounts: amount(f.Resource, used(f)) + " / " + amount(f.Resource, f.Allocatable),
		Running: of(f.Running), Pending: of(f.Running + f.Pending), Forecast: of(used(f)),
	}
}

// shortName fits a card, whose tooltip has the whole name.
func shortName(resource string) string {
	switch {
	case strings.HasPrefix(resource, plan.AttachPrefix):
		return "volumes"
	case resource == "ephemeral-storage":
		return "disk"
	}
	return resource[strings.LastIndexByte(resource, '/')+1:]
}

func drawSkyline(byState [][]plan.Node, resource string) skyline {
	var bars []fillBar
	total := plan.Fill{Resource: resource}
	for _, nodes := range byState {
		first := len(bars)
		for _, node := range nodes {
			var f plan.Fill
			if at := slices.IndexFunc(node.Fill, func(f plan.Fill) bool { return f.Resource == resource }); at >= 0 {
				f = node.Fill[at]
			}
			total.Allocatable += f.Allocatable
			total.Running += used(f)
			bars = append(bars, drawBar(f))
		}
		slices.SortStableFunc(bars[first:], func(a, b fillBar) int {
			return cmp.Or(cmp.Compare(b.Forecast, a.Forecast), cmp.Compare(b.Pending, a.Pending), cmp.Compare(b.Running, a.Running))
		})
	}
	return skyline{
		Resource: resourceName(resource), Amounts: drawBar(total).Amounts, Width: len(bars),
		Running:  outline(each(bars, func(b fillBar) float64 { return b.Running })),
		Pending:  outline(each(bars, func(b fillBar) float64 { return b.Pending })),
		Forecast: outline(each(bars, func(b fillBar) float64 { return b.Forecast })),
	}
}

// outline is the path around columns of these heights, in a box 100 high.
func outline(heights []float64) string {
	var path strings.Builder
	path.WriteString("M0 100")
	level := 100
	for x, height := range heights {
		if y := 100 - int(height+0.5); y != level {
			fmt.Fprintf(&path, "H%dV%d", x, y)
			level = y
		}
	}
	fmt.Fprintf(&path, "H%dV100Z", len(heights))
	return path.String()
}
