package aws

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/cloudprovider"
)

const requirements = `<InstanceRequirements><VCpuCount><Min>4</Min></VCpuCount><MemoryMiB><Min>8192</Min></MemoryMiB>
<CpuManufacturers><member>intel</member></CpuManufacturers></InstanceRequirements>`

func TestMixedPolicyIsPlannedAsItsSmallestOfEachResource(t *testing.T) {
	_, g := newFake(t, &fakeGroup{
		name: "web", zones: []string{zoneB},
		launches: mixed("", override("g4dn.xlarge", 0), override("c5.xlarge", 0), override("r5.large", 0), override("absent.large", 0)),
	}).open()
	template := templateOf(t, g)
	wantAllocatable(t, template, map[string]string{"cpu": "1930m", "memory": "6585Mi", "pods": "29", "ephemeral-storage": "17Gi", "nvidia.com/gpu": ""})
	equal(t, "attach limit", template.AttachLimits[ebs], 23)
	equal(t, "mixed and approximate", []bool{template.Mixed, template.Approximate}, []bool{true, false})
	equal(t, "guessed labels", template.GuessedLabels, []string{corev1.LabelInstanceTypeStable})
	equal(t, "zone label", template.Node.Labels[corev1.LabelTopologyZone], "")
	equal(t, "zones", template.Zones, []cloudprovider.Zone{
		{Name: zoneA, Labels: map[string]string{corev1.LabelTopologyZone: zoneA, "topology.ebs.csi.aws.com/zone": zoneA}},
		{Name: zoneB, Labels: map[string]string{corev1.LabelTopologyZone: zoneB, "topology.ebs.csi.aws.com/zone": zoneB}},
	})
}

func TestInstanceRequirementsAreResolvedByEC2(t *testing.T) {
	for name, edit := range map[string]func(*fakeAWS){
		"in the policy": func(f *fakeAWS) { f.groups[0].launches = mixed("", requirements) },
		"in the launch template": func(f *fakeAWS) {
			f.templateData = `<imageId>ami-1</imageId><instanceRequirements><vCpuCount><min>4</min></vCpuCount><memoryMiB><min>8192</min></memoryMiB>
				<cpuManufacturerSet><item>intel</item></cpuManufacturerSet></instanceRequirements>`
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, &fakeGroup{name: "web"})
			f.pageSize = 1
			edit(f)
			_, g := f.open()
			wantAllocatable(t, templateOf(t, g), map[string]string{"cpu": "3920m", "memory": "6585Mi"})
			equal(t, "approximate", templateOf(t, g).Approximate, true)
			asked := f.requests["ec2:GetInstanceTypesFromInstanceRequirements"]
			equal(t, "request", []string{
				asked.Get("ArchitectureType.1"), asked.Get("InstanceRequirements.VCpuCount.Min"),
				asked.Get("InstanceRequirements.MemoryMiB.Min"), asked.Get("InstanceRequirements.CpuManufacturer.1"),
			}, []string{"x86_64", "4", "8192", "intel"})
		})
	}
}

func TestLaunchConfigurationDescribesTheNode(t *testing.T) {
	_, g := newFake(t, &fakeGroup{name: "web", launches: element("LaunchConfigurationName", "legacy")}).open()
	template := templateOf(t, g)
	wantAllocatable(t, template, map[string]string{"cpu": "3920m", "pods": "58", "ephemeral-storage": "17Gi"})
	equal(t, "attach limit, less the data volume", template.AttachLimits[ebs], 22)
	equal(t, "spot price", priceOf(t, g), 0.07)
}

func TestNewLaunchTemplateVersionChangesTheRevision(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web"})
	p, g := f.open()
	old := templateOf(t, g).Revision
	f.templateVersion, f.templateData = 2, `<imageId>ami-1</imageId><instanceType>g4dn.xlarge</instanceType>
		<cpuOptions><coreCount>2</coreCount><threadsPerCore>1</threadsPerCore></cpuOptions>
		<networkInterfaceSet><item><interfaceType>efa</interfaceType></item></networkInterfaceSet>`
	f.loop(p, 2*time.Minute)
	equal(t, "same revision", templateOf(t, g).Revision == old, false)
	wantAllocatable(t, templateOf(t, g), map[string]string{"cpu": "1930m", "nvidia.com/gpu": "1", "vpc.amazonaws.com/efa": "1"})
}

func TestImageAliasIsResolvedIfAllowed(t *testing.T) {
	for disk, second := range map[string]fault{"17Gi": noFault, "": {status: http.StatusBadRequest, code: "SsmAccessDenied"}} {
		f := newFake(t, &fakeGroup{name: "web"})
		f.templateData = "<imageId>resolve:ssm:/eks/image</imageId><instanceType>m5.large</instanceType>"
		f.faults[describeTemplate] = []fault{noFault, second}
		_, g := f.open()
		wantAllocatable(t, templateOf(t, g), map[string]string{"cpu": "1930m", "ephemeral-storage": disk})
	}
}

func TestWithoutEC2RightsRealNodesStandIn(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web", max: 3, desired: 1, tags: map[string]string{
		"k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime": "3m",
	}})
	f.allowed = []string{describeGroups, setDesired}
	_, g := f.open()
	_, err := g.TemplateNodeInfo(t.Context())
	equal(t, "no template", errors.Is(err, cloudprovider.ErrNotImplemented), true)
	equal(t, "notices", noticesOf(t, g), []string{"TemplateIncomplete"})
	options, err := g.Options(t.Context(), cloudprovider.Options{})
	must(t, err)
	equal(t, "option", options.ScaleDownUnneededTime.Duration, 3*time.Minute)
	must(t, g.IncreaseSize(t.Context(), 1))
}

func TestASilentEKSIsWaitedForOnceAndThenDoneWithout(t *testing.T) {
	groups := manyGroups(12, 1)
	for i, g := range groups {
		g.tags = map[string]string{"eks:cluster-name": "shop", "eks:nodegroup-name": fmt.Sprint("pool-", i)}
	}
	f := newFake(t, groups...)
	f.silent = "eks"
	p, g := f.open()
	f.mu.Lock()
	if f.silent = ""; f.calls["eks:DescribeNodegroup"] > 4 {
		t.Errorf("%d calls waited for EKS, want only the first four", f.calls["eks:DescribeNodegroup"])
	}
	f.faults["eks:DescribeNodegroup"] = slices.Repeat([]fault{serverError}, 100)
	f.mu.Unlock()
	_, err := g.TemplateNodeInfo(t.Context())
	wantError(t, err, "no answer within 5s")
	equal(t, "target", targetOf(t, g), 1)

	f.loop(p, 3*time.Minute)
	wantAllocatable(t, templateOf(t, g), map[string]string{"cpu": "1930m"})
	equal(t, "notices", noticesOf(t, g), []string{"TemplateIncomplete"})
}
