package packing

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/tandem/tandem/internal/testing/fixture"
	"github.com/tandem/tandem/internal/testing/reference"
	"github.com/tandem/tandem/simulator"
)

// replicaOf has the soft constraints that the scheduler gives a Deployment's pods by default.
func replicaOf(item int, need []int64, name string) *corev1.Pod {
	app := fmt.Sprint("app", item)
	pod := fixture.Pod(name).Requests(fmt.Sprint(need[0], "m"), fmt.Sprint(need[1], "Mi")).Label("app", app).
		Spread(corev1.LabelHostname, app).Spread(corev1.LabelTopologyZone, app).Obj()
	for i, skew := range []int32{3, 5} {
		c := &pod.Spec.TopologySpreadConstraints[i]
		c.MaxSkew, c.WhenUnsatisfiable = skew, corev1.ScheduleAnyway
	}
	return pod
}

// followModel lets the model bind random pods, and returns how many points of the
// real Score plugins its choices lose on average, and how often they lose at most one.
func followModel(t *testing.T, w weights) (meanLoss, nearlyBest float64) {
	choices := 0.0
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 0))
		var p Problem
		var c simulator.Cluster
		var nodes []modelNode
		for n := range 3 + random.IntN(6) {
			cores := int64(2 << random.IntN(3))
			room := []int64{cores * 1000, cores * int64(2048<<random.IntN(3))}
			p.Bins = append(p.Bins, Bin{Room: room})
			c.Nodes = append(c.Nodes, fixture.Node(fmt.Sprint(n), fmt.Sprint(cores), fmt.Sprint(room[1], "Mi")).Zone("a").Node)
			nodes = append(nodes, newModelNode(n, room, make([]int32, 5)))
		}
		for range 5 {
			need := []int64{100 + random.Int64N(900), 200 + random.Int64N(3000)}
			p.Items = append(p.Items, Item{Need: need, Limit: slices.Repeat([]int{Unlimited}, len(p.Bins))})
		}
		scheduler, run, siblings := reference.New(t, c), &schedulerRun{problem: &p, weights: w}, make([]int, len(p.Items))
		for n := range 40 {
			item := random.IntN(len(p.Items))
			pod := replicaOf(item, p.Items[item].Need, fmt.Sprint("pod", n))
			scores, chosen := scheduler.Scores(pod), run.bind(item, nodes, siblings[item])
			if (chosen == nil) != (len(scores) == 0) {
				t.Fatalf("seed %d: the model chose %v, and the scheduler has %d feasible nodes", seed, chosen, len(scores))
			}
			if chosen == nil {
				continue
			}
			if err := scheduler.Place(pod, fmt.Sprint(chosen.bin)); err != nil {
				t.Fatal(err)
			}
			siblings[item]++
			loss := slices.Max(slices.Collect(maps.Values(scores))) - scores[fmt.Sprint(chosen.bin)]
			choices, meanLoss = choices+1, meanLoss+float64(loss)
			if loss <= 1 {
				nearlyBest++
			}
		}
	}
	return meanLoss / choices, nearlyBest / choices
}

func TestTheModelChoosesAsTheScorePluginsDo(t *testing.T) {
	loss, nearlyBest := followModel(t, defaultWeights())
	t.Logf("%.1f%% of the choices are within a point of the best; they lose %.2f points on average", 100*nearlyBest, loss)
	if nearlyBest < 0.9 || loss > 0.5 {
		t.Error("want 90% within a point, and at most half a point lost")
	}
	for name, change := range map[string]func(*weights){
		"half the spread":         func(w *weights) { w.spread /= 2 },
		"twice the spread":        func(w *weights) { w.spread *= 2 },
		"no balance":              func(w *weights) { w.balance = 0 },
		"three times the balance": func(w *weights) { w.balance *= 3 },
	} {
		w := defaultWeights()
		change(&w)
		if other, _ := followModel(t, w); other <= loss {
			t.Errorf("%s loses %.2f points, which is no worse", name, other)
		}
	}
}
