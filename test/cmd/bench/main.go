// Bench measures Tandem from outside, on the real control plane and the fake
// cloud. Given a Cluster Autoscaler binary, it runs both on the same workloads
// with the same flags. It prints a Markdown table, and needs Linux's /proc.
package main

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tandem/tandem/test/harness"
)

const allWorkloads = "mixed,volumes,idle,burst,spread,spike"

type settings struct {
	peer        string
	workloads   []string
	seed        uint64
	seeds, runs int
	nodes       int
	boot, watch time.Duration
}

func main() {
	s, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	harness.Main(func(t harness.T) {
		b := &bench{settings: s, programs: []program{{"Tandem", harness.TandemBinary(t)}}}
		if s.peer != "" {
			b.programs = append(b.programs, program{"Peer", s.peer})
		}
		// What was measured is worth having even if a later run fails.
		t.Cleanup(func() { fmt.Print(b.table.markdown(b.programs)) })
		if b.wants("mixed", "volumes") {
			harness.Scope(t, b.fromZero)
		}
		if b.wants("idle", "burst", "spread") {
			harness.Scope(t, b.atScale)
		}
		if b.wants("spike") {
			b.spike(t)
		}
	})
}

func parseFlags() (settings, error) {
	var s settings
	flag.StringVar(&s.peer, "peer", "", "a Cluster Autoscaler binary to compare with")
	workloads := flag.String("workloads", allWorkloads, "which workloads to run")
	flag.Uint64Var(&s.seed, "seed", 101, "the first seed")
	flag.IntVar(&s.seeds, "seeds", 10, "how many seeds of mixed to run")
	flag.IntVar(&s.runs, "runs", 3, "runs of each program on each input; the median is reported")
	flag.IntVar(&s.nodes, "nodes", 1000, "nodes in idle, burst and spread, with 10 running and 3 pending pods for each")
	flag.DurationVar(&s.boot, "boot", 3*time.Second, "boot time in mixed and volumes")
	flag.DurationVar(&s.watch, "watch", 10*time.Second, "how long burst and spread go on after the first order")
	flag.Parse()
	s.workloads = strings.Split(*workloads, ",")
	for _, name := range s.workloads {
		if !slices.Contains(strings.Split(allWorkloads, ","), name) {
			return s, fmt.Errorf("no workload %q; choose among %s", name, allWorkloads)
		}
	}
	if min(s.seeds, s.runs, s.nodes) < 1 {
		return s, fmt.Errorf("-seeds, -runs and -nodes must be at least 1")
	}
	if s.peer != "" {
		if _, err := os.Stat(s.peer); err != nil {
			return s, fmt.Errorf("-peer: %w", err)
		}
	}
	return s, nil
}
