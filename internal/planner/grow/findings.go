package grow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/simulator"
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
		roomiest := roomiestFor(b, refusals[b])
		if roomiest == nil {
			continue
		}
		var asks, fits []string
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if need, free := b.Class.Needs().Get(name), roomiest.Free(name); need > free {
				asks = append(asks, simulator.FormatAmount(name, need)+" "+string(name))
				fits = append(fits, simulator.FormatAmount(name, max(0, free))+" "+string(name))
			}
		}
		if len(asks) > 0 {
			largest := strings.Join(fits, " and ")
			r.addFinding(plan.Finding{
				Code: plan.VPAExceedsNodes, Severity: plan.SeverityWarning, Object: pod.Namespace + "/" + pod.SizedBy,
				Message: fmt.Sprintf("the recommendation makes a pod of %s; the largest that fits, on %s, has %s", strings.Join(asks, " and "), roomiest.Group.ID, largest),
				Remedy:  fmt.Sprintf("set maxAllowed so that the pod stays within %s, or add a group of larger nodes", largest),
			})
		}
	}
}

// roomiestFor returns the offer that comes closest to holding a pod that only its size keeps out.
func roomiestFor(b *provision.Batch, refusals []provision.Refusal) *provision.Offer {
	var candidates []*provision.Offer
	for _, r := range refusals {
		if len(r.Plugins) == 1 && r.Plugins[0].Plugin == names.NodeResourcesFit {
			candidates = append(candidates, r.Group.Offers...)
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	excess := func(o *provision.Offer) float64 {
		ratio := func(name corev1.ResourceName) float64 {
			return float64(b.Class.Needs().Get(name)) / float64(max(1, o.Free(name)))
		}
		return max(ratio(corev1.ResourceCPU), ratio(corev1.ResourceMemory))
	}
	return slices.MinFunc(candidates, func(a, b *provision.Offer) int { return cmp.Compare(excess(a), excess(b)) })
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
