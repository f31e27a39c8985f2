package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/simulator"
)

// zoneCounts adds up nodes by their zone.
type zoneCounts map[string]*plan.ZoneCapacity

func (counts zoneCounts) of(node *corev1.Node) *plan.ZoneCapacity {
	zone := cluster.ZoneOf(node)
	if counts[zone] == nil {
		counts[zone] = &plan.ZoneCapacity{Name: zone}
	}
	return counts[zone]
}

// countZones counts the nodes of now and of the peak, so it comes before any spare is added.
func (p *peak) countZones() zoneCounts {
	counts := zoneCounts{}
	for _, node := range p.state.Nodes {
		counts.of(node).NodesNow++
	}
	for _, node := range p.sim.Nodes() {
		counts.of(node.Object()).NodesAtPeak++
	}
	return counts
}

func (counts zoneCounts) withSpares(nodes []*simulator.Node) []plan.ZoneCapacity {
	for _, node := range nodes {
		counts.of(node.Object()).NodesToSurvive++
	}
	zones := []plan.ZoneCapacity{}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		zones = append(zones, *counts[name])
	}
	return zones
}

// confinedVolume returns the claim of a volume that only a pod's own node, or the given zone, can reach.
func (p *peak) confinedVolume(placed provision.Placement, zone string) (claim string, found bool) {
	pod, node := placed.Pod.Pod, placed.Slot.Node.Object()
	lost := []string{node.Name, node.Labels[corev1.LabelHostname], zone}
	// Each CSI driver has its own key for the zone, so only the values are compared.
	confines := func(r corev1.NodeSelectorRequirement) bool {
		return r.Operator == corev1.NodeSelectorOpIn && !slices.ContainsFunc(r.Values, func(value string) bool { return value == "" || !slices.Contains(lost, value) })
	}
	reachesOthers := func(term corev1.NodeSelectorTerm) bool {
		return !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), confines)
	}
	for _, mount := range pod.Spec.Volumes {
		if mount.PersistentVolumeClaim == nil {
			continue
		}
		claim, found := cluster.Find(p.state.PersistentVolumeClaims, pod.Namespace, mount.PersistentVolumeClaim.ClaimName)
		if !found {
			continue
		}
		volume, found := cluster.Find(p.state.PersistentVolumes, "", claim.Spec.VolumeName)
		if !found {
			continue
		}
		affinity := volume.Spec.NodeAffinity
		if affinity != nil && affinity.Required != nil && !slices.ContainsFunc(affinity.Required.NodeSelectorTerms, reachesOthers) ||
			zone != "" && cmp.Or(volume.Labels[corev1.LabelTopologyZone], volume.Labels[corev1.LabelFailureDomainBetaZone]) == zone {
			return claim.Name, true
		}
	}
	return "", false
}

// lostVolume is a pod that no spare node helps, since its data is lost too.
type lostVolume struct {
	pod   provision.Placement
	claim string
}

// volumesLostWithZones has one finding for each workload, over all the zones.
func volumesLostWithZones(lost []lostVolume) (findings []plan.Finding) {
	byWorkload := map[string][]lostVolume{}
	for _, l := range lost {
		byWorkload[workloadName(l.pod)] = append(byWorkload[workloadName(l.pod)], l)
	}
	for name, pods := range byWorkload {
		first := slices.MinFunc(pods, func(a, b lostVolume) int { return cmp.Compare(a.claim, b.claim) })
		zone := cluster.ZoneOf(first.pod.Slot.Node.Object())
		message := fmt.Sprintf("the volume of claim %s is in zone %s, so its pod stays down while that zone is lost", first.claim, zone)
		if len(pods) > 1 {
			message = fmt.Sprintf("%d of its pods have a volume in one zone, and stay down while that zone is lost; for example, claim %s is in zone %s", len(pods), first.claim, zone)
		}
		findings = append(findings, plan.Finding{
			Code: plan.VolumeInLostZone, Severity: plan.SeverityWarning, Object: name, Message: message,
			Remedy: "no spare node helps: replicate the data to another zone, or accept it with --ignore-finding " + string(plan.VolumeInLostZone),
		})
	}
	return findings
}

func volumesLostWithNodes(s scenario, lost []lostVolume) plan.Finding {
	return plan.Finding{
		Code: plan.CannotSurvive, Severity: plan.SeverityWarning, Object: s.name,
		Message: fmt.Sprintf("after losing %s, no spare node helps %d of its pods; for %s: the volume of claim %s is on the lost node", s.name, len(lost), keyOf(lost[0].pod.Pod.Pod), lost[0].claim),
		Remedy:  "replicate the data, or use a volume that other nodes can mount",
	}
}
