package cloudprovider

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Pricer is a NodeGroup that knows what its machines cost.
type Pricer interface {
	// HourlyPrice is the price of one machine. It returns ErrNotImplemented when
	// no price is to be had.
	HourlyPrice(ctx context.Context) (float64, error)
}

// Tuner is a NodeGroup with settings of its own.
type Tuner interface {
	// Options returns the settings that differ for this group. The defaults are
	// passed for protocols that need them.
	Options(ctx context.Context, defaults Options) (Options, error)
}

// Advisor is a NodeGroup that can see trouble in its own configuration.
type Advisor interface {
	Notices(ctx context.Context) []Notice
}

// ForceDeleter is a NodeGroup that can delete machines below its minimum size.
type ForceDeleter interface {
	ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error
}

// GPULabeler is a CloudProvider whose GPU nodes carry a label naming the GPU type.
type GPULabeler interface {
	GPULabel(ctx context.Context) (string, error)
}

// Options are a group's overrides of Tandem's flags. A nil field keeps the flag.
type Options struct {
	ScaleDownUtilizationThreshold    *float64         `json:"scaleDownUtilizationThreshold,omitempty"`
	ScaleDownGPUUtilizationThreshold *float64         `json:"scaleDownGpuUtilizationThreshold,omitempty"`
	ScaleDownUnneededTime            *metav1.Duration `json:"scaleDownUnneededTime,omitempty"`
	ScaleDownUnreadyTime             *metav1.Duration `json:"scaleDownUnreadyTime,omitempty"`
	MaxNodeProvisionTime             *metav1.Duration `json:"maxNodeProvisionTime,omitempty"`
	MaxNodeStartupTime               *metav1.Duration `json:"maxNodeStartupTime,omitempty"`
	IgnoreDaemonSetsUtilization      *bool            `json:"ignoreDaemonSetsUtilization,omitempty"`
	// ZeroOrMaxNodeScaling groups grow to their maximum and shrink to zero as one.
	ZeroOrMaxNodeScaling *bool `json:"zeroOrMaxNodeScaling,omitempty"`
	// BootTime is the expected time from order to ready node, until one is measured.
	BootTime *metav1.Duration `json:"bootTime,omitempty"`
}

// Notice is a provider's warning about a group. It becomes a finding in the plan.
type Notice struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// BlocksScaleUp and BlocksScaleDown are set when the cloud would not carry
	// out such a request, as with a suspended process.
	BlocksScaleUp   bool `json:"blocksScaleUp,omitempty"`
	BlocksScaleDown bool `json:"blocksScaleDown,omitempty"`
	// LevelsZones is set when the cloud terminates machines to keep the group's zones
	// level. Tandem then removes nodes only from the fullest zone.
	LevelsZones bool `json:"levelsZones,omitempty"`
}
