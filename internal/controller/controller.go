// Package controller carries plans out on a live cluster.
package controller

import (
	"context"
	"errors"
)

// Controller is one replica of `tandem run`.
type Controller struct{}

// New checks the options. It contacts nothing.
func New(options Options, _ Dependencies) (*Controller, error) {
	return &Controller{}, options.Validate()
}

// Run starts the source, serves the routes, and acts while it holds the Lease. It
// logs through ctx's klog logger. It returns nil once ctx has ended and every node
// is given back, and an error if the Lease is lost.
func (c *Controller) Run(context.Context) error { return errors.New("not available yet") }
