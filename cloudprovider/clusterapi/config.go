// Package clusterapi provides Cluster API's MachineDeployments, MachineSets and
// MachinePools as node groups.
package clusterapi

import "k8s.io/client-go/rest"

// Name is the value of --cloud-provider that selects this provider.
const Name = "clusterapi"

// Config holds the provider's flags. New also reads CAPI_GROUP, CAPI_VERSION and
// CAPI_SCALE_ZERO_DEFAULT_ARCH from the environment.
type Config struct {
	// AutoDiscovery is --node-group-auto-discovery: clusterapi:KEY=VALUE,...
	AutoDiscovery []string
	// CloudConfig is --cloud-config: the path of the management cluster's kubeconfig.
	CloudConfig string
	// CloudConfigAuthoritative is --clusterapi-cloud-config-authoritative: with no
	// CloudConfig, the management cluster is the one that Tandem runs in.
	CloudConfigAuthoritative bool
	// Workload reaches the cluster being scaled, which is otherwise taken to manage
	// itself. It is nil when planning from files alone.
	Workload *rest.Config
}
