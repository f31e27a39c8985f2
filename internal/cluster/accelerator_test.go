package cluster_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tandem/tandem/internal/cluster"
)

func TestATypeIsALabelsValueOrAResourcesName(t *testing.T) {
	var node corev1.Node
	node.Labels = map[string]string{"accelerator": "a100"}
	node.Status.Capacity = corev1.ResourceList{"cpu": resource.MustParse("8"), "nvidia.com/gpu": resource.MustParse("4")}
	node.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("3"), "amd.com/gpu": resource.MustParse("0")}
	for gpuType, want := range map[string]int64{"a100": 4, "nvidia.com/gpu": 4, "h100": 0, "amd.com/gpu": 0} {
		if got := cluster.CountAccelerators(&node, "accelerator", gpuType); got != want {
			t.Errorf("%s: got %d, want %d", gpuType, got, want)
		}
	}
	if got := cluster.AcceleratorOf(&node); got != "nvidia.com/gpu" {
		t.Errorf("the accelerator is %q", got)
	}
}

func TestPartsOfAGPUCountAsTheDevicesTheyAreCutFrom(t *testing.T) {
	for want, resources := range map[int64]map[corev1.ResourceName]string{
		0: {"nvidia.com/hostdev": "4", "example.com/migrations": "2"},
		1: {"nvidia.com/gpu": "0", "nvidia.com/gpu.shared": "10"},
		2: {"nvidia.com/mig-1g.10gb": "8", "nvidia.com/mig-3g.40gb": "2"},
		5: {"nvidia.com/gpu": "4", "nvidia.com/mig-2g.20gb": "3"},
	} {
		var node corev1.Node
		node.Labels, node.Status.Allocatable = map[string]string{"accelerator": "a100"}, corev1.ResourceList{}
		for name, amount := range resources {
			node.Status.Allocatable[name] = resource.MustParse(amount)
		}
		if got := cluster.CountAccelerators(&node, "accelerator", "a100"); got != want {
			t.Errorf("%v: got %d, want %d", resources, got, want)
		}
	}
}
