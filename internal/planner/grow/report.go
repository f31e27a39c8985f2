package grow

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
)

type reporter struct {
	*provision.Provisioner
	state    *cluster.State
	findings []plan.Finding
}

// Report words the answer that a provisioner has just given.
func Report(state *cluster.State, p *provision.Provisioner, answer provision.Result) Result {
	r := &reporter{Provisioner: p, state: state}
	result := Result{Result: answer, Refused: answer.Refusals(), AtRisk: answer.UnguaranteedZones()}
	result.ScaleUps = r.scaleUps(result)
	var left []*provision.Batch
	for _, b := range answer.Batches {
		if b.Left() == 0 {
			continue
		}
		left = append(left, b)
		reasons := r.reasonsFor(b, result.Refused[b])
		for _, pod := range b.Pods[b.Placed:] {
			result.Unplaced = append(result.Unplaced, plan.Unplaced{Pod: podKey(pod.Pod), Origin: pod.Origin, Owner: pod.Owner, Reasons: reasons})
		}
	}
	r.findUnrankedGroups(answer.Compared)
	r.findFullGroups(provision.FullGroups(result.Refused))
	r.findOversizedVPAs(left, result.Refused)
	r.findUnknownAttachLimits(answer.Placed)
	r.findUnguaranteedZones(result.AtRisk)
	result.Findings = r.findings
	return result
}

func (r *reporter) scaleUps(result Result) []plan.ScaleUp {
	forecastOnly, used := result.ForecastOnly(), map[*provision.Slot]bool{}
	for _, p := range result.Placed {
		used[p.Slot] = true
	}
	byGroup := map[string]plan.ScaleUp{}
	for _, slot := range result.Nodes {
		if slot.State != plan.NodeNew {
			continue
		}
		up := byGroup[slot.Group]
		up.Add++
		if forecastOnly[slot] {
			up.ForForecast++
		}
		if slot.Required && !used[slot] {
			up.ForMinSize++
		}
		byGroup[slot.Group] = up
	}
	var scaleUps []plan.ScaleUp
	for _, group := range r.Groups {
		if up, ok := byGroup[group.ID]; ok {
			up.NodeGroup, up.From, up.ZoneNotGuaranteed = group.ID, group.Size, len(result.AtRisk[group.ID]) > 0
			up.HourlyCost = provision.RoundCost(float64(up.Add) * group.Cost)
			scaleUps = append(scaleUps, up)
		}
	}
	return scaleUps
}

// lastPodKey names the pod that waits longest for a node, as NAMESPACE/NAME.
func lastPodKey(b *provision.Batch) string { return podKey(b.Pods[len(b.Pods)-1].Pod) }

func podKey(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }
