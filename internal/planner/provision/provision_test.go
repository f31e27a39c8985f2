package provision

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/demand"
	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/nodegroups"
	"github.com/tandem/tandem/simulator"
)

type added = map[string]int

func provisionerOf(t testing.TB, limits []Limit, parts ...fixture.Part) *Provisioner {
	t.Helper()
	state := fixture.State(parts...)
	assessment, _ := nodegroups.Assess(nodegroups.Input{Now: state.Now, Observations: state.NodeGroups, Nodes: state.Nodes}, nodegroups.Memory{}, nodegroups.DefaultConfig())
	sim, err := simulator.New(simulator.Cluster{Nodes: state.Nodes, Pods: state.Pods}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(sim.Close)
	costs, _ := Costs(assessment.Groups)
	return New(Input{Simulator: sim, Groups: GroupsOf(assessment, costs), Limits: limits, Config: DefaultConfig()})
}

func pods(n int, app, cpu string) (all []demand.Pod) {
	for i := range n {
		all = append(all, demand.NewPod(fixture.Pod(fmt.Sprint(app, i)).Requests(cpu, "1Gi").Label("app", app).Obj(), plan.OriginPending, ""))
	}
	return all
}

func twoSizes() []fixture.Part {
	return []fixture.Part{fixture.Group("large", "8", "32Gi").Price(0.38).Size(0, 2), fixture.Group("small", "2", "8Gi").Price(0.1)}
}

func expect(t *testing.T, r Result, want added, left int) {
	t.Helper()
	if diff := cmp.Diff(want, r.Added(), cmpopts.EquateEmpty()); diff != "" || r.Left != left {
		t.Errorf("%d pods are left, want %d; new nodes (-want +got):\n%s", r.Left, left, diff)
	}
}

func look(p *Provisioner, request Request) (r Result) {
	p.Simulator.Try(func() bool {
		r = p.Provision(request)
		return false
	})
	return r
}

func TestTheCheapestMixIsLeftInTheSimulation(t *testing.T) {
	p := provisionerOf(t, nil, twoSizes()...)
	r := p.Provision(Request{Pods: pods(17, "web", "1")})
	expect(t, r, added{"large": 2, "small": 1}, 0)
	held := 0
	for _, node := range p.Simulator.Nodes() {
		held += len(node.Pods())
	}
	if r.Cost != 0.86 || held != 17 || len(r.Placed) != 17 {
		t.Errorf("it costs %v, with %d placements and %d pods in the simulation", r.Cost, len(r.Placed), held)
	}
}

func TestOnlyTheGivenNodesAndOffersAreUsed(t *testing.T) {
	p := provisionerOf(t, nil, append(twoSizes(), fixture.Node("given", "2", "8Gi"), fixture.Node("other", "64", "64Gi"))...)
	request := Request{Pods: pods(10, "web", "1"), Nodes: []*simulator.Node{p.Simulator.Node("given")}}
	expect(t, look(p, request), added{"large": 1}, 0)
	request.Allows = func(o *Offer) bool { return o.Group.ID == "small" }
	expect(t, look(p, request), added{"small": 4}, 0)
	request.Allows = func(*Offer) bool { return false }
	expect(t, look(p, request), nil, 8)
}

func TestARevertedRequestLeavesNoTrace(t *testing.T) {
	p := provisionerOf(t, nil, twoSizes()...)
	for _, quick := range []bool{false, true, true, false} {
		expect(t, look(p, Request{Pods: pods(16, "web", "1"), Quick: quick}), added{"large": 2}, 0)
	}
	if nodes := p.Simulator.Nodes(); len(nodes) > 0 {
		t.Errorf("%d nodes stayed in the simulation", len(nodes))
	}
}

func TestKeptNodesCountAgainstLaterRequests(t *testing.T) {
	threeNodes := Limit{Max: 3, Use: func(*corev1.Node) int64 { return 1 }}
	p := provisionerOf(t, []Limit{threeNodes}, twoSizes()...)
	expect(t, p.Provision(Request{Pods: pods(2, "first", "8")}), added{"large": 2}, 0)
	r := p.Provision(Request{Pods: pods(8, "second", "1")})
	expect(t, r, added{"small": 1}, 6)
	refusals := r.Refusals()[r.Batches[0]]
	if large, small := refusals[0], refusals[1]; !large.AtMaxSize || small.AtMaxSize || len(small.Limits) != 1 || small.Limits[0].Used != 3 {
		t.Errorf("got the refusals %+v", refusals)
	}
}

func TestAPodThatMayNotOrderTakesOnlyRoomThatIsThere(t *testing.T) {
	guests := pods(3, "guest", "500m")
	for i := range guests {
		guests[i].MayOrder = false
	}
	p := provisionerOf(t, nil, twoSizes()...)
	expect(t, look(p, Request{Pods: guests}), nil, 3)
	expect(t, look(p, Request{Pods: append(guests, pods(1, "web", "1")...)}), added{"small": 1}, 1)
}

// BenchmarkRequest is what consolidation asks: a node's pods, among 30 groups, in a fork.
func BenchmarkRequest(b *testing.B) {
	p := provisionerOf(b, nil, fixture.Times(30, func(i int) fixture.Part {
		return fixture.Group(fmt.Sprint("g", i), fmt.Sprint(2<<(i%5)), fmt.Sprint((4+i/5*2)<<(i%5), "Gi"))
	}))
	request := Request{Quick: true}
	for i := range 5 {
		request.Pods = append(request.Pods, pods(3, fmt.Sprint("app", i), fmt.Sprint(200+150*i, "m"))...)
	}
	b.ReportAllocs()
	for b.Loop() {
		look(p, request)
	}
}
