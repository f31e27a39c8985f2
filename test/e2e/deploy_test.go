package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tandem/tandem/test/harness"
	"github.com/tandem/tandem/test/internal/metricsapi"
)

const restrictedSystemNamespace = `
apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
`

// installation is Tandem as a manifest installs it, but with a process in place of its pods.
type installation struct {
	identity harness.Identity
	flags    []string
}

// install applies a manifest, and takes its pods away once the API server has admitted them.
func install(t *testing.T, c *harness.Cluster, manifest, name string) installation {
	t.Helper()
	c.Apply(restrictedSystemNamespace)
	c.ApplyFile(harness.Path(t, autoscalerCRD))
	c.ApplyFile(harness.Path(t, "deploy/manifests/"+manifest))
	pods := func() int { return len(c.Pods("app.kubernetes.io/name=" + name)) }
	deployments := c.Client.AppsV1().Deployments(metav1.NamespaceSystem)
	deployment, err := deployments.Get(t.Context(), name, metav1.GetOptions{})
	harness.Must(t, err)
	c.Eventually("its pods are admitted", func() error { return harness.Equal(pods(), int(*deployment.Spec.Replicas)) })
	harness.Must(t, deployments.Delete(t.Context(), name, metav1.DeleteOptions{}))
	c.Eventually("its pods are gone", func() error { return harness.Equal(pods(), 0) })

	pod := deployment.Spec.Template.Spec
	return installation{
		identity: c.ServiceAccount(metav1.NamespaceSystem, pod.ServiceAccountName),
		flags:    slices.DeleteFunc(pod.Containers[0].Args, selectsAWS),
	}
}

func selectsAWS(flag string) bool {
	return strings.HasPrefix(flag, "--cloud-provider=") || strings.HasPrefix(flag, "--node-group-auto-discovery=")
}

func (i installation) run(c *harness.Cluster, cloud *harness.Cloud) *harness.Autoscaler {
	return c.RunTandem(harness.Launch{Cloud: cloud, Identity: i.identity}, briskly(append(i.flags, "--hpa-sync-period=1s")...)...)
}

// refusals lists the resources that RBAC has kept from a user.
func refusals(c *harness.Cluster, user string) []string {
	var resources []string
	for _, request := range c.Requests(user) {
		if request.Code == http.StatusForbidden {
			resources = append(resources, request.Resource)
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}

// shrinkAndGrow takes a sprawl through all that Cluster Autoscaler does: a drain, an order, events and the status.
func shrinkAndGrow(t *testing.T, c *harness.Cluster, cloud *harness.Cloud) {
	t.Helper()
	c.AwaitNodes(1)
	c.AwaitReadyPods("app=web", 2)
	// The order may precede the pod, which gets its event only if a loop finds it waiting.
	release := cloud.HoldBoots()
	c.Create(harness.Deployment("batch", 1, "3500m", "1Gi"))
	awaitEventReasons(t, c, "ScaleDown", "TriggeredScaleUp")
	release()
	c.AwaitReadyPods("app=batch", 1)
	harness.Must(t, harness.Equal(cloud.Target("general"), 2))
	c.Eventually("the status is published", func() error {
		_, err := c.Client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(t.Context(), "cluster-autoscaler-status", metav1.GetOptions{})
		return err
	})
}

// serveLoad installs all three metrics APIs, each of which asks for three replicas.
func serveLoad(c *harness.Cluster) {
	server := metricsapi.New(c)
	server.Set("cpu", "3")
	server.Set("sessions", "3")
	server.Set("queue", "30")
	server.ServeResource()
	server.ServeCustom()
	server.ServeExternal()
}

// addAutoscaled adds "worker" under a WorkloadAutoscaler, and "api" under an HPA.
func addAutoscaled(c *harness.Cluster) {
	c.Create(harness.Deployment("worker", 1, "10m", "10Mi"), harness.Deployment("api", 1, "10m", "10Mi"))
	c.Apply(queueWorker)
	c.Apply(nativeAutoscaler("api", `metrics:
  - {type: Resource, resource: {name: cpu, target: {type: AverageValue, averageValue: 1}}}
  - {type: Pods, pods: {metric: {name: sessions}, target: {type: AverageValue, averageValue: 1}}}`))
}

func TestEachModeWorksUnderItsOwnServiceAccount(t *testing.T) {
	t.Parallel()
	for _, mode := range []struct {
		name         string
		workers, api int
		refused      []string
	}{
		{name: "off", workers: 1, api: 1, refused: []string{"horizontalpodautoscalers", "workloadautoscalers"}},
		{name: "forecast", workers: 3, api: 1},
		{name: "drive", workers: 3, api: 3},
	} {
		t.Run(mode.name, func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{Audit: true})
			installed := install(t, c, mode.name+".yaml", "tandem")
			serveLoad(c)
			cloud := sprawl(c, nil)
			tandem := installed.run(c, cloud)
			shrinkAndGrow(t, c, cloud)
			awaitPage(c, tandem, "/metrics", "tandem_memory_saved 1")

			addAutoscaled(c)
			cloud.AwaitLoops(6)
			c.AwaitReadyPods("app=worker", mode.workers)
			c.AwaitReadyPods("app=api", mode.api)
			harness.Must(t, harness.Equal(tandem.Stop(), 0))
			if diff := cmp.Diff(mode.refused, refusals(c, installed.identity.User)); diff != "" {
				t.Errorf("refused resources (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAShadowWorksOnItsReadOnlyRights(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Audit: true})
	installed := install(t, c, "shadow.yaml", "tandem-shadow")
	serveLoad(c)
	cloud := sprawl(c, nil)
	tandem := installed.run(c, cloud)
	awaitLog(c, tandem, "Would remove a node")
	addAutoscaled(c)
	awaitLog(c, tandem, "Would scale")
	c.Create(harness.Deployment("batch", 4, "3500m", "1Gi"))
	awaitLog(c, tandem, "Would order nodes")
	harness.Must(t, harness.Equal(tandem.Stop(), 0))

	user := installed.identity.User
	if refused, writes := refusals(c, user), c.Writes(user); len(refused)+len(writes)+len(cloud.Writes()) > 0 {
		t.Errorf("it was refused %v, and wrote %v to the cluster and %v to the cloud", refused, writes, cloud.Writes())
	}
}

func TestItDoesClusterAutoscalersJobOnClusterAutoscalersRights(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Audit: true})
	c.ApplyFile("testdata/cluster-autoscaler-rights.yaml")
	cloud := sprawl(c, nil)
	identity := c.ServiceAccount(metav1.NamespaceSystem, "cluster-autoscaler")
	tandem := c.RunTandem(harness.Launch{Cloud: cloud, Identity: identity}, briskly()...)
	shrinkAndGrow(t, c, cloud)
	harness.Must(t, harness.Equal(tandem.Stop(), 0))

	for _, advice := range []string{"Running without some optional reads", "Running without saved memory"} {
		if times := strings.Count(tandem.Log(), advice); times != 1 {
			t.Errorf("the log says %q %d times, want once", advice, times)
		}
	}
	if orders := cloud.Orders(); len(orders) != 1 {
		t.Errorf("got the orders %v, want one", orders)
	}
}

func TestTheAPIServerAcceptsTheRenderedChart(t *testing.T) {
	t.Parallel()
	helm, kubectl := harness.Tool(t, "helm"), harness.Tool(t, "kubectl")
	c := harness.Start(t, harness.Options{NoScheduler: true, NoControllerManager: true})
	for _, values := range [][]string{
		{"--include-crds"},
		{"--values", harness.Path(t, "deploy/testdata/cluster-autoscaler-values.yaml"), "--set", "serviceMonitor.enabled=false,prometheusRule.enabled=false,vpa.enabled=false"},
		{"--set", "cloudProvider=externalgrpc,cloudConfig=address: provider:8086,grafanaDashboard.enabled=true"},
		{"--set", "cloudProvider=clusterapi,autoDiscovery.clusterName=prod,hpaMode=drive"},
		{"--set", "cloudProvider=kwok,shadow=true"},
	} {
		rendered := harness.Output(t, nil, append([]string{helm, "template", "tandem", harness.Path(t, "deploy/chart"), "--namespace=kube-system"}, values...)...)
		accepted := harness.Output(t, nil, kubectl, "--kubeconfig="+c.Kubeconfig, "--cache-dir="+t.TempDir(),
			"create", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename="+harness.WriteFile(t, "chart.yaml", rendered))
		if !strings.Contains(accepted, "deployment.apps/") {
			t.Errorf("with %q the API server saw no Deployment:\n%s", values, accepted)
		}
	}
}
