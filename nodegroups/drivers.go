package nodegroups

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// addDrivers gives the template its CSINode and the drivers' topology labels. Until
// the group's own nodes say otherwise, it runs every driver that the cluster has.
func (d *draft) addDrivers() {
	observed, survey := d.group.observed, d.group.survey
	names := slices.AppendSeq(survey.Names(), maps.Keys(d.declared.AttachLimits))
	learned := map[string]*learn.Driver{}
	for i, driver := range observed.Drivers {
		learned[driver.Name] = &observed.Drivers[i]
		names = append(names, driver.Name)
	}
	slices.Sort(names)
	var drivers []csi.NodeDriver
	for _, name := range slices.Compact(names) {
		_, declared := d.declared.AttachLimits[name]
		surveyed := survey.Driver(name)
		absent := observed.DriversComplete && learned[name] == nil
		if absent && (!declared || surveyed.Required) {
			continue
		}
		drivers = append(drivers, d.driver(name, learned[name]))
		if !absent {
			d.addTopology(name)
		}
		if !absent && surveyed.Installed && (learned[name] != nil || declared || surveyed.Used && surveyed.LowestLimit() > 0) {
			d.awaitedDrivers = append(d.awaitedDrivers, name)
		}
	}
	d.CSINode = csi.NewNode(d.Node.Name, drivers)
}

func (d *draft) driver(name string, learned *learn.Driver) csi.NodeDriver {
	field := fieldAttachLimit + name
	driver := csi.NodeDriver{Name: name}
	if learned != nil {
		driver = learned.NodeDriver
	}
	declared, isDeclared := d.declared.AttachLimits[name]
	surveyed := d.group.survey.Driver(name)
	machineType := d.Node.Labels[corev1.LabelInstanceTypeStable]
	// A mixed group declares the limit of its worst type, with every interface attached.
	firm := learned != nil && learned.Firm || d.declared.Mixed && d.group.observed.DriversComplete
	switch alike, lowest := surveyed.LimitOn(machineType), surveyed.LowestLimit(); {
	case learned != nil && (!isDeclared || learned.Limit != nil && (firm || *learned.Limit < declared)):
		d.Origins[field] = d.learned
	case isDeclared:
		driver.Limit, d.Origins[field] = &declared, d.declaredOrigin(field)
	case alike > 0:
		driver.Limit, d.Origins[field] = &alike, "seen on other "+machineType+" nodes"
	case lowest > 0:
		driver.Limit, d.Origins[field] = &lowest, "unknown; the lowest on any node is assumed"
		d.unknownLimits = append(d.unknownLimits, name)
	case surveyed.Unlimited():
		d.Origins[field] = "no node reports a limit"
	default:
		d.Origins[field] = "unknown"
		d.unknownLimits = append(d.unknownLimits, name)
	}
	return driver
}

func (d *draft) addTopology(driver string) {
	topology := d.group.survey.Topology(driver, d.Zone)
	for key, value := range topology.Labels {
		d.defaultLabel(key, value, "set by CSI driver "+driver)
	}
	d.perNodeLabels = append(d.perNodeLabels, topology.PerNode...)
}

// expectedCSINode is a node's CSINode once the template's drivers have registered.
func (g *groupRun) expectedCSINode(node string, t *Template) *storagev1.CSINode {
	return csi.NewNode(node, csi.Merge(csi.DriversOf(g.csiNodes[node]), csi.DriversOf(t.CSINode)))
}

func completeCSINodes(c *cluster, runs []*groupRun) []*storagev1.CSINode {
	complete := maps.Clone(c.csiNodes)
	for _, g := range runs {
		for _, m := range g.members {
			name := m.node.Name
			t := g.templateFor(learn.ZoneOf(m.node.Labels))
			if t == nil || len(t.CSINode.Spec.Drivers) == 0 {
				continue
			}
			if registered := c.csiNodes[name]; registered == nil || m.young && len(registered.Spec.Drivers) == 0 {
				complete[name] = csi.NewNode(name, csi.DriversOf(t.CSINode))
			}
		}
	}
	csiNodes := make([]*storagev1.CSINode, 0, len(complete))
	for _, name := range slices.Sorted(maps.Keys(complete)) {
		csiNodes = append(csiNodes, complete[name])
	}
	return csiNodes
}
