package shrink

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/simulator"
)

// utilization is how full a node is, by the measure that counts for it.
type utilization struct {
	share     float64
	of        string
	threshold float64
}

func (u utilization) low() bool        { return u.share <= u.threshold }
func (u utilization) rounded() float64 { return math.Round(u.share*1e4) / 1e4 }

func (u utilization) String() string {
	return fmt.Sprintf("%.4g%% of its %s is requested, and the threshold is %.4g%%", 100*u.share, u.of, 100*u.threshold)
}

// meter measures nodes. It reads their pods only where some must be left out.
type meter struct {
	*Inspector
	// discounted marks the nodes with a pod that should have stopped long ago, or that is spare: a buffer's.
	discounted map[string]bool
	spare      map[*corev1.Pod]bool
	// busiestPool holds the share of devices in use, for nodes that publish any.
	busiestPool map[string]float64
}

func (m *meter) prepare(terminating []*corev1.Pod) {
	m.discounted = map[string]bool{}
	for _, pod := range terminating {
		if isOverdue(pod, m.state.Now) {
			m.discounted[pod.Spec.NodeName] = true
		}
	}
	m.measurePools()
}

func (m *meter) measurePools() {
	type pool struct{ driver, name string }
	type usage struct {
		node       string
		generation int64
		devices    int
		used       map[string]bool
	}
	pools := map[pool]*usage{}
	for _, slice := range m.state.ResourceSlices {
		spec, key := &slice.Spec, pool{slice.Spec.Driver, slice.Spec.Pool.Name}
		if spec.NodeName == nil {
			continue
		}
		if u := pools[key]; u == nil || u.generation < spec.Pool.Generation {
			pools[key] = &usage{node: *spec.NodeName, generation: spec.Pool.Generation, used: map[string]bool{}}
		}
		if u := pools[key]; u.generation == spec.Pool.Generation {
			u.devices += len(spec.Devices)
		}
	}
	for _, claim := range m.state.ResourceClaims {
		if claim.Status.Allocation == nil {
			continue
		}
		for _, result := range claim.Status.Allocation.Devices.Results {
			if u := pools[pool{result.Driver, result.Pool}]; u != nil && !ptr.Deref(result.AdminAccess, false) {
				u.used[result.Device] = true
			}
		}
	}
	m.busiestPool = map[string]float64{}
	for _, u := range pools {
		if u.devices > 0 {
			m.busiestPool[u.node] = max(m.busiestPool[u.node], float64(len(u.used))/float64(u.devices))
		}
	}
}

func (m *meter) measure(node *simulator.Node, options cloudprovider.Options) utilization {
	ignoreDaemons := ptr.Deref(options.IgnoreDaemonSetsUtilization, m.config.IgnoreDaemonSets)
	gpuThreshold := ptr.Deref(options.ScaleDownGPUUtilizationThreshold, m.config.GPUUtilizationThreshold)
	if gpus := cluster.Accelerators(node.Object()); len(gpus) > 0 {
		share := func(gpu corev1.ResourceName) float64 { return m.shares(node, ignoreDaemons, gpu)[0] }
		busiest := slices.MaxFunc(gpus, func(a, b corev1.ResourceName) int { return cmp.Compare(share(a), share(b)) })
		return utilization{share(busiest), string(busiest), gpuThreshold}
	}
	if share, hasDevices := m.busiestPool[node.Name()]; hasDevices {
		return utilization{share, "busiest device pool", gpuThreshold}
	}
	threshold := ptr.Deref(options.ScaleDownUtilizationThreshold, m.config.UtilizationThreshold)
	shares := m.shares(node, ignoreDaemons, corev1.ResourceCPU, corev1.ResourceMemory)
	if shares[1] > shares[0] {
		return utilization{shares[1], "memory", threshold}
	}
	return utilization{shares[0], "cpu", threshold}
}

// shares gives requests over allocatable for one or two resources. Ignored pods
// leave both sides of the ratio, and overdue and spare ones the top.
func (m *meter) shares(node *simulator.Node, ignoreDaemons bool, names ...corev1.ResourceName) (shares [2]float64) {
	var ignored, overdue [2]int64
	if ignoreDaemons || m.config.IgnoreMirrorPods || m.discounted[node.Name()] {
		for _, pod := range node.Pods() {
			sums := &ignored
			if isOverdue(pod, m.state.Now) || m.spare[pod] {
				sums = &overdue
			} else if skip := ignoreDaemons && m.isDaemon(pod) || m.config.IgnoreMirrorPods && isMirror(pod); !skip {
				continue
			}
			requests := simulator.Requests(pod)
			for i, name := range names {
				sums[i] += requests.Get(name)
			}
		}
	}
	for i, name := range names {
		requested, room := node.Requested(name)-ignored[i]-overdue[i], node.Allocatable(name)-ignored[i]
		if room > 0 {
			shares[i] = float64(requested) / float64(room)
		} else if requested > 0 {
			shares[i] = 1
		}
	}
	return shares
}
