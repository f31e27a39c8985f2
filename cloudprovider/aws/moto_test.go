package aws

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/providertest"
	"github.com/tandem/tandem/internal/testing/moto"
)

func confineSDK(t *testing.T, endpoint string) {
	for _, pair := range moto.Environment(endpoint) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func discovering(tag string) Config {
	config := DefaultConfig()
	config.AutoDiscovery = []string{"asg:tag=" + tag}
	return config
}

// openOnMoto prices the groups from a file, since moto has no price list.
func openOnMoto(t *testing.T, tag string) cloudprovider.CloudProvider {
	t.Helper()
	config := discovering(tag)
	config.PriceFile = writeFile(t, "onDemand: {"+strings.Join(motoTypes(), ": 1, ")+": 1}")
	p, err := New(t.Context(), config)
	must(t, err)
	return p
}

type workedValue struct {
	instanceType, cpu      string
	pods, attachments      int64
	reservedMiB, memoryMiB int64
}

func workedValues() []workedValue {
	return []workedValue{
		{"t2.medium", "1930m", 17, 38, 442, 4096},
		{"t3.medium", "1930m", 17, 24, 442, 4096},
		{"m5.large", "1930m", 29, 24, 574, 8192},
		{"m5d.large", "1930m", 29, 23, 574, 8192},
		{"g5.xlarge", "3920m", 58, 21, 893, 16384},
		{"m5.4xlarge", "15890m", 234, 19, 2829, 65536},
		{"p4d.24xlarge", "95690m", 737, 27, 8362, 1179648},
		{"m7i.large", "1930m", 29, 31, 574, 8192},
		{"m7i.48xlarge", "191450m", 737, 127, 8362, 786432},
		{"i7i.metal-24xl", "95690m", 737, 38, 8362, 786432},
	}
}

func motoTypes() []string {
	names := []string{"inf2.xlarge", "m7g.large"}
	for _, want := range workedValues() {
		names = append(names, want.instanceType)
	}
	return names
}

func TestAgainstMoto(t *testing.T) {
	server := moto.Start(t)
	confineSDK(t, server.URL)
	t.Run("Conformance", func(t *testing.T) { conformsOnMoto(t, server) })
	t.Run("NeverSeenGroups", func(t *testing.T) { describesNeverSeenGroups(t, server) })
	t.Run("ManagedNodeGroup", func(t *testing.T) { readsManagedNodeGroup(t, server) })
	t.Run("ProtectionAndSuspension", func(t *testing.T) { readsProtectionAndSuspension(t, server) })
}

func conformsOnMoto(t *testing.T, server *moto.Server) {
	clouds := 0
	providertest.Run(t, func(t *testing.T, groups []providertest.Group) providertest.Cloud {
		clouds++
		cluster := fmt.Sprint("cluster-", clouds)
		id := func(name string) string { return cluster + "-" + name }
		for _, g := range groups {
			if g.Stalled {
				t.Skip("moto fills every order at once; TestConformance covers this")
			}
			server.CreateGroup(t, moto.Group{
				Name: id(g.Name), InstanceType: "m5.large", Zone: zoneA, Min: g.MinSize, Max: g.MaxSize, Size: g.Size,
				Tags: map[string]string{"cluster": cluster},
			})
		}
		return providertest.Cloud{ID: id, Open: func() cloudprovider.CloudProvider { return openOnMoto(t, "cluster="+cluster) }}
	})
}

func describesNeverSeenGroups(t *testing.T, server *moto.Server) {
	for _, name := range motoTypes() {
		server.CreateGroup(t, moto.Group{Name: name, InstanceType: name, Zone: zoneA, Max: 1, Tags: map[string]string{"catalogue": "yes"}})
	}
	p := openOnMoto(t, "catalogue")
	must(t, p.Refresh(t.Context()))
	for _, want := range workedValues() {
		template := templateOf(t, groupOf(t, p, want.instanceType))
		status := template.Node.Status
		equal(t, want.instanceType+" cpu", status.Allocatable.Cpu().String(), want.cpu)
		equal(t, want.instanceType+" pods", status.Allocatable.Pods().Value(), want.pods)
		equal(t, want.instanceType+" attachments", int64(template.AttachLimits[ebs]), want.attachments)
		equal(t, want.instanceType+" capacity in MiB", status.Capacity.Memory().Value()>>20, want.memoryMiB-want.memoryMiB*75/1000)
		equal(t, want.instanceType+" reserved MiB", (status.Capacity.Memory().Value()-status.Allocatable.Memory().Value())>>20, want.reservedMiB+100)
		equal(t, want.instanceType+" disk", status.Allocatable.StorageEphemeral().String(), "89Gi")
	}
	wantAllocatable(t, templateOf(t, groupOf(t, p, "p4d.24xlarge")), map[string]string{"nvidia.com/gpu": "8"})
	wantAllocatable(t, templateOf(t, groupOf(t, p, "inf2.xlarge")), map[string]string{"aws.amazon.com/neuron": "1", "aws.amazon.com/neuroncore": "2"})
	equal(t, "labels", templateOf(t, groupOf(t, p, "m7g.large")).Node.Labels, map[string]string{
		corev1.LabelArchStable: "arm64", corev1.LabelOSStable: "linux", corev1.LabelInstanceTypeStable: "m7g.large",
		corev1.LabelTopologyRegion: moto.Region, corev1.LabelTopologyZone: zoneA, "topology.ebs.csi.aws.com/zone": zoneA,
	})
}

func readsManagedNodeGroup(t *testing.T, server *moto.Server) {
	server.Post(t, "eks", "/clusters", "application/json", `{"name": "shop", "roleArn": "arn:aws:iam::123456789012:role/eks", "resourcesVpcConfig": {}}`)
	server.Post(t, "eks", "/clusters/shop/node-groups", "application/json", `{
		"nodegroupName": "db", "nodeRole": "arn:aws:iam::123456789012:role/node", "subnets": ["subnet-1"],
		"amiType": "AL2023_x86_64_STANDARD", "capacityType": "ON_DEMAND", "diskSize": 50,
		"labels": {"tier": "db"}, "taints": [{"key": "dedicated", "effect": "NO_SCHEDULE"}]}`)
	server.CreateGroup(t, moto.Group{Name: "eks-db", InstanceType: "m5.4xlarge", Zone: zoneA, Max: 3, Tags: map[string]string{
		"eks:cluster-name": "shop", "eks:nodegroup-name": "db", "k8s.io/cluster-autoscaler/node-template/label/tier": "stale",
	}})
	p := openOnMoto(t, "eks:cluster-name=shop")
	must(t, p.Refresh(t.Context()))

	template := templateOf(t, groupOf(t, p, "eks-db"))
	labels := template.Node.Labels
	equal(t, "labels", []string{labels["tier"], labels["eks.amazonaws.com/nodegroup"], labels["eks.amazonaws.com/capacityType"]}, []string{"db", "db", "ON_DEMAND"})
	equal(t, "origin", template.Origins["labels/tier"], "EKS node group db")
	equal(t, "taints", template.Node.Spec.Taints, []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}})
	wantAllocatable(t, template, map[string]string{"ephemeral-storage": "44Gi", "pods": "110"})
}

func readsProtectionAndSuspension(t *testing.T, server *moto.Server) {
	server.CreateGroup(t, moto.Group{Name: "guarded", InstanceType: "m5.large", Zone: zoneA, Max: 3, Size: 1, Tags: map[string]string{"guarded": "yes"}})
	server.Query(t, "autoscaling", "SetInstanceProtection", map[string]string{
		"AutoScalingGroupName": "guarded", "InstanceIds.member.1": server.Groups(t)["guarded"].Instances[0].ID, "ProtectedFromScaleIn": "true",
	}, nil)
	server.Query(t, "autoscaling", "SuspendProcesses", map[string]string{"AutoScalingGroupName": "guarded", "ScalingProcesses.member.1": "Launch"}, nil)
	p := openOnMoto(t, "guarded")
	must(t, p.Refresh(t.Context()))

	g := groupOf(t, p, "guarded")
	instance := instancesOf(t, g)[0]
	equal(t, "protected", instance.Protected, true)
	wantError(t, g.DeleteNodes(t.Context(), stubs(instance.ID)), "protected from scale-in")
	equal(t, "desired capacity", server.Groups(t)["guarded"].Desired, 1)
	equal(t, "blocks scale-up", g.Notices(t.Context())[0].BlocksScaleUp, true)
}
