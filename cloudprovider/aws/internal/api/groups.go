package api

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

const groupsPerCall = 100

// GroupsTagged lists the groups that have all the tags. An empty value matches any.
func (c *Client) GroupsTagged(ctx context.Context, tags map[string]string) ([]asg.Group, error) {
	var filters []types.Filter
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if tags[key] == "" {
			filters = append(filters, types.Filter{Name: new("tag-key"), Values: []string{key}})
		} else {
			filters = append(filters, types.Filter{Name: new("tag:" + key), Values: []string{tags[key]}})
		}
	}
	return c.groups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{Filters: filters})
}

// GroupsNamed lists those of the named groups that exist.
func (c *Client) GroupsNamed(ctx context.Context, names []string) ([]asg.Group, error) {
	var all []asg.Group
	for batch := range slices.Chunk(names, groupsPerCall) {
		groups, err := c.groups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: batch})
		if err != nil {
			return nil, err
		}
		all = append(all, groups...)
	}
	return all, nil
}

func (c *Client) groups(ctx context.Context, input *autoscaling.DescribeAutoScalingGroupsInput) ([]asg.Group, error) {
	input.MaxRecords = aws.Int32(groupsPerCall)
	described, err := allPages(ctx, autoscaling.NewDescribeAutoScalingGroupsPaginator(c.autoscaling, input),
		func(page *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
			return page.AutoScalingGroups
		})
	if err != nil {
		return nil, err
	}
	groups := make([]asg.Group, len(described))
	for i, g := range described {
		if g.AutoScalingGroupName == nil || g.DesiredCapacity == nil || g.MinSize == nil || g.MaxSize == nil {
			return nil, fmt.Errorf("AWS described group %q without its name or sizes", aws.ToString(g.AutoScalingGroupName))
		}
		groups[i] = toGroup(g)
	}
	return groups, nil
}

func toGroup(g types.AutoScalingGroup) asg.Group {
	group := asg.Group{
		Name: *g.AutoScalingGroupName,
		Min:  int(*g.MinSize), Max: int(*g.MaxSize), Desired: int(*g.DesiredCapacity),
		CapacityType:         aws.ToString(g.DesiredCapacityType),
		Zones:                slices.Compact(slices.Sorted(slices.Values(g.AvailabilityZones))),
		Instances:            toInstances(g.Instances),
		Tags:                 map[string]string{},
		Choices:              toChoices(g),
		Mix:                  toMix(g.MixedInstancesPolicy),
		ProtectsNewInstances: aws.ToBool(g.NewInstancesProtectedFromScaleIn),
		RunningWarmPool:      g.WarmPoolConfiguration != nil && g.WarmPoolConfiguration.PoolState == types.WarmPoolStateRunning,
		Deleting:             aws.ToString(g.Status) == "Delete in progress",
	}
	if len(group.Zones) == 1 && len(g.AvailabilityZoneIds) == 1 {
		group.ZoneID = g.AvailabilityZoneIds[0]
	}
	if g.Operator != nil {
		group.Operator = aws.ToString(g.Operator.Principal)
	}
	for _, tag := range g.Tags {
		group.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	for _, process := range g.SuspendedProcesses {
		group.Suspended = append(group.Suspended, aws.ToString(process.ProcessName))
	}
	return group
}

func toInstances(described []types.Instance) []asg.Instance {
	instances := make([]asg.Instance, 0, len(described))
	for _, i := range described {
		if phase := asg.PhaseOf(string(i.LifecycleState)); phase != asg.Outside {
			instances = append(instances, asg.Instance{
				ID: aws.ToString(i.InstanceId), Zone: aws.ToString(i.AvailabilityZone), Type: aws.ToString(i.InstanceType),
				Phase: phase, Protected: aws.ToBool(i.ProtectedFromScaleIn), Weight: toWeight(i.WeightedCapacity),
			})
		}
	}
	return instances
}

// toWeight gives 0 for a weight that is not set.
func toWeight(text *string) int {
	weight, _ := strconv.Atoi(aws.ToString(text))
	return max(weight, 0)
}

func toChoices(g types.AutoScalingGroup) []asg.Choice {
	if g.MixedInstancesPolicy == nil || g.MixedInstancesPolicy.LaunchTemplate == nil {
		return []asg.Choice{{Configuration: aws.ToString(g.LaunchConfigurationName), Template: toTemplateRef(g.LaunchTemplate)}}
	}
	policy := g.MixedInstancesPolicy.LaunchTemplate
	if len(policy.Overrides) == 0 {
		return []asg.Choice{{Template: toTemplateRef(policy.LaunchTemplateSpecification)}}
	}
	choices := make([]asg.Choice, len(policy.Overrides))
	for i, o := range policy.Overrides {
		choices[i] = asg.Choice{
			Template:     toTemplateRef(cmp.Or(o.LaunchTemplateSpecification, policy.LaunchTemplateSpecification)),
			InstanceType: aws.ToString(o.InstanceType),
			Requirements: toRequirements(o.InstanceRequirements),
			ImageID:      aws.ToString(o.ImageId),
			Weight:       toWeight(o.WeightedCapacity),
		}
	}
	return choices
}

func toTemplateRef(spec *types.LaunchTemplateSpecification) asg.TemplateRef {
	if spec == nil {
		return asg.TemplateRef{}
	}
	return asg.TemplateRef{
		ID: aws.ToString(spec.LaunchTemplateId), Name: aws.ToString(spec.LaunchTemplateName),
		Version: cmp.Or(aws.ToString(spec.Version), "$Default"),
	}
}

// toRequirements goes through JSON because Auto Scaling's requirements, a launch
// template's and EC2's request for matches are three types with the same fields.
func toRequirements[T any](requirements *T) asg.Requirements {
	if requirements == nil {
		return ""
	}
	// A failure leaves them empty, and the group is reported to have no instance type.
	text, _ := json.Marshal(requirements)
	return asg.Requirements(text)
}

func toMix(policy *types.MixedInstancesPolicy) *asg.Mix {
	if policy == nil {
		return nil
	}
	distribution := cmp.Or(policy.InstancesDistribution, &types.InstancesDistribution{})
	return &asg.Mix{
		OnDemandBase:    int(aws.ToInt32(distribution.OnDemandBaseCapacity)),
		OnDemandPercent: int(*cmp.Or(distribution.OnDemandPercentageAboveBaseCapacity, aws.Int32(100))),
		Prioritized:     aws.ToString(distribution.OnDemandAllocationStrategy) == "prioritized",
	}
}
