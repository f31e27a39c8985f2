package planner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// Savings lets the cluster settle under the configuration, then with consolidation too, and accounts for what is left.
func Savings(state *cluster.State, config Config) (*plan.SavingsReport, error) {
	report := &plan.SavingsReport{APIVersion: plan.APIVersion, Kind: plan.KindSavingsReport, Time: state.Now.UTC(), Skipped: listed(state.Skipped)}
	s := newSettler(state, config)
	current := s.sizes()
	if err := s.grow(func(t *step) {
		report.Priced, report.Current = s.priced, s.cost()
		report.Namespaces, report.IdleHourly = t.namespaceCosts()
	}); err != nil {
		return nil, err
	}
	var spot map[string]bool
	account := func(t *step, kept []plan.KeptNode) {
		report.LowerBoundHourly, report.Blockers = t.lowerBound(), t.blockers(kept)
		spot = t.spotGroups
	}
	grown, consolidates := *s, config.Shrink.Consolidation.Enabled
	if consolidates {
		s.atRest = account
	}
	if err := s.shrink(); err != nil {
		return nil, err
	}
	settled := s.sizes()
	if report.Settled = s.cost(); !consolidates {
		s.atRest, grown.atRest = account, account
		if err := s.consolidate(grown); err != nil {
			return nil, err
		}
	}
	report.Consolidated = s.cost()
	report.NodeGroups = []plan.GroupSavings{}
	for _, group := range s.state.NodeGroups {
		report.NodeGroups = append(report.NodeGroups, plan.GroupSavings{
			Name: group.ID, HourlyCost: s.costs[group.ID], Spot: spot[group.ID],
			Current: current[group.ID], Settled: settled[group.ID], Consolidated: len(group.Members),
		})
	}
	report.Unplaced, report.Findings = s.unplaced, sortedFindings(state, s.findings)
	return report, nil
}

// consolidate takes a settled cluster to where --consolidate would have taken the grown one.
func (s *settler) consolidate(grown settler) error {
	s.config.Shrink.Consolidation.Enabled, grown.config.Shrink.Consolidation.Enabled = true, true
	if err := grown.shrink(); err != nil {
		return err
	}
	// It can end costlier, as it heeds more annotations. It is then best turned on once the cluster has settled.
	if grown.cost().Hourly > s.cost().Hourly {
		return s.shrink()
	}
	*s = grown
	return nil
}

// rateOf is what a node costs for each unit of provision.SizeCost, which is how its price is shared among its resources.
func (d *decision) rateOf(node *simulator.Node) float64 {
	if size := provision.SizeCost(node.Capacity().All()); size > 0 {
		return d.costs[d.assessment.GroupOf(node.Name())] / size
	}
	return 0
}

func sizeOf(pod *corev1.Pod) float64 { return provision.SizeCost(simulator.Requests(pod).All()) }

// namespaceCosts shares out today's cost.
func (t *step) namespaceCosts() (namespaces []plan.NamespaceCost, idle float64) {
	rates := map[string]float64{}
	for _, node := range t.sim.Nodes() {
		rates[node.Name()] = t.rateOf(node)
	}
	namespaces, idle = []plan.NamespaceCost{}, t.settler.cost().Hourly
	for _, pod := range t.state.Pods {
		rate, bound := rates[pod.Spec.NodeName]
		if !bound || cluster.Finished(pod) {
			continue
		}
		if len(namespaces) == 0 || namespaces[len(namespaces)-1].Name != pod.Namespace {
			namespaces = append(namespaces, plan.NamespaceCost{Name: pod.Namespace})
		}
		n, requests := &namespaces[len(namespaces)-1], simulator.Requests(pod)
		n.Pods++
		n.CPU += requests.Get(corev1.ResourceCPU)
		n.Memory += requests.Get(corev1.ResourceMemory)
		n.Hourly += rate * provision.SizeCost(requests.All())
	}
	for i := range namespaces {
		namespaces[i].Hourly = provision.RoundCost(namespaces[i].Hourly)
		idle -= namespaces[i].Hourly
	}
	slices.SortStableFunc(namespaces, func(a, b plan.NamespaceCost) int { return cmp.Compare(b.Hourly, a.Hourly) })
	return namespaces, provision.RoundCost(max(0, idle))
}
