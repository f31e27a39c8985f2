package packing

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
)

// smallRepacking has a few hosts that are partly full of two items, and no limits.
func smallRepacking(seed uint64) (p Problem, hosts []Host) {
	r := rand.New(rand.NewPCG(seed, 0))
	p.Bins = []Bin{{Cost: 5 + r.Float64(), Room: []int64{6, 6}}, {Cost: 9 + r.Float64(), Room: []int64{12, 12}}}
	for range 2 {
		p.Items = append(p.Items, Item{Need: []int64{1 + r.Int64N(4), 1 + r.Int64N(4)}, Limit: []int{Unlimited, Unlimited}})
	}
	for range 2 + r.IntN(4) {
		host := Host{Room: []int64{r.Int64N(7), r.Int64N(7)}, Limit: []int{Unlimited, r.IntN(3)}, Gain: float64(r.IntN(4) * 3)}
		for item := range p.Items {
			count := 1 + r.IntN(2)
			host.Holds, p.Items[item].Count = append(host.Holds, Portion{item, count}), p.Items[item].Count+count
		}
		hosts = append(hosts, host)
	}
	return p, hosts
}

// leastCost tries every way to put so many of the two items on the hosts, and the rest in new bins.
func leastCost(p Problem, hosts []Host, left [2]int, known map[[3]int]float64) float64 {
	key := [3]int{len(hosts), left[0], left[1]}
	if cost, found := known[key]; found || left == [2]int{} {
		return cost
	}
	least := math.Inf(1)
	for a := range left[0] + 1 {
		for b := range left[1] + 1 {
			rest, portions := [2]int{left[0] - a, left[1] - b}, []Portion{{0, a}, {1, b}}
			if len(hosts) > 0 && takes(p, hosts[0], portions) {
				least = min(least, leastCost(p, hosts[1:], rest, known))
			}
			for bin := range p.Bins {
				if len(hosts) == 0 && a+b > 0 && p.Holds(bin, Load{Portions: portions}) {
					least = min(least, p.Bins[bin].Cost+leastCost(p, nil, rest, known))
				}
			}
		}
	}
	known[key] = least
	return least
}

func takes(p Problem, host Host, portions []Portion) bool {
	p.Bins = []Bin{{Room: host.Room}}
	return p.Holds(0, Load{Portions: portions}) && !slices.ContainsFunc(portions, func(s Portion) bool { return s.Count > host.Limit[s.Item] })
}

func bestSaving(p Problem, hosts []Host, most int) (best float64) {
	for set := range 1 << len(hosts) {
		var staying []Host
		var left [2]int
		gain := 0.0
		for h, host := range hosts {
			if set>>h&1 == 0 || host.Gain == 0 {
				staying = append(staying, host)
				continue
			}
			gain, left = gain+host.Gain, [2]int{left[0] + host.Holds[0].Count, left[1] + host.Holds[1].Count}
		}
		if len(hosts)-len(staying) <= most {
			best = max(best, gain-leastCost(p, staying, left, map[[3]int]float64{}))
		}
	}
	return best
}

func TestARepackingIsValidAndNearTheBestOfAllWays(t *testing.T) {
	var found, possible float64
	for seed := range uint64(200) {
		p, hosts := smallRepacking(seed)
		most := 1 + int(seed%4)
		got, _ := Repack(p, hosts, nil, most)
		if again, _ := Repack(p, hosts, nil, most); !reflect.DeepEqual(got, again) {
			t.Fatalf("seed %d has two answers", seed)
		}
		gone := 0
		for h, host := range hosts {
			if got.Goes[h] {
				gone++
			}
			if got.Goes[h] && (host.Gain == 0 || len(got.Takes[h]) > 0) || !takes(p, host, got.Takes[h]) || gone > most {
				t.Fatalf("seed %d: host %d is %+v, in %+v", seed, h, host, got)
			}
		}
		best := bestSaving(p, hosts, most)
		if got.Saving > best+epsilon {
			t.Fatalf("seed %d claims to save %g, and the most is %g", seed, got.Saving, best)
		}
		found, possible = found+got.Saving, possible+best
	}
	if found < 0.97*possible || possible == 0 {
		t.Errorf("it saves %g of a possible %g", found, possible)
	}
}

func TestARepackingFailsIfALooseItemFitsNowhere(t *testing.T) {
	p := Problem{Items: []Item{{Count: 1, Need: []int64{2, 2}}}}
	if _, found := Repack(p, []Host{{Room: []int64{1, 1}, Limit: []int{Unlimited}}}, []Portion{{0, 1}}, 1); found {
		t.Error("it found a place")
	}
}
