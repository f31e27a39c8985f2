package clusterapi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/internal/declare"
)

const (
	capacityPrefix = "capacity.cluster-autoscaler.kubernetes.io/"
	fromAnnotation = "capacity annotation"
)

// declareCapacity applies the capacity annotations, and reports each part that it cannot read.
func declareCapacity(b declare.Builder, annotations map[string]string) []cloudprovider.Notice {
	var notices []cloudprovider.Notice
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		name, ok := strings.CutPrefix(key, capacityPrefix)
		if !ok || annotations[key] == "" {
			continue
		}
		values := []string{annotations[key]}
		if name == "labels" || name == "taints" || name == "csi-driver" {
			values = items(annotations[key])
		}
		for _, value := range values {
			if err := declareValue(b, name, value, annotations); err != nil {
				notices = append(notices, invalidAnnotation(key, err))
			}
		}
	}
	return notices
}

func declareValue(b declare.Builder, name, value string, annotations map[string]string) error {
	switch name {
	case "cpu", "memory":
		return declareAmount(b, corev1.ResourceName(name), value)
	case "ephemeral-disk":
		return declareAmount(b, corev1.ResourceEphemeralStorage, value)
	case "maxPods":
		return declareAmount(b, corev1.ResourcePods, value)
	case "gpu-count":
		return declareGPUs(b, value, annotations[capacityPrefix+"gpu-type"], annotations[capacityPrefix+"dra-driver"])
	case "gpu-type", "dra-driver":
		return nil
	case "labels":
		return declareLabel(b, value)
	case "taints":
		return declareTaint(b, value)
	case "csi-driver":
		return declareAttachLimit(b, value)
	default:
		return errors.New("there is no such capacity annotation")
	}
}

// declareAmount takes zero to mean not set, as Cluster Autoscaler does.
func declareAmount(b declare.Builder, name corev1.ResourceName, text string) error {
	amount, err := declare.ParseAmount(text)
	if err == nil && !amount.IsZero() {
		b.Resource(name, amount, amount, fromAnnotation)
	}
	return err
}

func declareGPUs(b declare.Builder, text, gpuType, driver string) error {
	count, err := declare.ParseCount(text)
	switch {
	case err != nil || count == 0:
		return err
	case gpuType == "" && driver == "":
		return errors.New("it needs a gpu-type or a dra-driver annotation")
	case driver != "" && count > resourcev1.ResourceSliceMaxDevices:
		return fmt.Errorf("a DRA driver can be given at most %d devices", resourcev1.ResourceSliceMaxDevices)
	}
	if gpuType != "" {
		if err := declare.CheckKey(gpuType); err != nil {
			return err
		}
		amount := *resource.NewQuantity(int64(count), resource.DecimalSI)
		b.Resource(corev1.ResourceName(gpuType), amount, amount, fromAnnotation)
	}
	if driver != "" {
		b.Template.ResourceSlices = []*resourcev1.ResourceSlice{gpuSlice(driver, count)}
	}
	return nil
}

func gpuSlice(driver string, count int32) *resourcev1.ResourceSlice {
	const node = "template"
	slice := &resourcev1.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: node + "-" + driver},
		Spec:       resourcev1.ResourceSliceSpec{Driver: driver, NodeName: new(node), Pool: resourcev1.ResourcePool{Name: node, ResourceSliceCount: 1}},
	}
	for i := range count {
		slice.Spec.Devices = append(slice.Spec.Devices, resourcev1.Device{
			Name:       fmt.Sprintf("gpu-%d", i),
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{"type": {StringValue: new("gpu")}},
		})
	}
	return slice
}

func declareLabel(b declare.Builder, text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok {
		return fmt.Errorf("%q is not KEY=VALUE", text)
	}
	err := declare.CheckLabel(key, value)
	if err == nil {
		b.Label(key, value, fromAnnotation)
	}
	return err
}

// declareTaint reads KEY=VALUE:EFFECT or KEY:EFFECT.
func declareTaint(b declare.Builder, text string) error {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint, err := declare.ParseTaint(key, value+":"+effect)
	if err != nil {
		return fmt.Errorf("taint %q: %w", key, err)
	}
	b.Taint(taint, fromAnnotation)
	return nil
}

func declareAttachLimit(b declare.Builder, text string) error {
	driver, count, _ := strings.Cut(text, "=")
	driver = strings.TrimSpace(driver)
	if err := declare.CheckKey(driver); err != nil {
		return err
	}
	limit, err := declare.ParseCount(count)
	if err != nil {
		return fmt.Errorf("the limit of %s: %w", driver, err)
	}
	// A limit of 0 declares a driver without saying how many volumes it takes.
	if limit > 0 {
		b.AttachLimit(driver, limit, fromAnnotation)
	}
	return nil
}
