package nodegroups_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
)

func (w *world) repairs() []string {
	var all []string
	for _, r := range w.last.Repairs {
		all = append(all, fmt.Sprint(r.Action, " ", r.Count, " ", r.Instances))
	}
	return all
}

func TestFailedLaunchClosesTheGroupInTheSamePlan(t *testing.T) {
	w := newWorld(t)
	w.order(0, 4)
	failing := func() fixture.Part { return group().Target(4).With(instances(machine("booting"), failed("x"))) }
	g := w.at(5 * time.Second).see(failing())
	equal(t, "backoff", g.Backoff, &nodegroups.Backoff{Until: w.now.Add(5 * time.Minute), Code: "NoCapacity", Message: "sold out", OutOfResources: true})
	equal(t, "causes", causes(g), []nodegroups.ClosureCause{nodegroups.ClosedBackoff})
	equal(t, "arrivals", waits(g), []string{"Ordered: its machine to register"})
	equal(t, "repairs", w.repairs(), []string{"DeleteFailed 1 [fixture://x]", "DecreaseTarget 2 []"})

	w.memory = w.memory.Withdrawn("g", 1, []string{"fixture://x"}, w.now).Withdrawn("g", 2, nil, w.now)
	g = w.at(15 * time.Second).see(failing())
	equal(t, "on a stale read: repairs, arrivals, failures", []int{len(w.repairs()), len(g.Arriving), g.Failures}, []int{0, 1, 1})
	g = w.at(25 * time.Second).see(group().Target(1).With(instances(machine("booting"))))
	equal(t, "on a fresh one: target, arrivals", []int{g.TargetSize, len(g.Arriving)}, []int{1, 1})
}

func TestReusedPlaceholderIsANewFailure(t *testing.T) {
	w := newWorld(t)
	w.config.InitialBackoff = time.Second
	for round := range 2 {
		w.at(time.Duration(round)*10*time.Second).order(0, 1)
		g := w.see(group().Target(1).With(instances(failed("placeholder-0"))))
		equal(t, "failures and repairs", []int{g.Failures, len(w.repairs())}, []int{round + 1, 1})
		w.memory = w.memory.Withdrawn("g", 1, []string{"fixture://placeholder-0"}, w.now)
		w.see(group().Target(1).With(instances(failed("placeholder-0"))))
	}
}

func TestBackoffDoublesAndIsRememberedThenForgotten(t *testing.T) {
	w := newWorld(t)
	for i, minutes := range []int{5, 10, 20, 30, 30} {
		for range 2 {
			w.memory = w.memory.OrderFailed("g", errors.New("boom"), w.now, w.config)
		}
		g := w.see(group())
		equal(t, "backoff", g.Backoff, &nodegroups.Backoff{Until: w.now.Add(time.Duration(minutes) * time.Minute), Code: nodegroups.CodeCloudError, Message: "boom"})
		w.now = g.Backoff.Until
		g = w.see(group())
		equal(t, "closures and failures afterwards", []int{len(g.Closed), g.Failures}, []int{0, i + 1})
	}
	w.now = w.now.Add(3 * time.Hour)
	equal(t, "failures in the end", w.see(group()).Failures, 0)
}

func TestRefusedOrderCountsOnlyIfItWentThrough(t *testing.T) {
	w := newWorld(t)
	w.order(0, 2)
	w.memory = w.memory.OrderFailed("g", fmt.Errorf("resizing: %w", failed("x").Error), w.now, w.config)
	g := w.see(group())
	equal(t, "arrivals", len(g.Arriving), 0)
	equal(t, "code", g.Backoff.Code, "NoCapacity")
	equal(t, "arrivals once the target shows it", len(w.see(group().Target(2)).Arriving), 2)
}

func TestRepairsAtTheDeadline(t *testing.T) {
	protected := machine("x")
	protected.Protected = true
	noID := func(n *corev1.Node) { n.Spec.ProviderID = "" }
	suspended := func(o *nodegroups.Observation) {
		o.Notices = []cloudprovider.Notice{{Code: "Suspended", Message: "no terminations", BlocksScaleDown: true}}
	}
	forcible := func(o *nodegroups.Observation) { o.CanForceDelete = true }
	for _, tc := range []struct {
		name  string
		force bool
		want  []string
		parts parts
	}{
		{"never registered", false, []string{"DeleteUnregistered 1 [fixture://x]"}, parts{group().Target(2).With(instances(machine("a"), machine("x"))), member("a")}},
		{"never launched", false, []string{"DecreaseTarget 2 []"}, parts{group().Target(2).With(instances())}},
		{"no list of machines", false, []string{"DecreaseTarget 2 []"}, parts{group().Target(2)}},
		{"down to the minimum", false, []string{"DeleteUnregistered 1 [fixture://x]"}, parts{group().Size(1, 5).Target(2).With(instances(machine("x"), machine("y")))}},
		{"forced below it", true, []string{"DeleteUnregistered 1 [fixture://x]"}, parts{group().Size(1, 5).Target(1).With(instances(machine("x"))).With(forcible)}},
		{"forced where the cloud holds the minimum", true, []string{"DeleteUnregistered 1 [fixture://x]"}, parts{group().Size(1, 5).Target(2).With(instances(machine("x"), machine("y")))}},
		{"a drain has claimed the room above it", false, nil, parts{group().Size(1, 5).Target(2).With(instances(machine("a"), machine("x"))), member("a").Taint(nodegroups.TaintToBeDeleted, "")}},
		{"a protected machine", false, nil, parts{group().Target(1).With(instances(protected))}},
		{"a cloud that would refuse", false, nil, parts{group().Target(1).With(instances(machine("x"))).With(suspended)}},
		{"a machine that may be a node without a provider ID", false, nil, parts{group().Target(2).With(instances(machine("a"), machine("x"))), member("a").With(noID)}},
		{"a machine outside the target", false, nil, parts{group().With(instances(machine("a"), machine("warm"))), member("a")}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := newWorld(t)
			w.config.ForceDeleteUnregistered = tc.force
			w.see(group(), member("a"))
			w.see(tc.parts...)
			w.at(15*time.Minute - time.Second).see(tc.parts...)
			equal(t, "repairs before", w.repairs(), nil)
			g := w.at(15 * time.Minute).see(tc.parts...)
			equal(t, "repairs", w.repairs(), tc.want)
			equal(t, "arrivals", len(g.Arriving), 0)
			equal(t, "backed off", g.Backoff != nil, g.TargetSize > len(g.Members))
		})
	}
}

func TestAnotherClustersMachinesAreNotDeletedAsUnregistered(t *testing.T) {
	w := newWorld(t)
	w.see(group().Target(2).With(instances(machine("x"), machine("y"))))
	w.order(2, 1)
	withOwn := group().Target(3).With(instances(machine("own"), machine("x"), machine("y")))
	w.see(withOwn)
	w.at(15 * time.Minute).see(withOwn)
	equal(t, "repairs", w.repairs(), []string{"DeleteUnregistered 1 [fixture://own]"})
	equal(t, "warned", w.warned(nodegroups.WarnForeignMachines), true)
}

func TestStuckMachineTimesOutWhileLaterOnesArrive(t *testing.T) {
	w := newWorld(t)
	short := func(o *nodegroups.Observation) {
		o.Options.MaxNodeProvisionTime = &metav1.Duration{Duration: 5 * time.Minute}
	}
	w.order(0, 1)
	w.see(group().With(short).Target(1).With(instances(machine("stuck"))))
	w.at(3*time.Minute).order(1, 1)
	w.at(5*time.Minute).see(group().With(short).Target(2).With(instances(machine("stuck"), machine("n"))), bornAt("n", 4*time.Minute))
	equal(t, "repairs", w.repairs(), []string{"DeleteUnregistered 1 [fixture://stuck]"})
}

func TestNewMachineDoesNotTakeTheAgeOfAnOlderUnfilledRequest(t *testing.T) {
	w := newWorld(t)
	w.order(0, 1)
	w.see(group().Target(1).With(instances()))
	w.at(14*time.Minute).order(1, 1)
	launched := group().Target(2).With(instances(machine("new")))
	w.see(launched)
	g := w.at(15 * time.Minute).see(launched)
	equal(t, "repairs", w.repairs(), []string{"DecreaseTarget 1 []"})
	equal(t, "arrivals", waits(g), []string{"Ordered: its machine to register"})
}

func TestSecondLaunchThatNeverStartsBacksOff(t *testing.T) {
	w := newWorld(t)
	nodes := parts{}
	for i, wantClosed := range []bool{false, true} {
		w.order(i, 1)
		nodes = append(nodes, bornAt(fmt.Sprint("n", i), w.now.Sub(fixture.Now())))
		w.see(append(nodes, group().Has(gpu, "1"))...)
		w.now = w.now.Add(15 * time.Minute)
		g := w.see(append(nodes, group().Has(gpu, "1"))...)
		equal(t, "closed", len(g.Closed) > 0, wantClosed)
		equal(t, "warned", w.warned(nodegroups.WarnNodeNeverStarted), true)
	}
}

func TestClockThatJumpsBackLengthensNoWait(t *testing.T) {
	w := newWorld(t)
	w.at(24*time.Hour).order(0, 1)
	w.see(group().Target(1))
	w.memory = w.memory.OrderFailed("g", errors.New("boom"), w.now, w.config)
	g := w.at(0).see(group().Target(1))
	equal(t, "backoff and deadline", []time.Time{g.Backoff.Until, g.Arriving[0].Deadline}, []time.Time{w.now.Add(5 * time.Minute), w.now.Add(15 * time.Minute)})
}

func TestAbsurdTargetIsBounded(t *testing.T) {
	equal(t, "arrivals", len(newWorld(t).see(group().Target(1<<31-1)).Arriving), 20000)
}

func TestHealthGate(t *testing.T) {
	for _, tc := range []struct {
		ready, unready int
		fromZero, want bool
	}{
		{0, 3, true, true}, {0, 4, true, false}, {5, 4, true, true}, {4, 4, true, false}, {0, 0, false, false}, {1, 0, false, true},
	} {
		w := newWorld(t)
		w.config.ScaleUpFromZero = tc.fromZero
		g := w.see(group(),
			fixture.Times(tc.ready, func(i int) fixture.Part { return member(fmt.Sprint("ready", i)) }),
			fixture.Times(tc.unready, func(i int) fixture.Part { return member(fmt.Sprint("unready", i)).UnreadyFor(time.Hour) }))
		equal(t, fmt.Sprintf("%+v: cluster, warning, group", tc),
			[]bool{w.last.Health.Healthy, !w.warned(nodegroups.WarnClusterUnhealthy), len(g.Closed) == 0}, []bool{tc.want, tc.want, tc.want || tc.unready == 0})
	}
}

func TestUnmanagedNodesCountTowardsHealth(t *testing.T) {
	w := newWorld(t)
	g := w.see(group(), member("a"), fixture.Times(4, func(i int) fixture.Part { return fixture.Node(fmt.Sprint("x", i), "1", "1Gi").UnreadyFor(time.Hour) }))
	equal(t, "cluster and group", []bool{w.last.Health.Healthy, g.Health.Healthy}, []bool{false, true})
	equal(t, "counts", w.last.Health.Nodes, nodegroups.Counts{Ready: 1, Unready: 4})
}

func FuzzAssessSurvivesAnyMemory(f *testing.F) {
	state := []fixture.Part{group().Target(3).With(instances(machine("a"), machine("b"), failed("x"))), member("a").Zone("z").Age(time.Minute), devices("a", 1), fixture.CSINode("a", 5)}
	in := inputOf(fixture.State(state...))
	_, memory := nodegroups.Assess(in, nodegroups.Memory{}.Ordered("g", 0, 3, in.Now), nodegroups.DefaultConfig())
	saved, err := json.Marshal(memory)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(saved)
	f.Add([]byte(`{"groups":{"g":{"picture":{"readyNodes":9,"newest":"2999-01-01T00:00:00Z","residents":[null],"pools":[{}],"drivers":[{}]},"miss":{},"requests":[{"unfilled":-1}]}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var memory nodegroups.Memory
		if json.Unmarshal(data, &memory) != nil {
			t.Skip()
		}
		a, _ := nodegroups.Assess(in, memory, nodegroups.DefaultConfig())
		if g := a.Groups[0]; len(g.Members)+len(g.Arriving) > g.TargetSize {
			t.Errorf("%d members and %d arrivals exceed the target of %d", len(g.Members), len(g.Arriving), g.TargetSize)
		}
	})
}
