package harness

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/tandem/tandem/test/kubelet"
)

// controllers leaves out those that need a real cloud or network, and those no test needs.
const controllers = "deployment,replicaset,statefulset,daemonset,job,cronjob,replicationcontroller,disruption," +
	"nodelifecycle,taint-eviction-controller,resourcequota,serviceaccount,root-ca-cert-publisher," +
	"garbagecollector,podgc,namespace,clusterrole-aggregation," +
	"persistentvolume-binder,pvc-protection,pv-protection,ephemeral-volume,resource-claim-controller"

// Options choose a cluster's parts. The zero value has all but the stock HPA and the audit log.
type Options struct {
	// StockHPA switches on the controller manager's HPA controller.
	StockHPA bool
	// HPASyncPeriod is that controller's period, if not its default of 15 s.
	HPASyncPeriod time.Duration
	// Audit records the requests that Cluster.Requests returns.
	Audit bool
	// Kubelet sets how long nodes take to turn ready, and pods to start and stop.
	Kubelet kubelet.Options
	// RealKubelets gives each machine of a cloud a kubelet process, and leaves the stand-in out.
	RealKubelets bool

	// A test that makes its own pods starts sooner with no controller manager. The admission
	// plugins that depend on it are then off, and the kubelet stand-in does its work on nodes.
	NoControllerManager bool
	// NoScheduler leaves it to the test to call StartScheduler, or not.
	NoScheduler bool

	APIServerFlags, ControllerManagerFlags []string
}

// Cluster is a running control plane with a kubelet stand-in.
type Cluster struct {
	// Client, Dynamic, Config and Kubeconfig act as an administrator, with no rate limit.
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	Config     *rest.Config
	Kubeconfig string
	// One of these two runs the nodes, as Options.RealKubelets says.
	Kubelet      *kubelet.Kubelet
	RealKubelets *RealKubelets

	t         T
	options   Options
	address   string
	authority *authority
	tokens    map[string]string
	mapper    *restmapper.DeferredDiscoveryRESTMapper
	auditFile string

	apiServer      *Process
	apiServerFlags []string
	processes      []*Process
}

// Start returns a cluster whose API server is ready.
func Start(t T, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: options, address: FreeAddress(t), authority: newAuthority(t), tokens: newTokens()}
	c.connect()
	c.apiServerFlags = c.configureAPIServer(c.startEtcd())
	c.startAPIServer()
	if !options.NoScheduler {
		c.StartScheduler()
	}
	if !options.NoControllerManager {
		c.startControllerManager()
	}
	if options.RealKubelets {
		c.RealKubelets = newRealKubelets(c)
	} else {
		c.startKubelet()
	}
	c.awaitServiceAccount(metav1.NamespaceDefault)
	return c
}

// In returns the same cluster for a subtest or a Scope: what is started through
// it stops, and what fails through it fails, with t.
func (c *Cluster) In(t T) *Cluster {
	scoped := *c
	scoped.t, scoped.processes = t, append([]*Process(nil), c.processes...)
	return &scoped
}

func (c *Cluster) connect() {
	var err error
	c.Kubeconfig = c.kubeconfig(c.tokens[adminUser])
	c.Config, err = clientcmd.BuildConfigFromFlags("", c.Kubeconfig)
	Must(c.t, err)
	c.Config.QPS, c.Config.WarningHandler = -1, rest.NoWarnings{}
	c.Dynamic = dynamic.NewForConfigOrDie(c.Config)
	binary := rest.CopyConfig(c.Config)
	binary.ContentType = runtime.ContentTypeProtobuf
	c.Client = kubernetes.NewForConfigOrDie(binary)
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.Client.Discovery()))
}

func (c *Cluster) startServer(name string, flags ...string) *Process {
	c.t.Helper()
	// Collecting less often trades memory for the CPU that parallel tests are short of.
	p := StartProcess(c.t, name, []string{"GOGC=250"}, append(serverCommand(c.t, name), flags...)...)
	c.processes = append(c.processes, p)
	return p
}

func (c *Cluster) startEtcd() (url string) {
	client, peer := "http://"+FreeAddress(c.t), "http://"+FreeAddress(c.t)
	c.startServer("etcd", "--data-dir="+filepath.Join(c.t.TempDir(), "etcd"), "--unsafe-no-fsync", "--log-level=error",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	// An API server that finds no etcd backs off for seconds.
	c.Eventually("etcd listens", func() error { return listens(c.t.Context(), strings.TrimPrefix(client, "http://")) })
	return client
}

func (c *Cluster) configureAPIServer(etcd string) []string {
	_, port, _ := net.SplitHostPort(c.address)
	serving, signing, proxy := c.authority.issue("kube-apiserver"), c.authority.issue("tokens"), c.authority.issue("front-proxy")
	flags := []string{
		"--etcd-servers=" + etcd,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file=" + serving.certFile, "--tls-private-key-file=" + serving.keyFile,
		"--authorization-mode=RBAC", "--token-auth-file=" + c.tokenFile(),
		"--service-account-issuer=https://" + c.address,
		"--service-account-key-file=" + signing.keyFile, "--service-account-signing-key-file=" + signing.keyFile,
		"--proxy-client-cert-file=" + proxy.certFile, "--proxy-client-key-file=" + proxy.keyFile,
		"--requestheader-client-ca-file=" + c.authority.file, "--requestheader-allowed-names=front-proxy",
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--enable-admission-plugins=NodeRestriction",
		"--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false",
	}
	if c.options.NoControllerManager {
		flags = append(flags, "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection")
	}
	if c.options.Audit {
		c.auditFile = WriteFile(c.t, "audit.log", "")
		flags = append(flags, "--audit-policy-file="+WriteFile(c.t, "policy.yaml", auditPolicy), "--audit-log-path="+c.auditFile, "--audit-log-maxsize=10000")
	}
	return append(flags, c.options.APIServerFlags...)
}

func (c *Cluster) startAPIServer() {
	c.t.Helper()
	c.apiServer = c.startServer("kube-apiserver", c.apiServerFlags...)
	c.Eventually("the API server is ready", func() error {
		ctx := c.t.Context()
		if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// RestartAPIServer kills the API server, and returns once another is ready at the same address.
func (c *Cluster) RestartAPIServer() {
	c.t.Helper()
	c.apiServer.Kill()
	c.startAPIServer()
}

func (c *Cluster) componentFlags() []string {
	return []string{
		"--kubeconfig=" + c.kubeconfig(c.tokens[componentUser]), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=2000",
	}
}

// StartScheduler starts a scheduler, for a cluster that has none running.
func (c *Cluster) StartScheduler(flags ...string) {
	c.t.Helper()
	c.startServer("kube-scheduler", append(c.componentFlags(), flags...)...)
}

func (c *Cluster) startControllerManager() {
	flags := append(c.componentFlags(), "--controllers="+controllers, "--root-ca-file="+c.authority.file, "--node-monitor-period=500ms")
	if c.options.StockHPA {
		flags = append(flags, "--controllers=horizontalpodautoscaling")
	}
	if period := c.options.HPASyncPeriod; period != 0 {
		flags = append(flags, fmt.Sprint("--horizontal-pod-autoscaler-sync-period=", period))
	}
	c.startServer("kube-controller-manager", append(flags, c.options.ControllerManagerFlags...)...)
}

// awaitServiceAccount waits until pods can be created in a namespace.
func (c *Cluster) awaitServiceAccount(namespace string) {
	c.t.Helper()
	if c.options.NoControllerManager {
		return
	}
	c.Eventually("the namespace "+namespace+" has its service account", func() error {
		_, err := c.Client.CoreV1().ServiceAccounts(namespace).Get(c.t.Context(), "default", metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startKubelet() {
	c.t.Helper()
	ctx, cancel := context.WithCancel(c.t.Context())
	c.t.Cleanup(cancel)
	var err error
	c.options.Kubelet.NoControllers = c.options.NoControllerManager
	c.Kubelet, err = kubelet.Start(ctx, c.Client, c.options.Kubelet, c.t.Logf)
	Must(c.t, err)
	c.t.Cleanup(c.Kubelet.Wait)
}
