package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/report"
	"github.com/tandem/tandem/internal/source"
)

func newDiff(shared *flags.Flags) *cobra.Command {
	in := inputFlags{inference: source.InferIfNoGroups}
	var out outputFlags
	var settled, peak *costLimit
	cmd := &cobra.Command{
		Use:   "diff -f CHANGE (--base PATH | --live)",
		Short: "Print what a change to the manifests costs",
		Long: `Lay a change over a cluster as kubectl apply would, and print the settled and the peak cost before and after,
with the workloads and findings that it touches. Nothing is changed.`,
		Example: `  tandem diff --base examples/savings/cluster.yaml -f examples/savings/change.yaml --price-file examples/savings/prices.yaml
  helm template shop ./chart | tandem diff --live -f - -o markdown --fail-above 500/month`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkDiffInput(&in); err != nil {
				return usageError(err)
			}
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			result, err := planner.Diff(run.State, run.Changed, run.Config)
			if err != nil {
				return err
			}
			if err := writeReport(cmd, &out, progress, result); err != nil {
				return err
			}
			before, after := result.Before, result.After
			return cmp.Or(
				settled.check("--fail-above", before.SettledHourly, after.SettledHourly, result.Priced),
				peak.check("--fail-above-peak", before.PeakHourly, after.PeakHourly, result.Priced),
				out.verdict(len(result.Unplaced), result.Findings))
		},
	}
	set := cmd.Flags()
	set.VarP(many(&in.change, "path", notEmpty), "filename", "f", "The change: a file, a folder, or - for standard input; repeatable.")
	set.Var(many(&in.paths, "path", notEmpty), "base", "The cluster before the change: a dump, a snapshot or manifests; repeatable.")
	set.BoolVar(&in.live, "live", false, "Take the live cluster as the base.")
	set.Var(one(&settled, "amount", "", parseCostLimit), "fail-above", "Exit with status 3 if the settled cost rises by more than this, such as 500/month, 0.7/hour or 5%.")
	set.Var(one(&peak, "amount", "", parseCostLimit), "fail-above-peak", "The same for the cost at peak.")
	in.addEditsTo(set)
	out.addTo(set)
	return cmd
}

func checkDiffInput(in *inputFlags) error {
	switch {
	case len(in.change) == 0:
		return errors.New("-f must name the change")
	case len(in.paths) == 0 && !in.live:
		return errors.New("name the cluster before the change, with --base PATH or --live")
	case slices.Contains(in.paths, "-") && slices.Contains(in.change, "-"):
		return errors.New("--base and -f cannot both read standard input")
	}
	return nil
}

// costLimit is how far a cost may rise: by an amount an hour, or by a share.
type costLimit struct {
	text    string
	most    float64
	isShare bool
}

func parseCostLimit(text string) (*costLimit, error) {
	const unitLetters = "%/abcdefghijklmnopqrstuvwxyz"
	amount := strings.TrimRight(strings.TrimPrefix(text, "$"), unitLetters)
	unit := strings.TrimPrefix(strings.TrimPrefix(text, "$"), amount)
	divisor := map[string]float64{"%": 100, "/h": 1, "/hour": 1, "/day": 24, "/mo": report.HoursInMonth, "/month": report.HoursInMonth}[unit]
	most, err := strconv.ParseFloat(amount, 64)
	if err == nil && most == 0 && unit == "" {
		return &costLimit{text: text, isShare: true}, nil
	}
	if err != nil || divisor == 0 || most < 0 || math.IsNaN(most) || math.IsInf(most, 0) {
		return nil, errors.New("must be an amount with its period, such as 500/month or 0.7/hour, or a share such as 5%")
	}
	return &costLimit{text, most / divisor, unit == "%"}, nil
}

// check passes anything if there is no limit.
func (l *costLimit) check(flag string, before, after float64, priced bool) error {
	if l == nil {
		return nil
	}
	most := l.most
	if l.isShare {
		most *= before
	} else if !priced {
		return fmt.Errorf("%s=%s needs a price for every group: pass --price-file, or give a share such as 5%%", flag, l.text)
	}
	const rounding = 1e-7
	if after-before > most+rounding {
		return exitError{exitFailOn, fmt.Errorf("%s is met: the cost rises by more than %s", flag, l.text)}
	}
	return nil
}
