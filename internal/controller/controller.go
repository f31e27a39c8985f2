// Package controller carries plans out on a live cluster. This package is the loop;
// each kind of action and report has a package below it.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"

	"github.com/tandem/tandem/internal/controller/leader"
	"github.com/tandem/tandem/internal/controller/telemetry"
)

// Controller is one replica of `tandem run`.
type Controller struct {
	Dependencies
	options  Options
	metrics  *telemetry.Metrics
	steering *telemetry.Steering
	routes   *telemetry.Routes
}

// New checks the options. It contacts nothing.
func New(options Options, deps Dependencies) (*Controller, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if deps.Client == nil || deps.Source == nil || deps.Provider == nil {
		return nil, errors.New("the controller needs a client, a source and a cloud provider")
	}
	deps.LeaseClient, deps.EventClient = cmp.Or(deps.LeaseClient, deps.Client), cmp.Or(deps.EventClient, deps.Client)
	if deps.Registry == nil {
		deps.Registry = prometheus.NewRegistry()
	}
	if deps.Monotonic == nil {
		deps.Monotonic = time.Now
	}
	if deps.Now == nil {
		deps.Now = func() time.Time { return time.Now().UTC() }
	}

	metrics, err := telemetry.New(deps.Registry, options.telemetry())
	steering, steeringErr := telemetry.NewSteering(deps.Registry)
	if err = errors.Join(err, steeringErr); options.Routes.Address != "" {
		err = errors.Join(err, deps.Registry.Register(collectors.NewGoCollector()),
			deps.Registry.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{})))
	}
	if err != nil {
		return nil, fmt.Errorf("registering metrics: %w", err)
	}
	return &Controller{Dependencies: deps, options: options, metrics: metrics, steering: steering, routes: telemetry.NewRoutes(options.Routes, deps.Registry)}, nil
}

// Run starts the source, serves the routes, and acts while it holds the Lease. It
// logs through ctx's klog logger. It returns nil once ctx has ended and every node
// is given back, and an error if the Lease is lost.
func (c *Controller) Run(ctx context.Context) error {
	stopListening, err := c.routes.Listen(ctx)
	if err != nil {
		return err
	}
	defer stopListening()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A standby fills its caches too, so that it can act the moment it leads.
	if err := c.Source.Start(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return fmt.Errorf("reading the cluster: %w", err)
	}
	if c.options.DryRun {
		c.shadow(ctx)
		return nil
	}
	return leader.Run(ctx, c.LeaseClient, c.options.Namespace, c.options.Leader, func(leading context.Context) { c.lead(ctx, leading) })
}
