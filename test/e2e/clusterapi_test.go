package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/clusterapi"
	"github.com/tandem/tandem/cloudprovider/providertest"
	"github.com/tandem/tandem/test/harness"
)

func TestClusterAPIConformsOnItsRealSchemas(t *testing.T) {
	t.Parallel()
	management := startManagementCluster(t)
	for _, kind := range []string{"MachineDeployment", "MachinePool"} {
		t.Run(kind, func(t *testing.T) {
			providertest.Run(t, func(t *testing.T, groups []providertest.Group) providertest.Cloud {
				_, contract, _ := strings.Cut(t.Name(), "/")
				fleet := newCAPIFleet(t, management.In(t), strings.ToLower(strings.ReplaceAll(contract, "/", "-")))
				for _, g := range groups {
					fleet.add(kind, g, emptyZone)
				}
				config := clusterapi.Config{CloudConfig: fleet.kubeconfig, AutoDiscovery: []string{"clusterapi:namespace=" + fleet.namespace}}
				return providertest.Cloud{
					Open: func() cloudprovider.CloudProvider {
						provider, err := clusterapi.New(t.Context(), config)
						harness.Must(t, err)
						return provider
					},
					ID:   func(name string) string { return fmt.Sprintf("%s/%s/%s", kind, fleet.namespace, name) },
					Step: func() { fleet.step() },
				}
			})
		})
	}
}

func TestStatefulSetWakesAMachineDeploymentInItsVolumesZone(t *testing.T) {
	t.Parallel()
	fleet := newCAPIFleet(t, startManagementCluster(t), "fleet")
	for _, zone := range []string{emptyZone, volumeZone} {
		fleet.add("MachineDeployment", providertest.Group{Name: zone, MaxSize: 10}, zone)
	}
	wakeAndShrink(t, harness.Start(t, harness.Options{}), zonalCloud{
		flags: []string{
			"--cloud-provider=clusterapi", "--cloud-config=" + fleet.kubeconfig,
			"--node-group-auto-discovery=clusterapi:namespace=fleet,clusterName=shop",
		},
		step: fleet.step,
	})
}
