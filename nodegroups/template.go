package nodegroups

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/words"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// TemplateLabel marks a node that exists only in a simulation.
const TemplateLabel = "cluster-autoscaler.kubernetes.io/template-node"

// The prefixes of the keys in Origins.
const (
	fieldLabel       = "labels/"
	fieldTaint       = "taints/"
	fieldAllocatable = "allocatable/"
	fieldAttachLimit = "attachLimits/"
	fieldPod         = "pods/"
	fieldDevices     = "devices/"
	fieldVolumes     = "localVolumes/"
)

// draft is a Template in the making. Its layers are, from the weakest: defaults,
// what the nodes agree on and the declaration (the nodes win on amounts, the
// declaration on labels, and on taints that some node keeps), and the latest mismatch.
type draft struct {
	Template
	group    *groupRun
	declared *cloudprovider.Template
	// learned is the origin of what the nodes agree on.
	learned string
}

// buildTemplates returns one template for each zone, or none if the node's size is unknown.
func (g *groupRun) buildTemplates(mismatch *learn.Mismatch) []Template {
	var templates []Template
	for _, zone := range g.zones(mismatch) {
		d := g.newDraft(zone.Name)
		if d.addResources(); !hasSize(d.Node.Status.Allocatable) {
			return nil
		}
		d.addLabels(zone)
		d.addTaints()
		d.predict()
		if mismatch != nil {
			d.correct(mismatch)
		}
		d.addDefaults()
		d.addDrivers()
		d.addDevices()
		d.addVolumes()
		d.addPods()
		d.Machine = d.Stamp(d.Node.Name)
		templates = append(templates, d.Template)
	}
	return templates
}

func (g *groupRun) newDraft(zone string) *draft {
	d := &draft{
		Template: Template{Zone: zone, Origins: map[string]string{}},
		group:    g,
		declared: cmp.Or(g.Template, &cloudprovider.Template{Node: &corev1.Node{}}),
		learned:  "seen on " + words.Count(g.observed.Nodes, "node"),
	}
	if !g.memory.EmptySince.IsZero() {
		d.learned = "remembered from " + words.Count(g.observed.Nodes, "node")
	}
	d.Node = &corev1.Node{}
	d.Node.Name = g.ID + "-template"
	d.Node.Labels = map[string]string{}
	d.Node.Status.Conditions = readyConditions()
	return d
}

func readyConditions() []corev1.NodeCondition {
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
}

func (d *draft) declaredOrigin(field string) string {
	return cmp.Or(d.declared.Origins[field], "declared")
}

func hasSize(resources corev1.ResourceList) bool {
	return resources.Cpu().Sign() > 0 || resources.Memory().Sign() > 0
}

// declaredAllocatable falls back on the capacity, as the API server does.
func declaredAllocatable(node *corev1.Node) corev1.ResourceList {
	if len(node.Status.Allocatable) == 0 {
		return node.Status.Capacity
	}
	return node.Status.Allocatable
}

func (d *draft) addResources() {
	allocatable := corev1.ResourceList{}
	for name, amount := range declaredAllocatable(d.declared.Node) {
		if learn.IsSplit(name, d.group.observed.Allocatable) {
			continue // The cloud counts whole devices, and the nodes show what is left of them.
		}
		allocatable[name] = amount
		d.Origins[fieldAllocatable+string(name)] = d.declaredOrigin(fieldAllocatable + string(name))
	}
	for name, amount := range d.group.observed.Allocatable {
		if declared, ok := allocatable[name]; !ok || d.membersDecide(name) || amount.Cmp(declared) < 0 {
			allocatable[name] = amount
			d.Origins[fieldAllocatable+string(name)] = d.learned
		}
	}
	capacity := corev1.ResourceList{}
	maps.Copy(capacity, d.group.observed.Capacity)
	for name, amount := range d.declared.Node.Status.Capacity {
		if _, seen := capacity[name]; (!seen || !d.membersDecide(name)) && !learn.IsSplit(name, d.group.observed.Allocatable) {
			capacity[name] = amount
		}
	}
	for name, amount := range allocatable {
		if amount.Cmp(capacity[name]) > 0 {
			capacity[name] = amount
		}
	}
	d.Node.Status.Allocatable, d.Node.Status.Capacity = allocatable, capacity
}

// membersDecide reports whether real nodes may raise a declared amount. In a mixed group
// the next node may be of a smaller type, but its pod limit and disk are set at boot.
func (d *draft) membersDecide(name corev1.ResourceName) bool {
	return !d.declared.Mixed || d.declared.Approximate || name == corev1.ResourcePods || name == corev1.ResourceEphemeralStorage
}

func (d *draft) setLabel(key, value, origin string) {
	d.Node.Labels[key] = value
	d.Origins[fieldLabel+key] = origin
}

func (d *draft) defaultLabel(key, value, origin string) {
	if _, set := d.Node.Labels[key]; !set && value != "" {
		d.setLabel(key, value, origin)
	}
}

func (d *draft) addLabels(zone cloudprovider.Zone) {
	learned := d.group.observed.Labels
	for _, labels := range []map[string]string{learned.Common, learned.Zones[zone.Name]} {
		for key, value := range labels {
			d.setLabel(key, value, d.learned)
		}
	}
	d.perNodeLabels = slices.Clone(learned.PerNode)
	declaredZone := learn.ZoneOf(d.declared.Node.Labels)
	for key, value := range d.declared.Node.Labels {
		switch {
		case key == corev1.LabelHostname:
		case declaredZone != "" && declaredZone != zone.Name && learn.IsZonal(key):
			if value == declaredZone {
				d.setLabel(key, zone.Name, "the zone")
			}
		case slices.Contains(d.declared.GuessedLabels, key):
			d.defaultLabel(key, value, d.declaredOrigin(fieldLabel+key))
		default:
			d.setLabel(key, value, d.declaredOrigin(fieldLabel+key))
		}
	}
	for key, value := range zone.Labels {
		d.setLabel(key, value, d.declaredOrigin(fieldLabel+key))
	}
	for _, key := range learned.PerZone {
		d.defaultLabel(key, zone.Name, d.learned)
	}
	d.defaultLabel(corev1.LabelTopologyZone, zone.Name, "the zone")
}

func (d *draft) addTaints() {
	for _, taint := range d.group.taints.Lasting(d.declared.Node.Spec.Taints) {
		if !d.group.passes(taint) {
			d.addTaint(taint, d.declaredOrigin(fieldTaint+taint.Key))
		}
	}
	for _, taint := range d.group.observed.Taints {
		if !hasTaint(d.Node.Spec.Taints, taint) && !d.group.passes(taint) {
			d.addTaint(taint, d.learned)
		}
	}
	d.Node.Spec.Unschedulable = d.declared.Node.Spec.Unschedulable && !d.group.config.ScaleFromUnschedulable
}

// passes reports whether a taint is a declared one that new nodes are expected to lose.
func (g *groupRun) passes(taint corev1.Taint) bool {
	if g.Template == nil || !hasTaint(g.Template.Node.Spec.Taints, taint) {
		return false
	}
	if g.memory.Picture != nil {
		if kept, known := g.memory.Picture.KeptTaints[taint.Key]; known {
			return !kept
		}
	}
	return slices.Contains(g.Template.StartupTaints, taint.Key)
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

func (d *draft) addTaint(taint corev1.Taint, origin string) {
	d.Node.Spec.Taints = append(d.Node.Spec.Taints, taint)
	d.Origins[fieldTaint+taint.Key] = origin
}

// predict keeps what the declaration and the nodes say, without guesses or corrections.
func (d *draft) predict() {
	d.prediction = d.Node.DeepCopy()
	for _, key := range d.declared.GuessedLabels {
		delete(d.prediction.Labels, key)
	}
	if d.declared.Mixed {
		delete(d.prediction.Labels, corev1.LabelInstanceTypeStable)
		delete(d.prediction.Labels, corev1.LabelInstanceType)
	}
}

func (d *draft) correct(mismatch *learn.Mismatch) {
	origin := "seen on the latest launch, " + mismatch.Node
	for name, amount := range mismatch.Allocatable {
		if amount.Cmp(d.Node.Status.Allocatable[name]) < 0 {
			d.Node.Status.Allocatable[name] = amount
			d.Origins[fieldAllocatable+string(name)] = origin
		}
	}
	for key, value := range mismatch.Labels {
		switch {
		case learn.IsZonal(key):
		case value == "":
			delete(d.Node.Labels, key)
			delete(d.Origins, fieldLabel+key)
		default:
			d.setLabel(key, value, origin)
		}
	}
	for _, taint := range mismatch.Taints {
		d.Node.Spec.Taints = slices.DeleteFunc(d.Node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		d.addTaint(taint, origin)
	}
}

// addDefaults gives the node what every kubelet would.
func (d *draft) addDefaults() {
	const assumed = "assumed"
	labels, status := d.Node.Labels, &d.Node.Status
	for _, l := range []struct{ stable, beta, assumed string }{
		{corev1.LabelOSStable, "beta.kubernetes.io/os", "linux"},
		{corev1.LabelArchStable, "beta.kubernetes.io/arch", d.group.usualArch},
		{corev1.LabelInstanceTypeStable, corev1.LabelInstanceType, ""},
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, ""},
		{corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion, ""},
	} {
		d.defaultLabel(l.stable, labels[l.beta], "as "+l.beta)
		d.defaultLabel(l.stable, l.assumed, assumed)
		d.defaultLabel(l.beta, labels[l.stable], "as "+l.stable)
	}
	labels[TemplateLabel] = "true"
	if _, known := status.Allocatable[corev1.ResourcePods]; !known {
		status.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(learn.DefaultMaxPods, resource.DecimalSI)
		status.Capacity[corev1.ResourcePods] = status.Allocatable[corev1.ResourcePods]
		d.Origins[fieldAllocatable+string(corev1.ResourcePods)] = assumed
	}
	switch declared := d.declared.Node.Status.DeclaredFeatures; {
	case d.group.observed.ReadyNodes > 0:
		status.DeclaredFeatures = d.group.observed.Features
	case len(declared) > 0:
		status.DeclaredFeatures = slices.Sorted(slices.Values(declared))
	default:
		status.DeclaredFeatures = d.group.usualFeatures
	}
}
