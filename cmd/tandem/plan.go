package main

import (
	"github.com/spf13/cobra"

	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/planner"
)

func newPlan(shared *flags.Flags) *cobra.Command {
	var in inputFlags
	var out outputFlags
	var subject string
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what Tandem would do now, and why",
		Long:  "Print what Tandem would do now, and why. Nothing is changed.",
		Example: `  tandem plan -f examples/spike
  tandem plan -f manifests/ --live -o markdown --fail-on unplaced
  tandem plan --explain pod/shop/web-7d9-x2`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if subject != "" && out.failOn != failNever {
				return usagef("--explain and --fail-on exclude each other")
			}
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			if subject != "" {
				explanation, err := planner.Explain(run.State, run.Memory, run.Config, subject)
				if err != nil {
					return err
				}
				return writeReport(cmd, &out, progress, explanation)
			}
			result, _ := planner.Decide(run.State, run.Memory, run.Config)
			if err := writeReport(cmd, &out, progress, result); err != nil {
				return err
			}
			return out.verdict(len(result.Unplaced), result.Findings)
		},
	}
	in.addTo(cmd.Flags())
	out.addTo(cmd.Flags())
	cmd.Flags().Var(one(&subject, "subject", "", parseSubject), "explain", "Tell why, for one pod/NAMESPACE/NAME, node/NAME, or workload or gang such as deployment/NAMESPACE/NAME or podgroup/NAMESPACE/NAME.")
	return cmd
}

func parseSubject(text string) (string, error) {
	return text, planner.CheckSubject(text)
}
