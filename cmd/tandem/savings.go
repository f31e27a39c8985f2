package main

import (
	"github.com/spf13/cobra"

	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/planner"
	"github.com/tandem/tandem/internal/source"
)

func newSavings(shared *flags.Flags) *cobra.Command {
	in := inputFlags{inference: source.InferIfNoGroups, usage: true}
	var out outputFlags
	cmd := &cobra.Command{
		Use:   "savings",
		Short: "Print what the cluster wastes, and what would end it",
		Long: `Print what the cluster costs today, once Tandem has nothing more to do, and with --consolidate; then where
the rest goes, and the cost by namespace. Without node groups, they are inferred from labels. Nothing is changed.`,
		Example: `  tandem savings
  tandem savings -f examples/savings/cluster.yaml --price-file examples/savings/prices.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			result, err := planner.Savings(run.State, run.Config)
			if err != nil {
				return err
			}
			if err := writeReport(cmd, &out, progress, result); err != nil {
				return err
			}
			return out.verdict(len(result.Unplaced), result.Findings)
		},
	}
	in.addTo(cmd.Flags())
	out.addTo(cmd.Flags())
	return cmd
}
