package asg

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

const (
	labelEBSZone      = "topology.ebs.csi.aws.com/zone"
	labelZoneID       = "topology.k8s.aws/zone-id"
	labelNodegroup    = "eks.amazonaws.com/nodegroup"
	labelCapacityType = "eks.amazonaws.com/capacityType"
	// labelSpot tells the planner of spot machines that carry no label of their own.
	labelSpot = "tandem.autoscaling/capacity-type"
)

// Declare describes the group's next node. Tags beat what is computed, and a
// managed node group's labels and taints beat tags.
func (d Definition) Declare(settings Settings) Declaration {
	var declaration Declaration
	b := declare.NewBuilder()
	tags := d.tags()
	if len(d.Candidates) == 0 {
		declaration.applyTags(b, tags)
		return declaration
	}
	machines := d.machines(settings)
	declareSmallest(b, machines)
	declaration.Notices = declarePlatform(b, machines)
	d.declarePlace(b, settings.Region)
	declaration.applyTags(b, tags)
	d.declareManaged(b)
	b.Template.Mixed = len(machines) > 1
	// EC2's list of matching types ignores price protection, so it has some that the group would not launch.
	b.Template.Approximate = b.Template.Mixed && slices.ContainsFunc(d.Candidates, func(c Candidate) bool { return c.Spec.Requirements != "" })
	if d.spotShare() > 0.5 {
		b.Guess(labelSpot, "spot", "Auto Scaling group")
	}
	b.Template.Revision = d.revision(tags)
	declaration.Template = b.Template
	return declaration
}

func (d Definition) machines(settings Settings) []machine {
	machines := make([]machine, len(d.Candidates))
	pods, _ := declare.ParseCount(d.tags()["resources/pods"]) // applyTags reports a bad one.
	for i, candidate := range d.Candidates {
		machines[i] = machine{Candidate: candidate, settings: settings, taggedPods: int64(pods)}
		if d.Managed != nil {
			machines[i].managed = *d.Managed
		}
	}
	return machines
}

// declareSmallest promises only what every candidate has, since AWS chooses among them.
func declareSmallest(b declare.Builder, machines []machine) {
	least := machines[0].supplies()
	limit, limitOrigin := machines[0].attachLimit()
	for _, m := range machines[1:] {
		supplies := m.supplies()
		for name, smallest := range least {
			if other, ok := supplies[name]; !ok {
				delete(least, name)
			} else if other.allocatable.Cmp(smallest.allocatable) < 0 {
				least[name] = other
			}
		}
		if other, origin := m.attachLimit(); other < limit {
			limit, limitOrigin = other, origin
		}
	}
	var among string
	if len(machines) > 1 {
		among = fmt.Sprintf(" (the least of %d instance types)", len(machines))
	}
	for name, s := range least {
		b.Resource(name, s.capacity, s.allocatable, s.origin+among)
	}
	b.AttachLimit(ebsDriver, limit, limitOrigin+among)
}

// declarePlatform labels the node as the first candidate. Leaving out a label on
// which candidates differ would turn away pods that accept any of its values.
func declarePlatform(b declare.Builder, machines []machine) []cloudprovider.Notice {
	first := machines[0]
	if len(machines) == 1 {
		b.Label(corev1.LabelInstanceTypeStable, first.Type.Name, "Auto Scaling group")
	} else {
		b.Guess(corev1.LabelInstanceTypeStable, first.Type.Name, fmt.Sprintf("the first of %d instance types", len(machines)))
	}
	b.Label(corev1.LabelArchStable, first.arch(), "instance type "+first.Type.Name)
	if first.Image.ID != "" {
		b.Label(corev1.LabelOSStable, first.os(), "image "+first.Image.ID)
	} else {
		b.Guess(corev1.LabelOSStable, first.os(), "assumed, as the image could not be read")
	}
	if !slices.ContainsFunc(machines, func(m machine) bool { return m.arch() != first.arch() || m.os() != first.os() }) {
		return nil
	}
	return []cloudprovider.Notice{{
		Code:    "MixedPlatforms",
		Message: fmt.Sprintf("the group is planned as %s/%s but may launch another platform; use one group for each", first.os(), first.arch()),
	}}
}

func (d Definition) declarePlace(b declare.Builder, region string) {
	const origin = "Auto Scaling group"
	b.Label(corev1.LabelTopologyRegion, region, origin)
	for _, zone := range d.Group.Zones {
		labels := map[string]string{corev1.LabelTopologyZone: zone, labelEBSZone: zone}
		if d.Group.ZoneID != "" {
			labels[labelZoneID] = d.Group.ZoneID
		}
		if len(d.Group.Zones) > 1 {
			b.Template.Zones = append(b.Template.Zones, cloudprovider.Zone{Name: zone, Labels: labels})
			continue
		}
		for key, value := range labels {
			b.Label(key, value, origin)
		}
	}
}

func (d Definition) declareManaged(b declare.Builder) {
	if d.Managed == nil {
		return
	}
	origin := "EKS node group " + d.Managed.Name
	b.Label(labelNodegroup, d.Managed.Name, origin)
	if d.Managed.CapacityType != "" {
		b.Label(labelCapacityType, d.Managed.CapacityType, origin)
	}
	for key, value := range d.Managed.Labels {
		b.Label(key, value, origin)
	}
	for _, taint := range d.Managed.Taints {
		b.Taint(taint, origin)
	}
}

// revision digests what the group's owner wrote, and not what AWS derives from
// it, so that a new instance type or a reordered reply discards nothing learned.
func (d Definition) revision(tags map[string]string) string {
	parts := map[string]bool{}
	for _, choice := range d.Group.Choices {
		parts[fmt.Sprint("choice ", choice.InstanceType, choice.Requirements, choice.ImageID)] = true
	}
	for _, candidate := range d.Candidates {
		parts[candidate.Spec.Source] = true
	}
	for name, value := range tags {
		if !strings.HasPrefix(name, optionsTag) {
			parts[name+"="+value] = true
		}
	}
	if d.Managed != nil {
		parts[fmt.Sprint("labels ", d.Managed.Labels)] = true
		for _, taint := range d.Managed.Taints {
			parts["taint "+taint.ToString()] = true
		}
	}
	return declare.Revision(slices.Sorted(maps.Keys(parts))...)
}
