package main

import (
	"errors"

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
		Short: "Print what the cluster needs at peak, and after losing a node or a zone",
		Long: `Print the nodes that each group needs with every autoscaler at maxReplicas, and how many
more it takes to survive a loss. Nothing is changed.`,
		Example: `  tandem capacity -f examples/capacity
  tandem capacity --survive zone --vpa-size upperBound -o html > capacity.html`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			run, err := in.load(cmd, shared, progress)
			if err != nil {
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
	cmd.Flags().Var(one(&options.Survive, "loss", "node", planner.ParseLoss), "survive", "The loss to plan for: node, a number of nodes, or zone.")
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
