package soak

import (
	"slices"
	"strconv"
	"strings"

	"github.com/tandem/tandem/test/harness"
)

type usage struct{ goroutines, heapMiB float64 }

// metric returns a series' value, or false if the replica does not show it.
func metric(replica *harness.Autoscaler, series string) (float64, bool) {
	page, _ := replica.Get("/metrics")
	for line := range strings.Lines(page) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return value, err == nil
		}
	}
	return 0, false
}

// leader finds the replica that runs loops. There must never be two.
func (s *soak) leader() *harness.Autoscaler {
	var leaders []*harness.Autoscaler
	s.Eventually("one replica leads", func() error {
		s.supervise()
		leaders = slices.DeleteFunc(slices.Clone(s.replicas), func(replica *harness.Autoscaler) bool {
			leading, _ := metric(replica, "tandem_leader")
			return leading != 1
		})
		return harness.Equal(len(leaders), 1)
	})
	return leaders[0]
}

// usageOf reads the heap's goal, which follows the live heap without the saw-tooth of garbage.
func (s *soak) usageOf(leader *harness.Autoscaler) usage {
	goroutines, alive := metric(leader, "go_goroutines")
	heap, stillAlive := metric(leader, "go_memstats_next_gc_bytes")
	if !alive || !stillAlive {
		s.t.Fatal("the leader no longer serves the Go runtime's metrics")
	}
	return usage{goroutines, heap / (1 << 20)}
}

// wantFlat compares the least values of the first and the last third. A leak
// raises the floor, while a drain in progress only makes a peak.
func (s *soak) wantFlat(samples []usage) {
	third := len(samples) / 3
	early, late := floor(samples[:third]), floor(samples[len(samples)-third:])
	s.t.Logf("over %d samples: goroutines %.0f to %.0f, heap goal %.1f to %.1f MiB", len(samples), early.goroutines, late.goroutines, early.heapMiB, late.heapMiB)
	if late.goroutines > early.goroutines+10 {
		s.t.Error("goroutines pile up")
	}
	if late.heapMiB > early.heapMiB*1.25 {
		s.t.Error("the heap keeps growing")
	}
}

func floor(samples []usage) usage {
	least := samples[0]
	for _, sample := range samples {
		least = usage{min(least.goroutines, sample.goroutines), min(least.heapMiB, sample.heapMiB)}
	}
	return least
}
