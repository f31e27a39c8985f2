package externalgrpc

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc/protos"
)

// Options sends the defaults, and returns what the provider changed in them.
func (g *group) Options(ctx context.Context, defaults cloudprovider.Options) (cloudprovider.Options, error) {
	sent := wireOptions(defaults)
	got, err := g.askOptions(ctx, sent)
	if got == nil {
		return cloudprovider.Options{}, err
	}
	// Cluster Autoscaler's own wrapper takes the GPU threshold as the default of both.
	// Asking again with equal ones tells that echo from a setting of the group's.
	if gpu := sent.GetScaleDownGpuUtilizationThreshold(); got.GetScaleDownUtilizationThreshold() == gpu && gpu != sent.GetScaleDownUtilizationThreshold() {
		equal := wireOptions(defaults)
		equal.ScaleDownGpuUtilizationThreshold = equal.GetScaleDownUtilizationThreshold()
		again, err := g.askOptions(ctx, equal)
		if again == nil {
			return cloudprovider.Options{}, err
		}
		got.ScaleDownUtilizationThreshold = again.GetScaleDownUtilizationThreshold()
	}
	options := cloudprovider.Options{
		ScaleDownUtilizationThreshold:    changed(sent.GetScaleDownUtilizationThreshold(), got.GetScaleDownUtilizationThreshold()),
		ScaleDownGPUUtilizationThreshold: changed(sent.GetScaleDownGpuUtilizationThreshold(), got.GetScaleDownGpuUtilizationThreshold()),
		ZeroOrMaxNodeScaling:             changed(sent.GetZeroOrMaxNodeScaling(), got.GetZeroOrMaxNodeScaling()),
		IgnoreDaemonSetsUtilization:      changed(sent.GetIgnoreDaemonSetsUtilization(), got.GetIgnoreDaemonSetsUtilization()),
		ScaleDownUnneededTime:            changedDuration(defaults.ScaleDownUnneededTime, got.GetScaleDownUnneededDuration(), got.GetScaleDownUnneededTime()),
		ScaleDownUnreadyTime:             changedDuration(defaults.ScaleDownUnreadyTime, got.GetScaleDownUnreadyDuration(), got.GetScaleDownUnreadyTime()),
		MaxNodeProvisionTime:             changedDuration(defaults.MaxNodeProvisionTime, got.GetMaxNodeProvisionDuration(), got.GetMaxNodeProvisionTime()),
	}
	if err := checkOptions(options); err != nil {
		return cloudprovider.Options{}, fmt.Errorf("externalgrpc NodeGroupGetOptions: group %s: %w", g.id, err)
	}
	return options, nil
}

// askOptions returns nil if the group has no options, or after an error.
func (g *group) askOptions(ctx context.Context, defaults *protos.NodeGroupAutoscalingOptions) (*protos.NodeGroupAutoscalingOptions, error) {
	reply, err := g.provider.client.NodeGroupGetOptions(ctx, &protos.NodeGroupAutoscalingOptionsRequest{Id: g.id, Defaults: defaults})
	if errors.Is(err, cloudprovider.ErrNotImplemented) {
		return nil, nil
	}
	return reply.GetNodeGroupAutoscalingOptions(), err
}

func checkOptions(o cloudprovider.Options) error {
	for _, threshold := range []*float64{o.ScaleDownUtilizationThreshold, o.ScaleDownGPUUtilizationThreshold} {
		if inRange := threshold == nil || *threshold >= 0 && *threshold <= math.MaxFloat64; !inRange {
			return fmt.Errorf("the utilization threshold %v is not a number of 0 or more", *threshold)
		}
	}
	for _, d := range []*metav1.Duration{o.ScaleDownUnneededTime, o.ScaleDownUnreadyTime, o.MaxNodeProvisionTime} {
		if d != nil && d.Duration < 0 {
			return fmt.Errorf("the duration %s is negative", d.Duration)
		}
	}
	return nil
}

func wireOptions(o cloudprovider.Options) *protos.NodeGroupAutoscalingOptions {
	wire := &protos.NodeGroupAutoscalingOptions{
		ScaleDownUtilizationThreshold:    ptr.Deref(o.ScaleDownUtilizationThreshold, 0),
		ScaleDownGpuUtilizationThreshold: ptr.Deref(o.ScaleDownGPUUtilizationThreshold, 0),
		ZeroOrMaxNodeScaling:             ptr.Deref(o.ZeroOrMaxNodeScaling, false),
		IgnoreDaemonSetsUtilization:      ptr.Deref(o.IgnoreDaemonSetsUtilization, false),
	}
	wire.ScaleDownUnneededDuration, wire.ScaleDownUnneededTime = wireDuration(o.ScaleDownUnneededTime)
	wire.ScaleDownUnreadyDuration, wire.ScaleDownUnreadyTime = wireDuration(o.ScaleDownUnreadyTime)
	wire.MaxNodeProvisionDuration, wire.MaxNodeProvisionTime = wireDuration(o.MaxNodeProvisionTime)
	return wire
}

// wireDuration never leaves a field out, because older providers dereference it unchecked.
func wireDuration(d *metav1.Duration) (*durationpb.Duration, *protos.OldDuration) {
	value := ptr.Deref(d, metav1.Duration{}).Duration
	return durationpb.New(value), &protos.OldDuration{Nanoseconds: new(int64(value))}
}

func changed[V comparable](sent, got V) *V {
	if got == sent {
		return nil
	}
	return &got
}

// changedDuration takes whichever field differs from the default, since a
// provider may echo the one that it does not know. An absent field is no change.
func changedDuration(sent *metav1.Duration, current *durationpb.Duration, old *protos.OldDuration) *metav1.Duration {
	was := ptr.Deref(sent, metav1.Duration{}).Duration
	if current != nil && current.AsDuration() != was {
		return &metav1.Duration{Duration: current.AsDuration()}
	}
	if value := time.Duration(old.GetNanoseconds()); old != nil && value != was {
		return &metav1.Duration{Duration: value}
	}
	return nil
}
