package faultsim

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tandem/tandem/internal/testing/worldtest"
)

var (
	firstSeed = flag.Uint64("first", 1, "the first seed")
	seedCount = flag.Uint64("seeds", quickSeeds, "how many seeds to run")
)

const (
	quickSeeds = 60
	// storyEnd is how many lines of a failed seed are shown when several are run.
	storyEnd = 25
)

func TestMain(m *testing.M) {
	// The heap is small and all garbage, so collecting it less often saves time.
	debug.SetGCPercent(800)
	m.Run()
}

func TestInvariantsHoldUnderFaults(t *testing.T) {
	var tally tally
	t.Cleanup(func() { tally.report(t) })
	// A few lanes rather than a subtest for each seed, so that thousands do not wait at once.
	const lanes = 16
	for lane := range min(lanes, *seedCount) {
		t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			t.Parallel()
			for seed := *firstSeed + lane; seed < *firstSeed+*seedCount; seed += lanes {
				result := simulate(t, seed, sabotage{})
				tally.add(result)
				if v := result.violation; v != nil {
					story := result.story
					if *seedCount > 1 {
						story = story[max(0, len(story)-storyEnd):]
					}
					t.Errorf("seed %d breaks %q: %s\n%s\nFor the whole story: make faults FIRST=%[1]d SEEDS=1", seed, v.invariant, v.detail, strings.Join(story, "\n"))
				}
			}
		})
	}
}

// Each of these stories needs a safeguard that few seeds reach.
func TestRareStories(t *testing.T) {
	for story, seed := range map[string]uint64{
		"pods that keep to one zone take the room of a pod with a volume": 200004,
		"a set of nodes looks better than the last one, and fails":        100412,
		"the clock jumps while a deleted node is still a spread domain":   303630,
		"a budget stalls the same drains again and again":                 414090,
		"evicted pods keep breaking up a buffer's room":                   100472,
	} {
		if v := simulate(t, seed, sabotage{}).violation; v != nil {
			t.Errorf("%s (seed %d) breaks %q: %s", story, seed, v.invariant, v.detail)
		}
	}
}

// tally shows that the seeds did meet every fault and every action.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
	seeds  int
}

func (t *tally) add(result outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.seeds++; t.counts == nil {
		t.counts = map[string]int{}
	}
	for f, count := range result.faults {
		t.counts[string(f)] += count
	}
	for what, count := range result.counts {
		t.counts[what] += count
	}
	for _, call := range result.writes {
		t.counts[call.Verb.String()]++
	}
}

func (t *tally) report(test *testing.T) {
	expected := []string{evictionAtRest, evictionAfterSurge, replacementOrders}
	for _, f := range features() {
		expected = append(expected, f.name)
	}
	for _, f := range slices.Concat(callFaults(), worldFaults()) {
		expected = append(expected, string(f))
	}
	for _, verb := range []worldtest.Verb{worldtest.IncreaseSize, worldtest.DeleteMachines, worldtest.Evict, worldtest.PutScale} {
		expected = append(expected, verb.String())
	}
	test.Logf("%8d seeds", t.seeds)
	for _, what := range expected {
		test.Logf("%8d %s", t.counts[what], what)
		if t.counts[what] == 0 && t.seeds >= quickSeeds {
			test.Errorf("this never happened: %s", what)
		}
	}
}

func TestASeedTellsTheSameStoryEachTime(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+max(1, *seedCount/20); seed++ {
		if diff := cmp.Diff(simulate(t, seed, sabotage{}).story, simulate(t, seed, sabotage{}).story); diff != "" {
			t.Errorf("seed %d:\n%s", seed, diff)
		}
	}
}
