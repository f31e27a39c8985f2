package main

import (
	"context"
	"io"

	"github.com/tandem/tandem/internal/controller/expander"
)

// consultExpander puts the gRPC expander's answers into the input, in place of any that a snapshot had.
func (run *dryRun) consultExpander(ctx context.Context, config expander.Config, stderr io.Writer) error {
	server, err := expander.New(config, run.Config.Grow.Expanders)
	if err != nil {
		return usageError(err)
	} else if server == nil {
		return nil
	}
	defer server.Close()
	run.State.ExpanderAnswers = nil
	decision, err := server.Decide(ctx, run.State, run.Memory, run.Config)
	if err != nil {
		notify(stderr, "going on without an answer: %v", err)
	}
	run.State, run.input.State.ExpanderAnswers = decision.State, decision.State.ExpanderAnswers
	if run.Changed != nil {
		run.Changed.ExpanderAnswers = nil
		if decision, err = server.Decide(ctx, run.Changed, run.Memory, run.Config); err != nil {
			notify(stderr, "going on without an answer: %v", err)
		}
		run.Changed = decision.State
	}
	return nil
}
