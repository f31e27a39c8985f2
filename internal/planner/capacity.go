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
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

// CapacityOptions says which peak and which loss to size for.
type CapacityOptions struct {
	Survive Loss
	Sizing  hpa.Sizing
	// Load is how many times today's load the peak is. Zero has every autoscaler at its maximum.
	Load float64
}

// Capacity sizes the groups for every autoscaler at its maximum, and for a loss
// on top. It starts the groups from nothing, so today's fragmentation does not
// count, and keeps the nodes that belong to no group or hold a local volume.
func Capacity(state *cluster.State, memory Memory, config Config, options CapacityOptions) *plan.CapacityReport {
	p := newPeak(state, memory, config, options)
	report := &plan.CapacityReport{
		APIVersion: plan.APIVersion, Kind: plan.KindCapacityReport, Time: state.Now.UTC(), Survive: options.Survive.String(), Load: options.Load,
		NodeGroups: []plan.GroupCapacity{}, Zones: []plan.ZoneCapacity{}, Nodes: []plan.Node{}, Unplaced: []plan.Unplaced{}, Skipped: listed(state.Skipped),
	}
	if err := p.run(p, func() error { p.describe(report); return nil }); err != nil {
		report.Findings = []plan.Finding{simulationFailed(err)}
	}
	report.Workloads = listed(p.demand.Workloads)
	return report
}

// peak is a cluster being built up for the peak demand.
type peak struct {
	*decision
	options CapacityOptions
	groupOf map[*simulator.Node]string
}

func newPeak(state *cluster.State, memory Memory, config Config, options CapacityOptions) *peak {
	state, _ = state.WithoutReservations()
	d := &decision{state: state, memory: memory, config: config, workloads: demand.NewWorkloads(state, config.Demand).At(options.Sizing)}
	return &peak{decision: d, options: options, groupOf: map[*simulator.Node]string{}}
}

func (p *peak) collectDemand() { p.demand = p.workloads.AtLoad(p.options.Sizing, p.options.Load) }

func (p *peak) fitAndGrow() {
	for _, node := range p.sim.Nodes() {
		if group := p.assessment.GroupOf(node.Name()); group != "" {
			p.groupOf[node] = group
		}
	}
	p.provisioner, p.grown = p.grow(p.demand.Pods, scenario{})
	for _, slot := range p.grown.Nodes {
		p.groupOf[slot.Node] = slot.Group
	}
}

func (p *peak) describe(report *plan.CapacityReport) {
	report.Nodes, report.Unplaced = listed(p.nodeFills()), sortedUnplaced(p.grown.Unplaced)
	report.NodeGroups = p.describeGroups()
	for _, node := range p.state.Nodes {
		if p.assessment.GroupOf(node.Name) == "" {
			report.NodesInNoGroup++
		}
	}

	zones := p.countZones()
	survival := p.survive(p.options.Survive)
	report.WorstLoss, report.Zones = survival.worst, zones.withSpares(p.sim.Nodes())
	report.Cost.Priced = p.priced
	findings := slices.Concat(p.demand.Findings, p.grown.Findings, p.expanderFindings(), survival.findings, p.uncountedRequests(), grow.ExceededLimits(p.state, p.sim.Nodes(), p.config.Grow))
	for i := range report.NodeGroups {
		group := &report.NodeGroups[i]
		group.NodesToSurvive = len(p.nodesOf(group.Name))
		addCost(&report.Cost, group)
		if group.NodesToSurvive > group.MaxSize {
			findings = append(findings, maxSizeTooSmall(group))
		}
	}
	report.Findings = sortedFindings(p.state, findings)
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

// cluster has only the ready nodes that cannot be replaced, with only their own daemons, and nothing allocated.
func (p *peak) cluster() simulator.Cluster {
	d := p.decision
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

func (p *peak) nodesOf(group string) []*simulator.Node {
	return slices.DeleteFunc(p.sim.Nodes(), func(node *simulator.Node) bool { return p.groupOf[node] != group })
}

// grow places pods and adds the nodes they need, of any kind but those that are lost.
// Groups keep to their maximum sizes if that is enough, and go beyond if not.
func (p *peak) grow(pods []demand.Pod, lost scenario) (provisioner *provision.Provisioner, result grow.Result) {
	const unbounded = 1 << 30
	config := provision.Config{Expanders: p.config.Grow.Expanders, MaxForecastNodes: unbounded, Balance: provision.Balance{Enabled: true, BySize: true}}
	provisioner = grow.NewProvisioner(p.state, provision.Input{Simulator: p.sim, Groups: p.openGroups(lost), Limits: grow.SpotLimit(p.assessment, p.config.Grow), Config: config})
	request := provision.Request{Pods: pods, Nodes: provision.FullestFirst(p.sim.Nodes()), ToMinSize: true}
	for enough := false; !enough; {
		enough = p.sim.Try(func() bool {
			result = grow.Report(p.state, provisioner, provisioner.Provision(request))
			full := provision.FullGroups(result.Refused)
			for group := range full {
				group.MaxSize = unbounded
			}
			return len(full) == 0
		})
	}
	return provisioner, result
}

// sizes counts the nodes built up so far, by group.
func (p *peak) sizes() map[string]int {
	sizes := map[string]int{}
	for _, group := range p.groupOf {
		sizes[group]++
	}
	return sizes
}

// openGroups returns the groups at the size built up so far, whatever their members and health today.
func (p *peak) openGroups(lost scenario) []*provision.Group {
	sizes := p.sizes()
	groups := provision.GroupsOf(p.assessment, p.costs)
	for _, group := range groups {
		known := len(group.Templates) > 0
		group.Size, group.Members, group.Closed, group.ZeroOrMax = sizes[group.ID], nil, nil, false
		group.Templates = slices.DeleteFunc(slices.Clone(group.Templates), func(t nodegroups.Template) bool {
			return cmp.Or(t.Zone, unnamedZone) == lost.zone || lost.spot && cluster.IsSpot(t.Node)
		})
		switch {
		case p.zoneRemoved(group.ID):
			group.Closed = []plan.Reason{{Check: plan.Check(nodegroups.ClosedSuspended), Message: "its zone is taken out"}}
		case !known:
			group.Closed = []plan.Reason{{Check: plan.Check(nodegroups.ClosedNoTemplate), Message: "nothing is known of a node that the group could launch"}}
		case len(group.Templates) == 0 && lost.spot:
			group.Closed = []plan.Reason{{Check: plan.Check(nodegroups.ClosedSuspended), Message: "it has only spot nodes"}}
		case len(group.Templates) == 0:
			group.Closed = []plan.Reason{{Check: plan.Check(nodegroups.ClosedSuspended), Message: "its only zone is the one that is lost"}}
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
	cost.NowHourly = provision.RoundCost(cost.NowHourly + group.HourlyCost*float64(group.NodesNow))
	cost.AtPeakHourly = provision.RoundCost(cost.AtPeakHourly + group.HourlyCost*float64(group.NodesAtPeak))
	cost.ToSurviveHourly = provision.RoundCost(cost.ToSurviveHourly + group.HourlyCost*float64(group.NodesToSurvive))
}

func (p *peak) uncountedRequests() (findings []plan.Finding) {
	for _, request := range p.state.ProvisioningRequests {
		if !request.Over() {
			findings = append(findings, plan.Finding{
				Code: plan.ProvisioningRequestIgnored, Severity: plan.SeverityInfo, Object: request.Namespace + "/" + request.Name,
				Message: "the peak counts workloads, and not this ProvisioningRequest", Remedy: "add the Job that it is for, or run tandem plan to see its nodes",
			})
		}
	}
	return findings
}

func maxSizeTooSmall(group *plan.GroupCapacity) plan.Finding {
	return plan.Finding{
		Code: plan.MaxSizeTooSmall, Severity: plan.SeverityWarning, Object: group.Name,
		Message: fmt.Sprintf("the group needs %d nodes at peak and %d to survive the loss, but its maximum is %d", group.NodesAtPeak, group.NodesToSurvive, group.MaxSize),
		Remedy:  fmt.Sprintf("raise its maximum size to %d", group.NodesToSurvive),
	}
}
