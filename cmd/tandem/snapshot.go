package main

import (
	"github.com/spf13/cobra"

	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/source"
)

func newSnapshot(shared *flags.Flags) *cobra.Command {
	in := inputFlags{usage: true}
	cmd := &cobra.Command{
		Use:   "snapshot",
		Short: "Save a live cluster as input for the other dry runs",
		Long: `Write a cluster, its metrics, its node groups and Tandem's memory to standard output, as one file that
gives the same plan offline. It holds only what planning reads: no Secrets, environment values or commands.`,
		Example: `  tandem snapshot --cloud-provider=externalgrpc --cloud-config=grpc.yaml > cluster.json
  tandem plan -f cluster.json`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			progress := startProgress(cmd.ErrOrStderr())
			defer progress.stop()
			run, err := in.load(cmd, shared, progress)
			if err != nil {
				return err
			}
			progress.stop()
			return source.WriteSnapshot(cmd.OutOrStdout(), run.input)
		},
	}
	in.addTo(cmd.Flags())
	return cmd
}
