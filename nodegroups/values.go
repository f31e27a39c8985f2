package nodegroups

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelpers "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/csi"
	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// universalResources are on every real node, so a template without one is ignorant of it.
func universalResources() []corev1.ResourceName {
	return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
}

// Knows reports whether the template's amount of a resource is known, if only to be zero.
func (t Template) Knows(resource corev1.ResourceName) bool {
	_, stated := t.Node.Status.Allocatable[resource]
	return stated || !slices.Contains(universalResources(), resource)
}

// AttachLimit returns a CSI driver's limit on the template, and whether it is known.
// A driver known to have no limit gives math.MaxInt32. An unknown limit gives the
// one that is assumed in its place, or 0 if there was nothing to go by.
func (t Template) AttachLimit(driver string) (limit int32, known bool) {
	for _, d := range csi.DriversOf(t.CSINode) {
		if d.Name != driver {
			continue
		}
		if slices.Contains(t.unknownLimits, driver) {
			return ptr.Deref(d.Limit, 0), false
		}
		return ptr.Deref(d.Limit, math.MaxInt32), true
	}
	return 0, false
}

// Value is one value of a Template, and where it came from.
type Value struct {
	// Field is a key of Origins.
	Field  string
	Value  string
	Origin string
}

// Values lists the template's labels, taints, resources, limits, devices, volumes and pods, sorted by field.
func (t Template) Values() []Value {
	texts := t.texts()
	var values []Value
	for _, field := range slices.Sorted(maps.Keys(t.Origins)) {
		values = append(values, Value{Field: field, Value: texts[field], Origin: t.Origins[field]})
	}
	for _, resource := range universalResources() {
		if !t.Knows(resource) {
			values = append(values, Value{Field: fieldAllocatable + string(resource), Value: "unknown", Origin: "neither declared nor seen on a node"})
		}
	}
	slices.SortFunc(values, func(a, b Value) int { return strings.Compare(a.Field, b.Field) })
	return values
}

func (t Template) texts() map[string]string {
	texts := map[string]string{}
	for key, value := range t.Node.Labels {
		texts[fieldLabel+key] = value
	}
	for _, taint := range t.Node.Spec.Taints {
		texts[fieldTaint+taint.Key] = taint.Value + ":" + string(taint.Effect)
	}
	for name, amount := range t.Node.Status.Allocatable {
		texts[fieldAllocatable+string(name)] = amount.String()
	}
	for _, d := range csi.DriversOf(t.CSINode) {
		switch limit, known := t.AttachLimit(d.Name); {
		case d.Limit != nil:
			texts[fieldAttachLimit+d.Name] = strconv.Itoa(int(limit))
		case known:
			texts[fieldAttachLimit+d.Name] = "none"
		default:
			texts[fieldAttachLimit+d.Name] = "unknown"
		}
	}
	devices := map[string]int{}
	for _, slice := range t.ResourceSlices {
		devices[slice.Spec.Driver] += len(slice.Spec.Devices)
		texts[fieldDevices+slice.Spec.Driver] = strconv.Itoa(devices[slice.Spec.Driver])
	}
	disks := map[string][]string{}
	for _, volume := range t.PersistentVolumes {
		class := volume.Spec.StorageClassName
		disks[class] = append(disks[class], volume.Spec.Capacity.Storage().String())
		texts[fieldVolumes+class] = strings.Join(disks[class], ", ")
	}
	for _, pod := range t.Pods {
		requests := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
		texts[fieldPod+pod.Namespace+"/"+learn.Role(pod)] = fmt.Sprintf("%s cpu, %s memory", requests.Cpu(), requests.Memory())
	}
	return texts
}
