package nodegroups

import (
	"fmt"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/nodegroups/internal/learn"
)

// addDevices gives the template the resource slices of the group's nodes.
func (d *draft) addDevices() {
	d.ResourceSlices = slicesOf(d.group.picture.Pools, d.Node.Name)
	for _, pool := range d.group.picture.Pools {
		d.Origins[fieldDevices+pool.Driver] = d.learned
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
	if len(g.picture.Pools) == 0 {
		return nil
	}
	published := learn.CompletePools(g.slices[node])
	var missing []learn.Pool
	for _, pool := range g.picture.Pools {
		if left := published[pool.Driver]; len(left) > 0 {
			published[pool.Driver] = left[1:]
		} else {
			missing = append(missing, pool)
		}
	}
	return missing
}
