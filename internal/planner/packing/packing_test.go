package packing

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func smallProblem(seed uint64) Problem {
	r := rand.New(rand.NewPCG(seed, 0))
	p := Problem{Effort: 1, Conflict: func(a, b int) bool { return a+b == 1 }}
	for range 1 + r.IntN(4) {
		room := []int64{2 + r.Int64N(14), 2 + r.Int64N(14)}
		p.Bins = append(p.Bins, Bin{Cost: float64(room[0]+room[1]) * (0.8 + 0.4*r.Float64()), Room: room})
	}
	for i := range 1 + r.IntN(3) {
		item := Item{Count: 1 + r.IntN(5), Need: []int64{r.Int64N(6), 1 + r.Int64N(6)}, HasConflicts: i == 0 && r.IntN(3) == 0}
		for _, bin := range p.Bins {
			item.Limit = append(item.Limit, min(item.Fit(bin.Room), []int{0, 1, Unlimited, Unlimited, Unlimited}[r.IntN(5)]))
		}
		if slices.Max(item.Limit) == 0 {
			item.Count = 0
		}
		p.Items = append(p.Items, item)
	}
	return p
}

func (p *Problem) allows(bin int, portions []Portion) bool {
	for _, a := range portions {
		for _, b := range portions {
			if a.Item != b.Item && p.Items[a.Item].HasConflicts && p.Conflict(a.Item, b.Item) {
				return false
			}
		}
	}
	return p.Holds(bin, Load{Bin: bin, Portions: portions}) && !slices.ContainsFunc(portions, func(s Portion) bool { return s.Count > p.Items[s.Item].Limit[bin] })
}

// cheapest tries every way of filling every bin.
func cheapest(p *Problem, left [3]int, known map[[3]int]float64) float64 {
	if left == [3]int{} {
		return 0
	}
	if cost, ok := known[left]; ok {
		return cost
	}
	best := math.Inf(1)
	for n := 1; n < (left[0]+1)*(left[1]+1)*(left[2]+1); n++ {
		rest, digits := left, n
		var portions []Portion
		for i := range left {
			if count := digits % (left[i] + 1); count > 0 {
				portions, rest[i] = append(portions, Portion{i, count}), rest[i]-count
			}
			digits /= left[i] + 1
		}
		for bin := range p.Bins {
			if p.allows(bin, portions) {
				best = min(best, p.Bins[bin].Cost+cheapest(p, rest, known))
			}
		}
	}
	known[left] = best
	return best
}

func checkSolution(t *testing.T, p Problem, s Solution) {
	t.Helper()
	for _, load := range s.Loads {
		if !p.allows(load.Bin, load.Portions) {
			t.Errorf("%+v does not fit its bin", load)
		}
	}
	packed := make([]int, len(p.Items))
	for _, load := range s.Loads {
		for _, portion := range load.Portions {
			packed[portion.Item] += portion.Count * load.Times
		}
	}
	for i, item := range p.Items {
		if item.Count != packed[i] {
			t.Errorf("%d of item %d are packed, want %d", packed[i], i, item.Count)
		}
	}
}

func TestBoundAndSolutionEncloseTheOptimum(t *testing.T) {
	const problems = 400
	optimal, worst := 0, 1.0
	for seed := range uint64(problems) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := smallProblem(seed)
			var counts [3]int
			for i, item := range p.Items {
				counts[i] = item.Count
			}
			optimum, solution := cheapest(&p, counts, map[[3]int]float64{}), Solve(p)
			checkSolution(t, p, solution)
			checkSolution(t, p, SolveForScheduler(p))
			if bound := LowerBound(p, nil); bound > optimum+epsilon {
				t.Errorf("the bound %v is above the optimum %v", bound, optimum)
			}
			if solution.Cost <= optimum+epsilon {
				optimal++
			} else {
				worst = max(worst, solution.Cost/optimum)
			}
		})
	}
	t.Logf("%d of %d solutions are optimal; the worst costs %.3f of the optimum", optimal, problems, worst)
	if optimal < problems*95/100 {
		t.Error("want 95% optimal")
	}
}

func TestSpareRoomLowersTheBound(t *testing.T) {
	p := Problem{Bins: []Bin{{Cost: 1, Room: []int64{4, 4}}}, Items: []Item{{Count: 12, Need: []int64{1, 1}, Limit: []int{Unlimited}}}}
	for spare, want := range map[int64]float64{0: 3, 4: 2, 12: 0} {
		if got := LowerBound(p, [][]int64{{spare, spare}}); math.Abs(got-want) > 1e-6 {
			t.Errorf("with room for %d: got %v, want %v", spare, got, want)
		}
	}
}

func TestQuotasAreKept(t *testing.T) {
	p := Problem{
		Effort: 1,
		Bins:   []Bin{{Cost: 1, Room: []int64{2, 2}, Uses: []Use{{0, 1}}}, {Cost: 3, Room: []int64{4, 4}, Uses: []Use{{0, 1}, {1, 1}}}},
		Items:  []Item{{Count: 20, Need: []int64{1, 1}, Limit: []int{Unlimited, Unlimited}}},
		Quotas: []int64{3, 2},
	}
	if s := Solve(p); s.Unpacked != 10 || s.Cost != 7 {
		t.Errorf("want two large bins and a small one, got %+v", s)
	}
}

// The scheduler spreads the small pods over both nodes of the tightest set, which leaves the large one no room.
func TestSolveForSchedulerAvoidsASetThatTheSchedulerSpoils(t *testing.T) {
	anywhere := []int{Unlimited, Unlimited}
	p := Problem{
		Effort: 1,
		Bins:   []Bin{{Cost: 1, Room: []int64{4, 4}}, {Cost: 2.1, Room: []int64{8, 8}}},
		Items:  []Item{{Count: 1, Need: []int64{4, 4}, Limit: anywhere}, {Count: 4, Need: []int64{1, 1}, Limit: anywhere}},
	}
	if got := binsOf(Solve(p)); !slices.Equal(got, []int{0, 0}) {
		t.Errorf("the tightest set is %v, want two small bins", got)
	}
	if got := binsOf(SolveForScheduler(p)); !slices.Equal(got, []int{1}) {
		t.Errorf("the scheduler-aware set is %v, want one large bin", got)
	}
}
