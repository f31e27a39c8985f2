package packing

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// cutUp cuts bins into four items each, in every dimension, and then makes the bins a twentieth larger.
func cutUp(seed uint64, bins, dimensions int) Problem {
	random := rand.New(rand.NewPCG(seed, 0))
	p := Problem{Effort: 1, Bins: []Bin{{Cost: 1, Room: slices.Repeat([]int64{1050}, dimensions)}}}
	for range bins {
		items := make([]Item, 4)
		for range dimensions {
			cuts := []int64{0, 150 + random.Int64N(200), 400 + random.Int64N(200), 650 + random.Int64N(200), 1000}
			for n, i := range random.Perm(4) {
				items[i] = Item{Count: 1, Limit: []int{Unlimited}, Need: append(items[i].Need, cuts[n+1]-cuts[n])}
			}
		}
		p.Items = append(p.Items, items...)
	}
	return p
}

func TestTheImprovementPassTakesBinsAway(t *testing.T) {
	const bins, seeds = 15, 8
	before, after := 0, 0
	for seed := range uint64(seeds) {
		p := cutUp(seed, bins, 5)
		s := newSolver(p)
		greedy := s.polish(s.search(s.costs))
		improved := s.improve(greedy)
		checkSolution(t, p, improved)
		before, after = before+greedy.Bins(), after+improved.Bins()
	}
	t.Logf("%d bins are enough; the greedy passes use %d, and the improvement pass leaves %d", bins*seeds, before, after)
	if after >= before || after > bins*seeds*108/100 {
		t.Error("want fewer than before, and at most 8% more than are enough")
	}
}

func TestEverySolutionKeepsToConflictsLimitsAndQuotas(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 1))
		p := Problem{Effort: 0.1, Quotas: []int64{3, 1000}, Conflict: func(a, b int) bool { return (a+b)%5 == 0 }}
		for bin := range 4 {
			size := int64(20 << (bin % 3))
			p.Bins = append(p.Bins, Bin{Cost: float64(size) * (1 + 0.1*float64(bin)), Room: []int64{size, size}, Group: bin, Uses: []Use{{min(bin, 1), 1}}})
		}
		for range 70 {
			item := Item{Count: 1 + random.IntN(3), Need: []int64{1 + random.Int64N(15), 1 + random.Int64N(15)}, HasConflicts: random.IntN(4) == 0}
			item.Limit = []int{random.IntN(3), random.IntN(3), 1 + random.IntN(2), Unlimited * random.IntN(2)}
			p.Items = append(p.Items, item)
		}
		solution := Decompose(p, Solve)
		checkSolution(t, p, solution)
		if left := p.Without(solution.Loads).Quotas[0]; left < 0 {
			t.Errorf("seed %d: a quota is exceeded by %d", seed, -left)
		}
	}
}

func TestSetsThatShareOnlyAQuotaAreSolvedTogetherIfItBinds(t *testing.T) {
	uses := []Use{{0, 1}}
	p := Problem{
		Effort: 1, Quotas: []int64{2},
		Bins:  []Bin{{Cost: 1, Room: []int64{1, 1}, Uses: uses}, {Cost: 3, Room: []int64{2, 2}, Uses: uses, Group: 1}, {Cost: 1, Room: []int64{1, 1}, Uses: uses, Group: 2}},
		Items: []Item{{Count: 2, Need: []int64{1, 1}, Limit: []int{2, 2, 0}}, {Count: 1, Need: []int64{1, 1}, Limit: []int{0, 0, 1}}},
	}
	if s := Decompose(p, Solve); s.Unpacked != 0 || s.Cost != 4 {
		t.Errorf("with two bins allowed, got %+v", s)
	}
	if p.Quotas[0] = 3; Decompose(p, Solve).Cost != 3 {
		t.Errorf("with three bins allowed, got %+v", Decompose(p, Solve))
	}
}
