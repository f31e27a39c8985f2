package planner

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/testing/fixture"
)

func servingRequests() Config {
	config := DefaultConfig()
	config.Gangs.Requests = true
	return config
}

// askFor requests room for pods that each need a node of four cores.
func askFor(n int32) fixture.RequestBuilder {
	return fixture.Request("ask").For(n, fixture.Template("3", "1Gi"))
}

func consumer(name string) fixture.PodBuilder {
	return fixture.Pod(name).Requests("3", "1Gi").Consumes("ask")
}

func TestARequestsLife(t *testing.T) {
	const week = 7 * 24 * time.Hour
	nodes := fixture.Times(2, func(i int) fixture.Part { return fixture.Node([]string{"m", "n"}[i], "4", "16Gi").In("a") })
	booked := func(age time.Duration) fixture.RequestBuilder {
		return askFor(2).Since(cluster.RequestProvisioned, age)
	}
	check := func(n int32, parameters ...string) fixture.RequestBuilder {
		return askFor(n).Class(cluster.ClassCheckCapacity, parameters...)
	}
	stale := askFor(9)
	stale.CreationTimestamp = fixture.Ago(week + time.Hour)
	young := askFor(2)
	young.CreationTimestamp, young.ResourceVersion = fixture.Ago(time.Second), "1"
	withoutTemplates := fixture.Edit(func(state *cluster.State) { state.PodTemplates = nil })
	gpu := fixture.Group("gpu", "8", "32Gi").Size(0, 4).Price(9).Has("nvidia.com/gpu", "1").Taint("gpu", "")
	worker := fixture.Template("1", "1Gi").Request("nvidia.com/gpu", "1").Tolerate("gpu")

	for name, c := range map[string]struct {
		parts             []fixture.Part
		want              additions
		unplaced, removed int
		state             plan.GangState
		text              string
	}{
		"a head and its workers":   {[]fixture.Part{gpu, askFor(3).For(4, worker)}, additions{"a": 1, "gpu": 4}, 0, 0, plan.GangWaiting, "5 nodes: 1 of a, 4 of gpu"},
		"a worker too many":        {[]fixture.Part{gpu, askFor(3).For(5, worker)}, nil, 8, 2, plan.GangRefused, "CapacityIsNotFound"},
		"room as it is":            {[]fixture.Part{askFor(2)}, nil, 0, 0, plan.GangReady, "CapacityIsFound"},
		"a check that passes":      {[]fixture.Part{check(2)}, nil, 0, 0, plan.GangReady, "CapacityIsFound"},
		"a check orders nothing":   {[]fixture.Part{check(3)}, nil, 3, 2, plan.GangRefused, "only checks"},
		"a check without retry":    {[]fixture.Part{check(3, "noRetry=true")}, nil, 3, 2, plan.GangFailed, "CapacityIsNotFound"},
		"pending pods come first":  {[]fixture.Part{check(2), waiting(1, "web", "2", "1Gi")}, nil, 2, 1, plan.GangRefused, "for 1"},
		"bookings come first":      {[]fixture.Part{check(1), fixture.Request("b").For(2, fixture.Template("3", "1Gi")).Since(cluster.RequestProvisioned, 0)}, nil, 1, 0, plan.GangRefused, "for 0"},
		"early consumers":          {[]fixture.Part{askFor(3), consumer("x"), consumer("y").On("m")}, additions{"a": 1}, 0, 0, plan.GangWaiting, ""},
		"a booking holds nodes":    {[]fixture.Part{booked(9 * time.Minute)}, nil, 0, 0, plan.GangBooked, "2 pods"},
		"and counts its pods once": {[]fixture.Part{booked(0), consumer("x"), consumer("y").On("m")}, nil, 0, 0, plan.GangBooked, "1 pod"},
		"and a Job's too": {
			[]fixture.Part{booked(0), fixture.Job("job", 2, fixture.Template("3", "1Gi").Consumes("ask"))}, nil, 0, 0, plan.GangBooked, "2 pods",
		},
		"and orders nothing":    {[]fixture.Part{booked(0), fixture.Pod("thief").Requests("3", "1Gi").On("m"), consumer("x"), consumer("y")}, nil, 1, 0, plan.GangBooked, "1 more has been taken"},
		"it is consumed":        {[]fixture.Part{booked(0), consumer("x").On("n"), consumer("y").On("m")}, nil, 0, 0, plan.GangReleased, "CapacityBookingConsumed"},
		"it lapses":             {[]fixture.Part{booked(10 * time.Minute)}, nil, 0, 2, plan.GangReleased, "CapacityReservationTimeExpired"},
		"it is deleted at last": {[]fixture.Part{booked(2*week).Since(cluster.RequestBookingExpired, week+time.Hour)}, nil, 0, 2, plan.GangObsolete, ""},
		"it expires":            {[]fixture.Part{stale}, nil, 0, 2, plan.GangFailed, "Expired"},
		"by its own limit":      {[]fixture.Part{askFor(3).Class(cluster.ClassAtomicScaleUp, "ValidUntilSeconds=60")}, nil, 0, 2, plan.GangFailed, "within 1m"},
		"a bad limit":           {[]fixture.Part{askFor(3).Class(cluster.ClassAtomicScaleUp, "ValidUntilSeconds=soon")}, nil, 0, 2, plan.GangFailed, "InvalidParameter"},
		"an absurd count":       {[]fixture.Part{askFor(2e9)}, nil, 0, 2, plan.GangFailed, "--max-future-pods"},
		"no template":           {[]fixture.Part{askFor(2), withoutTemplates}, nil, 0, 2, plan.GangFailed, "FailedToCreatePods"},
		"no template yet":       {[]fixture.Part{young, withoutTemplates}, nil, 0, 2, plan.GangPostponed, "not been seen"},
		"no template any more":  {[]fixture.Part{booked(0), withoutTemplates}, nil, 0, 2, plan.GangFailed, "FailedToBookCapacity"},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := Decide(fixture.State(append(c.parts, fourCores("a", 3), nodes)...), Memory{}, servingRequests())
			wantGrowth(t, p, c.want, c.unplaced)
			wantGang(t, p, "ask", c.state, c.text)
			invalid := slices.Contains([]string{"a bad limit", "an absurd count", "no template", "no template any more"}, name)
			if warns := slices.ContainsFunc(p.Findings, func(f plan.Finding) bool {
				return f.Code == plan.ProvisioningRequestInvalid && f.Object == "default/ask"
			}); warns != invalid {
				t.Errorf("got the findings %+v", p.Findings)
			}
			if len(p.ScaleDowns) != c.removed {
				t.Errorf("%d nodes can go, want %d", len(p.ScaleDowns), c.removed)
			}
		})
	}
}

func TestOnlyTandemsOwnRequestsAreServed(t *testing.T) {
	for _, c := range []struct {
		instance string
		request  fixture.RequestBuilder
		served   bool
	}{
		{"", askFor(1).Class("queued-provisioning.gke.io"), false},
		{"", askFor(1).Class(cluster.ClassCheckCapacity, "processorInstance=x"), false},
		{"x", askFor(1).Class(cluster.ClassCheckCapacity, "processorInstance=x"), true},
		{"x", askFor(1).Class(cluster.ClassCheckCapacity), false},
		{"x", askFor(1), false},
		{"", askFor(1).Since(cluster.RequestFailed, time.Hour), false},
	} {
		config := servingRequests()
		config.Gangs.ProcessorInstance = c.instance
		p, _ := Decide(fixture.State(fourCores("a", 3), c.request, consumer("x")), Memory{}, config)
		if len(p.Gangs) == 1 != c.served || len(p.ScaleUps) > 0 {
			t.Errorf("instance %q, %+v: got %+v and %+v", c.instance, c.request.Spec, p.Gangs, p.ScaleUps)
		}
		if !c.served {
			wantRefusal(t, p, "", plan.CheckConsumesRequest, "ProvisioningRequest ask")
		}
	}

	p := firstPlan(fixture.State(fourCores("a", 3), askFor(3), consumer("x")))
	wantGrowth(t, p, additions{"a": 1}, 0)
	wantAdvice(t, p.Findings, plan.ProvisioningRequestIgnored, "no room")
}

func TestARefusedRequestWaitsEverLonger(t *testing.T) {
	request := askFor(4)
	state, config := fixture.State(fourCores("a", 3), request), servingRequests()
	var memory Memory
	for _, wait := range []int{1, 2, 4, 8, 10, 10} {
		var p *plan.Plan
		p, memory = Decide(state, memory, config)
		until := wantGang(t, p, "ask", plan.GangRefused, "").Until
		if until.Sub(state.Now) != time.Duration(wait)*time.Minute {
			t.Fatalf("it waits %s, want %d minutes", until.Sub(state.Now), wait)
		}
		request.Status.Conditions = []metav1.Condition{{Type: cluster.RequestProvisioned, Status: metav1.ConditionFalse, Reason: string(plan.CapacityIsNotFound)}}
		state.Now, state.NodeGroups[0].MaxSize = until.Add(-time.Second), 4
		p, memory = Decide(state, memory, config)
		wantGrowth(t, p, nil, 0)
		state.Now, state.NodeGroups[0].MaxSize = until, 3
	}
	state.NodeGroups[0].MaxSize = 4
	p, _ := Decide(state, memory, config)
	wantGrowth(t, p, additions{"a": 4}, 0)
}

func TestARequestIsProvisionedOnceItsNodesAreUsable(t *testing.T) {
	for _, forgetful := range []bool{false, true} {
		state, config := fixture.State(fourCores("a", 9), askFor(3)), servingRequests()
		p, memory := Decide(state, Memory{}, config)
		memory = carryOut(state, p, memory, config)
		for _, awaited := range []string{"3 nodes", "2 nodes", "1 node"} {
			if forgetful {
				memory = Memory{}
			}
			p, memory = Decide(state, memory, config)
			wantGrowth(t, p, nil, 0)
			wantGang(t, p, "ask", plan.GangWaiting, awaited)
			state.Now = state.Now.Add(time.Minute)
			register(state, "a", 1)
		}
		p, _ = Decide(state, memory, config)
		wantGang(t, p, "ask", plan.GangReady, map[bool]string{false: "CapacityIsProvisioned", true: "CapacityIsFound"}[forgetful])
	}
}

func TestSteeringAdmitsAConsumerThatIsTooYoungToCauseAnOrder(t *testing.T) {
	config := servingRequests()
	config.Grow.Steer, config.Demand.NewPodScaleUpDelay = true, time.Minute
	p, _ := Decide(fixture.State(fourCores("a", 9), askFor(1).Since(cluster.RequestProvisioned, 0), consumer("x").Age(0), fixture.Node("n", "4", "16Gi").In("a")), Memory{}, config)
	if len(p.Reservations) != 1 || len(p.Reservations[0].Pods) != 1 {
		t.Errorf("got %+v", p.Reservations)
	}
}

func TestSteeringReservesABookingsEmptyNodesUntilItEnds(t *testing.T) {
	state := fixture.State(fourCores("a", 9), askFor(3).Since(cluster.RequestProvisioned, time.Minute), consumer("x"),
		fixture.Node("l", "4", "16Gi").In("a"), fixture.Node("m", "4", "16Gi").In("a"),
		fixture.Node("shared", "4", "16Gi").In("a"), fixture.Pod("web").Requests("100m", "1Gi").On("shared"))
	config := servingRequests()
	config.Grow.Steer = true
	var memory Memory
	for range 3 {
		var p *plan.Plan
		p, memory = Decide(state, Record(memory, Inherited{At: state.Now}, config), config)
		if len(p.Reservations) != 2 {
			t.Fatalf("want the two empty nodes reserved, got %+v", p.Reservations)
		}
		for _, r := range p.Reservations {
			if r.Node == "shared" || !r.Booked || !r.Until.Equal(fixture.Now().Add(9*time.Minute)) {
				t.Errorf("got %+v", r)
			}
		}
		state.Now = state.Now.Add(3 * time.Minute)
	}
	if p, memory := Decide(state, memory, config); len(p.Reservations)+len(memory.Operations.Open) > 0 {
		t.Errorf("the booking has lapsed, and leaves %+v and %+v", p.Reservations, memory.Operations)
	}
}
