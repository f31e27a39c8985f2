package main

import (
	"context"
	"io"
	"math"

	"github.com/tandem/tandem/internal/controller/memory"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/predict"
	"github.com/tandem/tandem/internal/source"
)

// savedLoads reads a running controller's load history. A snapshot takes it whatever its own flags say.
func savedLoads(ctx context.Context, clients *source.Clients, settings flags.Settings, forSnapshot bool, stderr io.Writer) []byte {
	learns := settings.Planner.Demand.Predict.Learns()
	if settings.History.ConfigMap == "" || !learns && !forSnapshot {
		return nil
	}
	store := memory.Loads{ConfigMaps: clients.Kube.CoreV1().ConfigMaps(settings.Namespace), Prefix: settings.History.ConfigMap}
	history, mayPass, err := store.Load(ctx)
	// Without --predict the role has no right to it, and nothing is missing.
	if err != nil && (learns || mayPass || len(history) > 0) {
		notify(stderr, "going on without some of the load history: %v", err)
	}
	if len(history) == 0 {
		return nil
	}
	data, _, err := history.Encode(math.MaxInt)
	if err != nil {
		notify(stderr, "going on without the load history: %v", err)
	}
	return data
}

func (run *dryRun) recallLoads(stderr io.Writer) {
	if run.input.Loads == nil || !run.Config.Demand.Predict.Learns() {
		return
	}
	var err error
	if run.Memory.Demand.Loads, err = predict.Decode(run.input.Loads); err != nil {
		notify(stderr, "planning without the load history: %v", err)
	}
}
