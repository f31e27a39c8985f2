// Bench measures Tandem from outside, on the real control plane and the fake cloud.
// Given binaries of Cluster Autoscaler or Karpenter, it runs them on the same
// workloads. It prints a Markdown table, and needs Linux's /proc.
package main

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tandem/tandem/test/harness"
)

const allWorkloads = "mixed,ebb,volumes,idle,burst,spread,spike"

type settings struct {
	programs           []program
	workloads          []string
	seed               uint64
	seeds, runs        int
	nodes              int
	boot, ready, watch time.Duration
	rest, fluctuation  time.Duration
}

func main() {
	s, err := parseFlags()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	harness.Main(func(t harness.T) {
		b := &bench{settings: s}
		// What was measured is worth having even if a later run fails.
		t.Cleanup(func() { fmt.Print(b.table.markdown(b.programs)) })
		b.fromZero(t)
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
	peer := flag.String("peer", "", "a Cluster Autoscaler binary to compare with")
	karpenterBinary := flag.String("karpenter", "", "a binary of Karpenter's kwok provider to compare with, in mixed and ebb")
	karpenterSource := flag.String("karpenter-source", "", "Karpenter's source folder, for its CRDs")
	variants := flag.String("tandem", tandem+","+steered, "how to run Tandem: with its defaults (tandem), and in mixed and ebb with --steer-pods and --consolidate (steered)")
	workloads := flag.String("workloads", allWorkloads, "which workloads to run")
	flag.Uint64Var(&s.seed, "seed", 101, "the first seed")
	flag.IntVar(&s.seeds, "seeds", 10, "how many seeds of mixed and ebb to run")
	flag.IntVar(&s.runs, "runs", 3, "runs of each program on each input; the median is reported")
	flag.IntVar(&s.nodes, "nodes", 1000, "nodes in idle, burst and spread, with 10 running and 3 pending pods for each")
	flag.DurationVar(&s.boot, "boot", 3*time.Second, "time from an order until a Node registers, in mixed, ebb and volumes")
	flag.DurationVar(&s.ready, "ready", 3*time.Second, "time from then until it is ready")
	flag.DurationVar(&s.watch, "watch", 10*time.Second, "how long burst and spread go on after the first order")
	flag.DurationVar(&s.rest, "rest", 70*time.Second, "how long no node must change for ebb to be at rest")
	flag.DurationVar(&s.fluctuation, "fluctuation", time.Minute, "how long the load then fluctuates")
	flag.Parse()
	s.workloads = strings.Split(*workloads, ",")
	for _, name := range s.workloads {
		if !slices.Contains(strings.Split(allWorkloads, ","), name) {
			return s, fmt.Errorf("no workload %q; choose among %s", name, allWorkloads)
		}
	}
	if min(s.seeds, s.runs, s.nodes) < 1 {
		return s, errors.New("-seeds, -runs and -nodes must be at least 1")
	}
	for name := range strings.FieldsFuncSeq(*variants, func(r rune) bool { return r == ',' }) {
		if name != tandem && name != steered {
			return s, fmt.Errorf("-tandem: no variant %q; choose among %s and %s", name, tandem, steered)
		}
		s.programs = append(s.programs, program{name: name})
	}
	for _, p := range []program{{name: clusterAutoscaler, binary: *peer}, {karpenter, *karpenterBinary, *karpenterSource}} {
		if p.binary != "" {
			if err := checkPeer(p); err != nil {
				return s, err
			}
			s.programs = append(s.programs, p)
		}
	}
	return s, nil
}

func checkPeer(p program) error {
	if _, err := os.Stat(p.binary); err != nil || p.name != karpenter {
		return err
	}
	if p.source == "" {
		return errors.New("-karpenter needs -karpenter-source")
	}
	interfaces, err := net.Interfaces()
	return errors.Join(err, requireOnlyLoopback(interfaces))
}
