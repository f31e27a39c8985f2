package api

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

// Configurations describes up to 50 launch configurations.
func (c *Client) Configurations(ctx context.Context, names []string) (map[string]asg.Spec, error) {
	described, err := allPages(ctx,
		autoscaling.NewDescribeLaunchConfigurationsPaginator(c.autoscaling, &autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: names}),
		func(page *autoscaling.DescribeLaunchConfigurationsOutput) []astypes.LaunchConfiguration {
			return page.LaunchConfigurations
		})
	specs := map[string]asg.Spec{}
	for _, lc := range described {
		name := aws.ToString(lc.LaunchConfigurationName)
		spec := asg.Spec{
			Source:       fmt.Sprintf("launch configuration %s of %s", name, aws.ToTime(lc.CreatedTime).UTC().Format(time.RFC3339)),
			InstanceType: aws.ToString(lc.InstanceType), ImageID: aws.ToString(lc.ImageId), Spot: aws.ToString(lc.SpotPrice) != "",
		}
		for _, m := range lc.BlockDeviceMappings {
			spec.Devices = append(spec.Devices, asg.Device{
				Name: aws.ToString(m.DeviceName), EBS: m.Ebs != nil, GiB: number(cmp.Or(m.Ebs, &astypes.Ebs{}).VolumeSize),
			})
		}
		specs[name] = spec
	}
	return specs, err
}

// Template describes one version of a launch template.
func (c *Client) Template(ctx context.Context, ref asg.TemplateRef) (asg.Spec, error) {
	spec, err := c.template(ctx, ref, false)
	if err != nil || !strings.HasPrefix(spec.ImageID, "resolve:ssm:") {
		return spec, err
	}
	// Resolving takes a right to the parameter. Without it only the image is unknown.
	resolved, err := c.template(ctx, ref, true)
	if Refused(err) && !Throttled(err) {
		return spec, nil
	}
	return resolved, err
}

func (c *Client) template(ctx context.Context, ref asg.TemplateRef, resolveAlias bool) (asg.Spec, error) {
	input := &ec2.DescribeLaunchTemplateVersionsInput{Versions: []string{ref.Version}, ResolveAlias: &resolveAlias}
	if ref.ID != "" {
		input.LaunchTemplateId = &ref.ID
	} else {
		input.LaunchTemplateName = &ref.Name
	}
	versions, err := allPages(ctx, ec2.NewDescribeLaunchTemplateVersionsPaginator(c.ec2, input),
		func(page *ec2.DescribeLaunchTemplateVersionsOutput) []types.LaunchTemplateVersion {
			return page.LaunchTemplateVersions
		})
	if err != nil {
		return asg.Spec{}, err
	}
	if len(versions) == 0 || versions[0].LaunchTemplateData == nil {
		return asg.Spec{}, ErrMissing
	}
	return toSpec(versions[0]), nil
}

func toSpec(version types.LaunchTemplateVersion) asg.Spec {
	data := version.LaunchTemplateData
	spec := asg.Spec{
		Source:       fmt.Sprintf("launch template %s version %d", aws.ToString(version.LaunchTemplateId), aws.ToInt64(version.VersionNumber)),
		InstanceType: string(data.InstanceType),
		Requirements: toRequirements(data.InstanceRequirements),
		ImageID:      aws.ToString(data.ImageId),
		Spot:         data.InstanceMarketOptions != nil && data.InstanceMarketOptions.MarketType == types.MarketTypeSpot,
	}
	if cpu := data.CpuOptions; cpu != nil {
		spec.VCPUs = number(cpu.CoreCount) * number(cpu.ThreadsPerCore)
	}
	for _, m := range data.BlockDeviceMappings {
		spec.Devices = append(spec.Devices, asg.Device{
			Name: aws.ToString(m.DeviceName), EBS: m.Ebs != nil, GiB: number(cmp.Or(m.Ebs, &types.LaunchTemplateEbsBlockDevice{}).VolumeSize),
		})
	}
	for _, nic := range data.NetworkInterfaces {
		if strings.HasPrefix(aws.ToString(nic.InterfaceType), "efa") {
			spec.EFAs++
		}
		if number(nic.NetworkCardIndex) > 0 || number(nic.DeviceIndex) > 0 {
			spec.ExtraInterfaces++
		}
	}
	return spec
}

// Images describes AMIs. It filters by ID, since asking for one that has been
// deregistered would fail the call for all.
func (c *Client) Images(ctx context.Context, ids []string) (map[string]asg.Image, error) {
	input := &ec2.DescribeImagesInput{Filters: []types.Filter{{Name: new("image-id"), Values: ids}}, IncludeDeprecated: new(true)}
	described, err := allPages(ctx, ec2.NewDescribeImagesPaginator(c.ec2, input),
		func(page *ec2.DescribeImagesOutput) []types.Image { return page.Images })
	images := map[string]asg.Image{}
	for _, ami := range described {
		image := asg.Image{
			ID: aws.ToString(ami.ImageId), Name: aws.ToString(ami.Name), Architecture: string(ami.Architecture),
			Windows: strings.EqualFold(string(ami.Platform), "windows"), RootDevice: aws.ToString(ami.RootDeviceName),
		}
		for _, m := range ami.BlockDeviceMappings {
			image.Devices = append(image.Devices, asg.Device{
				Name: aws.ToString(m.DeviceName), EBS: m.Ebs != nil, GiB: number(cmp.Or(m.Ebs, &types.EbsBlockDevice{}).VolumeSize),
			})
		}
		images[image.ID] = image
	}
	return images, err
}
