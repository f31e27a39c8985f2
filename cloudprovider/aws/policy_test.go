package aws

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/tandem/tandem/cloudprovider"
)

func clusterAutoscalerPolicy() []string {
	return []string{
		describeGroups, "autoscaling:DescribeAutoScalingInstances", "autoscaling:DescribeLaunchConfigurations", describeActivities,
		"ec2:DescribeImages", describeTypes, describeTemplate, "ec2:GetInstanceTypesFromInstanceRequirements", "eks:DescribeNodegroup",
		setDesired, terminate,
	}
}

func shippedPolicy(t *testing.T, name string) []string {
	t.Helper()
	data, err := os.ReadFile("../../deploy/aws/" + name)
	must(t, err)
	var policy struct{ Statement []struct{ Action []string } }
	must(t, json.Unmarshal(data, &policy))
	var actions []string
	for _, statement := range policy.Statement {
		actions = append(actions, statement.Action...)
	}
	return slices.Sorted(slices.Values(actions))
}

// everyKindOfGroup needs each call that the provider can make.
func everyKindOfGroup(t *testing.T) *fakeAWS {
	return newFake(t,
		&fakeGroup{name: "template", max: 3, desired: 1},
		&fakeGroup{name: "configuration", launches: element("LaunchConfigurationName", "legacy")},
		&fakeGroup{name: "requirements", launches: mixed("", requirements)},
		&fakeGroup{name: "managed", max: 3, desired: 1, stalled: true, tags: eksTags()},
	)
}

func resizeEveryWay(t *testing.T, p cloudprovider.CloudProvider) {
	g := groupOf(t, p, "template")
	must(t, g.IncreaseSize(t.Context(), 1))
	must(t, g.DecreaseTargetSize(t.Context(), -1))
	must(t, g.DeleteNodes(t.Context(), stubs(providerID("i-1"))))
}

func TestShippedPoliciesGrantExactlyTheCallsMade(t *testing.T) {
	f := everyKindOfGroup(t)
	p, _ := f.open()
	equal(t, "reads", slices.Sorted(maps.Keys(f.calls)), shippedPolicy(t, "iam-policy-read-only.json"))
	resizeEveryWay(t, p)
	equal(t, "all calls", slices.Sorted(maps.Keys(f.calls)), shippedPolicy(t, "iam-policy.json"))
}

func TestClusterAutoscalersPolicyIsEnough(t *testing.T) {
	f := everyKindOfGroup(t)
	f.allowed = clusterAutoscalerPolicy()
	p, _ := f.open()
	for _, fake := range f.groups {
		g := groupOf(t, p, fake.name)
		templateOf(t, g)
		equal(t, "notices of "+fake.name, noticesOf(t, g), nil)
	}
	resizeEveryWay(t, p)
}
