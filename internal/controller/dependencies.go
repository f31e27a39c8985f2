package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/kubernetes"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/cluster"
)

// Dependencies are what the controller reads and acts through.
type Dependencies struct {
	Client kubernetes.Interface
	// LeaseClient and EventClient should have rate limits of their own, so that a
	// flood of events delays no drain, and no drain a renewal. Nil means Client.
	LeaseClient kubernetes.Interface
	EventClient kubernetes.Interface

	Source   Source
	Provider cloudprovider.CloudProvider

	// Registry is served at /metrics. The controller adds its own metrics, and Go's
	// and the process's. Nil means a new one.
	Registry *prometheus.Registry
	// Now is the wall clock, which must be the Source's. Nil means time.Now.
	Now func() time.Time
}

// Source shows the cluster and the cloud.
type Source interface {
	// Start returns once the source is ready, and keeps it current until ctx ends.
	Start(ctx context.Context) error
	// State refreshes the provider and returns everything that planning reads.
	State(ctx context.Context) (*cluster.State, error)
	// Wake signals new demand.
	Wake() <-chan struct{}
}
