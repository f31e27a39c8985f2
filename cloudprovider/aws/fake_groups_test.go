package aws

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const launchTemplate = "<LaunchTemplateId>lt-1</LaunchTemplateId><LaunchTemplateName>nodes</LaunchTemplateName><Version>$Latest</Version>"

type fakeGroup struct {
	name              string
	min, max, desired int
	// zones are those beside zoneA. launches defaults to the launch template.
	zones     []string
	launches  string
	tags      map[string]string
	instances []fakeInstance
	// activities are XML, the newest first.
	activities []string
	// stalled groups launch nothing.
	stalled bool
	// more is further XML in the group's description.
	more string
}

type fakeInstance struct {
	id, state, instanceType string
	weight                  int
}

func providerID(id string) string { return "aws:///" + zoneA + "/" + id }

// mixed is a mixed instances policy, with the XML of its distribution and of each override.
func mixed(distribution string, overrides ...string) string {
	list := element("member", strings.Join(overrides, "</member><member>"))
	return element("MixedInstancesPolicy",
		element("LaunchTemplate", element("LaunchTemplateSpecification", launchTemplate)+element("Overrides", list))+element("InstancesDistribution", distribution))
}

func override(instanceType string, weight int) string {
	if weight == 0 {
		return element("InstanceType", instanceType)
	}
	return element("InstanceType", instanceType) + element("WeightedCapacity", weight)
}

func (g *fakeGroup) xml() string {
	var zones, tags, instances strings.Builder
	zones.WriteString(element("member", zoneA))
	for _, zone := range g.zones {
		zones.WriteString(element("member", zone))
	}
	tags.WriteString(element("member", element("Key", "managed")+element("Value", "yes")))
	for key, value := range g.tags {
		tags.WriteString(element("member", element("Key", key)+element("Value", value)))
	}
	for _, i := range g.instances {
		instances.WriteString(element("member", element("InstanceId", i.id)+element("AvailabilityZone", zoneA)+
			element("LifecycleState", i.state)+override(cmp.Or(i.instanceType, "m5.large"), i.weight)))
	}
	return element("AutoScalingGroupName", g.name) + element("MinSize", g.min) + element("MaxSize", g.max) + element("DesiredCapacity", g.desired) +
		element("AvailabilityZones", &zones) + element("Tags", &tags) + element("Instances", &instances) +
		cmp.Or(g.launches, element("LaunchTemplate", launchTemplate)) + g.more
}

// step launches the instances that are wanted, and finishes those that are terminating.
func (f *fakeAWS) step() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, g := range f.groups {
		if g.stalled {
			continue
		}
		g.instances = slices.DeleteFunc(g.instances, func(i fakeInstance) bool { return i.state == "Terminating" })
		for len(g.instances) < g.desired {
			f.launched++
			g.instances = append(g.instances, fakeInstance{id: fmt.Sprint("i-", f.launched), state: "InService"})
		}
	}
}

// freeze makes descriptions show the groups as they are now, whatever happens next.
func (f *fakeAWS) freeze() {
	for _, g := range f.groups {
		frozen := *g
		frozen.instances = slices.Clone(g.instances)
		f.stale = append(f.stale, &frozen)
	}
}

func (f *fakeAWS) record(g *fakeGroup, ago time.Duration, status, description, message string) {
	g.activities = slices.Insert(g.activities, 0, element("StartTime", f.clock.Now().Add(-ago).Format(time.RFC3339))+
		element("StatusCode", status)+element("Description", description)+element("StatusMessage", message))
}

func (f *fakeAWS) named(form url.Values) *fakeGroup {
	return f.groups[slices.IndexFunc(f.groups, func(g *fakeGroup) bool { return g.name == form.Get("AutoScalingGroupName") })]
}

func (f *fakeAWS) answer(action string, form url.Values, body []byte) string {
	switch action {
	case describeGroups:
		return f.describeGroups(form)
	case describeActivities:
		return f.xmlPage("Activities", f.named(form).activities, form)
	case setDesired:
		f.named(form).desired, _ = strconv.Atoi(form.Get("DesiredCapacity"))
		return ""
	case terminate:
		f.terminate(form.Get("InstanceId"))
		return ""
	default:
		return f.describeCatalog(action, form, body)
	}
}

func (f *fakeAWS) describeGroups(form url.Values) string {
	groups, names := f.groups, members(form, "AutoScalingGroupNames.member")
	if f.stale != nil {
		groups = f.stale
	}
	var items []string
	for _, g := range groups {
		if names == nil || slices.Contains(names, g.name) {
			items = append(items, g.xml())
		}
	}
	return f.xmlPage("AutoScalingGroups", items, form)
}

// terminate assumes the worst of AWS: every request lowers the capacity, even a repeated one.
func (f *fakeAWS) terminate(id string) {
	for _, g := range f.groups {
		if i := slices.IndexFunc(g.instances, func(i fakeInstance) bool { return i.id == id }); i >= 0 {
			g.instances[i].state = "Terminating"
			g.desired -= max(g.instances[i].weight, 1)
		}
	}
}
