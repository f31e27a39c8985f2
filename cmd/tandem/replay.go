package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/replay"
	"github.com/tandem/tandem/internal/replay/trace"
)

// replayFlags say which trace is played, and how.
type replayFlags struct {
	path    string
	reading trace.Options
	options replay.Options
}

func newReplay(shared *flags.Flags) *cobra.Command {
	var in inputFlags
	var out outputFlags
	own := replayFlags{reading: trace.DefaultOptions(), options: replay.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "replay --trace FILE",
		Short: "Play a load trace against the input on a virtual clock",
		Long: `Play a load trace against one autoscaled workload, with Tandem's forecast and without it, and
print the waiting, the cost and the churn of each. Nothing is changed.`,
		Example: `  tandem replay -f examples/replay --trace examples/replay/sale.csv --load-per-replica 50
  tandem replay -f examples/replay --trace examples/replay/sale.csv --event 20m,fail-zone=a,for=10m -o html > replay.html`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := own.check(in.paths); err != nil {
				return usageError(err)
			}
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			load, err := own.readTrace(cmd.InOrStdin())
			if err != nil {
				return err
			}
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			notify(progress, "%s: %s", own.options.TraceName, load.Reading)
			progress.show("Replaying")
			run.loop.Planner = run.Config
			result, err := replay.Run(cmd.Context(), run.State, load, own.options, run.loop)
			if err != nil {
				return err
			}
			result.Skipped = run.State.Skipped
			if err := writeReport(cmd, &out, progress, result); err != nil {
				return err
			}
			return out.verdict(result.WithForecast.UnplacedPods, result.Findings)
		},
	}
	own.addTo(cmd.Flags())
	in.addTo(cmd.Flags())
	out.addTo(cmd.Flags())
	return cmd
}

func (r *replayFlags) addTo(set *pflag.FlagSet) {
	set.StringVar(&r.path, "trace", "", "A CSV of time and value, or of one event a row; - is standard input.")
	set.StringVar(&r.options.Workload, "workload", "", "[NAMESPACE/]NAME of the autoscaled workload that takes the load, if there are several.")
	set.StringVar(&r.options.Metric, "metric", "", "The autoscaler's metric that follows the load. The default is its first.")
	set.Float64Var(&r.options.LoadPerReplica, "load-per-replica", 0, "The load that puts one replica at the metric's target. The report says what is assumed without it.")
	set.DurationVar(&r.options.Duration, "duration", 0, "How long to play, if not as long as the trace. Past its end, the last load holds.")
	set.DurationVar(&r.options.PodStartTime, "pod-start-time", r.options.PodStartTime, "How long a pod takes from bound to ready.")
	set.DurationVar(&r.options.PodStopTime, "pod-stop-time", 0, "How long a deleted pod keeps its room, within its grace period.")
	set.Var(many(&r.options.Events, "event", replay.ParseEvent), "event",
		"TIME,fail-node=NODE|GROUP or TIME,fail-zone=ZONE[,for=D] or TIME,stock-out=GROUP[,for=D] or TIME,vpa=NAME,cpu=AMOUNT|usage,memory=AMOUNT; repeatable.")
	set.StringVar((*string)(&r.reading.Kind), "trace-kind", "", "What a row is, if the file leaves it open: values or events.")
	set.StringVar(&r.reading.Column, "trace-column", "", "The header or number of the column with the load, or with each event's weight.")
	set.StringVar(&r.reading.TimeColumn, "trace-time-column", "", "The header or number of the column with the time.")
	set.StringVar((*string)(&r.reading.DateOrder), "trace-date-order", "", "How to read 01/02/2026: dmy or mdy.")
	set.StringVar((*string)(&r.reading.DecimalMark), "trace-decimal", "", "The decimal mark: point or comma.")
	set.DurationVar(&r.reading.Window, "trace-window", r.reading.Window, "The span over which events are counted into a rate.")
}

func (r *replayFlags) check(inputs []string) error {
	switch {
	case r.path == "":
		return errors.New("--trace must name the load to play")
	case r.path == "-" && slices.Contains(inputs, "-"):
		return errors.New("--trace and -f cannot both read standard input")
	}
	return errors.Join(r.reading.Validate(), r.options.Validate())
}

func (r *replayFlags) readTrace(stdin io.Reader) (*trace.Trace, error) {
	from, name := stdin, "standard input"
	r.options.TraceName = name
	if r.path != "-" {
		file, err := os.Open(r.path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		from, name, r.options.TraceName = file, r.path, filepath.Base(r.path)
	}
	load, err := trace.Read(from, r.reading)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return load, nil
}
