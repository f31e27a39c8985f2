package planner

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tandem/tandem/internal/testing/fixture"
)

var qualitySeeds = flag.Uint64("quality-seeds", 60, "how many planted clusters TestPlansCostLittleMoreThanAPlantedAnswer tries")

// planted is a set of nodes that are filled first, so that their cost is known to be enough.
type planted struct {
	random *rand.Rand
	nodes  []*plantedNode
	zones  []string
	parts  []fixture.Part
	// cost is that of all the nodes, and dearest that of one.
	cost, dearest float64
	services      int
}

// plantedNode has what is left of 90% of a node, in millicores and MiB.
type plantedNode struct {
	zone              string
	cpu, memory, pods int
}

type podSize struct{ cpu, memory int }

type rule = func(fixture.PodBuilder) fixture.PodBuilder

func plant(seed uint64) *planted {
	random := rand.New(rand.NewPCG(seed, 0))
	p := &planted{random: random, zones: []string{"a", "b", "c"}[:[]int{1, 2, 3, 3}[random.IntN(4)]]}
	sizes := [][]int{{8}, {4, 16}, {4, 8, 16}, {2, 8, 32}}[random.IntN(4)]
	price := func(cores int) float64 { return 0.048 * float64(cores) }
	for _, zone := range p.zones {
		for _, cores := range sizes {
			p.parts = append(p.parts, fixture.Group(fmt.Sprint(zone, cores), fmt.Sprint(cores*1000-100, "m"), fmt.Sprint(cores*4-1, "Gi")).Zone(zone).Size(0, 500).Price(price(cores)))
		}
	}
	for n := range len(p.zones) * (1 + random.IntN(10)) {
		cores := sizes[random.IntN(len(sizes))]
		p.nodes = append(p.nodes, &plantedNode{p.zones[n%len(p.zones)], (cores*1000 - 100) * 9 / 10, (cores*4 - 1) * 1024 * 9 / 10, 99})
		p.cost, p.dearest = p.cost+price(cores), max(p.dearest, price(cores))
	}
	// Large services come first, and ever smaller ones fill the gaps. Some clusters have only small ones.
	for _, scale := range []int{2000, 800, 300, 100}[random.IntN(3):] {
		for misses := 0; misses < 12 && p.services < 400; {
			cpu := scale/2 + random.IntN(scale)
			if !p.addService(podSize{cpu, cpu * (2 + random.IntN(5))}) {
				misses++
			}
		}
	}
	return p
}

// put takes room on a random node that where accepts, or returns nil.
func (p *planted) put(size podSize, where func(*plantedNode) bool) *plantedNode {
	for _, at := range p.random.Perm(len(p.nodes)) {
		if n := p.nodes[at]; n.cpu >= size.cpu && n.memory >= size.memory && n.pods > 0 && where(n) {
			n.cpu, n.memory, n.pods = n.cpu-size.cpu, n.memory-size.memory, n.pods-1
			return n
		}
	}
	return nil
}

// replicate places up to so many replicas, and stops at the first that has no room.
func (p *planted) replicate(size podSize, replicas int, where func(n *plantedNode, earlier []*plantedNode) bool, rules ...rule) (app string, hosts []*plantedNode) {
	for len(hosts) < replicas {
		node := p.put(size, func(n *plantedNode) bool { return where(n, hosts) })
		if node == nil {
			break
		}
		hosts = append(hosts, node)
	}
	if app = fmt.Sprint("app", p.services); len(hosts) > 0 {
		p.services++
		p.parts = append(p.parts, waiting(len(hosts), app, fmt.Sprint(size.cpu, "m"), fmt.Sprint(size.memory, "Mi"), rules...))
	}
	return app, hosts
}

func (p *planted) addService(size podSize) bool {
	anywhere := func(*plantedNode, []*plantedNode) bool { return true }
	nextZone := func(n *plantedNode, earlier []*plantedNode) bool { return n.zone == p.zones[len(earlier)%len(p.zones)] }
	newHost := func(n *plantedNode, earlier []*plantedNode) bool { return !slices.Contains(earlier, n) }
	emptiestHost := func(n *plantedNode, earlier []*plantedNode) bool {
		return !slices.Contains(earlier[len(earlier)/len(p.nodes)*len(p.nodes):], n)
	}
	replicas := 1 + p.random.IntN([]int{3, 3, 6, 30}[p.random.IntN(4)])
	var hosts []*plantedNode
	switch p.random.IntN(12) {
	case 0, 1, 2:
		_, hosts = p.replicate(size, replicas, nextZone, spreading(byZone))
	case 3:
		_, hosts = p.replicate(size, replicas, emptiestHost, spreading(byHost))
	case 4:
		_, hosts = p.replicate(size, replicas, newHost, avoiding(byHost))
	case 5:
		both := func(n *plantedNode, earlier []*plantedNode) bool {
			return nextZone(n, earlier) && emptiestHost(n, earlier)
		}
		_, hosts = p.replicate(size, replicas, both, spreading(byZone), spreading(byHost))
	case 6:
		zone := p.zones[p.random.IntN(len(p.zones))]
		var app string
		inZone := func(n *plantedNode, _ []*plantedNode) bool { return n.zone == zone }
		if app, hosts = p.replicate(size, 1, inZone, selecting(byZone, zone)); len(hosts) > 0 {
			p.replicate(size, replicas, inZone, following(byZone, app))
		}
	case 7:
		var app string
		if app, hosts = p.replicate(size, min(replicas, 3), anywhere); len(hosts) > 0 {
			beside := func(n *plantedNode, _ []*plantedNode) bool { return slices.Contains(hosts, n) }
			p.replicate(podSize{size.cpu / 2, size.memory / 2}, len(hosts), beside, following(byHost, app))
		}
	default:
		_, hosts = p.replicate(size, replicas, anywhere)
	}
	return len(hosts) > 0
}

func TestPlansCostLittleMoreThanAPlantedAnswer(t *testing.T) {
	var ratios []float64
	sum, mostServices := 0.0, 0
	for seed := range *qualitySeeds {
		answer := plant(seed)
		p := firstPlan(fixture.State(answer.parts...))
		if len(p.Unplaced) > 0 {
			t.Errorf("seed %d: %d pods are unplaced, such as %+v", seed, len(p.Unplaced), p.Unplaced[0].Pod)
		}
		if p.Cost.AddedHourly > 1.10*answer.cost+answer.dearest {
			t.Errorf("seed %d: the plan costs %v, and the planted answer %.3f", seed, p.Cost.AddedHourly, answer.cost)
		}
		ratio := p.Cost.AddedHourly / answer.cost
		ratios, sum, mostServices = append(ratios, ratio), sum+ratio, max(mostServices, answer.services)
	}
	slices.Sort(ratios)
	mean, at := sum/float64(len(ratios)), func(share float64) float64 { return ratios[int(share*float64(len(ratios)-1))] }
	t.Logf("%d clusters of up to %d services; cost over the planted answer's: mean %.3f, least %.3f, median %.3f, 90%% %.3f, 99%% %.3f, most %.3f",
		len(ratios), mostServices, mean, at(0), at(0.5), at(0.9), at(0.99), at(1))
	if mean > 1.03 {
		t.Error("want a mean of at most 1.03")
	}
}
