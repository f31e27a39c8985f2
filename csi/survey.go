package csi

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/utils/ptr"
)

// SurveyInput holds the objects that tell which drivers a cluster has.
//
// Deprecated: it serves only package nodegroups, whose Assess gives the result.
type SurveyInput struct {
	Nodes          []*corev1.Node
	CSINodes       []*storagev1.CSINode
	CSIDrivers     []*storagev1.CSIDriver
	StorageClasses []*storagev1.StorageClass
	Volumes        []*corev1.PersistentVolume
}

// Survey is what a cluster shows of its CSI drivers, by name. It lets a group
// that has never had a node borrow from the nodes of others.
//
// Deprecated: it serves only package nodegroups, whose Assess gives the result.
type Survey map[string]*SurveyedDriver

// SurveyedDriver is what a cluster shows of one driver.
//
// Deprecated: it serves only package nodegroups, whose Assess gives the result.
type SurveyedDriver struct {
	// Installed drivers can be expected to register on a new node.
	Installed bool
	// Used drivers are named by a StorageClass or a volume, in-tree ones included.
	Used bool
	// Required drivers keep pods off a node until they have registered there.
	Required bool
	// LimitFalls is set if the driver revises its limit while a node runs.
	LimitFalls bool

	lowest       int32
	lowestByType map[string]int32
	topologyKeys []string
	// examples holds the first node, by name, that runs the driver in each zone.
	examples map[string]*corev1.Node
}

// NewSurvey reads the drivers out of a cluster's objects.
//
// Deprecated: it serves only package nodegroups, whose Assess gives the result.
func NewSurvey(in SurveyInput) Survey {
	s := Survey{}
	for _, object := range in.CSIDrivers {
		d := s.driver(object.Name)
		d.Installed = true
		d.Required = ptr.Deref(object.Spec.PreventPodSchedulingIfMissing, false)
		d.LimitFalls = object.Spec.NodeAllocatableUpdatePeriodSeconds != nil
	}
	s.addRegistrations(in.Nodes, in.CSINodes)
	s.addUses(in)
	return s
}

// Names lists the drivers, sorted.
func (s Survey) Names() []string { return slices.Sorted(maps.Keys(s)) }

// Driver describes a driver. One that the cluster does not mention gives the zero value.
func (s Survey) Driver(name string) SurveyedDriver { return ptr.Deref(s[name], SurveyedDriver{}) }

func (s Survey) driver(name string) *SurveyedDriver {
	if s[name] == nil {
		s[name] = &SurveyedDriver{lowestByType: map[string]int32{}, examples: map[string]*corev1.Node{}}
	}
	return s[name]
}

func (s Survey) addRegistrations(nodes []*corev1.Node, csiNodes []*storagev1.CSINode) {
	if len(csiNodes) == 0 {
		return
	}
	byName := make(map[string]*corev1.Node, len(nodes))
	for _, node := range nodes {
		byName[node.Name] = node
	}
	for _, csiNode := range csiNodes {
		if node := byName[csiNode.Name]; node != nil {
			for _, registered := range DriversOf(csiNode) {
				s.driver(registered.Name).add(node, registered)
			}
		}
	}
}

func (d *SurveyedDriver) add(node *corev1.Node, registered NodeDriver) {
	d.Installed = true
	if limit := ptr.Deref(registered.Limit, 0); limit > 0 {
		machineType := node.Labels[corev1.LabelInstanceTypeStable]
		d.lowest = lowerKnown(d.lowest, limit)
		d.lowestByType[machineType] = lowerKnown(d.lowestByType[machineType], limit)
	}
	for _, key := range registered.TopologyKeys {
		if i, found := slices.BinarySearch(d.topologyKeys, key); !found {
			d.topologyKeys = slices.Insert(d.topologyKeys, i, key)
		}
	}
	zone := node.Labels[corev1.LabelTopologyZone]
	if example := d.examples[zone]; example == nil || node.Name < example.Name {
		d.examples[zone] = node
	}
}

func lowerKnown(known, limit int32) int32 {
	if known == 0 {
		return limit
	}
	return min(known, limit)
}

func (s Survey) addUses(in SurveyInput) {
	translator := csitranslation.New()
	useInTree := func(plugin string) {
		if name, err := translator.GetCSINameFromInTreeName(plugin); err == nil {
			s.driver(name).Used = true
		}
	}
	for _, class := range in.StorageClasses {
		// A CSI driver's name has no slash; in-tree and external provisioners' do.
		if strings.Contains(class.Provisioner, "/") {
			useInTree(class.Provisioner)
		} else if class.Provisioner != "" {
			d := s.driver(class.Provisioner)
			d.Used = true
			d.Installed = d.Installed || len(in.CSINodes) > 0
		}
	}
	for _, volume := range in.Volumes {
		if volume.Spec.CSI != nil {
			s.driver(volume.Spec.CSI.Driver).Used = true
		} else if plugin, err := translator.GetInTreePluginNameFromSpec(volume, nil); err == nil {
			useInTree(plugin)
		}
	}
}

// LowestLimit returns the lowest limit on any node, or 0 if none reports one.
func (d SurveyedDriver) LowestLimit() int32 { return d.lowest }

// LimitOn returns the lowest limit on nodes of a machine type, or 0 if none reports one.
func (d SurveyedDriver) LimitOn(machineType string) int32 {
	if machineType == "" {
		return 0
	}
	return d.lowestByType[machineType]
}

// Unlimited reports whether the driver runs on some node, and no node reports a limit.
func (d SurveyedDriver) Unlimited() bool { return len(d.examples) > 0 && d.lowest == 0 }
