package csi

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Topology is the labels that a driver puts on a node when it registers. Volumes
// are bound to nodes by them, so a template without them takes no such volume.
type Topology struct {
	Labels map[string]string
	// PerNode are the keys whose value is the node's own name.
	PerNode []string
}

// Topology predicts a driver's labels on a new node in a zone, which is "" if unknown.
func (s Survey) Topology(driver, zone string) Topology {
	topology := Topology{Labels: map[string]string{}}
	if key := zoneKeyOf(driver); key != "" && zone != "" {
		topology.Labels[key] = zone
	}
	d := s.Driver(driver)
	if len(d.examples) == 0 {
		return topology
	}
	example, sameZone := d.examples[zone]
	if !sameZone {
		example = d.examples[slices.Max(slices.Collect(maps.Keys(d.examples)))]
	}
	for _, key := range d.topologyKeys {
		switch value := example.Labels[key]; {
		case value == "":
		case value == example.Name || value == example.Labels[corev1.LabelHostname]:
			topology.PerNode = append(topology.PerNode, key)
		case zone == "":
		case value == example.Labels[corev1.LabelTopologyZone]:
			topology.Labels[key] = zone
		case sameZone && (strings.Contains(key, "zone") || strings.Contains(key, "region")):
			topology.Labels[key] = value
		}
	}
	return topology
}

// zoneKeyOf gives the zone label of the drivers that the large clouds ship.
func zoneKeyOf(driver string) string {
	switch driver {
	case "ebs.csi.aws.com", "disk.csi.azure.com", "cinder.csi.openstack.org":
		return "topology." + driver + "/zone"
	case "pd.csi.storage.gke.io":
		return "topology.gke.io/zone"
	}
	return ""
}
