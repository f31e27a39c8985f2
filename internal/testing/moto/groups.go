package moto

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"testing"
)

// Image is the one AMI that the emulator has.
const Image = "ami-0123456789abcdef0"

// imageList replaces the emulator's own, which takes seconds to load.
const imageList = `[{"ami_id": "` + Image + `", "name": "eks-node", "description": "", "owner_id": "123456789012", "public": true,
"virtualization_type": "hvm", "architecture": "x86_64", "state": "available", "platform": null, "image_type": "machine",
"hypervisor": "xen", "root_device_name": "/dev/xvda", "root_device_type": "ebs", "sriov": "simple"}]`

// Group is an Auto Scaling group in one zone, with a launch template of the same
// name that gives it a root volume of 100 GiB.
type Group struct {
	Name, InstanceType, Zone string
	Min, Max, Size           int
	Tags                     map[string]string
}

// CreateGroup creates the launch template and the group.
func (s *Server) CreateGroup(t *testing.T, g Group) {
	t.Helper()
	s.Query(t, "ec2", "CreateLaunchTemplate", map[string]string{
		"LaunchTemplateName":                                     g.Name,
		"LaunchTemplateData.ImageId":                             Image,
		"LaunchTemplateData.InstanceType":                        g.InstanceType,
		"LaunchTemplateData.BlockDeviceMapping.1.DeviceName":     "/dev/xvda",
		"LaunchTemplateData.BlockDeviceMapping.1.Ebs.VolumeSize": "100",
	}, nil)
	params := map[string]string{
		"AutoScalingGroupName": g.Name, "AvailabilityZones.member.1": g.Zone,
		"LaunchTemplate.LaunchTemplateName": g.Name, "LaunchTemplate.Version": "$Latest",
		"MinSize": strconv.Itoa(g.Min), "MaxSize": strconv.Itoa(g.Max), "DesiredCapacity": strconv.Itoa(g.Size),
	}
	for i, key := range slices.Sorted(maps.Keys(g.Tags)) {
		tag := fmt.Sprintf("Tags.member.%d.", i+1)
		params[tag+"Key"], params[tag+"Value"], params[tag+"PropagateAtLaunch"] = key, g.Tags[key], "false"
	}
	s.Query(t, "autoscaling", "CreateAutoScalingGroup", params, nil)
}

// GroupState is what the emulator says about a group.
type GroupState struct {
	Name      string `xml:"AutoScalingGroupName"`
	Desired   int    `xml:"DesiredCapacity"`
	Instances []struct {
		ID   string `xml:"InstanceId"`
		Zone string `xml:"AvailabilityZone"`
	} `xml:"Instances>member"`
}

// Groups returns the groups by name.
func (s *Server) Groups(t *testing.T) map[string]GroupState {
	t.Helper()
	var reply struct {
		Groups []GroupState `xml:"DescribeAutoScalingGroupsResult>AutoScalingGroups>member"`
	}
	s.Query(t, "autoscaling", "DescribeAutoScalingGroups", nil, &reply)
	groups := map[string]GroupState{}
	for _, g := range reply.Groups {
		groups[g.Name] = g
	}
	return groups
}
