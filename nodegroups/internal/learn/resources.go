package learn

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// IsExtended reports whether a resource comes from a device plugin or an operator,
// and so may appear some time after its node does.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func allocatable(node *corev1.Node) corev1.ResourceList { return node.Status.Allocatable }
func capacity(node *corev1.Node) corev1.ResourceList    { return node.Status.Capacity }

func compareQuantities(a, b resource.Quantity) int { return a.Cmp(b) }

func positive(list corev1.ResourceList, name corev1.ResourceName) bool {
	amount := list[name]
	return amount.Sign() > 0
}

// DefaultMaxPods is the kubelet's.
const DefaultMaxPods = 110

// isDefaulted spots the pod limit that a node written by hand is given when it states none.
func isDefaulted(node *corev1.Node, name corev1.ResourceName, amount resource.Quantity) bool {
	return name == corev1.ResourcePods && node.CreationTimestamp.IsZero() && amount.Value() == DefaultMaxPods
}

func agreeOnResources(samples []Sample, of func(*corev1.Node) corev1.ResourceList, prior Prior, previous corev1.ResourceList) corev1.ResourceList {
	amounts := map[corev1.ResourceName][]resource.Quantity{}
	for _, s := range samples {
		for name, amount := range of(s.Node) {
			if amount.Sign() > 0 && !isDefaulted(s.Node, name, amount) {
				amounts[name] = append(amounts[name], amount)
			}
		}
	}
	var declared corev1.ResourceList
	if prior.Declared != nil {
		declared = of(prior.Declared)
	}
	agreed := corev1.ResourceList{}
	for name, values := range amounts {
		if IsExtended(name) && !equipped(samples, func(s Sample) bool { return positive(of(s.Node), name) }) {
			continue
		}
		if tieBreak, ok := declared[name]; ok && len(values) == 2 && !prior.Mixed {
			values = append(values, tieBreak)
		}
		agreed[name] = cautious(values, compareQuantities)
	}
	for name, before := range previous {
		now, ok := agreed[name]
		if !ok && allYoung(samples) && !IsSplit(name, agreed) || ok && prior.Mixed && before.Cmp(now) < 0 {
			agreed[name] = before
		}
	}
	if len(agreed) == 0 {
		return nil
	}
	return agreed
}

// IsSplit reports whether a node offers a device in parts, under other names: as time
// slices (nvidia.com/gpu.shared) or as MIG instances (nvidia.com/mig-1g.10gb).
func IsSplit(device corev1.ResourceName, offered corev1.ResourceList) bool {
	vendor, kind, _ := strings.Cut(string(device), "/")
	for name := range offered {
		part := strings.HasPrefix(string(name), string(device)+".") || kind == "gpu" && strings.HasPrefix(string(name), vendor+"/mig-")
		if part && kind != "" && positive(offered, name) {
			return true
		}
	}
	return false
}
