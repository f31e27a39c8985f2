package planner

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// CapacityOptions says which peak and which loss to size for.
type CapacityOptions struct {
	Survive Loss
	Sizing  hpa.Sizing
}

// Capacity sizes the groups for every autoscaler at its maximum, and for a loss
// on top. It starts the groups from nothing, so today's fragmentation does not
// count, and keeps the nodes that belong to no group or hold a local volume.
func Capacity(state *cluster.State, memory Memory, config Config, options CapacityOptions) *plan.CapacityReport {
	d := &decision{state: state, memory: memory, config: config}
	d.workloads = demand.NewWorkloads(state, config.Demand).At(options.Sizing)
	d.assessCapacity()
	d.demand = d.workloads.AtPeak(options.Sizing)

	report := &plan.CapacityReport{
		APIVersion: plan.APIVersion, Kind: plan.KindCapacityReport, Time: state.Now.UTC(), Survive: options.Survive.String(),
		Workloads: listed(d.demand.Workloads), NodeGroups: []plan.GroupCapacity{}, Nodes: []plan.Node{}, Unplaced: []plan.Unplaced{},
	}
	var err error
	if d.sim, err = simulator.New(d.emptiedCluster(), config.Scheduler); err != nil {
		report.Findings = []plan.Finding{simulationFailed(err)}
		return report
	}
	defer d.sim.Close()

	p := &peak{decision: d, groupOf: map[*simulator.Node]string{}}
	for _, node := range d.sim.Nodes() {
		if group := d.assessment.GroupOf(node.Name()); group != "" {
			p.groupOf[node] = group
		}
	}
	d.grown = p.grow(d.demand.Pods, "")
	p.adopt(d.grown.Nodes)
	report.Nodes, report.Unplaced = listed(d.nodeFills()), sortedUnplaced(d.grown.Unplaced)
	report.NodeGroups = p.describeGroups()

	survival := p.survive(options.Survive)
	report.WorstLoss = survival.worst
	report.Cost.Priced = d.priced
	findings := slices.Concat(d.demand.Findings, d.grown.Findings, survival.findings, grow.ExceededLimits(state, d.sim.Nodes(), config.Grow))
	for i := range report.NodeGroups {
		group := &report.NodeGroups[i]
		group.NodesToSurvive = len(p.nodesOf(group.Name))
		addCost(&report.Cost, group)
		if group.NodesToSurvive > group.MaxSize {
			findings = append(findings, maxSizeTooSmall(group))
		}
	}
	report.Findings = sortedFindings(state, findings)
	return report
}

// localVolumeHosts returns the values that claimed volumes' affinities name, which include the nodes that hold local ones.
func (d *decision) localVolumeHosts() sets.Set[string] {
	claimed, named := sets.New[string](), sets.New[string]()
	for _, claim := range d.state.PersistentVolumeClaims {
		claimed.Insert(claim.Spec.VolumeName)
	}
	for _, volume := range d.state.PersistentVolumes {
		if affinity := volume.Spec.NodeAffinity; claimed.Has(volume.Name) && affinity != nil && affinity.Required != nil {
			for _, term := range affinity.Required.NodeSelectorTerms {
				for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
					named.Insert(requirement.Values...)
				}
			}
		}
	}
	return named
}

// emptiedCluster has only the ready nodes that cannot be replaced, with only their own daemons, and nothing allocated.
func (d *decision) emptiedCluster() simulator.Cluster {
	c, hosts := d.cluster(), d.localVolumeHosts()
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(node *corev1.Node) bool {
		replaceable := d.assessment.GroupOf(node.Name) != "" && !hosts.HasAny(node.Name, node.Labels[corev1.LabelHostname])
		return replaceable || d.assessment.StateOf(node.Name) != nodegroups.NodeReady
	})
	c.Pods = slices.DeleteFunc(slices.Clone(d.state.Pods), func(pod *corev1.Pod) bool { return !d.workloads.TiedToNode(pod) })
	c.VolumeAttachments = nil
	c.ResourceClaims = slices.Clone(c.ResourceClaims)
	for i, claim := range c.ResourceClaims {
		c.ResourceClaims[i] = &resourcev1.ResourceClaim{ObjectMeta: claim.ObjectMeta, Spec: claim.Spec}
	}
	return c
}

// peak is a cluster being built up for the peak demand.
type peak struct {
	*decision
	groupOf map[*simulator.Node]string
}

func (p *peak) adopt(nodes []grow.FutureNode) {
	for _, node := range nodes {
		p.groupOf[node.Node] = node.Group
	}
}

func (p *peak) nodesOf(group string) []*simulator.Node {
	return slices.DeleteFunc(p.sim.Nodes(), func(node *simulator.Node) bool { return p.groupOf[node] != group })
}

// grow places pods and adds the nodes they need, in any zone but the lost one.
// Groups keep to their maximum sizes if that is enough, and go beyond if not.
func (p *peak) grow(pods []demand.Pod, lostZone string) (result grow.Result) {
	const unbounded = 1 << 30
	config := grow.DefaultConfig()
	config.Expanders, config.EnforceMinSize = p.config.Grow.Expanders, true
	config.MaxNodesPerScaleUp, config.MaxForecastNodes, config.MaxCores, config.MaxMemoryBytes = 0, unbounded, 1<<62, 1<<62
	config.Balance.Enabled, config.Balance.BySize = true, true

	in := grow.Input{
		State: p.state, Demand: demand.Demand{Pods: pods}, Simulator: p.sim, Usable: p.sim.Nodes(), Costs: p.costs,
		Assessment: nodegroups.Assessment{Groups: p.openGroups(lostZone), Health: nodegroups.Health{Healthy: true}},
	}
	for enough := false; !enough; {
		p.sim.Try(func() bool {
			result, _ = grow.Plan(in, grow.Memory{}, config)
			enough = true
			for _, finding := range result.Findings {
				if finding.Code == plan.MaxSizeTooSmall {
					in.Assessment.Group(finding.Object).MaxSize, enough = unbounded, false
				}
			}
			return enough
		})
	}
	return result
}

// openGroups returns the groups with no member, backoff or health, at the size built up so far.
func (p *peak) openGroups(lostZone string) []nodegroups.Group {
	sizes := map[string]int{}
	for _, group := range p.groupOf {
		sizes[group]++
	}
	groups := make([]nodegroups.Group, len(p.assessment.Groups))
	for i, group := range p.assessment.Groups {
		groups[i] = nodegroups.Group{ID: group.ID, MinSize: group.MinSize, MaxSize: group.MaxSize, TargetSize: sizes[group.ID]}
		groups[i].Templates = slices.DeleteFunc(slices.Clone(group.Templates), func(t nodegroups.Template) bool { return cmp.Or(t.Zone, unnamedZone) == lostZone })
		switch {
		case p.zoneRemoved(group.ID):
			groups[i].Closed = []nodegroups.Closure{{Cause: nodegroups.ClosedSuspended, Message: "its zone is taken out"}}
		case len(group.Templates) == 0:
			groups[i].Closed = []nodegroups.Closure{{Cause: nodegroups.ClosedNoTemplate, Message: "nothing is known of a node that the group could launch"}}
		case len(groups[i].Templates) == 0:
			groups[i].Closed = []nodegroups.Closure{{Cause: nodegroups.ClosedSuspended, Message: "its only zone is the one that is lost"}}
		}
	}
	return groups
}

func (p *peak) zoneRemoved(group string) bool {
	return slices.ContainsFunc(p.state.NodeGroups, func(g nodegroups.Observation) bool {
		return g.ID == group && slices.ContainsFunc(g.Notices, func(n cloudprovider.Notice) bool { return n.Code == cluster.ZoneRemoved })
	})
}

func addCost(cost *plan.CapacityCost, group *plan.GroupCapacity) {
	cost.NowHourly = grow.RoundCost(cost.NowHourly + group.HourlyCost*float64(group.NodesNow))
	cost.AtPeakHourly = grow.RoundCost(cost.AtPeakHourly + group.HourlyCost*float64(group.NodesAtPeak))
	cost.ToSurviveHourly = grow.RoundCost(cost.ToSurviveHourly + group.HourlyCost*float64(group.NodesToSurvive))
}

func maxSizeTooSmall(group *plan.GroupCapacity) plan.Finding {
	return plan.Finding{
		Code: plan.MaxSizeTooSmall, Severity: plan.SeverityWarning, Object: group.Name,
		Message: fmt.Sprintf("the group needs %d nodes at peak and %d to survive the loss, but its maximum is %d", group.NodesAtPeak, group.NodesToSurvive, group.MaxSize),
		Remedy:  fmt.Sprintf("raise its maximum size to %d", group.NodesToSurvive),
	}
}
