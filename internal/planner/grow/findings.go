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
	"github.com/tandem/tandem/simulator"
)

func (g *growth) addFinding(finding plan.Finding) {
	if !slices.Contains(g.findings, finding) {
		g.findings = append(g.findings, finding)
	}
}

// findFullGroups warns of groups whose maximum size is all that keeps pods waiting.
func (g *growth) findFullGroups(left []*batch, refusals map[*batch][]refusal) {
	waiting := map[string]int{}
	for _, b := range left {
		for _, r := range refusals[b] {
			if len(r.byPlugins) == 0 && slices.ContainsFunc(r.byPolicy, func(reason plan.Reason) bool { return reason.Check == plan.CheckMaxSize }) {
				waiting[r.group.ID] += b.left()
			}
		}
	}
	for _, group := range g.Assessment.Groups {
		if pods := waiting[group.ID]; pods > 0 {
			g.addFinding(plan.Finding{
				Code: plan.MaxSizeTooSmall, Severity: plan.SeverityWarning, Object: group.ID,
				Message: fmt.Sprintf("%s would fit this group, but it may have only %s", countOf(pods, "more pod"), countOf(group.MaxSize, "node")),
				Remedy:  "raise the group's maximum size",
			})
		}
	}
}

// findOversizedVPAs warns of recommendations that no group's node can hold, and names the largest size that fits.
func (g *growth) findOversizedVPAs(left []*batch, refusals map[*batch][]refusal) {
	for _, b := range left {
		pod := b.pods[b.next]
		if pod.SizedBy == "" || slices.ContainsFunc(refusals[b], func(r refusal) bool { return len(r.byPlugins) == 0 && len(r.group.Templates) > 0 }) {
			continue
		}
		roomiest := g.roomiestFor(b, refusals[b])
		if roomiest == nil {
			continue
		}
		var asks, fits []string
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			if need, free := b.class.Needs().Get(name), freeOn(roomiest, name); need > free {
				asks = append(asks, simulator.FormatAmount(name, need)+" "+string(name))
				fits = append(fits, simulator.FormatAmount(name, max(0, free))+" "+string(name))
			}
		}
		if len(asks) > 0 {
			largest := strings.Join(fits, " and ")
			g.addFinding(plan.Finding{
				Code: plan.VPAExceedsNodes, Severity: plan.SeverityWarning, Object: pod.Namespace + "/" + pod.SizedBy,
				Message: fmt.Sprintf("the recommendation makes a pod of %s; the largest that fits, on %s, has %s", strings.Join(asks, " and "), roomiest.group.ID, largest),
				Remedy:  fmt.Sprintf("set maxAllowed so that the pod stays within %s, or add a group of larger nodes", largest),
			})
		}
	}
}

// roomiestFor returns the offer that comes closest to holding a pod that only its size keeps out.
func (g *growth) roomiestFor(b *batch, refusals []refusal) *offer {
	candidates := slices.DeleteFunc(slices.Clone(g.offers), func(o *offer) bool {
		return !slices.ContainsFunc(refusals, func(r refusal) bool {
			return r.group == o.group && len(r.byPlugins) == 1 && r.byPlugins[0].Plugin == names.NodeResourcesFit
		})
	})
	if len(candidates) == 0 {
		return nil
	}
	excess := func(o *offer) float64 {
		ratio := func(name corev1.ResourceName) float64 {
			return float64(b.class.Needs().Get(name)) / float64(max(1, freeOn(o, name)))
		}
		return max(ratio(corev1.ResourceCPU), ratio(corev1.ResourceMemory))
	}
	return slices.MinFunc(candidates, func(a, b *offer) int { return cmp.Compare(excess(a), excess(b)) })
}

// findUnknownAttachLimits warns where volumes were planned onto nodes whose limit nobody has stated.
func (g *growth) findUnknownAttachLimits(r *round) {
	drivers := map[*batch][]string{}
	for _, p := range slices.Concat(g.placed, r.placed) {
		if _, ok := drivers[p.batch]; !ok {
			drivers[p.batch] = slices.DeleteFunc(slices.Sorted(maps.Keys(g.sim.Attachments(p.pod.Pod))), g.needsNoAttachment)
		}
		for _, driver := range drivers[p.batch] {
			if !g.knowsAttachLimit(p.slot, driver) {
				g.addFinding(plan.Finding{
					Code: plan.UnknownAttachLimit, Severity: plan.SeverityWarning, Object: cmp.Or(p.slot.group, p.slot.node.Name()),
					Message: fmt.Sprintf("the attach limit of %s is unknown, so the plan may put too many volumes on a node", driver),
					Remedy:  "declare the limit in the group's template, or include the nodes' CSINode objects",
				})
			}
		}
	}
}

func (g *growth) needsNoAttachment(driver string) bool {
	return slices.ContainsFunc(g.State.CSIDrivers, func(d *storagev1.CSIDriver) bool {
		return d.Name == driver && !ptr.Deref(d.Spec.AttachRequired, true)
	})
}

func (g *growth) knowsAttachLimit(s *slot, driver string) bool {
	if s.state == plan.NodePresent {
		return s.node.HasDriver(driver)
	}
	templates := g.Assessment.Group(s.group).Templates
	if len(templates) == 0 {
		return false
	}
	_, known := templates[0].AttachLimit(driver)
	return known
}

func (g *growth) findZoneGambles(gambles map[string][]*batch) {
	for _, group := range g.Assessment.Groups {
		if batches := gambles[group.ID]; len(batches) > 0 {
			g.addFinding(plan.Finding{
				Code: plan.ZoneNotGuaranteed, Severity: plan.SeverityWarning, Object: group.ID,
				Message: fmt.Sprintf("pods such as %s depend on the zone, and the cloud chooses among this group's %d", batches[0].lastPodKey(), len(group.Templates)),
				Remedy:  "use one group for each zone",
			})
		}
	}
}
