// Package aws provides EC2 Auto Scaling groups, those of EKS managed node groups
// included, as node groups. Credentials, region and endpoints come from the
// SDK's standard settings.
package aws

// Name is the value of --cloud-provider that selects this provider.
const Name = "aws"

// Config holds the provider's flags.
type Config struct {
	// AutoDiscovery is --node-group-auto-discovery: asg:tag=KEY[=VALUE],...
	AutoDiscovery []string
	// Nodes is --nodes: MIN:MAX:NAME.
	Nodes []string
	// CloudConfig is --cloud-config: the path of an INI file of endpoint overrides.
	CloudConfig string
	// PriceFile is --aws-price-file: the path of a file of prices that beat AWS's.
	PriceFile string
	// PodLimit is --aws-pod-limit: "eni", "prefix" for prefix delegation, or a number for other CNIs.
	PodLimit string
	// MemoryOverhead is --aws-memory-overhead: the share of an instance's
	// advertised memory that the kernel is taken to keep, until a real node shows it.
	MemoryOverhead float64
}

// DefaultConfig returns the flags' defaults.
func DefaultConfig() Config {
	return Config{PodLimit: "eni", MemoryOverhead: 0.075}
}
