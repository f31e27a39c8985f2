package asg

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/tandem/tandem/cloudprovider"
)

func instanceType(name string, vcpus, memoryMiB, interfaces, addresses, attachments int64) InstanceType {
	return InstanceType{
		Name: name, VCPUs: vcpus, MemoryMiB: memoryMiB,
		PodInterfaces: interfaces, AddressesPerInterface: addresses, Attachments: attachments,
	}
}

func m5Large() Candidate {
	return Candidate{
		Type:  instanceType("m5.large", 2, 8192, 3, 10, 27),
		Image: Image{ID: "ami-1", RootDevice: "/dev/xvda", Devices: []Device{{Name: "/dev/xvda", EBS: true, GiB: 20}}},
	}
}

func tagged(tags map[string]string) Definition {
	d := Definition{Group: Group{Zones: []string{"us-west-2-lax-1a"}, Tags: map[string]string{}}, Candidates: []Candidate{m5Large()}}
	for name, value := range tags {
		d.Group.Tags[tagPrefix+name] = value
	}
	return d
}

func TestMachines(t *testing.T) {
	type node struct {
		CPU, Memory, Pods, Disk string
		Attachments             int32
	}
	for name, c := range map[string]struct {
		edit func(*Candidate, *Settings)
		want node
	}{
		"m5.large": {func(*Candidate, *Settings) {}, node{"1930m", "7518Mi", "29", "17Gi", 24}},
		"m5.4xlarge": {func(c *Candidate, _ *Settings) { c.Type = instanceType("m5.4xlarge", 16, 65536, 8, 30, 27) },
			node{"15890m", "62607Mi", "234", "17Gi", 19}},
		"the kernel's share": {func(_ *Candidate, s *Settings) { s.MemoryOverhead = 0.125 }, node{"1930m", "6494Mi", "29", "17Gi", 24}},
		"prefix delegation":  {func(_ *Candidate, s *Settings) { s.PrefixDelegation = true }, node{"1930m", "7518Mi", "110", "17Gi", 26}},
		"another CNI":        {func(_ *Candidate, s *Settings) { s.FixedPods = 200 }, node{"1930m", "7518Mi", "200", "17Gi", 26}},
		"Xen, which has no prefixes": {func(c *Candidate, s *Settings) { c.Type.Xen, s.PrefixDelegation = true, true },
			node{"1930m", "7518Mi", "29", "17Gi", 38}},
		"dedicated attachments": {func(c *Candidate, _ *Settings) { c.Type.Attachments, c.Type.DedicatedAttachments = 32, true },
			node{"1930m", "7518Mi", "29", "17Gi", 31}},
		"no listed attachments": {func(c *Candidate, _ *Settings) { c.Type.Attachments = 0 }, node{"1930m", "7518Mi", "29", "17Gi", 24}},
		"a larger root and a data volume": {func(c *Candidate, _ *Settings) {
			c.Spec.Devices = []Device{{"/dev/xvda", true, 100}, {"/dev/xvdf", true, 500}, {"/dev/sdb", false, 0}}
		}, node{"1930m", "7518Mi", "29", "89Gi", 23}},
		"Bottlerocket's data volume": {func(c *Candidate, _ *Settings) {
			c.Image.Name, c.Spec.Devices = "bottlerocket-aws-k8s", []Device{{"/dev/xvdb", true, 50}}
		}, node{"1930m", "7518Mi", "29", "44Gi", 23}},
		"Windows": {func(c *Candidate, _ *Settings) { c.Image.Windows = true }, node{"1930m", "7518Mi", "9", "17Gi", 26}},
		"Bottlerocket reserves memory for its real pod limit": {func(c *Candidate, s *Settings) {
			c.Image.Name, s.PrefixDelegation, s.MemoryOverhead = "bottlerocket-aws-k8s", true, 0.075
		}, node{"1930m", "6013Mi", "110", "unknown", 25}},
		"the default one of eight network cards": {func(c *Candidate, _ *Settings) { c.Type = instanceType("trn1.32xlarge", 128, 524288, 5, 50, 28) },
			node{"127610m", "509Gi", "247", "17Gi", 23}},
		"further EFAs": {func(c *Candidate, _ *Settings) { c.Spec.ExtraInterfaces = 3 }, node{"1930m", "7518Mi", "29", "17Gi", 21}},
		"a Xen type that the driver does not list": {func(c *Candidate, _ *Settings) {
			c.Type = instanceType("p3.2xlarge", 8, 62464, 4, 15, 26)
			c.Type.Xen = true
		}, node{"7910m", "61471Mi", "58", "17Gi", 23}},
		"unknown image": {func(c *Candidate, _ *Settings) { c.Image = Image{} }, node{"1930m", "7518Mi", "29", "unknown", 24}},
	} {
		candidate, settings := m5Large(), Settings{}
		c.edit(&candidate, &settings)
		template := Definition{Candidates: []Candidate{candidate}}.Declare(settings).Template
		has := template.Node.Status.Allocatable
		got := node{has.Cpu().String(), has.Memory().String(), has.Pods().String(), "unknown", template.AttachLimits[ebsDriver]}
		if disk, known := has[corev1.ResourceEphemeralStorage]; known {
			got.Disk = disk.String()
		}
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestTagsBeatWhatIsComputed(t *testing.T) {
	got := tagged(map[string]string{
		"label/example.com/tier": "db", "taint/dedicated": "db:NoSchedule", "taint/spot": ":PreferNoSchedule",
		"resources/nvidia.com/gpu": "4", "resources/pods": "50", "attach-limit/ebs.csi.aws.com": "12",
		"autoscaling-options/scaledownutilizationthreshold": "0.3", "autoscaling-options/scaledowngpuutilizationthreshold": "0.2",
		"autoscaling-options/scaledownunneededtime": "1m", "autoscaling-options/scaledownunreadytime": "2m",
		"autoscaling-options/ignoredaemonsetsutilization": "true",
	}).Declare(Settings{Region: "us-west-2"})

	node := got.Template.Node
	gpus := node.Status.Allocatable["nvidia.com/gpu"]
	for what, diff := range map[string]string{
		"notices": cmp.Diff([]cloudprovider.Notice(nil), got.Notices),
		"labels":  cmp.Diff([]string{"db", "us-west-2"}, []string{node.Labels["example.com/tier"], node.Labels[corev1.LabelTopologyRegion]}),
		"taints":  cmp.Diff([]corev1.Taint{{Key: "dedicated", Value: "db", Effect: "NoSchedule"}, {Key: "spot", Effect: "PreferNoSchedule"}}, node.Spec.Taints),
		"amounts": cmp.Diff([]int64{4, 50, 12}, []int64{gpus.Value(), node.Status.Allocatable.Pods().Value(), int64(got.Template.AttachLimits[ebsDriver])}),
		"origin":  cmp.Diff("node-template tag", got.Template.Origins["allocatable/pods"]),
		"options": cmp.Diff(cloudprovider.Options{
			ScaleDownUtilizationThreshold: new(0.3), ScaleDownGPUUtilizationThreshold: new(0.2), IgnoreDaemonSetsUtilization: new(true),
			ScaleDownUnneededTime: &metav1.Duration{Duration: time.Minute}, ScaleDownUnreadyTime: &metav1.Duration{Duration: 2 * time.Minute},
		}, got.Options),
	} {
		if diff != "" {
			t.Errorf("%s (-want +got):\n%s", what, diff)
		}
	}
}

func TestBadTagIsReportedAndChangesNothing(t *testing.T) {
	plain := tagged(nil).Declare(Settings{})
	for name, value := range map[string]string{
		"label/tier": "not valid", "label/": "x", "taint/gpu": "true", "resources/memory": "lots", "resources/cpu": "1e999999999",
		"resources/pods": "-1", "attach-limit/ebs.csi.aws.com": "2.5", "lable/tier": "db",
		"autoscaling-options/scaledownunneededtime": "10", "autoscaling-options/scaledownutilizationthreshold": "NaN", "autoscaling-options/speed": "1",
	} {
		got := tagged(map[string]string{name: value}).Declare(Settings{})
		if len(got.Notices) != 1 || !strings.Contains(got.Notices[0].Message, name) {
			t.Errorf("%s=%s gives notices %+v", name, value, got.Notices)
		}
		got.Notices, got.Template.Revision = nil, plain.Template.Revision
		if diff := cmp.Diff(plain, got); diff != "" {
			t.Errorf("%s=%s changed the declaration:\n%s", name, value, diff)
		}
	}
}

func TestRevisionFollowsTheNodeAndNotItsOptions(t *testing.T) {
	revision := func(tags map[string]string) string { return tagged(tags).Declare(Settings{}).Template.Revision }
	if revision(map[string]string{"label/tier": "db"}) == revision(nil) {
		t.Error("a new label keeps the revision")
	}
	if revision(map[string]string{"autoscaling-options/boottime": "1m"}) != revision(nil) {
		t.Error("an option changes the revision")
	}
}

func TestMixedArchitecturesAreReported(t *testing.T) {
	arm := m5Large()
	arm.Type.ARM = true
	notices := Definition{Candidates: []Candidate{m5Large(), arm}}.Declare(Settings{}).Notices
	if len(notices) != 1 || notices[0].Code != "MixedPlatforms" {
		t.Errorf("got notices %+v", notices)
	}
}

func FuzzTags(f *testing.F) {
	f.Add("label/tier", "db")
	f.Add("taint/gpu", "true:NoSchedule")
	f.Add("resources/memory", "1e18")
	f.Add("attach-limit/ebs.csi.aws.com", "25")
	f.Add("autoscaling-options/scaledownunneededtime", "-5m")
	f.Fuzz(func(t *testing.T, name, value string) {
		template := tagged(map[string]string{name: value}).Declare(Settings{Region: "us-west-2"}).Template
		labels := template.Node.Labels
		for _, taint := range template.Node.Spec.Taints {
			labels[taint.Key] = taint.Value
		}
		if errs := metavalidation.ValidateLabels(labels, nil); len(errs) > 0 {
			t.Errorf("no node could have this: %v", errs)
		}
		for resource, amount := range template.Node.Status.Allocatable {
			if amount.MilliValue() < 0 {
				t.Errorf("%s is %s", resource, &amount)
			}
		}
		if limit := template.AttachLimits[ebsDriver]; limit < 0 {
			t.Errorf("the attach limit is %d", limit)
		}
	})
}
