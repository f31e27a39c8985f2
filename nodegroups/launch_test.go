package nodegroups_test

import (
	"testing"
	"time"
)

func TestAMachineLaunchedLateHasHalfTheProvisionTimeToRegister(t *testing.T) {
	w := newWorld(t)
	w.order(0, 1)
	w.at(14 * time.Minute).see(group().Target(1).With(instances()))
	launched := group().Target(1).With(instances(machine("late")))
	w.at(14*time.Minute + 50*time.Second).see(launched)

	g := w.at(22 * time.Minute).see(launched)
	if len(g.Arriving) != 1 || g.Backoff != nil || len(w.last.Repairs) > 0 {
		t.Errorf("it was given up while it booted: backoff %v, repairs %v", g.Backoff, w.last.Repairs)
	}
	// A replacement after the order's own deadline buys no more time.
	g = w.at(22*time.Minute + 30*time.Second).see(group().Target(1).With(instances(machine("later"))))
	if len(g.Arriving) > 0 || g.Backoff == nil || len(w.last.Repairs) != 1 {
		t.Errorf("it is still awaited: backoff %v, repairs %v", g.Backoff, w.last.Repairs)
	}
}

func TestEachNodeNamesItsOrder(t *testing.T) {
	w := newWorld(t)
	w.memory = w.memory.OrderedAs("first", "g", 0, 1, w.now)
	w.at(10 * time.Second).see(group().Target(1).With(instances(machine("slow"))))
	w.memory = w.memory.OrderedAs("second", "g", 1, 1, w.now)
	both := group().Target(2).With(instances(machine("slow"), machine("quick")))
	w.at(20 * time.Second).see(both)

	g := w.at(time.Minute).see(both, bornAt("quick", time.Minute))
	equal(t, "newcomers", g.Newcomers, map[string]string{"quick": "second"})
	if len(g.Arriving) != 1 || g.Arriving[0].Order != "first" {
		t.Errorf("arriving: %+v", g.Arriving)
	}
}
