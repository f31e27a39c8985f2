package planner

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/grow"
)

// spotFindings says so if a plan buys spot nodes under no cap, and leaves most of the cluster's cpu on them.
func (d *decision) spotFindings() []plan.Finding {
	if d.sim == nil || d.config.Grow.MaxSpotShare < 1 {
		return nil
	}
	var spot, all float64
	count := func(node *corev1.Node, times int) {
		spot += float64(times) * float64(grow.SpotCPUOf(d.assessment, node))
		all += float64(times) * float64(grow.CPUOf(node))
	}
	buysSpot := false
	template := func(group string) *corev1.Node { return d.assessment.Group(group).Templates[0].Node }
	for _, up := range d.grown.ScaleUps {
		buysSpot = buysSpot || cluster.IsSpot(template(up.NodeGroup))
	}
	for _, r := range d.shrunk.Replacements {
		for _, add := range r.Add {
			buysSpot = buysSpot || cluster.IsSpot(template(add.NodeGroup))
			count(template(add.NodeGroup), add.Add)
		}
	}
	if !buysSpot {
		return nil
	}
	for _, node := range d.sim.Nodes() {
		count(node.Object(), 1)
	}
	for _, down := range (&plan.Plan{ScaleDowns: d.shrunk.ScaleDowns, Replacements: d.shrunk.Replacements}).Removals() {
		if node := d.sim.Node(down.Node); node != nil {
			count(node.Object(), -1)
		}
	}
	if spot <= all/2 {
		return nil
	}
	return []plan.Finding{{
		Code: plan.MostlySpot, Severity: plan.SeverityInfo, Object: "cluster",
		Message: fmt.Sprintf("this plan leaves %.0f%% of the cluster's cpu on spot nodes, which the cloud may take back together", 100*spot/all),
		Remedy:  "set --max-spot-share, if the workloads cannot bear that",
	}}
}
