package asg

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// The defaults of the EKS AMI's kubelet.
const (
	mib = 1 << 20
	gib = 1 << 30

	evictionMemoryMiB   = 100
	evictionDiskPercent = 10
	reservedDisk        = gib
	// hostNetworkPods are aws-node and kube-proxy, which need no address.
	hostNetworkPods    = 2
	podsWithoutLookup  = 110
	addressesPerPrefix = 16
)

const (
	resourceEFA            corev1.ResourceName = "vpc.amazonaws.com/efa"
	resourceWindowsAddress corev1.ResourceName = "vpc.amazonaws.com/PrivateIPv4Address"
)

// machine is a Candidate as a node.
type machine struct {
	Candidate
	settings Settings
	// managed is the zero value outside a managed node group.
	managed Nodegroup
	// taggedPods is the pod limit that a tag gives, or 0.
	taggedPods int64
}

// supply is how much of a resource a machine has, and why.
type supply struct {
	capacity, allocatable resource.Quantity
	origin                string
}

func (m machine) windows() bool {
	return m.Image.Windows || strings.HasPrefix(m.managed.AMIType, "WINDOWS")
}

func (m machine) bottlerocket() bool {
	return strings.HasPrefix(m.Image.Name, "bottlerocket") || strings.HasPrefix(m.managed.AMIType, "BOTTLEROCKET")
}

func (m machine) os() string {
	if m.windows() {
		return "windows"
	}
	return "linux"
}

func (m machine) arch() string {
	if m.Type.ARM {
		return "arm64"
	}
	return "amd64"
}

func (m machine) supplies() map[corev1.ResourceName]supply {
	pods := m.pods()
	supplies := map[corev1.ResourceName]supply{
		corev1.ResourceCPU:    m.cpu(),
		corev1.ResourceMemory: m.memory(),
		corev1.ResourcePods:   pods,
	}
	if disk, known := m.disk(); known {
		supplies[corev1.ResourceEphemeralStorage] = disk
	}
	for name, count := range m.Type.Accelerators {
		supplies[name] = whole(count, "instance type "+m.Type.Name)
	}
	if m.Spec.EFAs > 0 {
		supplies[resourceEFA] = whole(m.Spec.EFAs, m.Spec.Source)
	}
	if m.windows() && m.settings.FixedPods == 0 {
		supplies[resourceWindowsAddress] = pods
	}
	return supplies
}

func whole(count int64, origin string) supply {
	amount := *resource.NewQuantity(count, resource.DecimalSI)
	return supply{amount, amount, origin}
}

func bytesLess(capacity, reserved int64, origin string) supply {
	return supply{
		*resource.NewQuantity(capacity, resource.BinarySI),
		*resource.NewQuantity(max(capacity-reserved, 0), resource.BinarySI),
		origin,
	}
}

func (m machine) vcpus() int64 {
	return cmp.Or(m.Spec.VCPUs, m.Type.VCPUs)
}

func (m machine) cpu() supply {
	cores := m.vcpus()
	// 6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest.
	band := func(from, to, perTenThousand int64) int64 {
		return max(min(cores, to)-from, 0) * perTenThousand / 10
	}
	reserved := band(0, 1, 600) + band(1, 2, 100) + band(2, 4, 50) + band(4, cores, 25)
	return supply{
		*resource.NewQuantity(cores, resource.DecimalSI),
		*resource.NewMilliQuantity(cores*1000-reserved, resource.DecimalSI),
		fmt.Sprintf("%s: %d vCPUs, less %dm for the kubelet", m.Type.Name, cores, reserved),
	}
}

func (m machine) memory() supply {
	kernel := int64(float64(m.Type.MemoryMiB) * m.settings.MemoryOverhead)
	// On the EKS AMI the reserve follows the interfaces' pod limit even when the kubelet's is set otherwise.
	pods := m.interfacePods(1)
	if m.bottlerocket() {
		pods = m.podLimit()
	}
	kubelet := 11*pods + 255
	return bytesLess((m.Type.MemoryMiB-kernel)*mib, (kubelet+evictionMemoryMiB)*mib, fmt.Sprintf(
		"%s: %dMi, less about %dMi for the kernel, %dMi for the kubelet and %dMi for eviction",
		m.Type.Name, m.Type.MemoryMiB, kernel, kubelet, evictionMemoryMiB))
}

// interfacePods is the VPC CNI's limit. Each interface keeps one address for itself.
func (m machine) interfacePods(addressesPerSlot int64) int64 {
	if m.Type.PodInterfaces == 0 || m.Type.AddressesPerInterface == 0 {
		return podsWithoutLookup
	}
	return m.Type.PodInterfaces*(m.Type.AddressesPerInterface-1)*addressesPerSlot + hostNetworkPods
}

// podLimit is the kubelet's max-pods.
func (m machine) podLimit() int64 {
	if m.taggedPods > 0 {
		return m.taggedPods
	}
	return new(m.pods().allocatable).Value()
}

// addressesPerSlot is how many pods one of an interface's address slots serves.
func (m machine) addressesPerSlot() int64 {
	if m.settings.PrefixDelegation && !m.Type.Xen {
		return addressesPerPrefix
	}
	return 1
}

func (m machine) pods() supply {
	if m.settings.FixedPods > 0 {
		return whole(m.settings.FixedPods, "--aws-pod-limit")
	}
	perSlot, how := m.addressesPerSlot(), "network interfaces"
	prefixes := perSlot > 1
	if prefixes {
		how = "network interfaces with prefix delegation"
	}
	pods := m.interfacePods(perSlot)
	if m.windows() {
		pods, how = max(m.Type.AddressesPerInterface-1, 0)*perSlot, "Windows uses one network interface"
	}
	ceiling := int64(110)
	if m.vcpus() >= 30 {
		ceiling = 250
	}
	eksChoosesAMI := m.managed.AMIType != "" && m.managed.AMIType != "CUSTOM"
	if (prefixes || eksChoosesAMI) && pods > ceiling {
		pods, how = ceiling, "the ceiling that EKS sets for its size"
	}
	return whole(pods, m.Type.Name+": "+how)
}
