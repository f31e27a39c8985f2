package api

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// NodegroupRef names an EKS managed node group.
type NodegroupRef struct{ Cluster, Name string }

// Nodegroup describes a managed node group.
func (c *Client) Nodegroup(ctx context.Context, ref NodegroupRef) (*asg.Nodegroup, error) {
	reply, err := c.eks.DescribeNodegroup(ctx, &eks.DescribeNodegroupInput{ClusterName: &ref.Cluster, NodegroupName: &ref.Name})
	if err != nil {
		return nil, err
	}
	g := reply.Nodegroup
	if g == nil {
		return nil, ErrMissing
	}
	group := &asg.Nodegroup{
		Name: ref.Name, AMIType: string(g.AmiType), CapacityType: string(g.CapacityType),
		DiskGiB: number(g.DiskSize), Labels: g.Labels, Tags: g.Tags,
	}
	effects := map[types.TaintEffect]corev1.TaintEffect{
		types.TaintEffectNoSchedule:       corev1.TaintEffectNoSchedule,
		types.TaintEffectPreferNoSchedule: corev1.TaintEffectPreferNoSchedule,
		types.TaintEffectNoExecute:        corev1.TaintEffectNoExecute,
	}
	for _, taint := range g.Taints {
		if effect, ok := effects[taint.Effect]; ok {
			group.Taints = append(group.Taints, corev1.Taint{Key: aws.ToString(taint.Key), Value: aws.ToString(taint.Value), Effect: effect})
		}
	}
	return group, nil
}
