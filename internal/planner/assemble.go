package planner

import (
	"cmp"
	"slices"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
)

func (d *decision) plan() *plan.Plan {
	p := &plan.Plan{
		APIVersion: plan.APIVersion, Kind: plan.KindPlan, Time: d.state.Now.UTC(),

		Workloads:     listed(d.demand.Workloads),
		Predictions:   listed(d.demand.Predictions),
		ScaleUps:      listed(d.grown.ScaleUps),
		Placements:    d.placements(),
		Unplaced:      sortedUnplaced(d.grown.Unplaced),
		ScaleDowns:    listed(d.shrunk.ScaleDowns),
		Replacements:  listed(d.shrunk.Replacements),
		KeptNodes:     listed(d.shrunk.KeptNodes),
		DeletionCosts: listed(d.shrunk.DeletionCosts),
		Repairs:       listed(repairsOf(d.assessment)),
		Cost:          d.cost(),
		Findings:      sortedFindings(d.state, warningsOf(d.assessment), d.demand.Findings, d.grown.Findings, d.shrunk.Findings, d.expanderFindings(), d.spotFindings()),
		Skipped:       listed(d.state.Skipped),

		Health:     healthOf(d.assessment),
		NodeGroups: listed(nodeGroupsOf(d.assessment, d.costs)),
		Nodes:      listed(d.nodes),
	}
	p.Reservations = d.grown.Reservations
	p.Buffers, p.BufferNodes = d.buffers(), d.bufferNodes()
	p.Health.ScaleDownCooldown, p.EndedReplacements = d.shrunk.Cooldown, d.shrunk.Ended
	d.memory.Demand.Expectations = d.demand.Expectations
	p.Gangs = d.gangs
	return p
}

// failedPlan does nothing, and says why.
func failedPlan(state *cluster.State, err error) *plan.Plan {
	p := (&decision{state: state}).plan()
	p.Health.Message = err.Error()
	p.Findings = append(p.Findings, simulationFailed(err))
	return p
}

func simulationFailed(err error) plan.Finding {
	return plan.Finding{
		Code: plan.SimulationFailed, Severity: plan.SeverityWarning, Object: "scheduler",
		Message: err.Error(), Remedy: "check --scheduler-config-file",
	}
}

// listed makes an empty list encode as [] rather than null.
func listed[List ~[]E, E any](list List) List {
	if list == nil {
		return List{}
	}
	return list
}

func (d *decision) placements() []plan.Placement {
	placements := make([]plan.Placement, len(d.grown.Placed))
	for i, placed := range d.grown.Placed {
		placements[i] = plan.Placement{
			Pod: keyOf(placed.Pod.Pod), Node: placed.Slot.Node.Name(), NodeGroup: placed.Slot.Group,
			New: placed.Slot.State == plan.NodeNew, Arriving: placed.Slot.State == plan.NodeArriving,
			Origin: placed.Pod.Origin, Owner: placed.Pod.Owner, Step: i + 1, Waits: placed.Waits, Preempts: victimsOf(placed),
		}
	}
	slices.SortFunc(placements, func(a, b plan.Placement) int { return cmp.Or(cmp.Compare(a.Pod, b.Pod), a.Step-b.Step) })
	return placements
}

func sortedUnplaced(unplaced []plan.Unplaced) []plan.Unplaced {
	slices.SortStableFunc(unplaced, func(a, b plan.Unplaced) int { return cmp.Compare(a.Pod, b.Pod) })
	return listed(unplaced)
}

func (d *decision) cost() plan.Cost {
	cost := plan.Cost{LowerBoundHourly: d.grown.LowerBound, Priced: d.priced}
	for _, up := range d.grown.ScaleUps {
		cost.AddedHourly = provision.RoundCost(cost.AddedHourly + up.HourlyCost)
	}
	for _, down := range d.shrunk.ScaleDowns {
		cost.RemovedHourly = provision.RoundCost(cost.RemovedHourly + down.HourlyCost)
	}
	for _, group := range d.assessment.Groups {
		cost.CurrentHourly = provision.RoundCost(cost.CurrentHourly + d.costs[group.ID]*float64(len(group.Members)+len(group.Arriving)))
	}
	return cost
}

// sortedFindings joins the lists with the source's findings, the most severe first.
func sortedFindings(state *cluster.State, lists ...[]plan.Finding) []plan.Finding {
	findings := slices.Concat(append(lists, state.Findings)...)
	slices.SortFunc(findings, func(a, b plan.Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Message, b.Message))
	})
	return listed(slices.Compact(findings))
}
