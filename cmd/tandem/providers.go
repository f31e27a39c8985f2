package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/cloudprovider/aws"
	"github.com/tandem/tandem/cloudprovider/clusterapi"
	"github.com/tandem/tandem/cloudprovider/externalgrpc"
	"github.com/tandem/tandem/cloudprovider/kwok"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/source"
)

const (
	providerNames  = "aws, clusterapi, externalgrpc and kwok"
	cleanupTimeout = 5 * time.Second
)

// access says whether a provider is opened to act.
type access bool

const (
	readOnly  access = false
	readWrite access = true
)

// checkProvider finds what is wrong with the provider's flags before anything is contacted.
func checkProvider(p flags.Provider) error {
	selectsGroups := len(p.AutoDiscovery)+len(p.Nodes) > 0
	switch p.Name {
	case "":
		if selectsGroups || p.CloudConfig != "" {
			return usagef("--cloud-config, --nodes and --node-group-auto-discovery need --cloud-provider; the providers are %s", providerNames)
		}
	case aws.Name, clusterapi.Name:
	case externalgrpc.Name, kwok.Name:
		if p.CloudConfig == "" {
			return usagef("--cloud-provider=%s needs --cloud-config", p.Name)
		}
		if selectsGroups {
			klog.InfoS("Flag has no effect", "flag", "--nodes, --node-group-auto-discovery", "why", "This provider lists its own groups.")
		}
	default:
		return usagef("there is no provider %q; the built-in ones are %s.\n"+
			"Any Cluster Autoscaler provider attaches through its gRPC server, with --cloud-provider=externalgrpc.", p.Name, providerNames)
	}
	return nil
}

// openProvider opens a provider that checkProvider has passed. The cluster is nil if only files are read.
func openProvider(ctx context.Context, settings flags.Settings, cluster *rest.Config, mode access) (provider cloudprovider.CloudProvider, err error) {
	switch p := settings.Provider; p.Name {
	case aws.Name:
		provider, err = aws.New(ctx, awsConfig(p))
	case clusterapi.Name:
		provider, err = clusterapi.New(ctx, clusterapi.Config{
			AutoDiscovery: p.AutoDiscovery, CloudConfig: p.CloudConfig, CloudConfigAuthoritative: p.CloudConfigAuthoritative, Workload: cluster,
		})
	case externalgrpc.Name:
		provider, err = externalgrpc.New(p.CloudConfig)
	case kwok.Name:
		provider, err = openKwok(ctx, settings, cluster, mode)
	}
	if err != nil {
		return nil, fmt.Errorf("--cloud-provider=%s: %w", settings.Provider.Name, err)
	}
	return provider, nil
}

func awsConfig(p flags.Provider) aws.Config {
	config := aws.DefaultConfig()
	config.AutoDiscovery, config.Nodes, config.CloudConfig = p.AutoDiscovery, p.Nodes, p.CloudConfig
	config.PodLimit, config.PriceFile, config.MemoryOverhead = p.AWSPodLimit, p.AWSPriceFile, p.AWSMemoryOverhead
	return config
}

func openKwok(ctx context.Context, settings flags.Settings, cluster *rest.Config, mode access) (cloudprovider.CloudProvider, error) {
	groups, err := source.ReadNodeGroups(ctx, settings.Provider.CloudConfig)
	if err != nil {
		return nil, err
	}
	options := kwok.Options{Namespace: settings.Namespace, ReadOnly: mode == readOnly}
	if cluster != nil {
		if options.Client, err = kubernetes.NewForConfig(cluster); err != nil {
			return nil, err
		}
	}
	return kwok.New(groups, options)
}

func closeProvider(ctx context.Context, provider cloudprovider.CloudProvider) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	if err := provider.Cleanup(ctx); err != nil {
		klog.ErrorS(err, "Could not close the cloud provider")
	}
}

// sourceOptions lacks only the provider.
func sourceOptions(settings flags.Settings) source.Options {
	shrink, groups := settings.Planner.Shrink, settings.Planner.Groups
	return source.Options{
		Namespace: settings.Namespace,
		Prices:    settings.Prices,
		HPA:       settings.Planner.Demand.HPA,
		GroupDefaults: cloudprovider.Options{
			ScaleDownUtilizationThreshold:    &shrink.UtilizationThreshold,
			ScaleDownGPUUtilizationThreshold: &shrink.GPUUtilizationThreshold,
			ScaleDownUnneededTime:            &metav1.Duration{Duration: shrink.UnneededTime},
			ScaleDownUnreadyTime:             &metav1.Duration{Duration: shrink.UnreadyTime},
			MaxNodeProvisionTime:             &metav1.Duration{Duration: groups.MaxNodeProvisionTime},
			MaxNodeStartupTime:               &metav1.Duration{Duration: groups.MaxNodeStartupTime},
			IgnoreDaemonSetsUtilization:      &shrink.IgnoreDaemonSets,
		},
	}
}
