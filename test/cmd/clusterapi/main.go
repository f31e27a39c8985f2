// Clusterapi runs Cluster API's controllers and webhooks for Clusters, MachineDeployments,
// MachineSets and Machines. Cluster API's own program cannot keep its webhooks to loopback.
//
// It is a module of its own, so that Cluster API's requirements do not raise the versions
// that Tandem is tested with.
package main

import (
	"context"
	"errors"
	"flag"
	"path/filepath"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	"sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment"
	"sigs.k8s.io/cluster-api/core/reconcilers/machineset"
	"sigs.k8s.io/cluster-api/core/setup"
	"sigs.k8s.io/cluster-api/core/webhooks/admission"
	"sigs.k8s.io/cluster-api/util/index"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

const name = "cluster-api"

func main() {
	kubeconfig := flag.String("management-kubeconfig", "", "the management cluster")
	port := flag.Int("port", 0, "the webhooks' port on 127.0.0.1")
	cert := flag.String("cert", "", "the absolute path of the webhooks' certificate")
	key := flag.String("key", "", "the absolute path of its key")
	flag.Parse()
	log.SetLogger(klog.Background())
	webhooks := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: *port, CertDir: string(filepath.Separator), CertName: *cert, KeyName: *key})
	klog.Exit(run(context.Background(), *kubeconfig, webhooks))
}

func run(ctx context.Context, kubeconfig string, webhooks webhook.Server) error {
	if kubeconfig == "" {
		return errors.New("-management-kubeconfig is required")
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err = errors.Join(err, clusterv1beta1.AddToScheme(scheme.Scheme), clusterv1.AddToScheme(scheme.Scheme), apiextensionsv1.AddToScheme(scheme.Scheme)); err != nil {
		return err
	}
	config.QPS = -1
	m, err := manager.New(config, manager.Options{
		Scheme: scheme.Scheme, Metrics: server.Options{BindAddress: "0"}, WebhookServer: webhooks,
		Cache: setup.ManagerCacheOptions(scheme.Scheme, name, "", 10*time.Minute), Client: setup.ManagerClientOptions(),
	})
	if err != nil {
		return err
	}
	options, client, reader := controller.Options{MaxConcurrentReconciles: 4}, m.GetClient(), m.GetAPIReader()
	clusters, err := clustercache.SetupWithManager(ctx, m, clustercache.Options{
		SecretClient: reader, Cache: setup.ClusterCacheCacheOptions(), Client: setup.ClusterCacheClientOptions(name, 100, 200),
	}, options)
	if err != nil {
		return err
	}
	if err := errors.Join(
		index.AddDefaultIndexes(ctx, m),
		(&cluster.Reconciler{Client: client, APIReader: reader, ClusterCache: clusters, RemoteConnectionGracePeriod: 50 * time.Second}).SetupWithManager(ctx, m, options),
		(&machine.Reconciler{Client: client, APIReader: reader, ClusterCache: clusters, RemoteConditionsGracePeriod: 5 * time.Minute}).SetupWithManager(ctx, m, options),
		(&machineset.Reconciler{Client: client, APIReader: reader, ClusterCache: clusters}).SetupWithManager(ctx, m, options),
		(&machinedeployment.Reconciler{Client: client, APIReader: reader}).SetupWithManager(ctx, m, options),
		(&admission.Cluster{Client: client, ClusterCacheReader: clusters}).SetupWebhookWithManager(m),
		(&admission.Machine{}).SetupWebhookWithManager(m),
		(&admission.MachineSet{}).SetupWebhookWithManager(m),
		(&admission.MachineDeployment{}).SetupWebhookWithManager(m),
	); err != nil {
		return err
	}
	return m.Start(ctx)
}
