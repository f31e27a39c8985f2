package grow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
)

func (r *reporter) addFinding(finding plan.Finding) {
	if !slices.Contains(r.findings, finding) {
		r.findings = append(r.findings, finding)
	}
}

// findFullGroups warns of groups whose maximum size is all that keeps pods waiting.
func (r *reporter) findFullGroups(waiting map[*provision.Group]int) {
	for _, group := range r.Groups {
		if pods := waiting[group]; pods > 0 {
			r.addFinding(plan.Finding{
				Code: plan.MaxSizeTooSmall, Severity: plan.SeverityWarning, Object: group.ID,
				Message: fmt.Sprintf("%s would fit this group, but it may have only %s", words.Count(pods, "more pod"), words.Count(group.MaxSize, "node")),
				Remedy:  "raise the group's maximum size",
			})
		}
	}
}

// findOversizedVPAs warns of recommendations that no group's node can hold, and names the largest size that fits.
func (r *reporter) findOversizedVPAs(left []*provision.Batch, refusals map[*provision.Batch][]provision.Refusal) {
	for _, b := range left {
		pod := b.Pods[b.Placed]
		if pod.SizedBy == "" || slices.ContainsFunc(refusals[b], func(r provision.Refusal) bool { return len(r.Plugins) == 0 && len(r.Group.Templates) > 0 }) {
			continue
		}
		// Only the groups that nothing but its size keeps the pod out of count.
		var closest Excess
		held := slices.ContainsFunc(refusals[b], func(r provision.Refusal) bool {
			return len(r.Plugins) == 1 && r.Plugins[0].Plugin == names.NodeResourcesFit &&
				slices.ContainsFunc(r.Group.Offers, func(o *provision.Offer) bool { return closest.Holds(b.Class.Needs(), r.Group.ID, o.Free) })
		})
		if !held && closest.Where != "" {
			r.addFinding(closest.OfRecommendation(pod))
		}
	}
}

// findUnknownAttachLimits warns where volumes were planned onto nodes whose limit nobody has stated.
func (r *reporter) findUnknownAttachLimits(placed []provision.Placement) {
	drivers := map[*provision.Batch][]string{}
	for _, p := range placed {
		if _, ok := drivers[p.Batch]; !ok {
			drivers[p.Batch] = slices.DeleteFunc(slices.Sorted(maps.Keys(r.Simulator.Attachments(p.Pod.Pod))), r.needsNoAttachment)
		}
		for _, driver := range drivers[p.Batch] {
			if !r.knowsAttachLimit(p.Slot, driver) {
				r.addFinding(plan.Finding{
					Code: plan.UnknownAttachLimit, Severity: plan.SeverityWarning, Object: cmp.Or(p.Slot.Group, p.Slot.Node.Name()),
					Message: fmt.Sprintf("the attach limit of %s is unknown, so the plan may put too many volumes on a node", driver),
					Remedy:  "declare the limit in the group's template, or include the nodes' CSINode objects",
				})
			}
		}
	}
}

func (r *reporter) needsNoAttachment(driver string) bool {
	return slices.ContainsFunc(r.state.CSIDrivers, func(d *storagev1.CSIDriver) bool {
		return d.Name == driver && !ptr.Deref(d.Spec.AttachRequired, true)
	})
}

func (r *reporter) knowsAttachLimit(s *provision.Slot, driver string) bool {
	if s.State == plan.NodePresent {
		return s.Node.HasDriver(driver)
	}
	templates := r.Groups[slices.IndexFunc(r.Groups, func(g *provision.Group) bool { return g.ID == s.Group })].Templates
	if len(templates) == 0 {
		return false
	}
	_, known := templates[0].AttachLimit(driver)
	return known
}

func (r *reporter) findUnguaranteedZones(atRisk map[string][]*provision.Batch) {
	for _, group := range r.Groups {
		if batches := atRisk[group.ID]; len(batches) > 0 {
			r.addFinding(plan.Finding{
				Code: plan.ZoneNotGuaranteed, Severity: plan.SeverityWarning, Object: group.ID,
				Message: fmt.Sprintf("pods such as %s depend on the zone, and the cloud chooses among this group's %d", lastPodKey(batches[0]), len(group.Templates)),
				Remedy:  "use one group for each zone",
			})
		}
	}
}
