package cluster

import (
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/cloudprovider"
)

// ZeroOrMax says whether a group grows to its maximum and shrinks to zero as one.
func ZeroOrMax(options cloudprovider.Options) bool {
	return ptr.Deref(options.ZeroOrMaxNodeScaling, false)
}
