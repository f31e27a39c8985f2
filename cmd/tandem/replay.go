package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/replay"
)

// replayFlags say how the traces are played.
type replayFlags struct {
	traceFlags
	options replay.Options
	vary    string
}

func newReplay(shared *flags.Flags) *cobra.Command {
	var in inputFlags
	var out outputFlags
	own := replayFlags{options: replay.DefaultOptions()}
	cmd := &cobra.Command{
		Use:   "replay --trace FILE",
		Short: "Play a load trace against the input on a virtual clock",
		Long: `Play a load trace against an autoscaled workload, with Tandem's forecast and without it, and
print the waiting, the cost and the churn of each. Nothing is changed.`,
		Example: `  tandem replay -f examples/replay --trace examples/replay/sale.csv --load-per-replica 50
  tandem replay -f examples/replay --trace examples/replay/sale.csv --event 20m,fail-zone=a,for=10m -o html > replay.html
  tandem replay -f examples/replay --trace examples/replay/sale.csv --capacity-per-replica 80 --vary target=40%,60%,80%`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			loads, err := own.loads(in.paths)
			if err := cmp.Or(err, own.options.Validate()); err != nil {
				return usageError(err)
			}
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			for i := range loads {
				if err := own.read(&loads[i], cmd.InOrStdin()); err != nil {
					return err
				}
			}
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			for _, load := range loads {
				notify(progress, "%s: %s", load.Name, load.Trace.Reading)
			}
			progress.show("Replaying")
			run.loop.Planner = run.Config
			if err := own.parseVariants(cmd, shared, run.loop); err != nil {
				return usageError(err)
			}
			result, err := replay.Run(cmd.Context(), run.State, loads, own.options, run.loop)
			if err != nil {
				return err
			}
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
	r.traceFlags.addTo(set)
	set.DurationVar(&r.options.Duration, "duration", 0, "How long to play, if not as long as the trace. Past its end, the last load holds.")
	set.DurationVar(&r.options.PodStartTime, "pod-start-time", r.options.PodStartTime, "How long a pod takes from bound to ready.")
	set.DurationVar(&r.options.PodStopTime, "pod-stop-time", 0, "How long a deleted pod keeps its room, within its grace period.")
	set.Var(many(&r.options.Events, "event", replay.ParseEvent), "event",
		"TIME,fail-node=NODE|GROUP or TIME,fail-zone=ZONE[,for=D] or TIME,stock-out=GROUP[,for=D] or TIME,vpa=NAME,cpu=AMOUNT|usage,memory=AMOUNT; repeatable.")
	set.DurationVar(&r.options.ScoreFrom, "score-from", 0, "Play all of the trace, and score only what follows this much of it, such as 168h.")
	set.Var(one(&r.options.Headroom, "share", "", replay.ParseShare), "headroom", "Also play with this share of spare replicas, such as 10%. With --predict=on, the default costs about as much as the predictions.")
	set.Var(&parsedFlag{"string", "", r.setVary}, "vary", "SETTING=A,B,C adds a column of results for each value. SETTING is "+replay.OwnSettings+", or a flag such as predict-quantile.")
}

func (r *replayFlags) setVary(text string) error {
	if r.vary != "" {
		return errors.New("a replay varies one setting at a time")
	}
	r.vary = text
	return nil
}

func (r *replayFlags) parseVariants(cmd *cobra.Command, shared *flags.Flags, tandem controller.Options) (err error) {
	if r.vary == "" {
		return nil
	}
	r.options.Variants, err = replay.ParseVariants(r.vary, tandem, func(name, value string) (controller.Options, error) {
		if !shared.Varies(name) {
			return tandem, fmt.Errorf("the setting must be %s, or one of the flags that take one value and bear on a plan", replay.OwnSettings)
		}
		if err := cmd.Flags().Set(name, value); err != nil {
			return tandem, err
		}
		settings, err := shared.Settings()
		// These come from files and what-if flags, which are not read again.
		settings.Planner.Scheduler, settings.Planner.Demand.Profiles = tandem.Planner.Scheduler, tandem.Planner.Demand.Profiles
		settings.Planner.Demand.TrustMetrics = tandem.Planner.Demand.TrustMetrics
		return settings.Controller, err
	})
	return err
}
