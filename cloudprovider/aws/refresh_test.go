package aws

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/providertest"
)

func TestConformance(t *testing.T) {
	providertest.Run(t, func(t *testing.T, groups []providertest.Group) providertest.Cloud {
		f := newFake(t)
		for _, g := range groups {
			f.groups = append(f.groups, &fakeGroup{name: g.Name, min: g.MinSize, max: g.MaxSize, desired: g.Size, stalled: g.Stalled})
		}
		return providertest.Cloud{Step: f.step, Open: func() cloudprovider.CloudProvider { return f.provider(discovering("managed")) },
			BreakLookups: func() { f.faults[describeTemplate] = slices.Repeat([]fault{serverError}, 100) }}
	})
}

func manyGroups(count, size int) []*fakeGroup {
	groups := make([]*fakeGroup, count)
	for i := range groups {
		groups[i] = &fakeGroup{name: fmt.Sprint("pool-", i), max: 1000, desired: size}
	}
	return groups
}

func countGroups(t *testing.T, p cloudprovider.CloudProvider) int {
	t.Helper()
	groups, err := p.NodeGroups(t.Context())
	must(t, err)
	return len(groups)
}

func TestSteadyLoopMakesOneCallWhateverTheSize(t *testing.T) {
	for _, size := range []int{1, 100} {
		f := newFake(t, manyGroups(10, size)...)
		p, g := f.open()
		equal(t, "calls of the first loop", f.calls, map[string]int{
			describeGroups: 1, describeTemplate: 1, "ec2:DescribeImages": 1, describeTypes: 1, getProducts: 1,
		})
		clear(f.calls)
		for range 5 {
			f.loop(p, 10*time.Second)
			templateOf(t, g)
			for _, instance := range instancesOf(t, g) {
				found, err := p.NodeGroupForNode(t.Context(), stubs(instance.ID)[0])
				must(t, err)
				equal(t, "group", found.Id(), g.Id())
			}
		}
		equal(t, "calls of five more loops", f.calls, map[string]int{describeGroups: 5})
	}
}

func TestReadsEveryPage(t *testing.T) {
	groups := manyGroups(3, 1)
	groups[0].launches = mixed(element("OnDemandPercentageAboveBaseCapacity", 50), override("g4dn.xlarge", 0), override("r5.large", 0), override("c5.xlarge", 0))
	f := newFake(t, groups...)
	f.pageSize = 1
	p, g := f.open()
	equal(t, "groups", countGroups(t, p), 3)
	wantAllocatable(t, templateOf(t, g), map[string]string{"cpu": "1930m", "memory": "6585Mi"})
	equal(t, "price", priceOf(t, g), (0.126+0.04)/2)
}

func TestAsksForNamedGroupsAHundredAtATime(t *testing.T) {
	f := newFake(t, manyGroups(150, 0)...)
	config := DefaultConfig()
	for _, g := range f.groups {
		config.Nodes = append(config.Nodes, "0:7:"+g.name)
	}
	p := f.provider(config)
	f.loop(p, 0)
	equal(t, "groups", countGroups(t, p), 150)
	equal(t, "calls", f.calls[describeGroups], 2)
	equal(t, "maximum, which --nodes overrides", groupOf(t, p, "pool-149").MaxSize(), 7)
}

func TestMisspeltGroupIsUnreadableAndSparesTheOthers(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web", max: 3})
	config := DefaultConfig()
	config.Nodes = []string{"0:9:web", "0:3:wbe"}
	p := f.provider(config)
	f.loop(p, 0)
	f.loop(p, time.Hour)
	_, err := groupOf(t, p, "wbe").TargetSize(t.Context())
	wantError(t, err, "cannot read Auto Scaling group wbe: AWS does not list it")
	equal(t, "notices", noticesOf(t, groupOf(t, p, "web")), []string{"BoundsExceedGroup"})
}

func TestBadListingIsAnErrorAndForgetsNothing(t *testing.T) {
	for name, faults := range map[string][]fault{"empty": {emptyReply}, "failed": {serverError}, "failed second page": {noFault, serverError}} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, manyGroups(2, 1)...)
			f.pageSize = 1
			p, _ := f.open()
			f.faults[describeGroups] = faults
			wantError(t, p.Refresh(t.Context()), "listing Auto Scaling groups")
			equal(t, "groups", countGroups(t, p), 2)
		})
	}
}

func TestVanishedGroupIsUnreadableUntilItStaysAway(t *testing.T) {
	f := newFake(t, manyGroups(2, 1)...)
	p, g := f.open()
	f.groups = f.groups[1:]
	f.loop(p, 10*time.Second)
	_, err := g.Nodes(t.Context())
	wantError(t, err, "AWS does not list it")
	equal(t, "groups", countGroups(t, p), 2)
	f.loop(p, 2*time.Minute)
	equal(t, "groups later", countGroups(t, p), 1)
}

func TestVanishedInstancesAreDoubtedUntilTheyStayAway(t *testing.T) {
	f := newFake(t, manyGroups(1, 3)...)
	p, g := f.open()
	f.groups[0].instances = nil
	f.loop(p, 10*time.Second)
	_, err := g.Nodes(t.Context())
	wantError(t, err, "lists none of its instances")
	wantError(t, g.DecreaseTargetSize(t.Context(), -3), "lists none of its instances")
	found, err := p.NodeGroupForNode(t.Context(), stubs(providerID("i-1"))[0])
	equal(t, "still a member", err == nil && found != nil, true)

	f.loop(p, 2*time.Minute)
	equal(t, "instances later", len(instancesOf(t, g)), 0)
}

func TestThrottlingBacksOff(t *testing.T) {
	f := newFake(t, manyGroups(1, 1)...)
	p, _ := f.open()
	f.faults[describeGroups] = []fault{throttling, throttling, throttling}
	var asked []int
	for second := range 37 {
		clear(f.calls)
		err := p.Refresh(t.Context())
		equal(t, fmt.Sprint("success at second ", second), err == nil, second >= 35)
		if f.calls[describeGroups] > 0 {
			asked = append(asked, second)
		}
		f.clock.Step(time.Second)
	}
	equal(t, "seconds with a call", asked, []int{0, 5, 15, 35, 36})
}

func TestFailedLookupIsRetriedLaterAndKeepsTheOldAnswer(t *testing.T) {
	f := newFake(t, manyGroups(1, 0)...)
	f.faults[describeTemplate] = []fault{{status: 503, code: "RequestLimitExceeded"}, noFault, serverError}
	p, g := f.open()
	_, err := g.TemplateNodeInfo(t.Context())
	wantError(t, err, "reading version $Latest of launch template nodes")
	equal(t, "taken for a lasting lack", errors.Is(err, cloudprovider.ErrNotImplemented), false)

	f.loop(p, time.Second)
	equal(t, "calls within the pause", f.calls[describeTemplate], 1)
	f.loop(p, 10*time.Second)
	known := templateOf(t, g)
	f.loop(p, time.Hour)
	equal(t, "calls", f.calls[describeTemplate], 3)
	equal(t, "revision after a failure", templateOf(t, g).Revision, known.Revision)
}

func TestWarmAndStandbyInstancesAreNotManaged(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web", max: 9, desired: 2, stalled: true, instances: []fakeInstance{
		{id: "i-1", state: "InService"}, {id: "i-2", state: "Pending:Wait"}, {id: "i-3", state: "Terminating:Wait"},
		{id: "i-4", state: "Warmed:Running"}, {id: "i-5", state: "Standby"},
	}})
	_, g := f.open()
	equal(t, "instances", instancesOf(t, g), []cloudprovider.Instance{
		{ID: providerID("i-1"), Zone: zoneA, State: cloudprovider.InstanceRunning},
		{ID: providerID("i-2"), Zone: zoneA, State: cloudprovider.InstanceCreating},
		{ID: providerID("i-3"), Zone: zoneA, State: cloudprovider.InstanceDeleting},
	})
	wantError(t, g.DeleteNodes(t.Context(), stubs(providerID("i-4"))), "not one of its instances")
}

func TestWarnsOfSettingsThatWorkAgainstIt(t *testing.T) {
	suspend := func(process string) string {
		return element("SuspendedProcesses", element("member", element("ProcessName", process)))
	}
	for _, c := range []struct {
		group fakeGroup
		want  string
	}{
		{fakeGroup{}, ""},
		{fakeGroup{zones: []string{zoneB}}, "ZoneRebalancing up=false down=false"},
		{fakeGroup{zones: []string{zoneB}, more: suspend("AZRebalance")}, ""},
		{fakeGroup{more: suspend("Launch")}, "ProcessSuspended up=true down=false"},
		{fakeGroup{more: suspend("Terminate")}, "ProcessSuspended up=false down=true"},
		{fakeGroup{more: element("NewInstancesProtectedFromScaleIn", true)}, "ScaleInProtection up=false down=false"},
		{fakeGroup{more: element("WarmPoolConfiguration", element("PoolState", "Running"))}, "RunningWarmPool up=false down=false"},
		{fakeGroup{more: element("WarmPoolConfiguration", element("PoolState", "Stopped"))}, ""},
		{fakeGroup{more: element("Status", "Delete in progress")}, "GroupDeleting up=true down=true"},
		{fakeGroup{more: element("Operator", element("Principal", "ecs.amazonaws.com"))}, "GroupHasOperator up=true down=true"},
	} {
		c.group.name = "web"
		_, g := newFake(t, &c.group).open()
		var got []string
		for _, n := range g.Notices(t.Context()) {
			got = append(got, fmt.Sprintf("%s up=%t down=%t", n.Code, n.BlocksScaleUp, n.BlocksScaleDown))
		}
		equal(t, "notices of "+c.group.more, strings.Join(got, "; "), c.want)
	}
}
