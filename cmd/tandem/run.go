package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/tandem/tandem/cloudprovider"
	"github.com/tandem/tandem/internal/controller"
	"github.com/tandem/tandem/internal/controller/expander"
	"github.com/tandem/tandem/internal/controller/replicas"
	"github.com/tandem/tandem/internal/flags"
	"github.com/tandem/tandem/internal/planner/provision"
	"github.com/tandem/tandem/internal/source"
)

func newRun(shared *flags.Flags) *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the controller",
		Long: `Run the controller: order and remove nodes, and drive WorkloadAutoscalers, until told to stop.
This is also what flags with no command do, as in Cluster Autoscaler's manifests.`,
		Example: `  tandem run --cloud-provider=aws --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled
  tandem run --dry-run --cloud-provider=externalgrpc --cloud-config=grpc.yaml`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error { return runController(cmd, shared) },
	}
}

func runController(cmd *cobra.Command, shared *flags.Flags) error {
	settings, err := start(cmd, shared)
	if err != nil {
		return err
	}
	if settings.Provider.Name == "" {
		return usagef("the controller needs --cloud-provider; the providers are %s", providerNames)
	}
	if err := checkProvider(settings.Provider); err != nil {
		return err
	}
	server, err := expander.New(settings.Expander, settings.Planner.Grow.Expanders)
	if err != nil {
		return usageError(err)
	}
	defer server.Close()
	if server == nil && slices.Contains(settings.Planner.Grow.Expanders, provision.GRPC) {
		return usagef("--expander=grpc needs --grpc-expander-url")
	}
	cluster, mode := settings.Cluster.ForActing, readWrite
	if settings.DryRun {
		cluster, mode = settings.Cluster.ForReading, readOnly
	}
	config, err := cluster()
	if errors.Is(err, flags.ErrNoCluster) {
		return fmt.Errorf("%w: outside a pod, name one with --kubeconfig, --context or KUBECONFIG", err)
	} else if err != nil {
		return err
	}
	klog.InfoS("Starting", "version", buildVersion().String(), "cluster", config.Host, "provider", settings.Provider.Name, "dryRun", settings.DryRun)

	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal lets drains give their nodes back. A second one ends the process.
	context.AfterFunc(ctx, stop)

	provider, err := openProvider(ctx, settings, config, mode)
	if err != nil {
		return err
	}
	defer closeProvider(ctx, provider)
	c, err := assemble(ctx, settings, config, provider)
	if err != nil {
		return err
	}
	c.Expander = server
	return c.Run(ctx)
}

// assemble makes the controller and what it depends on. It contacts nothing.
func assemble(ctx context.Context, settings flags.Settings, config *rest.Config, provider cloudprovider.CloudProvider) (*controller.Controller, error) {
	deps := controller.Dependencies{Provider: provider, Registry: prometheus.NewRegistry()}
	// Each client has its own rate limit.
	for _, client := range []*kubernetes.Interface{&deps.Client, &deps.LeaseClient, &deps.EventClient, &deps.SteerClient} {
		var err error
		if *client, err = kubernetes.NewForConfig(config); err != nil {
			return nil, err
		}
	}
	clients, err := source.Connect(config)
	if err != nil {
		return nil, err
	}
	reading := sourceOptions(settings)
	reading.Provider = provider
	live := source.NewLive(clients, reading)
	deps.Source, deps.Dynamic = live, clients.Dynamic
	deps.Requests = controller.NewRequests(clients.Dynamic)

	driving := replicas.Dependencies{Cached: live.Cached, API: clients.Metrics, Registry: deps.Registry}
	if !settings.DryRun {
		driving.Events = eventRecorder(ctx, deps.EventClient)
	}
	if deps.Replicas, err = replicas.New(replicas.Options{Config: settings.Planner.Demand.HPA, DryRun: settings.DryRun}, driving); err != nil {
		return nil, err
	}
	return controller.New(settings.Controller, deps)
}

// eventRecorder sends the autoscalers' events until ctx ends.
func eventRecorder(ctx context.Context, client kubernetes.Interface) record.EventRecorder {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "tandem"})
}
