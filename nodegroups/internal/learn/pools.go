package learn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
)

// Pool is one complete pool of a node's devices, without the node's identity.
type Pool struct {
	Driver string                         `json:"driver"`
	Slices []resourcev1.ResourceSliceSpec `json:"slices"`
}

// CompletePools groups a node's slices, by driver, into the pools that the
// scheduler would use: those whose newest generation has all its slices.
func CompletePools(nodeSlices []*resourcev1.ResourceSlice) map[string][][]*resourcev1.ResourceSlice {
	if len(nodeSlices) == 0 {
		return nil
	}
	sorted := slices.SortedFunc(slices.Values(nodeSlices), func(a, b *resourcev1.ResourceSlice) int {
		return cmp.Or(strings.Compare(a.Spec.Driver, b.Spec.Driver), strings.Compare(a.Spec.Pool.Name, b.Spec.Pool.Name),
			cmp.Compare(b.Spec.Pool.Generation, a.Spec.Pool.Generation), strings.Compare(a.Name, b.Name))
	})
	pools := map[string][][]*resourcev1.ResourceSlice{}
	for len(sorted) > 0 {
		first := sorted[0].Spec
		var current []*resourcev1.ResourceSlice
		for ; len(sorted) > 0 && sorted[0].Spec.Driver == first.Driver && sorted[0].Spec.Pool.Name == first.Pool.Name; sorted = sorted[1:] {
			if sorted[0].Spec.Pool.Generation == first.Pool.Generation {
				current = append(current, sorted[0])
			}
		}
		if int64(len(current)) >= first.Pool.ResourceSliceCount {
			pools[first.Driver] = append(pools[first.Driver], current)
		}
	}
	return pools
}

// PoolsOf returns the complete pools among one node's slices, by driver.
func PoolsOf(nodeSlices []*resourcev1.ResourceSlice) []Pool {
	complete := CompletePools(nodeSlices)
	var pools []Pool
	for _, driver := range slices.Sorted(maps.Keys(complete)) {
		for _, pool := range complete[driver] {
			pools = append(pools, anonymous(pool))
		}
	}
	return pools
}

// agreeOnPools copies, for each driver, the pools of a node with a typical number of devices.
func agreeOnPools(voters []Sample, previous []Pool) []Pool {
	type nodePools = [][]*resourcev1.ResourceSlice
	byDriver := map[string][]nodePools{}
	byNode := map[string]map[string]nodePools{}
	for _, s := range voters {
		byNode[s.Node.Name] = CompletePools(s.Slices)
		for driver, pools := range byNode[s.Node.Name] {
			byDriver[driver] = append(byDriver[driver], pools)
		}
	}
	var agreed []Pool
	for _, pool := range previous {
		if byDriver[pool.Driver] == nil && allYoung(voters) {
			agreed = append(agreed, pool)
		}
	}
	for _, driver := range slices.Sorted(maps.Keys(byDriver)) {
		if !equipped(voters, func(s Sample) bool { return byNode[s.Node.Name][driver] != nil }) {
			continue
		}
		for _, pool := range cautious(byDriver[driver], func(a, b nodePools) int { return cmp.Compare(countDevices(a), countDevices(b)) }) {
			agreed = append(agreed, anonymous(pool))
		}
	}
	return agreed
}

func countDevices(pools [][]*resourcev1.ResourceSlice) int {
	n := 0
	for _, pool := range pools {
		for _, slice := range pool {
			n += len(slice.Spec.Devices)
		}
	}
	return n
}

// anonymous drops what belongs to one node: its name, and the taints on its faulty devices.
func anonymous(pool []*resourcev1.ResourceSlice) Pool {
	p := Pool{Driver: pool[0].Spec.Driver}
	for _, slice := range pool {
		spec := slice.Spec
		spec.NodeName = nil
		spec.Pool = resourcev1.ResourcePool{ResourceSliceCount: int64(len(pool))}
		spec.Devices = slices.Clone(spec.Devices)
		for i := range spec.Devices {
			spec.Devices[i].Taints = nil
		}
		p.Slices = append(p.Slices, spec)
	}
	return p
}
