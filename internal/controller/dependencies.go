package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/hpa"
	"github.com/tandem/tandem/internal/cluster"
	"github.com/tandem/tandem/internal/controller/expander"
	"github.com/tandem/tandem/internal/controller/telemetry"
)

// Dependencies are what the controller reads and acts through.
type Dependencies struct {
	Client kubernetes.Interface
	// LeaseClient and EventClient should have rate limits of their own, so that a
	// flood of events delays no drain, and no drain a renewal. Nil means Client.
	LeaseClient kubernetes.Interface
	EventClient kubernetes.Interface
	// SteerClient patches pods, which in a burst would delay the taints of their nodes. Nil means Client.
	SteerClient kubernetes.Interface
	// Events, if set, takes the events in EventClient's place.
	Events *telemetry.Events
	// Dynamic writes the status of custom resources. Nil writes none.
	Dynamic dynamic.Interface
	// Requests is nil if no ProvisioningRequest is to be answered.
	Requests Requests

	Source   Source
	Provider cloudprovider.CloudProvider
	// Expander is nil without a gRPC expander.
	Expander *expander.Client
	// Replicas may be nil. With Options.DryRun it must be one that writes nothing.
	Replicas Replicas

	// Registry is served at /metrics. The controller adds its own metrics, and Go's
	// and the process's. Nil means a new one.
	Registry *prometheus.Registry
	// Now is the wall clock, which must be the Source's. Nil means the real one.
	Now func() time.Time
	// Monotonic measures elapsed time, and never jumps. Nil means the real one.
	Monotonic func() time.Time
}

// Source shows the cluster and the cloud.
type Source interface {
	// Start returns once the source is ready, and keeps it current until ctx ends.
	Start(ctx context.Context) error
	// State refreshes the provider and returns everything that planning reads.
	State(ctx context.Context) (*cluster.State, error)
	// Cached returns the cluster's objects alone, without I/O.
	Cached() *cluster.State
	// Wake signals new demand.
	Wake() <-chan struct{}
}

// Replicas drives workloads' replica counts, on a cadence of its own.
type Replicas interface {
	// Restore comes before Run, which returns when ctx ends.
	Restore(hpa.Histories)
	Run(ctx context.Context)
	// Histories returns what it remembers of the autoscalers that it drives.
	Histories() hpa.Histories
}
