package planner

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/grow"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/testing/fixture"
)

const capacityType = "eks.amazonaws.com/capacityType"

func spotGroup() fixture.GroupBuilder {
	return fixture.Group("spot", "4", "16Gi").Label(capacityType, "SPOT").Size(0, 100).Price(0.1)
}

func onDemandGroup() fixture.GroupBuilder {
	return fixture.Group("steady", "4", "16Gi").Size(0, 100).Price(0.3)
}

// busyMembers are full nodes with no label but their group's.
func busyMembers(n int, group string) fixture.Part {
	return fixture.Times(2*n, func(i int) fixture.Part {
		name := fmt.Sprint(group, i/2)
		return of(fixture.Node(name, "4", "16Gi").In(group), fixture.Pod(name).Requests("4", "1Gi").On(name))[i%2]
	})
}

func TestGrowthKeepsToTheSpotShare(t *testing.T) {
	web := func(n int) fixture.Part { return waiting(n, "web", "4", "1Gi") }
	spotOnly := func(n int) fixture.Part { return waiting(n, "batch", "4", "1Gi", selecting(capacityType, "SPOT")) }
	spot, steady := spotGroup(), onDemandGroup()
	virtual := fixture.Node("virtual", "10000", "4Ti").Label("type", "virtual-kubelet").Taint("virtual-kubelet.io/provider", "x")
	for name, c := range map[string]struct {
		share    float64
		parts    []fixture.Part
		expander provision.Expander
		want     additions
		unplaced int
	}{
		"no cap":                     {share: 1, parts: of(spot, steady, web(10)), want: additions{"spot": 10}},
		"none at all":                {share: 0, parts: of(spot, steady, web(10)), want: additions{"steady": 10}},
		"from nothing":               {share: 0.7, parts: of(spot, steady, web(10)), want: additions{"spot": 7, "steady": 3}},
		"rounded down":               {share: 0.5, parts: of(spot, steady, web(5)), want: additions{"spot": 2, "steady": 3}},
		"under an expander":          {share: 0.7, parts: of(spot, steady, web(10)), expander: provision.Price, want: additions{"spot": 7, "steady": 3}},
		"present nodes make room":    {share: 0.5, parts: of(spot, onDemandGroup().Target(4), busyMembers(4, "steady"), web(4)), want: additions{"spot": 4}},
		"as do arriving ones":        {share: 0.5, parts: of(spot, onDemandGroup().Target(4), web(8)), want: additions{"spot": 4}},
		"but not virtual ones":       {share: 0.5, parts: of(spot, steady, virtual, web(4)), want: additions{"spot": 2, "steady": 2}},
		"members are spot by group":  {share: 0.5, parts: of(spotGroup().Target(4), steady, busyMembers(4, "spot"), web(6)), want: additions{"spot": 1, "steady": 5}},
		"over the share already":     {share: 0.5, parts: of(spotGroup().Target(4), steady, busyMembers(4, "spot"), web(2)), want: additions{"steady": 2}},
		"pods that need spot get it": {share: 0.5, parts: of(spot, steady, web(5), spotOnly(5)), want: additions{"spot": 5, "steady": 5}},
		"and wait beyond the share":  {share: 0.9, parts: of(spot, onDemandGroup().Target(1), busyMembers(1, "steady"), spotOnly(50)), want: additions{"spot": 9}, unplaced: 41},
		"no idle node is bought":     {share: 0.5, parts: of(spot, steady, spotOnly(3)), unplaced: 3},
		"the other group runs out":   {share: 0.5, parts: of(spot, onDemandGroup().Size(0, 2), web(10)), want: additions{"spot": 2, "steady": 2}, unplaced: 6},
	} {
		t.Run(name, func(t *testing.T) {
			state, config := fixture.State(c.parts...), DefaultConfig()
			config.Grow.MaxSpotShare = c.share
			config.Grow.Expanders, _ = provision.ParseExpanders(string(c.expander))
			p, memory := Decide(state, Memory{}, config)
			if wantGrowth(t, p, c.want, c.unplaced); c.unplaced > 0 {
				wantRefusal(t, p, "spot", plan.CheckClusterLimit, "--max-spot-share")
			}
			for _, memory := range []Memory{carryOut(state, p, memory, config), {}} {
				again, _ := Decide(state, memory, config)
				wantGrowth(t, again, nil, c.unplaced)
			}
		})
	}
}

func TestMixedPodsAndSizesKeepToTheSpotShare(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		cores := map[string]int{}
		var parts []fixture.Part
		for _, zone := range []string{"a", "b"} {
			for _, size := range []int{2 << random.IntN(2), 8 << random.IntN(2)} {
				group := func(kind string, price float64) fixture.GroupBuilder {
					id := fmt.Sprint(kind, zone, size)
					cores[id] = size
					return fixture.Group(id, fmt.Sprint(size), fmt.Sprint(4*size, "Gi")).Zone(zone).Size(0, 200).Price(price * float64(size))
				}
				parts = append(parts, group("spot", 0.015).Label(capacityType, "SPOT"), group("steady", 0.05))
			}
		}
		for i := range 6 {
			rules := [][]rule{nil, {spreading(byZone)}, {avoiding(byHost)}}[random.IntN(3)]
			parts = append(parts, waiting(5+random.IntN(20), fmt.Sprint("app", i), fmt.Sprint(200+random.IntN(1700), "m"), "1Gi", rules...))
		}
		share := 0.1 + 0.8*random.Float64()
		p := planWith(func(c *grow.Config) { c.MaxSpotShare = share }, parts...)
		var spot, all float64
		for group, n := range additionsOf(p) {
			if all += float64(n * cores[group]); strings.HasPrefix(group, "spot") {
				spot += float64(n * cores[group])
			}
		}
		// The allowance may go unused by about one large node.
		if len(p.Unplaced) > 0 || spot > share*all+1e-6 || spot < share*all-16 {
			t.Errorf("seed %d: %v of %v cores are spot under a share of %.2f, and %d pods are unplaced", seed, spot, all, share, len(p.Unplaced))
		}
	}
}

func TestAPlanThatGoesMostlySpotSaysSo(t *testing.T) {
	beside := func(steady, pods int) []fixture.Part {
		return of(spotGroup(), onDemandGroup().Target(steady), busyMembers(steady, "steady"), waiting(pods, "web", "4", "1Gi"))
	}
	wantAdvice(t, firstPlan(fixture.State(beside(1, 3)...)).Findings, plan.MostlySpot, "75% of the cluster's cpu")
	for name, p := range map[string]*plan.Plan{
		"half is not most":   firstPlan(fixture.State(beside(3, 3)...)),
		"the user has a cap": planWith(func(c *grow.Config) { c.MaxSpotShare = 0.9 }, beside(1, 3)...),
		"nothing is bought":  firstPlan(fixture.State(spotGroup().Target(2), busyMembers(2, "spot"))),
	} {
		if slices.ContainsFunc(p.Findings, func(f plan.Finding) bool { return f.Code == plan.MostlySpot }) {
			t.Errorf("%s: got %+v", name, p.Findings)
		}
	}
}

func TestCapacityKeepsToTheSpotShare(t *testing.T) {
	config := DefaultConfig()
	config.Grow.MaxSpotShare = 0.25
	state := fixture.State(spotGroup(), onDemandGroup(), fixture.Deployment("web", 8, fixture.Template("4", "1Gi")))
	groups := Capacity(state, Memory{}, config, CapacityOptions{}).NodeGroups
	if groups[0].NodesAtPeak != 2 || groups[1].NodesAtPeak != 6 {
		t.Errorf("want 2 spot nodes and 6 others at peak, got %+v", groups)
	}
}
