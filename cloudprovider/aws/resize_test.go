package aws

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/tandem/tandem/cloudprovider"
)

const noCapacity = "We currently do not have sufficient m5.large capacity in the Availability Zone you requested (us-east-1a)."

func (f *fakeAWS) failLaunch(ago time.Duration) {
	f.record(f.groups[0], ago, "Failed", "Launching a new EC2 instance.  Status Reason: "+noCapacity, noCapacity)
}

func TestStaleReadsNeverShrinkAGroup(t *testing.T) {
	f := newFake(t, manyGroups(1, 2)...)
	p, g := f.open()
	f.freeze()
	must(t, g.IncreaseSize(t.Context(), 5))
	f.loop(p, 10*time.Second)
	equal(t, "target", targetOf(t, g), 7)
	must(t, g.IncreaseSize(t.Context(), 1))
	equal(t, "desired capacity", f.groups[0].desired, 8)
}

func TestIncreaseBuildsOnAnotherWritersGrowth(t *testing.T) {
	t.Run("not yet seen", func(t *testing.T) {
		f := newFake(t, manyGroups(1, 2)...)
		_, g := f.open()
		f.groups[0].desired = 9
		must(t, g.IncreaseSize(t.Context(), 1))
		equal(t, "desired capacity", f.groups[0].desired, 10)
	})
	t.Run("seen, then hidden by a stale read", func(t *testing.T) {
		f := newFake(t, manyGroups(1, 2)...)
		f.freeze()
		stale := f.stale
		f.stale, f.groups[0].desired = nil, 9
		_, g := f.open()
		f.stale = stale
		must(t, g.IncreaseSize(t.Context(), 1))
		equal(t, "desired capacity", f.groups[0].desired, 10)
	})
	t.Run("back to a size that Tandem has just left", func(t *testing.T) {
		f := newFake(t, manyGroups(1, 3)...)
		_, g := f.open()
		must(t, g.DeleteNodes(t.Context(), stubs(providerID("i-1"), providerID("i-2"))))
		f.groups[0].desired = 3
		must(t, g.IncreaseSize(t.Context(), 1))
		equal(t, "desired capacity", f.groups[0].desired, 4)
	})
}

func TestAnotherWritersSizeIsBelieved(t *testing.T) {
	f := newFake(t, manyGroups(1, 2)...)
	p, g := f.open()
	must(t, g.IncreaseSize(t.Context(), 1))
	f.groups[0].desired = 6
	f.loop(p, time.Second)
	equal(t, "a new size, at once", targetOf(t, g), 6)
	f.groups[0].desired = 2
	f.loop(p, 2*time.Minute)
	equal(t, "the old size, once it cannot be stale", targetOf(t, g), 2)
}

func TestIncreaseThatOnlySeemedToFailShowsInTheNextLoop(t *testing.T) {
	f := newFake(t, manyGroups(1, 2)...)
	p, g := f.open()
	f.faults[setDesired] = []fault{lostReply}
	wantError(t, g.IncreaseSize(t.Context(), 3), "InternalFailure")
	f.loop(p, time.Second)
	equal(t, "target", targetOf(t, g), 5)
}

func TestOnlyARefusalIsACertainFailure(t *testing.T) {
	for failure, unknown := range map[fault]bool{serverError: true, {status: http.StatusBadRequest, code: "ValidationError"}: false} {
		f := newFake(t, manyGroups(1, 3)...)
		_, g := f.open()
		f.faults[terminate], f.faults[setDesired] = []fault{failure}, []fault{failure}
		for _, err := range []error{g.IncreaseSize(t.Context(), 1), g.DeleteNodes(t.Context(), stubs(providerID("i-2")))} {
			wantError(t, err, failure.code)
			equal(t, failure.code+" leaves the outcome unknown", errors.Is(err, cloudprovider.ErrOutcomeUnknown), unknown)
		}
	}
}

func TestTerminationNeverCountsTwice(t *testing.T) {
	for name, c := range map[string]struct {
		faults        []fault
		stale         bool
		first, second string
		calls         int
	}{
		"repeated under stale reads":   {stale: true, calls: 1},
		"reply lost":                   {faults: []fault{lostReply}, calls: 1},
		"reply lost under stale reads": {faults: []fault{lostReply}, stale: true, first: "InternalFailure", second: "may yet take effect", calls: 1},
		"throttled":                    {faults: []fault{throttling}, calls: 2},
		"refused":                      {faults: []fault{{status: http.StatusBadRequest, code: "ScalingActivityInProgress"}}, first: "ScalingActivityInProgress", calls: 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, manyGroups(1, 3)...)
			t.Setenv("AWS_MAX_ATTEMPTS", "3")
			p, g := f.open()
			if f.faults[terminate] = c.faults; c.stale {
				f.freeze()
			}
			for _, want := range []string{c.first, c.second} {
				if err := g.DeleteNodes(t.Context(), stubs(providerID("i-2"))); want == "" {
					must(t, err)
				} else {
					wantError(t, err, want)
				}
			}
			equal(t, "requests", f.calls[terminate], c.calls)
			equal(t, "desired capacity", f.groups[0].desired, 2)
			f.stale = nil
			f.loop(p, time.Second)
			equal(t, "target", targetOf(t, g), 2)
		})
	}
}

func TestUnansweredTerminationThatHadNoEffectCanBeRepeatedLater(t *testing.T) {
	f := newFake(t, manyGroups(1, 3)...)
	_, g := f.open()
	f.faults[terminate] = []fault{serverError}
	wantError(t, g.DeleteNodes(t.Context(), stubs(providerID("i-2"))), "InternalFailure")
	equal(t, "target", targetOf(t, g), 3)
	f.clock.Step(2 * time.Minute)
	must(t, g.DeleteNodes(t.Context(), stubs(providerID("i-2"))))
	equal(t, "desired capacity", f.groups[0].desired, 2)
}

func TestFailedLaunchShowsInTheNextLoopAndIsWithdrawn(t *testing.T) {
	f := newFake(t, manyGroups(1, 1)...)
	f.pageSize = 1
	p, g := f.open()
	must(t, g.IncreaseSize(t.Context(), 2))
	f.clock.Step(3 * time.Second)
	f.failLaunch(time.Second)
	f.record(f.groups[0], 0, "Successful", "Updating load balancers", "")
	f.loop(p, 0)

	failed := instancesOf(t, g)[1:]
	equal(t, "failed requests", len(failed), 2)
	equal(t, "error", failed[0].Error, &cloudprovider.LaunchError{Code: "InsufficientInstanceCapacity", Message: noCapacity, OutOfResources: true})
	owner, err := p.NodeGroupForNode(t.Context(), stubs(failed[0].ID)[0])
	must(t, err)
	equal(t, "owner", owner.Id(), g.Id())

	for _, request := range failed {
		must(t, g.DeleteNodes(t.Context(), stubs(request.ID)))
	}
	equal(t, "desired capacity", f.groups[0].desired, 1)
	equal(t, "terminations", f.calls[terminate], 0)

	must(t, g.IncreaseSize(t.Context(), 1))
	f.loop(p, time.Second)
	equal(t, "instances, with the old failure not held against a new order", len(instancesOf(t, g)), 1)
	must(t, g.DeleteNodes(t.Context(), stubs(failed[0].ID)))
	equal(t, "desired capacity after a late repeat", f.groups[0].desired, 2)
}

func TestFailuresThatDoNotCount(t *testing.T) {
	for name, history := range map[string]func(*fakeAWS){
		"from before a restart": func(f *fakeAWS) { f.failLaunch(10 * time.Minute) },
		"followed by another attempt": func(f *fakeAWS) {
			f.failLaunch(5 * time.Second)
			f.record(f.groups[0], time.Second, "PreInService", "Launching a new EC2 instance: i-9", "")
		},
		"of a termination": func(f *fakeAWS) { f.record(f.groups[0], 0, "Failed", "Terminating EC2 instance: i-9", "denied") },
		"of the warm pool": func(f *fakeAWS) {
			f.record(f.groups[0], 0, "Failed", "Launching a new EC2 instance into warm pool.", noCapacity)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, &fakeGroup{name: "web", max: 5, desired: 2, stalled: true})
			history(f)
			_, g := f.open()
			equal(t, "reads of the activities", f.calls[describeActivities], 1)
			equal(t, "instances", instancesOf(t, g), nil)
		})
	}
}

func TestWithdrawalSparesALaunchThatIsNotListedYet(t *testing.T) {
	f := newFake(t, &fakeGroup{name: "web", max: 5, desired: 3, stalled: true})
	f.record(f.groups[0], 5*time.Second, "InProgress", "Launching a new EC2 instance: i-9", "")
	f.failLaunch(time.Second)
	_, g := f.open()
	wantError(t, g.DecreaseTargetSize(t.Context(), -3), "only 2 requests are unfilled")
	must(t, g.DeleteNodes(t.Context(), stubs(instancesOf(t, g)[0].ID)))
	equal(t, "desired capacity", f.groups[0].desired, 1)
}

func TestWeightsAreHonoured(t *testing.T) {
	f := newFake(t, &fakeGroup{
		name: "web", min: 4, max: 20, desired: 7, stalled: true,
		launches:  mixed("", override("m5.xlarge", 4), override("m5.large", 2)),
		instances: []fakeInstance{{id: "i-1", state: "InService", weight: 4}, {id: "i-2", state: "InService", weight: 4}},
	})
	_, g := f.open()
	equal(t, "min, target and max in machines", []int{g.MinSize(), targetOf(t, g), g.MaxSize()}, []int{2, 2, 8})
	must(t, g.IncreaseSize(t.Context(), 2))
	equal(t, "desired capacity, past the overshoot", f.groups[0].desired, 12)
	equal(t, "target", targetOf(t, g), 4)
	wantError(t, g.IncreaseSize(t.Context(), 5), "maximum of 8")

	must(t, g.DecreaseTargetSize(t.Context(), -2))
	must(t, g.DeleteNodes(t.Context(), stubs(providerID("i-1"))))
	equal(t, "desired capacity and target", []int{f.groups[0].desired, targetOf(t, g)}, []int{4, 1})
	wantError(t, g.DeleteNodes(t.Context(), stubs(providerID("i-2"))), "below its minimum")
}

func TestCapacityInVCPUsCountsAsMachines(t *testing.T) {
	f := newFake(t, &fakeGroup{
		name: "web", max: 40, desired: 2, stalled: true, launches: mixed("", requirements), more: element("DesiredCapacityType", "vcpu"),
		instances: []fakeInstance{{id: "i-1", state: "InService", instanceType: "m5.large"}},
	})
	_, g := f.open()
	equal(t, "target and max", []int{targetOf(t, g), g.MaxSize()}, []int{1, 10})
	must(t, g.IncreaseSize(t.Context(), 3))
	equal(t, "desired capacity", f.groups[0].desired, 14)
}
