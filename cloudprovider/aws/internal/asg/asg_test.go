package asg

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSelection(t *testing.T) {
	s, err := ParseSelection([]string{"asg:tag=enabled,eks:cluster-name=shop", "asg:tag=team=a=b"}, []string{"0:3:legacy:blue"})
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		group Group
		want  bool
	}{
		"every tag":     {Group{Tags: map[string]string{"enabled": "", "eks:cluster-name": "shop", "team": "a=b"}}, true},
		"a tag missing": {Group{Tags: map[string]string{"eks:cluster-name": "shop", "team": "a=b"}}, false},
		"another value": {Group{Tags: map[string]string{"enabled": "", "eks:cluster-name": "test", "team": "a=b"}}, false},
		"named":         {Group{Name: "legacy:blue"}, true},
	} {
		if got := s.Selects(c.group); got != c.want {
			t.Errorf("%s: selected is %t", name, got)
		}
	}
}

func TestBadSelectionNamesItsCause(t *testing.T) {
	for want, flags := range map[string][2][]string{
		"want asg:tag=":        {{"mig:name=web"}},
		"has no key":           {{"asg:tag=a,,b"}},
		"cannot be both":       {{"asg:tag=a=1", "asg:tag=a=2"}},
		"want MIN:MAX:NAME":    {nil, {"1:web"}},
		"not a whole number":   {nil, {"-1:3:web"}},
		"above the maximum":    {nil, {"4:3:web"}},
		"group is named twice": {nil, {"0:3:web", "0:4:web"}},
	} {
		if _, err := ParseSelection(flags[0], flags[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", flags, err, want)
		}
	}
}

func FuzzSelection(f *testing.F) {
	f.Add("asg:tag=k8s.io/cluster-autoscaler/enabled,cluster=shop", "0:10:web")
	f.Add("asg:tag=", "1:2:")
	f.Add("asg:tag=a=,a=b", "99999999999:1:x")
	f.Fuzz(func(t *testing.T, discovery, nodes string) {
		if s, err := ParseSelection([]string{discovery}, nil); err == nil && (s.Selects(Group{}) || !s.Selects(Group{Tags: s.Tags})) {
			t.Errorf("%q selects an untagged group, or not one with its own tags", discovery)
		}
		s, _ := ParseSelection(nil, []string{nodes})
		for name, bounds := range s.Named {
			if name == "" || bounds.Min < 0 || bounds.Min > bounds.Max || s.Selects(Group{Name: name + "x"}) {
				t.Errorf("%q gives %+v", nodes, s)
			}
		}
	})
}

func TestOnlyInstancesHaveAnInstanceID(t *testing.T) {
	for providerID, want := range map[string]string{
		"aws:///us-west-2-lax-1a/i-0abc":              "i-0abc",
		"aws:////i-0abc":                              "i-0abc",
		"aws:///us-east-1a/4f2c/fargate-ip-10-0-1-17": "",
		"gce://project/i-0abc":                        "",
		"":                                            "",
	} {
		if got := InstanceID(providerID); got != want {
			t.Errorf("InstanceID(%q) = %q, want %q", providerID, got, want)
		}
	}
}

func TestLaunchErrorsTellShortagesApart(t *testing.T) {
	for message, want := range map[string]string{
		"Could not launch Spot Instances. UnfulfillableCapacity - Unable to fulfill capacity.": "UnfulfillableCapacity",
		"You have requested more vCPU capacity than your current vCPU limit of 32 allows.":     "VcpuLimitExceeded",
		"The key pair 'ops' does not exist.":                                                   "LaunchFailed",
	} {
		got := Activity{Message: message}.LaunchError()
		if got.Code != want || got.Message != message || got.OutOfResources != (want != "LaunchFailed") {
			t.Errorf("%q gives %+v, want code %s", message, got, want)
		}
	}
}

func TestGrowingAWeightedGroupAddsThatManyMachines(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := Size{Weighted: true, Unit: rapid.IntRange(1, 8).Draw(t, "unit"), Desired: rapid.IntRange(0, 60).Draw(t, "desired")}
		s.Max = rapid.IntRange(s.Desired, 200).Draw(t, "max")
		s.Min = rapid.IntRange(0, s.Desired).Draw(t, "min")
		for _, weight := range rapid.SliceOfN(rapid.IntRange(s.Unit, 16), 0, 6).Draw(t, "weights") {
			s.Add(Instance{Weight: weight})
		}
		if s.MinMachines() > s.Target() {
			t.Fatalf("%+v meets its minimum, but would be grown to %d", s, s.MinMachines())
		}
		room := s.MaxMachines() - s.Target()
		if s.Grown(room+1) <= s.Max || room > 0 && s.Grown(room) > s.Max {
			t.Fatalf("%+v does not have room for exactly %d", s, room)
		}
		grown, added := s, rapid.IntRange(1, 10).Draw(t, "added")
		if grown.Desired = s.Grown(added); grown.Target() != s.Target()+added {
			t.Fatalf("%+v grown by %d has target %d", s, added, grown.Target())
		}
	})
}
