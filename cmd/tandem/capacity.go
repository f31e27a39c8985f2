package main

import (
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/planner"
)

func newCapacity(shared *flags.Flags) *cobra.Command {
	var in inputFlags
	var out outputFlags
	options := planner.CapacityOptions{Sizing: hpa.SizeAtTarget}
	cmd := &cobra.Command{
		Use:   "capacity",
		Short: "Print what the cluster needs at peak, and after losing a node, a zone or its spot nodes",
		Long: `Print the nodes that each group needs with every autoscaler at maxReplicas, and how many
more it takes to survive a loss. Nothing is changed.`,
		Example: `  tandem capacity -f examples/capacity
  tandem capacity --load 3x --survive spot
  tandem capacity --survive zone --vpa-size upperBound -o html > capacity.html`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			if err := planner.CheckPeak(run.State); err != nil {
				return err
			}
			result := planner.Capacity(run.State, run.Memory, run.Config, options)
			if err := writeReport(cmd, &out, progress, result); err != nil {
				return err
			}
			return out.verdict(len(result.Unplaced), result.Findings)
		},
	}
	in.addTo(cmd.Flags())
	out.addTo(cmd.Flags())
	cmd.Flags().Var(one(&options.Survive, "loss", "node", planner.ParseLoss), "survive", "The loss to plan for: node, a number of nodes, zone, or spot.")
	cmd.Flags().Var(one(&options.Load, "factor", "", parseLoadFactor), "load", "Size for so many times today's load, such as 3x, instead of every autoscaler at maxReplicas.")
	cmd.Flags().Var(one(&options.Sizing, "size", "target", parseSizing), "vpa-size", "Size pods that have a VPA at its target, upperBound or maxAllowed.")
	return cmd
}

func parseSizing(text string) (hpa.Sizing, error) {
	switch sizing := hpa.Sizing(text); sizing {
	case hpa.SizeAtTarget, hpa.SizeAtUpperBound, hpa.SizeAtMaxAllowed:
		return sizing, nil
	}
	return "", errors.New("must be target, upperBound or maxAllowed")
}

func parseLoadFactor(text string) (float64, error) {
	const least, most = 0.01, 1000
	// Without its x, a number could as well be requests a second.
	digits, marked := strings.CutSuffix(strings.ToLower(text), "x")
	if factor, err := strconv.ParseFloat(digits, 64); marked && err == nil && least <= factor && factor <= most {
		return factor, nil
	}
	return 0, errors.New("must be a multiple of today's load from 0.01x to 1000x, such as 3x or 1.5x")
}
