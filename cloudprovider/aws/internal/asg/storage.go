package asg

import (
	"cmp"
	"fmt"
	"strings"
)

// The EBS CSI driver's rules for an instance type's attachments.
const (
	ebsDriver = "ebs.csi.aws.com"

	xenAttachments      = 39
	unlistedAttachments = 27
	// mostSharedOnMetal is the highest limit that a metal type shares. EC2 lists
	// some with more as shared, and the driver treats those as dedicated.
	mostSharedOnMetal = 31
)

// volumes returns the size in GiB, or 0 if unknown, of each EBS volume attached at boot.
func (m machine) volumes() map[string]int64 {
	volumes := map[string]int64{m.rootDevice(): 0}
	if m.bottlerocket() {
		volumes[m.kubeletDevice()] = 0
	}
	for _, devices := range [][]Device{m.Image.Devices, m.Spec.Devices} {
		for _, device := range devices {
			if device.EBS {
				volumes[device.Name] = cmp.Or(device.GiB, volumes[device.Name])
			} else {
				delete(volumes, device.Name)
			}
		}
	}
	return volumes
}

// rootDevice falls back on the two names that Amazon's images use.
func (m machine) rootDevice() string {
	if m.Image.RootDevice != "" {
		return m.Image.RootDevice
	}
	for _, device := range m.Spec.Devices {
		if device.Name == "/dev/sda1" {
			return device.Name
		}
	}
	return "/dev/xvda"
}

// kubeletDevice is the volume that holds pods' ephemeral storage.
func (m machine) kubeletDevice() string {
	if m.bottlerocket() {
		return "/dev/xvdb"
	}
	return m.rootDevice()
}

func (m machine) disk() (disk supply, known bool) {
	size := cmp.Or(m.managed.DiskGiB, m.volumes()[m.kubeletDevice()])
	origin := fmt.Sprintf("%dGi volume %s, less 1Gi for the kubelet and %d%% for eviction", size, m.kubeletDevice(), evictionDiskPercent)
	return bytesLess(size*gib, reservedDisk+size*gib*evictionDiskPercent/100, origin), size > 0
}

// attachLimit is what the driver reports once a full node has the network interfaces
// that it needs. A young node reports more, and the figure falls as pods arrive.
func (m machine) attachLimit() (limit int32, origin string) {
	slots := cmp.Or(m.Type.Attachments, unlistedAttachments)
	dedicated := m.Type.DedicatedAttachments || m.Type.Metal && slots > mostSharedOnMetal
	if family, _, _ := strings.Cut(m.Type.Name, "."); m.Type.Xen && (family == "p3" || family == "f1") {
		// The driver's list of Xen types lacks these, so they get its default.
		slots, dedicated = unlistedAttachments, false
	} else if m.Type.Xen {
		slots, dedicated = xenAttachments, true
	}
	atBoot := int64(len(m.volumes()))
	origin = fmt.Sprintf("%s: %d attachments, less %d at boot", m.Type.Name, slots, atBoot)
	free := slots - atBoot
	if extra := m.podInterfaces() - 1 + m.Spec.ExtraInterfaces; !dedicated && extra > 0 {
		free -= extra
		origin += fmt.Sprintf(" and %d for further network interfaces", extra)
	}
	return int32(max(free, 1)), origin
}

// podInterfaces is how many interfaces the pod limit takes. Windows, and a CNI other than AWS's, use one.
func (m machine) podInterfaces() int64 {
	if m.windows() || m.settings.FixedPods > 0 {
		return 1
	}
	each := (m.Type.AddressesPerInterface - 1) * m.addressesPerSlot()
	if each <= 0 {
		return max(m.Type.PodInterfaces, 1)
	}
	return max(min((m.podLimit()-hostNetworkPods+each-1)/each, m.Type.PodInterfaces), 1)
}
