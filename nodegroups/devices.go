package nodegroups

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// pools returns the devices of the group's nodes, and the declared ones of drivers not seen yet.
func (g *groupRun) pools() []learn.Pool {
	if g.Template == nil || len(g.Template.ResourceSlices) == 0 {
		return g.observed.Pools
	}
	declared := slices.DeleteFunc(learn.PoolsOf(g.Template.ResourceSlices), func(pool learn.Pool) bool { return g.hasSeen(pool.Driver) })
	return slices.Concat(g.observed.Pools, declared)
}

func (g *groupRun) hasSeen(deviceDriver string) bool {
	return slices.ContainsFunc(g.observed.Pools, func(pool learn.Pool) bool { return pool.Driver == deviceDriver })
}

func (d *draft) addDevices() {
	d.awaitedResources = extendedResources(d.Node.Status.Allocatable)
	pools := d.group.pools()
	d.ResourceSlices = slicesOf(pools, d.Node.Name)
	for _, pool := range pools {
		field := fieldDevices + pool.Driver
		if d.Origins[field] = d.learned; !d.group.hasSeen(pool.Driver) {
			d.Origins[field] = d.declaredOrigin(field)
		}
	}
}

// slicesOf publishes pools on a node. All names start with the node's, for Stamp to replace.
func slicesOf(pools []learn.Pool, node string) []*resourcev1.ResourceSlice {
	var published []*resourcev1.ResourceSlice
	for i, pool := range pools {
		for j, spec := range pool.Slices {
			spec.NodeName = &node
			spec.Pool.Name = fmt.Sprintf("%s-pool-%d", node, i)
			name := fmt.Sprintf("%s-%d", spec.Pool.Name, j)
			published = append(published, &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: name, UID: uidFor("slice", name)}, Spec: spec})
		}
	}
	return published
}

// missingPools returns the group's pools that a node has yet to publish in full.
func (g *groupRun) missingPools(node string) []learn.Pool {
	pools := g.pools()
	if len(pools) == 0 {
		return nil
	}
	published := learn.CompletePools(g.slices[node])
	var missing []learn.Pool
	for _, pool := range pools {
		if left := published[pool.Driver]; len(left) > 0 {
			published[pool.Driver] = left[1:]
		} else {
			missing = append(missing, pool)
		}
	}
	return missing
}

// extendedResources lists, sorted, those of which there are any.
func extendedResources(resources corev1.ResourceList) []corev1.ResourceName {
	var names []corev1.ResourceName
	for name, amount := range resources {
		if learn.IsExtended(name) && amount.Sign() > 0 {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// missingDevice names the first device that a node should have and does not show.
func (g *groupRun) missingDevice(node *corev1.Node) string {
	hasSlices := len(g.slices[node.Name]) > 0
	if len(g.templates) > 0 {
		for _, name := range g.templates[0].awaitedResources {
			// A declared device that no member advertises may be served through slices instead.
			_, advertised := g.observed.Allocatable[name]
			if actual := node.Status.Allocatable[name]; actual.Sign() <= 0 && (advertised || !hasSlices) && !learn.IsSplit(name, node.Status.Allocatable) {
				return string(name)
			}
		}
		if missing := g.missingPools(node.Name); len(missing) > 0 {
			return "the devices of " + missing[0].Driver
		}
	}
	if gpu := node.Labels[g.gpuLabel]; gpu != "" && !hasSlices && len(extendedResources(node.Status.Allocatable)) == 0 {
		return fmt.Sprintf("its %s GPUs", gpu)
	}
	return ""
}
