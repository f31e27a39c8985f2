// Package csi describes the volume side of nodes and pods that do not exist
// yet: attach limits, driver topology, and the claims a future pod will get.
package csi

// Limits holds, for each CSI driver, how many volumes one node can attach.
// A driver that is absent has an unknown limit, which is not the same as none.
type Limits map[string]int32
