package nodegroups

import (
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// pools returns the devices of the group's nodes, and the declared ones of drivers not seen yet.
func (g *groupRun) pools() []learn.Pool {
	if g.Template == nil || len(g.Template.ResourceSlices) == 0 {
		return g.picture.Pools
	}
	declared := slices.DeleteFunc(learn.PoolsOf(g.Template.ResourceSlices), func(pool learn.Pool) bool { return g.hasSeen(pool.Driver) })
	return slices.Concat(g.picture.Pools, declared)
}

func (g *groupRun) hasSeen(deviceDriver string) bool {
	return slices.ContainsFunc(g.picture.Pools, func(pool learn.Pool) bool { return pool.Driver == deviceDriver })
}

func (d *draft) addDevices() {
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
