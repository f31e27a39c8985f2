package clusterapi

import (
	"context"

	"github.com/tandem/tandem/cloudprovider"
)

// New checks the configuration and returns the provider.
func New(context.Context, Config) (cloudprovider.CloudProvider, error) {
	return nil, cloudprovider.ErrNotImplemented
}
