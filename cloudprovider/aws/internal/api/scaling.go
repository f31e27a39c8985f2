package api

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// SetDesiredCapacity resizes a group, whatever its cooldown.
func (c *Client) SetDesiredCapacity(ctx context.Context, group string, units int) error {
	_, err := c.autoscaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: &group, DesiredCapacity: aws.Int32(int32(units)), HonorCooldown: new(false),
	})
	return err
}

// Terminate ends an instance and lowers its group's desired capacity. The call
// has no idempotency token, so it is retried only when it was throttled.
func (c *Client) Terminate(ctx context.Context, instanceID string) error {
	_, err := c.autoscaling.TerminateInstanceInAutoScalingGroup(ctx,
		&autoscaling.TerminateInstanceInAutoScalingGroupInput{InstanceId: &instanceID, ShouldDecrementDesiredCapacity: new(true)},
		func(o *autoscaling.Options) { o.Retryer = throttleRetryer{o.Retryer} })
	return err
}

type throttleRetryer struct{ aws.Retryer }

func (throttleRetryer) IsErrorRetryable(err error) bool { return Throttled(err) }

// Activities lists the group's activities that began after since.
func (c *Client) Activities(ctx context.Context, group string, since time.Time) ([]asg.Activity, error) {
	var activities []asg.Activity
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(c.autoscaling, &autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group})
	err := eachPage(ctx, pages, func(page *autoscaling.DescribeScalingActivitiesOutput) bool {
		// The newest come first, so a page that ends in an old one is the last of interest.
		recent := true
		for _, a := range page.Activities {
			if recent = aws.ToTime(a.StartTime).After(since); recent {
				activities = append(activities, asg.Activity{
					Start:       *a.StartTime,
					Failed:      a.StatusCode == types.ScalingActivityStatusCodeFailed || a.StatusCode == types.ScalingActivityStatusCodeCancelled,
					Description: aws.ToString(a.Description),
					Message:     aws.ToString(a.StatusMessage),
				})
			}
		}
		return recent
	})
	return activities, err
}
