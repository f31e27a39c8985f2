package api

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider/aws/internal/asg"
)

const (
	resourceNeuron     corev1.ResourceName = "aws.amazon.com/neuron"
	resourceNeuronCore corev1.ResourceName = "aws.amazon.com/neuroncore"
)

// InstanceTypes describes instance types. It filters by name, since asking for
// one that the region lacks would fail the call for all.
func (c *Client) InstanceTypes(ctx context.Context, names []string) (map[string]asg.InstanceType, error) {
	input := &ec2.DescribeInstanceTypesInput{Filters: []types.Filter{{Name: new("instance-type"), Values: names}}, MaxResults: aws.Int32(100)}
	described, err := allPages(ctx, ec2.NewDescribeInstanceTypesPaginator(c.ec2, input),
		func(page *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return page.InstanceTypes })
	found := map[string]asg.InstanceType{}
	for _, info := range described {
		if t := toInstanceType(info); t.VCPUs > 0 && t.MemoryMiB > 0 {
			found[t.Name] = t
		}
	}
	return found, err
}

func toInstanceType(info types.InstanceTypeInfo) asg.InstanceType {
	network, ebs := cmp.Or(info.NetworkInfo, &types.NetworkInfo{}), cmp.Or(info.EbsInfo, &types.EbsInfo{})
	t := asg.InstanceType{
		Name:                  string(info.InstanceType),
		ARM:                   info.ProcessorInfo != nil && slices.Contains(info.ProcessorInfo.SupportedArchitectures, types.ArchitectureTypeArm64),
		VCPUs:                 number(cmp.Or(info.VCpuInfo, &types.VCpuInfo{}).DefaultVCpus),
		MemoryMiB:             aws.ToInt64(cmp.Or(info.MemoryInfo, &types.MemoryInfo{}).SizeInMiB),
		Accelerators:          toAccelerators(info),
		Xen:                   info.Hypervisor == types.InstanceTypeHypervisorXen,
		Metal:                 aws.ToBool(info.BareMetal),
		PodInterfaces:         number(network.MaximumNetworkInterfaces),
		AddressesPerInterface: number(network.Ipv4AddressesPerInterface),
		Attachments:           number(ebs.MaximumEbsAttachments),
		DedicatedAttachments:  ebs.AttachmentLimitType == types.AttachmentLimitTypeDedicated,
	}
	for _, card := range network.NetworkCards {
		if number(card.NetworkCardIndex) == number(network.DefaultNetworkCardIndex) {
			t.PodInterfaces = number(card.MaximumNetworkInterfaces)
		}
	}
	return t
}

func toAccelerators(info types.InstanceTypeInfo) map[corev1.ResourceName]int64 {
	byMaker := map[string]corev1.ResourceName{"nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu", "habana": "habana.ai/gaudi"}
	counts := map[corev1.ResourceName]int64{}
	for _, gpu := range cmp.Or(info.GpuInfo, &types.GpuInfo{}).Gpus {
		if name, ok := byMaker[strings.ToLower(aws.ToString(gpu.Manufacturer))]; ok {
			// A type with a fraction of a GPU has a Count of 0, and one logical device.
			counts[name] += cmp.Or(number(gpu.Count), number(gpu.LogicalGpuCount))
		}
	}
	for _, device := range cmp.Or(info.NeuronInfo, &types.NeuronInfo{}).NeuronDevices {
		counts[resourceNeuron] += number(device.Count)
		counts[resourceNeuronCore] += number(device.Count) * number(cmp.Or(device.CoreInfo, &types.NeuronDeviceCoreInfo{}).Count)
	}
	maps.DeleteFunc(counts, func(_ corev1.ResourceName, count int64) bool { return count == 0 })
	return counts
}

// Search is a request for the instance types that meet requirements.
type Search struct {
	Requirements asg.Requirements
	// Architecture is the image's.
	Architecture string
}

// Matches returns the sorted names of the instance types that a search finds.
func (c *Client) Matches(ctx context.Context, search Search) ([]string, error) {
	input := &ec2.GetInstanceTypesFromInstanceRequirementsInput{
		ArchitectureTypes:   []types.ArchitectureType{types.ArchitectureType(search.Architecture)},
		VirtualizationTypes: []types.VirtualizationType{types.VirtualizationTypeHvm},
	}
	if err := json.Unmarshal([]byte(search.Requirements), &input.InstanceRequirements); err != nil {
		return nil, err
	}
	matches, err := allPages(ctx, ec2.NewGetInstanceTypesFromInstanceRequirementsPaginator(c.ec2, input),
		func(page *ec2.GetInstanceTypesFromInstanceRequirementsOutput) []types.InstanceTypeInfoFromInstanceRequirements {
			return page.InstanceTypes
		})
	if err != nil {
		return nil, err
	}
	if len(matches) == 0 {
		return nil, ErrMissing
	}
	names := make([]string, len(matches))
	for i, match := range matches {
		names[i] = aws.ToString(match.InstanceType)
	}
	slices.Sort(names)
	return names, nil
}
