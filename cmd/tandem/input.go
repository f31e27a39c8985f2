package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/source"
)

// inputFlags say what a dry run reads.
type inputFlags struct {
	paths  []string
	live   bool
	now    time.Time
	whatIf source.WhatIf
	infer  bool
	// inference applies without --infer-node-groups.
	inference source.Inference
	// change is laid over the rest, for a second State.
	change []string
	// usage reads what all pods use, and not only the autoscaled ones.
	usage bool
}

func (in *inputFlags) addTo(set *pflag.FlagSet) {
	set.VarP(many(&in.paths, "path", notEmpty), "filename", "f", "A file, a folder, or - for standard input; repeatable. Without it, the live cluster is read.")
	set.BoolVar(&in.live, "live", false, "Lay the files over the live cluster.")
	in.addEditsTo(set)
}

// addEditsTo adds the flags that do not say where the input is.
func (in *inputFlags) addEditsTo(set *pflag.FlagSet) {
	set.BoolVar(&in.infer, "infer-node-groups", false, "Make groups, from their labels, of the nodes that are in none.")
	set.Var(one(&in.now, "time", "", parseTime), "now", "The time to plan at, in RFC 3339. For files, the default is their newest observation.")
	set.Var(many(&in.whatIf.Replicas, "edit", source.ParseReplicaEdit), "set-replicas", "What if a workload had this many replicas: [KIND/][NAMESPACE/]NAME=COUNT; repeatable.")
	set.Var(many(&in.whatIf.Metrics, "edit", source.ParseMetricEdit), "set-metric", "What if a metric had this value: [[NAMESPACE/]AUTOSCALER:]METRIC=VALUE, such as web:cpu=300%; repeatable.")
	set.Var(many(&in.whatIf.RemoveNodes, "name", notEmpty), "remove-node", "What if this node were lost; repeatable.")
	set.Var(many(&in.whatIf.RemoveZones, "name", notEmpty), "remove-zone", "What if this zone were lost; repeatable.")
}

// notEmpty catches a shell variable that was not set.
func notEmpty(text string) (string, error) {
	if text == "" {
		return "", errors.New("must not be empty")
	}
	return text, nil
}

func parseTime(text string) (time.Time, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return t, errors.New("must be an RFC 3339 time, such as 2026-03-06T12:00:00Z")
	}
	return t, nil
}

// dryRun is what a command that changes nothing works on.
type dryRun struct {
	State *cluster.State
	// Changed is the State with the change applied, if there is one.
	Changed *cluster.State
	Memory  planner.Memory
	Config  planner.Config
	// input is what the State and Memory were read from.
	input *source.Input
	// loop has the controller's pace, which a replay keeps.
	loop controller.Options
}

// load checks the flags and reads the input, showing its progress.
func (in *inputFlags) load(cmd *cobra.Command, shared *flags.Flags, progress *progress) (*dryRun, error) {
	settings, err := start(cmd, shared)
	if err != nil {
		return nil, err
	}
	if err := checkProvider(settings.Provider); err != nil {
		return nil, err
	}
	input, err := in.read(cmd, settings, progress)
	if err != nil {
		return nil, err
	}
	run := &dryRun{State: withGaps(input.State, settings), Config: settings.Planner, input: input, loop: settings.Controller}
	if input.Changed != nil {
		run.Changed = withGaps(input.Changed, settings)
	}
	if input.Memory != nil {
		if run.Memory, err = planner.DecodeMemory(input.Memory); err != nil {
			run.Memory = planner.Memory{}
			notify(progress, "planning without the saved memory: %v", err)
		}
	}
	run.recallLoads(progress)
	run.Config.Demand.TrustMetrics = len(in.whatIf.Metrics) > 0
	// A budget makes the plan depend on the machine, so it applies only on request.
	if budget := settings.PlanningBudget; budget > 0 && shared.Given("planning-budget") {
		deadline := time.Now().Add(budget)
		run.Config.OutOfTime = func() bool { return time.Now().After(deadline) }
	}
	progress.show(fmt.Sprintf("Planning for %d nodes and %d pods", len(run.State.Nodes), len(run.State.Pods)))
	return run, run.consultExpander(cmd.Context(), settings.Expander, progress)
}

// withGaps returns a copy, since a snapshot must not keep what later files may mend.
func withGaps(state *cluster.State, settings flags.Settings) *cluster.State {
	told := *state
	told.Findings = slices.Concat(state.Findings, source.Gaps(state, settings.Prices))
	return &told
}

func (in *inputFlags) read(cmd *cobra.Command, settings flags.Settings, progress *progress) (*source.Input, error) {
	ctx := cmd.Context()
	request := source.Request{
		Paths: in.paths, Change: in.change, AllUsage: in.usage, Stdin: cmd.InOrStdin(), Now: in.now, WhatIf: in.whatIf, Options: sourceOptions(settings),
		Progress: func(p source.Progress) { progress.show(reading(p)) },
	}
	if request.Infer = in.inference; in.infer {
		request.Infer = source.InferAlways
	}
	config, err := in.clusterConfig(settings.Cluster)
	if err != nil {
		return nil, err
	}
	if config != nil {
		progress.show("Reading the cluster at " + config.Host)
		if request.Cluster, err = source.Connect(config); err != nil {
			return nil, err
		}
	}
	if settings.Provider.Name != "" {
		if request.Provider, err = openProvider(ctx, settings, config, readOnly); err != nil {
			return nil, err
		}
		defer closeProvider(ctx, request.Provider)
	}
	input, err := source.Load(ctx, request)
	if err == nil && request.Cluster != nil && input.Memory == nil {
		input.Memory = savedMemory(ctx, request.Cluster, settings, progress)
		input.Loads = savedLoads(ctx, request.Cluster, settings, cmd.Name() == "snapshot", progress)
	}
	return input, err
}

// clusterConfig returns nil if only files are to be read.
func (in *inputFlags) clusterConfig(cluster flags.Cluster) (*rest.Config, error) {
	if len(in.paths) > 0 && !in.live {
		return nil, nil
	}
	config, err := cluster.ForReading()
	if errors.Is(err, flags.ErrNoCluster) {
		return nil, fmt.Errorf("%w: name a kubeconfig with --kubeconfig, or read only files with -f", err)
	}
	return config, err
}

func reading(p source.Progress) string {
	if p.Total <= 0 || p.Done > p.Total {
		return fmt.Sprintf("Reading %s: %d MiB", p.File, p.Done>>20)
	}
	return fmt.Sprintf("Reading %s: %d%% of %d MiB", p.File, p.Done*100/p.Total, p.Total>>20)
}

// savedMemory reads what a running controller remembers, so that a dry run sees its timers and open orders.
func savedMemory(ctx context.Context, clients *source.Clients, settings flags.Settings, stderr io.Writer) []byte {
	if settings.MemoryConfigMap == "" {
		return nil
	}
	data, err := memory.Read(ctx, clients.Kube, settings.Namespace, settings.MemoryConfigMap)
	if err != nil {
		notify(stderr, "going on without the controller's memory: %v", err)
		return nil
	}
	return data
}
