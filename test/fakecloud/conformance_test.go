package fakecloud_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/externalgrpc"
	"github.com/tandem/tandem/cloudprovider/providertest"
	"github.com/tandem/tandem/test/fakecloud"
	"github.com/tandem/tandem/test/kubelet"
)

type noCluster struct{}

func (noCluster) Boot(context.Context, string, string, kubelet.Shape) error { return nil }
func (noCluster) Remove(context.Context, string) error                      { return nil }

func TestExternalGRPCConforms(t *testing.T) {
	providertest.Run(t, func(t *testing.T, wanted []providertest.Group) providertest.Cloud {
		var groups []fakecloud.Group
		for _, w := range wanted {
			g := fakecloud.Group{Name: w.Name, MinSize: w.MinSize, MaxSize: w.MaxSize, Size: w.Size}
			g.Shape.Allocatable = kubelet.Resources("4", "16Gi")
			if w.Stalled {
				g.Stock = fakecloud.NeverBoots
			}
			groups = append(groups, g)
		}
		cloud, err := fakecloud.Start(noCluster{}, groups)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(cloud.Stop)
		config := filepath.Join(t.TempDir(), "cloud.yaml")
		if err := os.WriteFile(config, []byte("grpc_timeout: 1m\naddress: "+cloud.Address()), 0o600); err != nil {
			t.Fatal(err)
		}
		breakLookups := func() {
			cloud.Intercept(func(_ context.Context, call fakecloud.Call, proceed func() error) error {
				switch call.Method {
				case "NodeGroupTemplateNodeInfo", "NodeGroupGetOptions", "PricingNodePrice":
					return errors.New("no route to the catalogue")
				}
				return proceed()
			})
		}
		return providertest.Cloud{BreakLookups: breakLookups, Open: func() cloudprovider.CloudProvider {
			provider, err := externalgrpc.New(config)
			if err != nil {
				t.Fatal(err)
			}
			return provider
		}}
	})
}
