package planner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/plan"
	"github.com/tandem/tandem/internal/planner/operation"
	"github.com/tandem/tandem/internal/testing/fixture"
)

// randomGangs has more gangs and requests than its groups can hold, beside other pods. Each set's pods are named after it.
func randomGangs(seed uint64) *cluster.State {
	random := rand.New(rand.NewPCG(seed, 0))
	cpu := func() string { return []string{"500m", "1", "1500m", "2", "3"}[random.IntN(5)] }
	parts := []fixture.Part{waiting(random.IntN(8), "web", cpu(), "1Gi")}
	for i := range 1 + random.IntN(4) {
		id, cores, zone := fmt.Sprint("group", i), fmt.Sprint(4<<random.IntN(2)), fmt.Sprint(random.IntN(2))
		parts = append(parts, fixture.Group(id, cores, "64Gi").Zone(zone).Size(0, 3+random.IntN(5)).Price(1+random.Float64()))
		for n := range random.IntN(3) {
			parts = append(parts, fixture.Node(fmt.Sprint(id, "-", n), cores, "64Gi").Zone(zone).In(id))
		}
	}
	for i := range 1 + random.IntN(6) {
		name, heads, workers := fmt.Sprint("set", i), 1+random.IntN(2), 1+random.IntN(8)
		if random.IntN(2) == 0 {
			parts = append(parts, fixture.Request(name).For(int32(heads), fixture.Template(cpu(), "1Gi")).For(int32(workers), fixture.Template(cpu(), "1Gi")))
			continue
		}
		group := fixture.PodGroup(name, int32(heads+workers))
		if random.IntN(2) == 0 {
			group.Within(byZone)
		}
		join := func(pod fixture.PodBuilder) fixture.PodBuilder { return pod.MemberOf(name) }
		parts = append(parts, group, waiting(heads, name+"-head", cpu(), "1Gi", join), waiting(workers, name+"-worker", cpu(), "1Gi", join))
	}
	return fixture.State(parts...)
}

func wantWholeSets(t *testing.T, p *plan.Plan) {
	t.Helper()
	zoneOf := map[string]string{}
	for _, node := range p.Nodes {
		zoneOf[node.Name] = node.Zone
	}
	for _, g := range p.Gangs {
		placed, zones := 0, sets.New[string]()
		for _, placement := range p.Placements {
			if strings.HasPrefix(placement.Pod, g.Name+"-") {
				placed++
				zones.Insert(zoneOf[placement.Node])
			}
		}
		if refused := g.State == plan.GangRefused; refused && placed > 0 || !refused && placed != g.Pods || g.Domain != "" && len(zones) != 1 {
			t.Errorf("%d pods are placed in zones %v: %+v", placed, sets.List(zones), g)
		}
	}
}

// startReadyGangs binds the pods of the PodGroups that have room on usable nodes, as the scheduler does at once.
func startReadyGangs(state *cluster.State, p *plan.Plan) (bound int) {
	for _, g := range p.Gangs {
		for _, placement := range p.Placements {
			if g.Kind == plan.GangPodGroup && g.State == plan.GangReady && strings.HasPrefix(placement.Pod, g.Name+"-") {
				state.Pod(placement.Pod).Spec.NodeName = placement.Node
				bound++
			}
		}
	}
	return bound
}

func TestRandomGangsAreWholeAndKeepTheNodesOrderedForThem(t *testing.T) {
	states := map[plan.GangState]int{}
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			state, config := randomGangs(seed), servingRequests()
			var memory Memory
			placed, bound := -1, 0
			for range 3 {
				var p *plan.Plan
				p, memory = Decide(state, memory, config)
				wantWholeSets(t, p)
				if given := memory.Operations.Of(operation.Gang, operation.Returning); len(given) > 0 {
					t.Fatalf("nothing failed, and nodes are given back: %+v", given)
				}
				if len(p.ScaleUps) > 0 && bound+len(p.Placements) <= placed {
					t.Fatalf("with the nodes on their way, it orders %v and places no more pods", additionsOf(p))
				}
				for _, g := range p.Gangs {
					states[g.State]++
				}
				memory, placed, state.Now = carryOut(state, p, memory, config), bound+len(p.Placements), state.Now.Add(10*time.Second)
				bound += startReadyGangs(state, p)
			}
		})
	}
	if states[plan.GangReady]*states[plan.GangWaiting]*states[plan.GangRefused] == 0 {
		t.Errorf("some state never came up: %v", states)
	}
}
